//! Bounds that stop a runaway trial while there is still time and memory to say so.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

use super::model::Trial;
use crate::error::{Error, ErrorKind};
use crate::policy::backoff::BadWait;
use crate::units::Nanos;

/// A trial looks this often whether it has been cancelled.
const ATTEMPTS_BETWEEN_CHECKS: u64 = 1 << 14;

/// Why a trial was stopped before its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overrun {
    Stalled(Nanos),
    Attempts(u64),
    InFlight(u64, Nanos),
    Cancelled,
    /// A program's own code has not been run for this trial.
    NoScript,
    /// A formula has failed at the retry with this number.
    BadWait(BadWait, u32),
}

impl Overrun {
    /// Whether it is how a row's storm turned out, rather than a reason to stop the whole run.
    pub fn is_a_runaway(self) -> bool {
        !matches!(self, Self::Cancelled | Self::NoScript | Self::BadWait(..))
    }
}

impl fmt::Display for Overrun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cancelled => f.write_str("it was cancelled"),
            Self::NoScript => f.write_str("its code has not been run for this trial"),
            Self::BadWait(bad, retry) => write!(
                f,
                "the formula of a `backoff` gives {} for retry {retry}",
                bad.describe()
            ),
            Self::Stalled(at) => write!(
                f,
                "its retries let no simulated time pass at {at}; \
                 give it a `backoff`, a `hint.min` or fewer `attempts`, or, if it retries the server's own answers, give the server some `latency`"
            ),
            Self::Attempts(most) => write!(
                f,
                "one trial passed the limit of {most} attempts; shorten the `horizon`, or raise `max_trial_attempts`"
            ),
            Self::InFlight(most, at) => write!(
                f,
                "the storm passed the limit of {most} open calls and attempts at {:.1} s; \
                 shorten the `duration` or the `horizon`, bound the `queue` or the `attempts`, or raise `max_in_flight`",
                at.as_secs()
            ),
        }
    }
}

pub(super) struct Guard<'a> {
    max_trial_attempts: u64,
    max_in_flight: u64,
    max_at_one_instant: u64,
    cancelled: Option<&'a AtomicBool>,
    attempts: u64,
    /// Up to this count of attempts there is nothing to check.
    unchecked_until: u64,
    instant: Nanos,
    at_this_instant: u64,
}

impl<'a> Guard<'a> {
    pub fn new(trial: &Trial<'a>) -> Self {
        let model = trial.model;
        Self {
            max_trial_attempts: model.max_trial_attempts,
            max_in_flight: model.max_in_flight,
            max_at_one_instant: 2_000_000 + 20 * model.at_once(),
            cancelled: trial.cancelled,
            attempts: 0,
            unchecked_until: 0,
            instant: Nanos::ZERO,
            at_this_instant: 0,
        }
    }

    /// Counts an attempt, made while `in_flight` calls and attempts are open.
    #[inline]
    pub fn attempt(&mut self, now: Nanos, in_flight: u64) -> Result<(), Overrun> {
        self.attempts += 1;
        if self.attempts > self.unchecked_until {
            self.check_attempts()?;
        }
        self.room(now, in_flight)
    }

    #[inline]
    pub fn room(&self, now: Nanos, in_flight: u64) -> Result<(), Overrun> {
        if in_flight > self.max_in_flight {
            return Err(Overrun::InFlight(self.max_in_flight, now));
        }
        Ok(())
    }

    /// Counts a retry that does not wait.
    pub fn immediate_retry(&mut self, now: Nanos) -> Result<(), Overrun> {
        if now == self.instant {
            self.at_this_instant += 1;
        } else {
            self.instant = now;
            self.at_this_instant = 0;
        }
        if self.at_this_instant > self.max_at_one_instant {
            return Err(Overrun::Stalled(now));
        }
        Ok(())
    }

    #[cold]
    fn check_attempts(&mut self) -> Result<(), Overrun> {
        if self.attempts > self.max_trial_attempts {
            return Err(Overrun::Attempts(self.max_trial_attempts));
        }
        if self
            .cancelled
            .is_some_and(|flag| flag.load(Ordering::Relaxed))
        {
            return Err(Overrun::Cancelled);
        }
        self.unchecked_until = self
            .max_trial_attempts
            .min(self.attempts + ATTEMPTS_BETWEEN_CHECKS);
        Ok(())
    }
}

/// The error for a trial of `row_name`, such as "policy `paced`", that did not reach its end.
pub(crate) fn stopped(row_name: &str, overrun: Overrun) -> Error {
    let kind = match overrun {
        Overrun::Cancelled => ErrorKind::Cancelled,
        Overrun::BadWait(..) | Overrun::NoScript => ErrorKind::InvalidInput,
        _ => ErrorKind::Runaway,
    };
    Error::of_kind(kind, format!("{row_name}: {overrun}"))
}
