//! The herd's server and policy: a bucket of burst calls/5 and calls/10 a second, and full jitter.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub const SECOND: u64 = 1_000_000_000;
/// Past this many calls, time slots that are sorted on opening beat a heap.
pub const HEAP_UP_TO: u64 = 2_000;
/// A ring of so many slots, each of 2^`SLOT_BITS` nanoseconds, spans the longest wait.
pub const SLOTS: u64 = 1 << 13;
pub const SLOT_BITS: u32 = 20;
/// The wait doubles this often, from 0.5 s to 8 s.
pub const DOUBLINGS: u64 = 4;

pub struct Herd {
    interval: u64,
    tolerance: u64,
    full_at: u64,
    random: ChaCha8Rng,
    pub attempts: u64,
}

impl Herd {
    pub fn new(calls: u64, trial: u64) -> Self {
        let interval = 10 * SECOND / calls;
        Self {
            interval,
            tolerance: (calls / 5 - 1) * interval,
            full_at: 0,
            random: ChaCha8Rng::seed_from_u64(trial),
            attempts: 0,
        }
    }

    #[inline]
    pub fn admits(&mut self, now: u64) -> bool {
        self.attempts += 1;
        let has_token = self.full_at <= now + self.tolerance;
        if has_token {
            self.full_at = self.full_at.max(now) + self.interval;
        }
        has_token
    }

    #[inline]
    pub fn wait(&mut self, doublings: u64) -> u64 {
        let bound = (SECOND / 2) << doublings;
        ((u128::from(self.random.next_u64()) * u128::from(bound)) >> 64) as u64
    }
}
