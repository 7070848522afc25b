//! A hierarchical timing wheel: events by key, and then first in, first out.
//!
//! An event is appended to the slot for the highest digit in which its key differs from the cursor.
//! The earliest slot is split until it fits the cache, and is then sorted by counting into the *open
//! run*, from which events are popped. Memory is walked in order and few branches depend on the data,
//! so an event costs about the same among millions as among hundreds.

use std::mem;

const DIGIT_BITS: u32 = 6;
const SLOTS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;
/// Up to this many events in one bin are put in order by insertion.
const INSERT_UP_TO: usize = 24;
/// Insertions may move this many open events, and a few for each that was opened, before the rest go
/// back to the slots.
const FREE_MOVES: usize = 256;
/// Slots grow in recycled chunks, so memory follows the events that are waiting.
const CHUNK: usize = 1024;

#[derive(Clone, Copy)]
pub(crate) struct Entry<T> {
    pub key: u64,
    pub event: T,
}

pub(crate) struct Wheel<T> {
    /// From `next` on: every event with a key below `open_end`, in order.
    open: Vec<Entry<T>>,
    next: usize,
    moves_left: usize,
    bins: Vec<u16>,
    open_end: u64,
    last_popped: u64,
    /// Slots are chosen relative to this key. No event in a slot has a lower one.
    cursor: u64,
    /// No event in a slot has a lower key than this either. It saves looking when nothing is due.
    slots_start: u64,
    occupied_levels: u32,
    occupied_slots: [u64; LEVELS],
    /// The newest events of each slot.
    tails: Box<[Vec<Entry<T>>; LEVELS * SLOTS]>,
    /// The older events of each slot, in full chunks.
    chunks: Vec<Vec<Vec<Entry<T>>>>,
    spare_chunks: Vec<Vec<Entry<T>>>,
}

impl<T: Copy> Default for Wheel<T> {
    fn default() -> Self {
        Self {
            open: Vec::new(),
            next: 0,
            moves_left: 0,
            bins: vec![0; 2 * CHUNK],
            open_end: 0,
            last_popped: 0,
            cursor: 0,
            slots_start: u64::MAX,
            occupied_levels: 0,
            occupied_slots: [0; LEVELS],
            tails: Box::new([const { Vec::new() }; LEVELS * SLOTS]),
            chunks: vec![Vec::new(); LEVELS * SLOTS],
            spare_chunks: Vec::new(),
        }
    }
}

impl<T: Copy> Wheel<T> {
    /// Empties the wheel and winds it back to zero, keeping its memory.
    pub fn reset(&mut self) {
        while let Some((level, digit)) = self.earliest_slot() {
            self.vacate(level, digit);
            self.tails[level * SLOTS + digit].clear();
            self.chunks[level * SLOTS + digit].clear();
        }
        self.open.clear();
        self.next = 0;
        self.open_end = 0;
        self.last_popped = 0;
        self.cursor = 0;
        self.slots_start = u64::MAX;
    }

    #[inline(always)]
    pub fn push(&mut self, key: u64, event: T) {
        if key < self.open_end {
            self.insert_open(key, event);
        } else {
            self.place(Entry { key, event });
        }
    }

    /// The next event, if its key is below `end`.
    #[inline(always)]
    pub fn pop_before(&mut self, end: u64) -> Option<Entry<T>> {
        if self.next == self.open.len() {
            if self.slots_start >= end {
                return None;
            }
            self.open_next(end);
        }
        let entry = *self.open.get(self.next).filter(|entry| entry.key < end)?;
        self.next += 1;
        self.last_popped = entry.key;
        Some(entry)
    }

    /// No event has a lower key than this. A [`Self::pop_before`] just past it either pops or raises it.
    #[inline(always)]
    pub fn lower_bound(&self) -> u64 {
        self.open
            .get(self.next)
            .map_or(self.slots_start, |entry| entry.key)
    }

    /// The rest of the open run.
    pub fn upcoming(&self) -> impl Iterator<Item = T> {
        self.open[self.next..].iter().map(|entry| entry.event)
    }

    /// Drops the events that no longer matter, and returns how many are left.
    pub fn retain(&mut self, matters: impl Fn(T) -> bool) -> usize {
        self.open.drain(..self.next);
        self.next = 0;
        self.open.retain(|entry| matters(entry.event));
        let mut kept = Vec::new();
        while let Some((level, digit)) = self.earliest_slot() {
            self.vacate(level, digit);
            self.drain_slot(level * SLOTS + digit, |_, entries| {
                kept.extend(entries.iter().filter(|entry| matters(entry.event)));
            });
        }
        for entry in &kept {
            self.place(*entry);
        }
        self.open.len() + kept.len()
    }

    /// A key before which nothing is due, or `None` if the wheel is empty.
    #[cfg(any(test, feature = "serve"))]
    pub fn quiet_until(&self) -> Option<u64> {
        if let Some(entry) = self.open.get(self.next) {
            return Some(entry.key);
        }
        let (level, digit) = self.earliest_slot()?;
        Some(self.slot_start(level, digit))
    }

