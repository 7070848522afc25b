//! The event queue: by time, then by turn, then first in, first out.
//!
//! It is a hierarchy of time slots. An event is appended to the slot for the highest digit in
//! which its time differs from the cursor. The earliest slot is split until it fits the cache,
//! and then sorted by counting. Memory is walked in order and few branches depend on the data, so an
//! event costs about the same among millions as among hundreds.

use std::mem;

use crate::units::Nanos;

const DIGIT_BITS: u32 = 6;
const SLOTS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;
/// Up to this many events in one bin are put in order by insertion.
const INSERT_UP_TO: usize = 24;
/// Insertions may move this many open events, and a few for each that was opened, before the rest go back to the slots.
const FREE_MOVES: usize = 256;
/// Slots grow in recycled chunks, so memory follows the events that are waiting.
const CHUNK: usize = 1024;

/// The order of events within one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Turn {
    First,
    Second,
    Third,
    Last,
}

#[derive(Clone, Copy)]
struct Entry<T> {
    key: u64,
    event: T,
}

/// `at` is at most [`Nanos::LONGEST`], which leaves two bits for the turn.
#[inline]
fn key(at: Nanos, turn: Turn) -> u64 {
    at.0 << 2 | turn as u64
}

pub(crate) struct Queue<T> {
    /// From `next` on: every event with a key below `open_end`, in order.
    open: Vec<Entry<T>>,
    next: usize,
    moves_left: usize,
    bins: Vec<u16>,
    open_end: u64,
    last_popped: u64,
    /// No event in a slot has a lower key than this.
    cursor: u64,
    occupied_levels: u32,
    occupied_slots: [u64; LEVELS],
    /// The newest events of each slot.
    tails: Box<[Vec<Entry<T>>; LEVELS * SLOTS]>,
    /// The older events of each slot, in full chunks.
    chunks: Vec<Vec<Vec<Entry<T>>>>,
    spare_chunks: Vec<Vec<Entry<T>>>,
}

impl<T: Copy> Default for Queue<T> {
    fn default() -> Self {
        Self {
            open: Vec::new(),
            next: 0,
            moves_left: 0,
            bins: vec![0; 2 * CHUNK],
            open_end: 0,
            last_popped: 0,
            cursor: 0,
            occupied_levels: 0,
            occupied_slots: [0; LEVELS],
            tails: Box::new([const { Vec::new() }; LEVELS * SLOTS]),
            chunks: vec![Vec::new(); LEVELS * SLOTS],
            spare_chunks: Vec::new(),
        }
    }
}

impl<T: Copy> Queue<T> {
    /// Empties the queue and winds it back to time zero, keeping its memory.
    pub fn reset(&mut self) {
        while let Some((level, digit)) = self.earliest_slot() {
            self.vacate(level, digit);
            self.tails[level * SLOTS + digit].clear();
            self.chunks[level * SLOTS + digit].clear();
        }
        self.open.clear();
        (self.next, self.open_end, self.last_popped, self.cursor) = (0, 0, 0, 0);
    }

    /// `at` is no earlier than the last event popped.
    #[inline(always)]
    pub fn push(&mut self, at: Nanos, turn: Turn, event: T) {
        let entry = Entry {
            key: key(at, turn),
            event,
        };
        if entry.key < self.open_end {
            self.insert_open(entry.key, event)
        } else {
            self.place(entry)
        }
    }

    /// The next event, if it is due no later than `turn` of `limit`.
    #[inline(always)]
    pub fn pop_through(&mut self, limit: Nanos, turn: Turn) -> Option<(Nanos, T)> {
        let limit = key(limit, turn);
        if self.next == self.open.len() {
            self.open_next(limit);
        }
        let entry = *self
            .open
            .get(self.next)
            .filter(|entry| entry.key <= limit)?;
        self.next += 1;
        self.last_popped = entry.key;
        Some((Nanos(entry.key >> 2), entry.event))
    }

