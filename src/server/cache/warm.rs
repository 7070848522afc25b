//! What a cache holds when a trial starts, worked out for each key only when it is first asked for.
//!
//! The cache has been in use for ever. So each key was last asked for an exponential time ago, at its own rate,
//! and the cache holds the most recent ones. A hash gives a key's age. The expected number of keys that are
//! more recent gives its place in the order of eviction, as in Che's approximation of an LRU cache.

use std::collections::BinaryHeap;

use foldhash::HashSet;

use super::popularity::Popularity;
use crate::engine::mix;

/// Ages in the table of places.
const AGES: usize = 1_024;
/// Keys whose ranks differ by less than one part in this many are counted together.
const KEYS_PER_GROUP: u32 = 16;

/// For a key of any age, how many keys are more recent.
#[derive(Debug, Default)]
pub(super) struct LruPositions {
    /// The logarithm of the first age, and of the ratio between one age and the next.
    first: f64,
    step: f64,
    /// Empty if the cache has room for every key.
    more_recent: Vec<f64>,
}

impl LruPositions {
    pub fn new(popularity: &Popularity) -> Self {
        // Each group has a number of keys, and their weight.
        let mut groups = Vec::new();
        let mut key = 0;
        while key < popularity.keys {
            let count = (1 + key / KEYS_PER_GROUP).min(popularity.keys - key);
            let middle = f64::from(key) + f64::from(count - 1) / 2.0;
            groups.push((f64::from(count), popularity.weight(middle)));
            key += count;
        }
        // From an age that hardly any key is under, to one that hardly any is over.
        let first = libm::log(0.01 / popularity.total_weight);
        let last = libm::log(40.0 / popularity.weight(f64::from(popularity.keys - 1)));
        let step = (last - first) / (AGES - 1) as f64;
        let under = |index: usize| {
            let age = libm::exp(first + step * index as f64);
            let expected = |(count, weight): &(f64, f64)| -count * libm::expm1(-weight * age);
            groups.iter().map(expected).sum()
        };
        Self {
            first,
            step,
            more_recent: (0..AGES).map(under).collect(),
        }
    }

    fn of(&self, age: impl FnOnce() -> f64) -> f64 {
        if self.more_recent.is_empty() {
            return 0.0;
        }
        let position = ((libm::log(age()) - self.first) / self.step).clamp(0.0, (AGES - 1) as f64);
        let index = (position as usize).min(AGES - 2);
        let [below, above] = [index, index + 1].map(|index| self.more_recent[index]);
        below + (above - below) * (position - index as f64)
    }
}

/// The entries from before the trial that no call has asked for yet. They are older than every entry that the trial has used.
pub(super) struct WarmEntries<'a> {
    popularity: &'a Popularity,
    places: &'a LruPositions,
    salt: u64,
    /// How many there are.
    pub count: f64,
    /// Those at this place or later have been evicted.
    evicted_from: f64,
    /// The share that every flush so far has spared.
    unflushed: f64,
    taken: HashSet<u32>,
    /// The places that `taken` keys have left empty, latest first, and how wide each is. Both are the bits of an
    /// `f64`, which sort as positive numbers do.
    gaps: BinaryHeap<(u64, u64)>,
}

impl<'a> WarmEntries<'a> {
    pub fn new(
        popularity: &'a Popularity,
        places: &'a LruPositions,
        count: u64,
        salt: u64,
    ) -> Self {
        Self {
            popularity,
            places,
            salt,
            count: count as f64,
            evicted_from: count as f64,
            unflushed: 1.0,
            taken: HashSet::default(),
            gaps: BinaryHeap::new(),
        }
    }

    /// Takes `key` out. If it was there, returns the share of its time to live that it had left at the start.
    pub fn take(&mut self, key: u32) -> Option<f64> {
        let draw = |purpose: u64| {
            let bits = mix(self.salt ^ mix(u64::from(key) << 2 | purpose)) >> 11;
            (bits + 1) as f64 / (1_u64 << 53) as f64
        };
        if self.evicted_from <= 0.0 || draw(0) > self.unflushed {
            return None;
        }
        let age = || -libm::log(draw(1)) / self.popularity.weight(key.into());
        let place = self.places.of(age);
        if place >= self.evicted_from || !self.taken.insert(key) {
            return None;
        }
        self.count = (self.count - 1.0).max(0.0);
        if place > 0.0 {
            self.gaps.push((place.to_bits(), self.width().to_bits()));
        }
        Some(draw(2))
    }

    /// Evicts the oldest, if there is one.
    pub fn evict(&mut self) -> bool {
        if self.count < 1.0 {
            (self.count, self.evicted_from) = (0.0, 0.0);
            return false;
        }
        self.count -= 1.0;
        self.evicted_from -= self.width();
        while let Some((place, width)) = self.gaps.peek().copied()
            && f64::from_bits(place) >= self.evicted_from
        {
            self.gaps.pop();
            self.evicted_from -= f64::from_bits(width);
        }
        true
    }

    pub fn flush(&mut self, share: f64) {
        self.unflushed *= 1.0 - share;
        self.count *= 1.0 - share;
    }

    /// How many places there are for each entry, now that flushes have emptied some.
    fn width(&self) -> f64 {
        1.0 / self.unflushed
    }
}