    #[inline(always)]
    fn place(&mut self, entry: Entry<T>) {
        let level = ((entry.key ^ self.cursor) | 1).ilog2() / DIGIT_BITS;
        let digit = (entry.key >> (level * DIGIT_BITS)) as usize % SLOTS;
        self.occupied_levels |= 1 << level;
        self.occupied_slots[level as usize] |= 1 << digit;
        self.slots_start = self.slots_start.min(entry.key);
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
        let full = mem::replace(&mut self.tails[slot], empty);
        self.chunks[slot].push(full);
    }

    /// Makes room by moving the events on whichever side has fewer.
    #[inline(never)]
    fn insert_open(&mut self, key: u64, event: T) {
        if self.next > CHUNK && 2 * self.next > self.open.len() {
            self.open.drain(..self.next);
            self.next = 0;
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
        let due = self.open[self.next..].partition_point(|entry| entry.key < self.open_end);
        let future = self.next + due;
        for index in future..self.open.len() {
            self.place(self.open[index]);
        }
        self.open.truncate(future);
    }

    /// Its level and its digit.
    #[inline]
    fn earliest_slot(&self) -> Option<(usize, usize)> {
        let level = self.occupied_levels.trailing_zeros() as usize;
        let digit = self.occupied_slots.get(level)?.trailing_zeros() as usize;
        Some((level, digit))
    }

    #[inline]
    fn slot_start(&self, level: usize, digit: usize) -> u64 {
        let shift = level as u32 * DIGIT_BITS;
        let higher_digits = (self.cursor >> shift) & !(SLOTS as u64 - 1);
        (higher_digits | digit as u64) << shift
    }

    #[inline]
    fn vacate(&mut self, level: usize, digit: usize) {
        self.occupied_slots[level] &= !(1 << digit);
        let is_empty = self.occupied_slots[level] == 0;
        self.occupied_levels &= !(u32::from(is_empty) << level);
    }

    /// Fills the empty open run from the earliest slot, if that starts before `end`.
    #[inline(never)]
    fn open_next(&mut self, end: u64) {
        self.open.clear();
        self.next = 0;
        while let Some((level, digit)) = self.earliest_slot() {
            let start = self.slot_start(level, digit);
            self.slots_start = start;
            if start >= end {
                return;
            }
            self.vacate(level, digit);
            self.cursor = start;
            let slot = level * SLOTS + digit;
            if self.chunks[slot].is_empty() {
                let span_bits = level as u32 * DIGIT_BITS;
                self.open_end = start.saturating_add(1 << span_bits);
                self.moves_left = FREE_MOVES + 8 * self.tails[slot].len();
                self.sort_into_open(slot, span_bits);
                return;
            }
            if level == 0 || self.is_one_key_before(slot, end) {
                self.open_one_key(slot);
                return;
            }
            self.split(slot);
        }
        self.slots_start = u64::MAX;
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
            for entry in tail.iter() {
                bins[bin(entry)] += 1;
            }
            // Each bin's count becomes the place of its first event.
            let mut earlier = 0;
            for bin in bins.iter_mut() {
                let count = *bin;
                fullest = fullest.max(count);
                *bin = earlier;
                earlier += count;
            }
            for entry in tail.iter() {
                let place = &mut bins[bin(entry)];
                open[usize::from(*place)] = *entry;
                *place += 1;
            }
        }
        tail.clear();
        if usize::from(fullest) > INSERT_UP_TO {
            open.sort_by_key(|entry| entry.key);
            return;
        }
        for sorted in 1..open.len() {
            let mut place = sorted;
            while place > 0 && open[place - 1].key > open[place].key {
                open.swap(place - 1, place);
                place -= 1;
            }
        }
    }

    fn is_one_key_before(&self, slot: usize, end: u64) -> bool {
        let key = self.tails[slot][0].key;
        let mut entries = self.chunks[slot].iter().flatten().chain(&self.tails[slot]);
        key < end && entries.all(|entry| entry.key == key)
    }

    /// Opens a large slot that needs no sorting.
    fn open_one_key(&mut self, slot: usize) {
        self.cursor = self.tails[slot][0].key;
        self.open_end = self.cursor + 1;
        self.drain_slot(slot, |wheel, entries| wheel.open.extend(entries));
    }

    /// Spreads a large slot over the finer levels.
    fn split(&mut self, slot: usize) {
        self.open_end = self.cursor;
        self.drain_slot(slot, |wheel, entries| {
            for entry in entries {
                wheel.place(*entry);
            }
        });
    }

    /// Hands a slot's events to `take`, oldest first, and recycles its chunks as it goes.
    fn drain_slot(&mut self, slot: usize, mut take: impl FnMut(&mut Self, &[Entry<T>])) {
        let mut tail = mem::take(&mut self.tails[slot]);
        for mut chunk in mem::take(&mut self.chunks[slot]) {
            take(self, &chunk);
            chunk.clear();
            self.spare_chunks.push(chunk);
        }
        take(self, &tail);
        tail.clear();
        self.tails[slot] = tail;
    }
}
