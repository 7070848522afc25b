//! The retries that traces show for one caller and one callee, as a policy.

use serde_json::{Value, json};

use super::figures::{Times, duration};
use crate::logs::Span;
use crate::units::with_digits;

/// One slow failure may have any cause. Several that took the same time are a timeout.
const FEWEST_TIMEOUTS: usize = 3;

/// Those of one layer: the application, or a proxy beneath it.
#[derive(Default)]
pub(super) struct Retries {
    pub most_attempts: usize,
    /// Whether a call failed after that many attempts, which shows that it may make no more.
    pub gave_up: bool,
    /// Before the first retry, and before the second.
    waits: [Times; 2],
    /// The durations of failed attempts that got no answer.
    unanswered: Times,
}

impl Retries {
    /// Takes one call's attempts.
    pub fn add(&mut self, attempts: &[Span]) {
        if attempts.len() > self.most_attempts {
            (self.most_attempts, self.gave_up) = (attempts.len(), false);
        }
        self.gave_up |= attempts.len() == self.most_attempts && attempts[attempts.len() - 1].failed;
        for (waits, pair) in self.waits.iter_mut().zip(attempts.windows(2)) {
            waits.add(pair[1].start - pair[0].end);
        }
        for attempt in attempts
            .iter()
            .filter(|own| own.failed && own.http_status.is_none())
        {
            self.unanswered.add(attempt.duration());
        }
    }

    pub fn were_seen(&self) -> bool {
        self.most_attempts > 1
    }

    /// `usual` is the time within which nine in ten successes end. A failure that is quicker was not a timeout.
    pub fn timeout(&self, usual: f64) -> Option<f64> {
        let [low, median, high] = [0.25, 0.5, 0.75].map(|share| self.unanswered.quantile(share));
        (self.unanswered.count() >= FEWEST_TIMEOUTS && high < 1.1 * low && low > 1.1 * usual)
            .then_some(median)
    }

    pub fn as_policy(&self, usual: f64) -> Value {
        let mut policy = json!({ "attempts": self.most_attempts.max(1) });
        if let Some(timeout) = self.timeout(usual) {
            policy["timeout"] = duration(timeout).into();
        }
        if self.were_seen() {
            policy["backoff"] = self.backoff();
        }
        policy
    }

    fn backoff(&self) -> Value {
        let [first, second] = &self.waits;
        let mean = first.mean().max(1e-6);
        // Under full jitter, a tenth of the waits are below a fifth of the mean. Under equal jitter, below 0.73 of it.
        let (jitter, base) = match first.quantile(0.1) / mean {
            ..0.45 => ("full", mean * 2.0),
            ..0.85 => ("equal", mean / 0.75),
            _ => ("none", mean),
        };
        let factor = with_digits(second.mean() / mean, 2);
        if factor > 10.0 {
            // Some libraries make their first retry at once.
            json!({ "kind": "list", "waits": [duration(mean), duration(second.mean())] })
        } else if factor < 1.3 {
            json!({ "kind": "constant", "base": duration(base), "jitter": jitter })
        } else {
            json!({ "base": duration(base), "factor": factor, "jitter": jitter })
        }
    }
}
