//! What a policy's waits come to, when every attempt fails and no answer has a hint.

use crate::engine::Seed;
use crate::policy::backoff::{Backoff, Retry};
use crate::policy::{Attempts, Policy};
use crate::protocol::Status;
use crate::trial::Model;
use crate::units::Nanos;

/// Later retries are taken to wait as the last of these does.
const RETRIES_WORKED_OUT: u32 = 64;
/// The calls from which random waits are worked out.
pub(super) const SAMPLES: u32 = 10_000;

/// A time that may be random, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct WaitRange {
    /// The least that it can be.
    pub least: f64,
    /// Its mean.
    pub mean: f64,
    /// The most that it can be.
    pub greatest: f64,
}

impl WaitRange {
    fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self {
            least: change(self.least),
            mean: change(self.mean),
            greatest: change(self.greatest),
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            least: self.least + other.least,
            mean: self.mean + other.mean,
            greatest: self.greatest + other.greatest,
        }
    }

    /// Even an unlimited `count` of no time is no time.
    fn times(self, count: f64) -> Self {
        self.map(|seconds| {
            if seconds == 0.0 || count == 0.0 {
                0.0
            } else {
                count * seconds
            }
        })
    }
}

/// It may be infinite.
pub(super) fn most_attempts(policy: &Policy) -> f64 {
    if policy.attempts == Attempts::UNLIMITED {
        f64::INFINITY
    } else {
        policy.attempts.0.into()
    }
}

/// The wait before each of the first 64 retries.
pub(super) fn waits_of(policy: &Policy, samples: u32) -> Vec<WaitRange> {
    let retries = (policy.attempts.0 - 1).min(RETRIES_WORKED_OUT) as usize;
    let least = policy
        .hint
        .as_ref()
        .map_or(0.0, |hint| hint.min_without.as_f64());
    let nanoseconds = match &policy.backoff {
        Some(backoff) => of_backoff(backoff, retries, samples),
        None => vec![WaitRange::default(); retries],
    };
    nanoseconds
        .into_iter()
        .map(|range| range.map(|wait| wait.max(least) / 1e9))
        .collect()
}

/// In nanoseconds. Exact where the wait is uniform, and otherwise from a sample.
fn of_backoff(backoff: &Backoff, retries: usize, samples: u32) -> Vec<WaitRange> {
    let mut waits = sample(backoff, retries, samples);
    if backoff.shape.is_random() {
        return waits;
    }
    let random = &mut Seed::new(0, 0).stream(0);
    for (n, range) in (1..).zip(&mut waits) {
        if n == 1 && backoff.first.is_some() {
            continue;
        }
        let plain = backoff.before_jitter(&mut Retry {
            n,
            status: Status::TOO_MANY,
            now: Nanos::ZERO,
            memory: &mut 0.0,
            random,
        });
        let (low, high) = backoff.jitter.bounds(plain);
        range.least = backoff.after_jitter(low);
        range.greatest = backoff.after_jitter(high);
        let is_uniform =
            (range.least == low && range.greatest == high) || range.least == range.greatest;
        if is_uniform {
            range.mean = f64::midpoint(range.least, range.greatest);
        }
    }
    waits
}

/// The same calls every time.
fn sample(backoff: &Backoff, retries: usize, samples: u32) -> Vec<WaitRange> {
    let random = &mut Seed::new(0, 0).stream(0);
    let mut waits = vec![
        WaitRange {
            least: f64::INFINITY,
            mean: 0.0,
            greatest: 0.0
        };
        retries
    ];
    for _ in 0..samples {
        let memory = &mut 0.0;
        let mut now = Nanos::ZERO;
        for (n, range) in (1..).zip(&mut waits) {
            let wait = backoff.wait(&mut Retry {
                n,
                status: Status::TOO_MANY,
                now,
                memory,
                random,
            });
            range.least = range.least.min(wait);
            range.mean += wait / f64::from(samples);
            range.greatest = range.greatest.max(wait);
            now += Nanos::from_f64(wait);
        }
    }
    waits
}

/// How long a call keeps trying if no answer has a hint. Either figure may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Patience {
    /// The total of its waits.
    pub seconds: WaitRange,
    /// The most requests that it can send.
    pub attempts: f64,
}

impl Patience {
    /// Of the row's policy, through all that it wraps.
    pub(super) fn of(model: &Model, samples: u32) -> Self {
        let mut patience = Self {
            seconds: WaitRange::default(),
            attempts: 1.0,
        };
        let stack: Vec<_> = model.workload_stack().collect();
        for layer in stack.into_iter().rev() {
            patience = patience.wrapped_in(&layer.policy, &waits_of(&layer.policy, samples));
        }
        patience
    }

    /// Of `policy`, with these `waits`, where each of its attempts has this much patience.
    fn wrapped_in(self, policy: &Policy, waits: &[WaitRange]) -> Self {
        let attempts = most_attempts(policy);
        let later_retries = attempts - 1.0 - waits.len() as f64;
        let later_waits = waits
            .last()
            .copied()
            .unwrap_or_default()
            .times(later_retries);
        let own = waits
            .iter()
            .fold(later_waits, |total, wait| total.plus(*wait));
        let deadline = policy
            .deadline
            .map_or(f64::INFINITY, |deadline| deadline.0.as_secs());
        Self {
            seconds: own
                .plus(self.seconds.times(attempts))
                .map(|total| total.min(deadline)),
            attempts: attempts * self.attempts,
        }
    }
}
