//! Counts over the recent past.

use super::Nanos;

const SLOTS: usize = 10;

/// `N` counters over a window that moves in tenths, as budgets and breakers commonly keep them.
#[derive(Clone, Debug)]
pub(crate) struct Rolling<const N: usize> {
    slot_length: u64,
    newest: u64,
    slots: [[u32; N]; SLOTS],
}

impl<const N: usize> Rolling<N> {
    pub fn new(window: Nanos) -> Self {
        Self {
            slot_length: window.0.div_ceil(SLOTS as u64),
            newest: 0,
            slots: [[0; N]; SLOTS],
        }
    }

    fn advance(&mut self, now: Nanos) {
        let current = now.0 / self.slot_length;
        for slot in (self.newest + 1..=current).take(SLOTS) {
            self.slots[slot as usize % SLOTS] = [0; N];
        }
        self.newest = current;
    }

    pub fn count(&mut self, now: Nanos, counter: usize) {
        self.advance(now);
        self.slots[self.newest as usize % SLOTS][counter] += 1;
    }

    pub fn totals(&mut self, now: Nanos) -> [f64; N] {
        self.advance(now);
        std::array::from_fn(|counter| self.slots.iter().map(|slot| f64::from(slot[counter])).sum())
    }

    pub fn clear(&mut self) {
        self.slots = [[0; N]; SLOTS];
    }
}
