//! What one call does after a failed attempt.

use super::backoff::{Backoff, Retry};
use super::hint::{Combine, Hint, Reading, Steps};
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
            Reason::TooLarge if !self.retry_too_large => return Next::GiveUp(Stop::TooLarge),
            Reason::Permanent if self.stop_on_permanent => return Next::GiveUp(Stop::Permanent),
            _ if !self.always_retries(response) && !hinted() => {
                return Next::GiveUp(Stop::NotRetried);
            }
            _ if call.attempts >= self.attempts.get(response.status()).0 => {
                return Next::GiveUp(Stop::Attempts);
            }
            _ => {}
        }
        call.steps += 1;
        let backoff = match &self.backoff {
            Some(backoff) => backoff.wait(&mut Retry {
                n: call.steps,
                status: response.status(),
                hint: reading.wait(),
                now,
                elapsed: now - start,
                memory: &mut call.memory,
                random,
            }),
            None => Ok(0.0),
        };
        let backoff = match backoff {
            Ok(wait) => wait,
            Err(bad) => return Next::GiveUp(Stop::BadWait(bad)),
        };
        let next = match self.hint_that_chooses() {
            None => Next::Wait(Nanos::from_f64(backoff), Why::Backoff),
            Some(hint) => hint.choose(reading, response, backoff, random),
        };
        let Next::Wait(wait, why) = next else {
            return next;
        };
        if let Some(backoff) = &self.backoff {
            backoff.on_wait(wait, &mut call.memory);
        }
        if let (Some(hint), Why::Hint(_)) = (&self.hint, why)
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
        if self.misses_deadline(now - start, wait) {
            return Next::GiveUp(Stop::Deadline);
        }
        next
    }

    /// Its `hint`, unless a formula does the choosing between a hint and the backoff.
    #[inline(always)]
    pub fn hint_that_chooses(&self) -> Option<&Hint> {
        let hint = self.hint.as_ref()?;
        (!self.leaves_hints_to_a_formula()).then_some(hint)
    }

    #[inline(always)]
    pub fn leaves_hints_to_a_formula(&self) -> bool {
        self.backoff.as_ref().is_some_and(Backoff::names_the_hint)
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
