//! What a policy's waits come to, when every attempt fails and no answer has a hint.

use crate::engine::Seed;
use crate::policy::backoff::{Backoff, Retry};
use crate::policy::{Attempts, Policy};
use crate::protocol::Status;
use crate::units::Nanos;

/// Later retries are taken to wait as the last of these does.
const RETRIES_WORKED_OUT: u32 = 64;
const SAMPLES: u32 = 10_000;

/// The least, mean and greatest wait of each retry, in seconds.
pub(crate) struct Waits(pub Vec<[f64; 3]>);

impl Waits {
    pub fn of(policy: &Policy) -> Self {
        let retries = (policy.attempts.0 - 1).min(RETRIES_WORKED_OUT);
        let least = policy
            .hint
            .as_ref()
            .map_or(0.0, |hint| hint.min_without.as_f64());
        let waits = policy
            .backoff
            .as_ref()
            .map_or(vec![[0.0; 3]; retries as usize], |backoff| {
                of_backoff(backoff, retries)
            });
        Self(
            waits
                .into_iter()
                .map(|waits| waits.map(|wait| wait.max(least) / 1e9))
                .collect(),
        )
    }
}

/// Exact where the wait is uniform; otherwise from a fixed sample of calls.
fn of_backoff(backoff: &Backoff, retries: u32) -> Vec<[f64; 3]> {
    let random = &mut Seed::new(0, 0).stream(0);
    let mut sampled = vec![[f64::INFINITY, 0.0, 0.0]; retries as usize];
    for _ in 0..SAMPLES {
        let memory = &mut 0.0;
        let mut now = Nanos::ZERO;
        for (n, [least, mean, greatest]) in (1..).zip(&mut sampled) {
            let wait = backoff.wait(&mut Retry {
                n,
                status: Status::TOO_MANY,
                now,
                memory,
                random,
            });
            (*least, *mean, *greatest) = (
                least.min(wait),
                *mean + wait / f64::from(SAMPLES),
                wait.max(*greatest),
            );
            now += Nanos::from_f64(wait);
        }
    }
    if !backoff.shape.is_random() {
        for (n, waits) in (1..)
            .zip(&mut sampled)
            .filter(|(n, _)| *n > 1 || backoff.first.is_none())
        {
            let plain = backoff.before_jitter(&mut Retry {
                n,
                status: Status::TOO_MANY,
                now: Nanos::ZERO,
                memory: &mut 0.0,
                random,
            });
            let (low, high) = backoff.jitter.bounds(plain);
            let [least, greatest] = [low, high].map(|wait| backoff.after_jitter(wait));
            let is_symmetric = (least, greatest) == (low, high) || least == greatest;
            *waits = [
                least,
                if is_symmetric {
                    f64::midpoint(least, greatest)
                } else {
                    waits[1]
                },
                greatest,
            ];
        }
    }
    sampled
}

/// How long a call keeps trying through a stack of policies. Either figure may be infinite.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    /// The least, mean and greatest total wait, in seconds.
    pub seconds: [f64; 3],
    /// The most requests that one call can send.
    pub attempts: f64,
}

impl Patience {
    /// `stack` runs from the outermost policy inwards.
    pub fn of(stack: &[&Policy]) -> Self {
        stack.iter().rev().fold(
            Self {
                seconds: [0.0; 3],
                attempts: 1.0,
            },
            |inner, policy| {
                let Waits(waits) = Waits::of(policy);
                let attempts = if policy.attempts == Attempts::UNLIMITED {
                    f64::INFINITY
                } else {
                    policy.attempts.0.into()
                };
                let times = |count: f64, seconds: f64| {
                    if seconds == 0.0 || count == 0.0 {
                        0.0
                    } else {
                        count * seconds
                    }
                };
                let total = |which: usize| {
                    let later = times(
                        attempts - 1.0 - waits.len() as f64,
                        waits.last().map_or(0.0, |last| last[which]),
                    );
                    let total = waits.iter().fold(later, |total, wait| total + wait[which])
                        + times(attempts, inner.seconds[which]);
                    policy
                        .deadline
                        .map_or(total, |deadline| total.min(deadline.0.as_secs()))
                };
                Self {
                    seconds: [0, 1, 2].map(total),
                    attempts: attempts * inner.attempts,
                }
            },
        )
    }
}