    /// A time before which nothing is due, or `None` if the queue is empty.
    #[cfg(any(test, feature = "serve"))]
    pub fn quiet_until(&self) -> Option<Nanos> {
        let in_slots = || {
            self.earliest_slot()
                .map(|(level, digit)| self.slot_start(level, digit))
        };
        self.open
            .get(self.next)
            .map(|entry| entry.key)
            .or_else(in_slots)
            .map(|key| Nanos(key >> 2))
    }

    #[inline(always)]
    fn place(&mut self, entry: Entry<T>) {
        let level = ((entry.key ^ self.cursor) | 1).ilog2() / DIGIT_BITS;
        let digit = (entry.key >> (level * DIGIT_BITS)) as usize % SLOTS;
        self.occupied_levels |= 1 << level;
        self.occupied_slots[level as usize] |= 1 << digit;
        let slot = level as usize * SLOTS + digit;
        if self.tails[slot].len() == CHUNK {
            self.start_chunk(slot);
        }
        self.tails[slot].push(entry);
    }

    #[cold]
    fn start_chunk(&mut self, slot: usize) {
        let empty = self
            .spare_chunks
            .pop()
            .unwrap_or_else(|| Vec::with_capacity(CHUNK));
        self.chunks[slot].push(mem::replace(&mut self.tails[slot], empty));
    }

    #[inline(never)]
    fn insert_open(&mut self, key: u64, event: T) {
        if self.next > CHUNK && 2 * self.next > self.open.len() {
            self.open.drain(..mem::take(&mut self.next));
        }
        let waiting = &self.open[self.next..];
        let before = waiting.partition_point(|other| other.key <= key);
        let after = waiting.len() - before;
        let place = self.next + before;
        if self.next > 0 && before <= after {
            self.open.copy_within(self.next..place, self.next - 1);
            self.open[place - 1] = Entry { key, event };
            self.next -= 1;
        } else {
            self.open.insert(place, Entry { key, event });
        }
        self.moves_left = self.moves_left.saturating_sub(before.min(after));
        if self.moves_left == 0 && self.open_end > self.cursor.max(self.last_popped) + 1 {
            self.close_future();
        }
    }

    /// Returns the open events that are not yet due to the slots, where inserting is cheap.
    #[cold]
    fn close_future(&mut self) {
        self.cursor = self.cursor.max(self.last_popped);
        self.open_end = self.cursor + 1;
        let due =
            self.next + self.open[self.next..].partition_point(|entry| entry.key < self.open_end);
        for index in due..self.open.len() {
            self.place(self.open[index]);
        }
        self.open.truncate(due);
    }

    #[inline]
    fn earliest_slot(&self) -> Option<(usize, usize)> {
        let level = self.occupied_levels.trailing_zeros() as usize;
        Some((
            level,
            self.occupied_slots.get(level)?.trailing_zeros() as usize,
        ))
    }

    #[inline]
    fn slot_start(&self, level: usize, digit: usize) -> u64 {
        let shift = level as u32 * DIGIT_BITS;
        ((self.cursor >> shift) & !(SLOTS as u64 - 1) | digit as u64) << shift
    }

    #[inline]
    fn vacate(&mut self, level: usize, digit: usize) {
        self.occupied_slots[level] &= !(1 << digit);
        self.occupied_levels &= !(u32::from(self.occupied_slots[level] == 0) << level);
    }

    /// Fills the empty open run from the earliest slot, unless that starts after `limit`.
    #[inline(never)]
    fn open_next(&mut self, limit: u64) {
        self.open.clear();
        self.next = 0;
        while let Some((level, digit)) = self.earliest_slot() {
            let start = self.slot_start(level, digit);
            if start > limit {
                return;
            }
            self.vacate(level, digit);
            self.cursor = start;
            let slot = level * SLOTS + digit;
            let span_bits = level as u32 * DIGIT_BITS;
            if self.chunks[slot].is_empty() {
                self.open_end = start.saturating_add(1 << span_bits);
                self.moves_left = FREE_MOVES + 8 * self.tails[slot].len();
                return self.sort_into_open(slot, span_bits);
            }
            if self.split(slot, level, limit) {
                return;
            }
        }
    }

