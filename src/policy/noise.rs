//! Timing noise for the waits before retries.

use super::next::Why;
use super::retry::RetryRule;
use crate::units::{Nanos, TimingNoise};

/// Delays the waits of one policy that are not random already.
pub(crate) struct RetryNoise {
    pub noise: TimingNoise,
    has_random_backoff: bool,
    has_random_hint: bool,
}

impl RetryNoise {
    pub fn new(rule: &RetryRule, noise: TimingNoise) -> Self {
        Self {
            noise,
            has_random_backoff: (rule.backoff.as_ref()).is_some_and(|backoff| backoff.is_random()),
            has_random_hint: (rule.hint.as_ref()).is_some_and(|hint| hint.jitter.is_random()),
        }
    }

    /// How long a `wait` really takes. `why` is where it came from.
    #[inline(always)]
    pub fn applied_to(&mut self, wait: Nanos, why: Why) -> Nanos {
        let is_random = match why {
            Why::Backoff => self.has_random_backoff,
            Why::Hint(_) => self.has_random_hint,
            Why::HintAndBackoff(_) => self.has_random_backoff || self.has_random_hint,
            Why::NoHint | Why::UnreadableHint | Why::Fallback | Why::Custom => false,
        };
        if is_random {
            wait
        } else {
            wait + self.noise.delay(wait)
        }
    }
}
