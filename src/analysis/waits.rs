//! What a policy's waits come to, when every attempt fails and no answer has a hint.

use crate::engine::{Random, Seed};
use crate::policy::backoff::{Backoff, Retry};
use crate::policy::{Attempts, Policy};
use crate::protocol::Status;
use crate::trial::{Model, Overrun};
use crate::units::Nanos;

/// Later retries are taken to wait as the last of these does.
const RETRIES_WORKED_OUT: u32 = 64;
/// The calls from which random waits are worked out.
pub(crate) const SAMPLES: u32 = 10_000;

/// The two ends of a draw, which never quite reaches the top of its range.
const EXTREME_SHARES: [f64; 2] = [0.0, 1.0 - 1e-12];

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
pub(crate) fn most_attempts(policy: &Policy) -> f64 {
    if policy.most_attempts() == Attempts::UNLIMITED {
        f64::INFINITY
    } else {
        policy.most_attempts().0.into()
    }
}

/// The wait before each of the first 64 retries. It fails only if a formula does.
pub(crate) fn waits_of(policy: &Policy, samples: u32) -> Result<Vec<WaitRange>, Overrun> {
    let retries = (policy.most_attempts().0 - 1).min(RETRIES_WORKED_OUT) as usize;
    let least = policy
        .hint_that_chooses()
        .map_or(0.0, |hint| hint.min_without.as_f64());
    let nanoseconds = match &policy.backoff {
        Some(backoff) => of_backoff(backoff, retries, samples)?,
        None => vec![WaitRange::default(); retries],
    };
    let seconds = |range: WaitRange| range.map(|wait| wait.max(least) / 1e9);
    Ok(nanoseconds.into_iter().map(seconds).collect())
}

/// In nanoseconds. Exact where the wait is uniform, and otherwise from a sample.
pub(crate) fn of_backoff(
    backoff: &Backoff,
    retries: usize,
    samples: u32,
) -> Result<Vec<WaitRange>, Overrun> {
    let mut waits = sample(
        backoff,
        retries,
        if backoff.is_random() { samples } else { 1 },
    )?;
    if backoff.shape.is_random() && !backoff.is_a_formula() {
        return Ok(waits);
    }
    // A sample seldom has every draw of a call at one end of its range, where compounding jitter is widest.
    let [lowest, highest] = EXTREME_SHARES.map(|share| pinned_waits(backoff, retries, share));
    for ((range, low), high) in waits.iter_mut().zip(lowest?).zip(highest?) {
        range.least = range.least.min(low.wait).min(high.wait);
        range.greatest = range.greatest.max(low.wait).max(high.wait);
        let is_uniform = !backoff.is_a_formula() && !low.is_clamped && !high.is_clamped;
        if is_uniform || range.least == range.greatest {
            range.mean = f64::midpoint(range.least, range.greatest);
        }
    }
    Ok(waits)
}

struct PinnedWait {
    wait: f64,
    /// Whether `cap` or `min` has changed it after the jitter.
    is_clamped: bool,
}

/// The waits of a call whose every draw falls at this share of its range.
fn pinned_waits(backoff: &Backoff, retries: usize, share: f64) -> Result<Vec<PinnedWait>, Overrun> {
    let backoff = backoff.pinned(share);
    let random = &mut Seed::new(0, 0).stream(0);
    let mut call = FailingCall::default();
    let mut waits = Vec::new();
    for n in 1..=retries as u32 {
        let spread = match backoff.first.filter(|_| n == 1) {
            Some(_) => None,
            None => {
                let plain = backoff.before_jitter(&mut call.retry(n, random));
                let plain = plain.map_err(|bad| Overrun::BadWait(bad, n))?;
                Some(backoff.jitter.at_share(plain, share.round()))
            }
        };
        let wait = spread.map_or(backoff.first.unwrap_or_default().as_f64(), |spread| {
            backoff.after_jitter(spread)
        });
        call.wait(&backoff, wait);
        waits.push(PinnedWait {
            wait,
            is_clamped: spread.is_some_and(|spread| spread != wait),
        });
    }
    Ok(waits)
}

/// The same calls every time.
fn sample(backoff: &Backoff, retries: usize, samples: u32) -> Result<Vec<WaitRange>, Overrun> {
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
        let mut call = FailingCall::default();
        for (n, range) in (1..).zip(&mut waits) {
            let wait = backoff.wait(&mut call.retry(n, random));
            let wait = wait.map_err(|bad| Overrun::BadWait(bad, n))?;
            range.least = range.least.min(wait);
            range.mean += wait / f64::from(samples);
            range.greatest = range.greatest.max(wait);
            call.wait(backoff, wait);
        }
    }
    Ok(waits)
}

/// A call that starts at time zero, and gets a 429 at once for every attempt.
#[derive(Default)]
struct FailingCall {
    now: Nanos,
    memory: f64,
}

impl FailingCall {
    fn retry<'a>(&'a mut self, n: u32, random: &'a mut Random) -> Retry<'a> {
        Retry {
            now: self.now,
            elapsed: self.now,
            ..Retry::unhinted(n, Status::TOO_MANY, &mut self.memory, random)
        }
    }

    fn wait(&mut self, backoff: &Backoff, nanoseconds: f64) {
        let wait = Nanos::from_f64(nanoseconds);
        backoff.on_wait(wait, &mut self.memory);
        self.now += wait;
    }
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
    pub(crate) fn of(model: &Model, samples: u32) -> Result<Self, Overrun> {
        Self::of_stack(model, model.groups[0].layer, samples)
    }

    /// Of the policy of this `layer`, through all that it wraps.
    pub(crate) fn of_stack(model: &Model, layer: usize, samples: u32) -> Result<Self, Overrun> {
        let mut patience = Self {
            seconds: WaitRange::default(),
            attempts: 1.0,
        };
        let stack: Vec<_> = model.stack(layer).collect();
        for layer in stack.into_iter().rev() {
            patience = patience.wrapped_in(&layer.policy, &waits_of(&layer.policy, samples)?);
        }
        Ok(patience)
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