    /// Counts the slot's events into bins by their leading bits, which leaves little for insertion to do.
    #[inline]
    fn sort_into_open(&mut self, slot: usize, span_bits: u32) {
        let tail = &mut self.tails[slot];
        let open = &mut self.open;
        open.extend_from_slice(tail);
        let mut fullest = 0;
        if tail.len() > 2 {
            let bins = &mut self.bins[..2 * tail.len().next_power_of_two()];
            let shift = span_bits.saturating_sub(bins.len().ilog2());
            let mask = bins.len() - 1;
            let bin = |entry: &Entry<T>| ((entry.key - self.cursor) >> shift) as usize & mask;
            bins.fill(0);
            tail.iter().for_each(|entry| bins[bin(entry)] += 1);
            let mut earlier = 0;
            for count in bins.iter_mut() {
                fullest = fullest.max(*count);
                earlier += mem::replace(count, earlier);
            }
            for entry in tail.iter() {
                let place = &mut bins[bin(entry)];
                open[usize::from(*place)] = *entry;
                *place += 1;
            }
        }
        tail.clear();
        if usize::from(fullest) > INSERT_UP_TO {
            return open.sort_by_key(|entry| entry.key);
        }
        for sorted in 1..open.len() {
            let mut place = sorted;
            while place > 0 && open[place - 1].key > open[place].key {
                open.swap(place - 1, place);
                place -= 1;
            }
        }
    }

    /// Spreads a large slot over the finer levels. True if it was one instant, and is now open.
    fn split(&mut self, slot: usize, level: usize, limit: u64) -> bool {
        let chunks = mem::take(&mut self.chunks[slot]);
        let mut tail = mem::take(&mut self.tails[slot]);
        let first = tail[0].key;
        let one_instant = level == 0
            || first <= limit
                && chunks
                    .iter()
                    .flatten()
                    .chain(&tail)
                    .all(|entry| entry.key == first);
        if one_instant {
            self.cursor = first;
        }
        self.open_end = self.cursor + u64::from(one_instant);
        let empty = |entries: &mut Vec<Entry<T>>, queue: &mut Self| {
            if one_instant {
                queue.open.extend(entries.iter());
            } else {
                entries.iter().for_each(|entry| queue.place(*entry));
            }
            entries.clear();
        };
        for mut chunk in chunks {
            empty(&mut chunk, self);
            self.spare_chunks.push(chunk);
        }
        empty(&mut tail, self);
        self.tails[slot] = tail;
        one_instant
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Seed;

    const TURNS: [Turn; 4] = [Turn::First, Turn::Second, Turn::Third, Turn::Last];

    #[test]
    fn agrees_with_a_sorted_list() {
        let mut queue = Queue::default();
        for case in 0..150 {
            let mut random = Seed::new(1, case).stream(0);
            let mut list: Vec<(Nanos, Turn, u32)> = Vec::new();
            let mut now = Nanos::ZERO;
            let mut id = 0;
            let reach = 1 << random.below(52);
            queue.reset();
            for _ in 0..200 {
                let most = if random.chance(0.01) { 3000 } else { 30 };
                let grain = 1 + random.below(reach);
                let coarse = random.chance(0.5);
                for _ in 0..random.below(most) {
                    let wait = Nanos(random.below(reach));
                    let at = now
                        + if coarse {
                            wait.floor_to(Nanos(grain))
                        } else {
                            wait
                        };
                    let turn = TURNS[random.below(4) as usize];
                    id += 1;
                    queue.push(at, turn, id);
                    list.push((at, turn, id));
                }
                list.sort();
                assert!(queue.quiet_until() <= list.first().map(|next| next.0));
                let limit = now + Nanos(random.below(reach));
                for _ in 0..random.below(60) {
                    let due = list.first().is_some_and(|next| next.0 <= limit);
                    let expected = due.then(|| list.remove(0)).map(|(at, _, id)| (at, id));
                    assert_eq!(
                        queue.pop_through(limit, Turn::Last),
                        expected,
                        "case {case}"
                    );
                    now = expected.map_or(limit, |(at, _)| at);
                }
            }
        }
    }
}
