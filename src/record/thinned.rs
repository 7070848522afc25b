//! What is kept of a trial's events in bounded memory.

use std::ops::RangeInclusive;

use crate::engine::mix;
use crate::units::Nanos;

const MOST_EVENTS: usize = 1 << 18;
/// Two calls share a slot only if this many others start between them.
const SLOTS: usize = 1 << 22;

/// The times of some events: all of them, or past a quarter of a million a random sample.
#[derive(Default)]
pub(super) struct Times {
    /// Each with a hash, which decides whether it stays when the sample is halved.
    kept: Vec<(Nanos, u64)>,
    halvings: u32,
    count: u64,
}

impl Times {
    pub fn add(&mut self, time: Nanos) {
        self.count += 1;
        let hash = mix(self.count);
        if hash.trailing_zeros() >= self.halvings {
            self.kept.push((time, hash));
        }
        if self.kept.len() > MOST_EVENTS {
            self.halvings += 1;
            self.kept
                .retain(|(_, hash)| hash.trailing_zeros() >= self.halvings);
        }
    }

    pub fn count(&self) -> f64 {
        self.count as f64
    }

    pub fn count_within(&self, window: &RangeInclusive<Nanos>) -> f64 {
        let kept = self.kept.iter().filter(|(time, _)| window.contains(time));
        ((kept.count() as u64) << self.halvings) as f64
    }

    /// From the first of the events to the last, without the few strays at either end.
    pub fn span(&self) -> Option<RangeInclusive<Nanos>> {
        let mut times: Vec<Nanos> = self.kept.iter().map(|(time, _)| *time).collect();
        times.sort_unstable();
        let (mut first, mut last) = (
            times.len() / 50,
            times.len().checked_sub(1 + times.len() / 50)?,
        );
        // Outside the middle 96%, an event is a stray if a long gap parts it from the rest.
        let length = times[last] - times[first];
        // Among very many events, a trickle of rare ones before them is no part of the same trouble.
        let usual_gap = length.0 / times.len() as u64;
        let longest_gap = (length.0 / 50).min((100 * usual_gap).max(length.0 / 500));
        let is_near = |gap: Nanos| gap.0 <= longest_gap;
        while first > 0 && is_near(times[first] - times[first - 1]) {
            first -= 1;
        }
        while last + 1 < times.len() && is_near(times[last + 1] - times[last]) {
            last += 1;
        }
        Some(times[first]..=times[last])
    }
}

/// A value for each recent call, by its number.
#[derive(Default)]
pub(super) struct ByCall<T>(Vec<(u32, T)>);

impl<T: Clone + Default> ByCall<T> {
    pub fn get(&mut self, number: u32) -> &mut T {
        let slot = number as usize % SLOTS;
        if slot >= self.0.len() {
            self.0.resize(slot + 1, (0, T::default()));
        }
        if self.0[slot].0 != number {
            self.0[slot] = (number, T::default());
        }
        &mut self.0[slot].1
    }
}
