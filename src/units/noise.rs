//! Timing noise: real timers and real work always run a little late.
//!
//! With constant waits and service times, many events fall on exactly the same instant, and the order in
//! which we break those ties would decide the outcome of every trial in the same way. In a real run, a worker
//! comes back just before or just after its token does, and the two outcomes can be far apart. So every
//! constant time gets a delay of up to a microsecond, which is enough to break ties and too small to change
//! anything else.

use super::Nanos;
use crate::engine::{Seed, mix};

/// The most for each of the two parts of a delay, in nanoseconds.
const MOST_PER_PART: u64 = 500;
/// A time is never delayed by more than one part in this many.
const RATIO: u64 = 10_000;
/// A shorter time gets a delay that is smaller in proportion.
const FULL_DELAY_FROM: u64 = 2 * MOST_PER_PART * RATIO;

/// The delays of one kind of time in one trial, such as a server's service times.
///
/// Each trial draws its own typical delay and its own spread, as each real machine has its own. That is what
/// makes trials differ: delays with one fixed mean would average out in the same way every time.
#[derive(Clone, Debug, Default)]
pub(crate) struct TimingNoise {
    least: u64,
    /// Zero if there is no noise.
    spread: u64,
    /// Its next draw is a hash of this, which costs far less to set up than a stream.
    counter: u64,
    has_delayed: bool,
}

impl TimingNoise {
    /// With no `seed`, nothing is delayed.
    pub fn new(seed: Option<Seed>) -> Self {
        let Some(seed) = seed else {
            return Self::default();
        };
        let salt = seed.numbered(u64::MAX).salt();
        Self {
            least: salt % MOST_PER_PART,
            spread: 1 + (salt >> 32) % MOST_PER_PART,
            counter: mix(salt),
            has_delayed: false,
        }
    }

    /// How late something that takes `time` ends. What takes no time is never late.
    #[inline]
    pub fn delay(&mut self, time: Nanos) -> Nanos {
        if self.spread == 0 || time.is_zero() {
            return Nanos::ZERO;
        }
        self.has_delayed = true;
        self.counter = self.counter.wrapping_add(1);
        let full = self.least + (((mix(self.counter) >> 32) * self.spread) >> 32);
        Nanos(full * time.0.min(FULL_DELAY_FROM) / FULL_DELAY_FROM)
    }

    pub fn has_delayed(&self) -> bool {
        self.has_delayed
    }

    /// The longest that noise can make a series of waits that add up to `time`.
    pub fn at_its_latest(time: Nanos) -> Nanos {
        time + Nanos(time.0 / RATIO)
    }

    /// A measured time as it is reported: rounded to a whole millisecond if noise alone can explain the rest.
    /// Six waits that add up to 23.5 s then give 23.5 s, which meets `<= 23.5s` and ties with another 23.5 s.
    pub fn removed_from(seconds: f64) -> f64 {
        let rounded = (seconds * 1e3).round() / 1e3;
        if (seconds - rounded).abs() <= seconds / RATIO as f64 {
            rounded
        } else {
            seconds
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delay_is_under_a_microsecond_and_a_ten_thousandth_of_its_time() {
        let times = [1, 9_999, 1_000_000, 10_000_000, 1_000_000_000, u64::MAX];
        for trial in 0..200 {
            let mut noise = TimingNoise::new(Some(Seed::new(1, trial)));
            for time in times {
                assert!(noise.delay(Nanos(time)).0 <= (time / 10_000).min(1_000));
            }
        }
    }
}
