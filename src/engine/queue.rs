//! The event queue: by time, then by turn, then first in, first out.
//!
//! It is a hierarchy of time slots. An event is appended to the slot for the highest digit in
//! which its time differs from the cursor. The earliest slot is split until it is small, and only
//! then sorted. Memory is walked in order, so an event costs about the same among millions as
//! among hundreds, where a binary heap slows eightfold.

use std::collections::VecDeque;
use std::mem;

use crate::units::Nanos;

const DIGIT_BITS: u32 = 6;
const SLOTS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;
/// A slot with more events than this is split rather than sorted.
const SORT_UP_TO: usize = 12;
/// An open run that grows past this goes back into the slots.
const OPEN_UP_TO: usize = 48;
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
    /// Every event with a key below `open_end`, in order.
    open: VecDeque<Entry<T>>,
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
            open: VecDeque::new(),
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
        (self.open_end, self.last_popped, self.cursor) = (0, 0, 0);
    }

    /// `at` is no earlier than the last event popped.
    #[inline]
    pub fn push(&mut self, at: Nanos, turn: Turn, event: T) {
        let entry = Entry { key: key(at, turn), event };
        if entry.key < self.open_end { self.insert_open(entry) } else { self.place(entry) }
    }

    /// The next event, if it is due no later than `turn` of `limit`.
    #[inline]
    pub fn pop_through(&mut self, limit: Nanos, turn: Turn) -> Option<(Nanos, T)> {
        let limit = key(limit, turn);
        if self.open.is_empty() {
            self.open_next(limit);
        }
        let entry = self.open.pop_front_if(|entry| entry.key <= limit)?;
        self.last_popped = entry.key;
        Some((Nanos(entry.key >> 2), entry.event))
    }

    /// A time before which nothing is due, or `None` if the queue is empty.
    #[cfg(any(test, feature = "serve"))]
    pub fn quiet_until(&self) -> Option<Nanos> {
        let in_slots = || self.earliest_slot().map(|(level, digit)| self.slot_start(level, digit));
        self.open.front().map(|entry| entry.key).or_else(in_slots).map(|key| Nanos(key >> 2))
    }

    #[inline]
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
        let empty = self.spare_chunks.pop().unwrap_or_else(|| Vec::with_capacity(CHUNK));
        self.chunks[slot].push(mem::replace(&mut self.tails[slot], empty));
    }

    fn insert_open(&mut self, entry: Entry<T>) {
        if self.open.back().is_none_or(|last| last.key <= entry.key) {
            self.open.push_back(entry);
        } else {
            let place = self.open.partition_point(|other| other.key <= entry.key);
            self.open.insert(place, entry);
        }
        if self.open.len() > OPEN_UP_TO && self.open_end > self.cursor.max(self.last_popped) + 1 {
            self.close_future();
        }
    }

    /// Returns the open events that are not yet due to the slots, where inserting is cheap.
    #[cold]
    fn close_future(&mut self) {
        self.cursor = self.cursor.max(self.last_popped);
        self.open_end = self.cursor + 1;
        let due = self.open.partition_point(|entry| entry.key < self.open_end);
        for index in due..self.open.len() {
            self.place(self.open[index]);
        }
        self.open.truncate(due);
    }

    #[inline]
    fn earliest_slot(&self) -> Option<(usize, usize)> {
        let level = self.occupied_levels.trailing_zeros() as usize;
        Some((level, self.occupied_slots.get(level)?.trailing_zeros() as usize))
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
    #[inline]
    fn open_next(&mut self, limit: u64) {
        while let Some((level, digit)) = self.earliest_slot() {
            let start = self.slot_start(level, digit);
            if start > limit {
                return;
            }
            self.vacate(level, digit);
            self.cursor = start;
            let slot = level * SLOTS + digit;
            if self.tails[slot].len() <= SORT_UP_TO && self.chunks[slot].is_empty() {
                self.open_end = start.saturating_add(1 << (level as u32 * DIGIT_BITS));
                return self.sort_into_open(slot);
            }
            if self.split(slot, level, limit) {
                return;
            }
        }
    }

    #[inline]
    fn sort_into_open(&mut self, slot: usize) {
        let tail = &mut self.tails[slot];
        for sorted in 1..tail.len() {
            let entry = tail[sorted];
            let mut place = sorted;
            while place > 0 && tail[place - 1].key > entry.key {
                tail[place] = tail[place - 1];
                place -= 1;
            }
            tail[place] = entry;
        }
        for entry in tail.iter() {
            self.open.push_back(*entry);
        }
        tail.clear();
    }

    /// Spreads a large slot over the finer levels. True if it was one instant, and is now open.
    fn split(&mut self, slot: usize, level: usize, limit: u64) -> bool {
        let chunks = mem::take(&mut self.chunks[slot]);
        let mut tail = mem::take(&mut self.tails[slot]);
        let first = tail[0].key;
        let one_instant = level == 0
            || first <= limit && chunks.iter().flatten().chain(&tail).all(|entry| entry.key == first);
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
            let (mut now, mut id) = (Nanos::ZERO, 0);
            let reach = 1 << random.below(52);
            queue.reset();
            for _ in 0..200 {
                let (most, grain) = (if random.chance(0.01) { 3000 } else { 30 }, 1 + random.below(reach));
                let coarse = random.chance(0.5);
                for _ in 0..random.below(most) {
                    let wait = Nanos(random.below(reach));
                    let at = now + if coarse { wait.floor_to(Nanos(grain)) } else { wait };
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
                    assert_eq!(queue.pop_through(limit, Turn::Last), expected, "case {case}");
                    now = expected.map_or(limit, |(at, _)| at);
                }
            }
        }
    }
}
