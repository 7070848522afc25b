//! Seeded random streams that give the same values on every platform.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Names one family of streams: a trial, and within it a group or a server.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Seed([u64; 3]);

impl Seed {
    pub fn new(seed: u64, trial: u64) -> Self {
        Self([seed, trial, 0])
    }

    /// The streams of a named part. Parts go by name so that adding one moves no other.
    pub fn part(self, name: &str) -> Self {
        let [seed, trial, part] = self.0;
        Self([
            seed,
            trial,
            name.bytes()
                .fold(mix(part), |hash, byte| mix(hash ^ u64::from(byte))),
        ])
    }

    /// The streams of one of many parts that are alike.
    pub fn numbered(self, number: u64) -> Self {
        let [seed, trial, part] = self.0;
        Self([seed, trial, mix(mix(part) ^ number)])
    }

    pub fn stream(self, purpose: u64) -> Random {
        let mut key = [0; 32];
        for (bytes, word) in key
            .chunks_exact_mut(8)
            .zip(self.0.into_iter().chain([purpose]))
        {
            bytes.copy_from_slice(&word.to_le_bytes());
        }
        Random(ChaCha8Rng::from_seed(key))
    }

    /// One well-mixed number, for choices that must not depend on the order of events.
    pub fn salt(self) -> u64 {
        self.0.into_iter().fold(0, |hash, word| mix(hash ^ word))
    }
}

/// Scrambles a number one-to-one (the SplitMix64 finaliser).
#[inline]
pub(crate) fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

/// A stream of random numbers, fixed by the scenario's seed and the trial.
#[derive(Debug)]
pub struct Random(ChaCha8Rng);

impl Random {
    /// A uniform draw from 0 up to, but not including, 1.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as i64 as f64 / (1u64 << 53) as f64
    }

    /// A uniform draw from `low` up to `high`.
    #[inline]
    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.unit()
    }

    /// True with probability `share`. A certain outcome draws nothing.
    #[inline]
    pub(crate) fn chance(&mut self, share: f64) -> bool {
        share > 0.0 && (share >= 1.0 || self.unit() < share)
    }

    /// A whole number below `bound`.
    #[inline]
    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.0.next_u64()) * u128::from(bound)) >> 64) as u64
    }

    /// An exponential draw with mean 1.
    #[inline]
    pub(crate) fn exponential(&mut self) -> f64 {
        -libm::log(1.0 - self.unit())
    }

    /// A standard normal draw, by Box and Muller's method, which always takes two numbers.
    #[inline]
    pub(crate) fn normal(&mut self) -> f64 {
        (2.0 * self.exponential()).sqrt() * libm::cos(std::f64::consts::TAU * self.unit())
    }

    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last as u64 + 1) as usize);
        }
    }

    /// A stream that goes on from where this one is.
    pub(crate) fn fork(&self) -> Self {
        Self(self.0.clone())
    }

    /// Jumps to the numbers reserved for item `index`, so that items can be drawn in any order.
    pub(crate) fn seek(&mut self, index: u64) {
        self.0.set_word_pos(u128::from(index) * 64);
    }
}
