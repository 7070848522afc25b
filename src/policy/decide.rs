//! What one call does after a failed attempt.

use super::backoff::Retry;
use super::hint::{Combine, Reading, Steps};
use super::next::{Next, RetryState, Stop, Why};
use super::settings::{DeadlineCheck, Policy};
use crate::engine::Random;
use crate::protocol::{Reason, Response};
use crate::units::Nanos;

impl Policy {
    /// Whether budgets and breakers count this answer as a failure.
    #[inline]
    pub fn counts_as_failure(&self, response: &Response) -> bool {
        self.always_retries(response) || self.retry_with_hint.contains(response.status())
    }

    #[inline]
    fn always_retries(&self, response: &Response) -> bool {
        self.retry_on.contains(response.status()) && !self.never_retry.contains(response.status())
    }

    /// Chooses what follows `response`, for a call that began at `start`. Budgets come after this.
    #[inline(always)]
    pub fn decide(
        &self,
        now: Nanos,
        start: Nanos,
        response: &Response,
        call: &mut RetryState,
        random: &mut Random,
    ) -> Next {
        let reading = self
            .hint
            .as_ref()
            .map_or(Reading::Absent, |hint| hint.read(now, response));
        let hinted =
            || reading != Reading::Absent && self.retry_with_hint.contains(response.status());
        match response.reason() {
            Reason::TooLarge => return Next::GiveUp(Stop::TooLarge),
            Reason::Permanent if self.stop_on_permanent => return Next::GiveUp(Stop::Permanent),
            _ if !self.always_retries(response) && !hinted() => {
                return Next::GiveUp(Stop::NotRetried);
            }
            _ if call.attempts >= self.attempts.0 => return Next::GiveUp(Stop::Attempts),
            _ => {}
        }
        call.steps += 1;
        let backoff = match &self.backoff {
            Some(backoff) => backoff.wait(&mut Retry {
                n: call.steps,
                status: response.status(),
                now,
                memory: &mut call.memory,
                random,
            }),
            None => 0.0,
        };
        let next = match &self.hint {
            None => Next::Wait(Nanos::from_f64(backoff), Why::Backoff),
            Some(hint) => hint.choose(reading, response, backoff, random),
        };
        if let (Some(hint), Next::Wait(_, Why::Hint(_))) = (&self.hint, next)
            && hint.combine == Combine::Replace
        {
            match hint.steps {
                Steps::Advance => {}
                Steps::Hold => call.steps -= 1,
                Steps::Reset => {
                    call.steps = 0;
                    call.memory = 0.0;
                }
            }
        }
        match next {
            Next::Wait(wait, _) if self.misses_deadline(now - start, wait) => {
                Next::GiveUp(Stop::Deadline)
            }
            next => next,
        }
    }

    #[inline]
    fn misses_deadline(&self, elapsed: Nanos, wait: Nanos) -> bool {
        self.deadline
            .is_some_and(|deadline| match self.deadline_check {
                DeadlineCheck::Early | DeadlineCheck::BeforeWait => elapsed + wait >= deadline.0,
                DeadlineCheck::Interrupt | DeadlineCheck::AfterFailure => elapsed >= deadline.0,
            })
    }
}
