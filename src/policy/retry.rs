//! What one call does after a failed attempt.

use super::attempts::Attempts;
use super::backoff::{Backoff, Retry};
use super::hint::{Combine, Hint, Reading, Steps};
use super::next::{Next, RetryState, Stop, Why};
use super::settings::{DeadlineCheck, Policy};
use crate::engine::Random;
use crate::protocol::{ByStatus, Reason, Response, Statuses};
use crate::units::Nanos;

/// Whether a call retries, and how long it waits first. It looks at that call alone.
#[derive(Clone, Debug)]
pub(crate) struct RetryRule {
    pub attempts: ByStatus<Attempts>,
    retry_on: Statuses,
    never_retry: Statuses,
    retry_with_hint: Statuses,
    stop_on_permanent: bool,
    retry_too_large: bool,
    retry_chance: Option<f64>,
    pub backoff: Option<Backoff>,
    pub hint: Option<Hint>,
    /// The backoff is a formula that reads the hint itself, so `hint` does not choose the wait.
    leaves_hints_to_a_formula: bool,
    deadline: Option<(Nanos, DeadlineCheck)>,
}

impl RetryRule {
    pub(super) fn new(policy: &Policy) -> Self {
        Self {
            attempts: policy.attempts.clone(),
            retry_on: policy.retry_on.clone(),
            never_retry: policy.never_retry.clone(),
            retry_with_hint: policy.retry_with_hint.clone(),
            stop_on_permanent: policy.stop_on_permanent,
            retry_too_large: policy.retry_too_large,
            retry_chance: policy.retry_chance.map(|chance| chance.0),
            backoff: policy.backoff.clone(),
            hint: policy.hint.clone(),
            leaves_hints_to_a_formula: policy.leaves_hints_to_a_formula(),
            deadline: policy
                .deadline
                .map(|deadline| (deadline.0, policy.deadline_check)),
        }
    }

    /// Whether a call's start and its count of attempts are all that it needs to know of that call.
    pub fn is_memoryless(&self) -> bool {
        self.backoff.as_ref().is_none_or(Backoff::is_memoryless)
            && self.hint.as_ref().is_none_or(Hint::is_memoryless)
    }

    /// Whether a call can still be waiting to retry when its deadline cuts it short.
    pub fn can_be_interrupted(&self) -> bool {
        matches!(self.deadline, Some((_, DeadlineCheck::Interrupt)))
    }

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
            _ if self
                .retry_chance
                .is_some_and(|chance| !random.chance(chance)) =>
            {
                return Next::GiveUp(Stop::Chance);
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
        let next = match &self.hint {
            Some(hint) if !self.leaves_hints_to_a_formula => {
                hint.choose(reading, response, backoff, random)
            }
            _ => Next::Wait(Nanos::from_f64(backoff), Why::Backoff),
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

    #[inline]
    fn misses_deadline(&self, elapsed: Nanos, wait: Nanos) -> bool {
        self.deadline.is_some_and(|(deadline, check)| match check {
            DeadlineCheck::Early | DeadlineCheck::BeforeWait => elapsed + wait >= deadline,
            DeadlineCheck::Interrupt | DeadlineCheck::AfterFailure => elapsed >= deadline,
        })
    }
}
