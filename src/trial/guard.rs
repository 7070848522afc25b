//! Bounds that stop a runaway trial while there is still time and memory to say so.

use std::fmt;

use super::Model;
use crate::units::Nanos;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overrun {
    Stalled(Nanos),
    Attempts(u64),
    InFlight(u64, Nanos),
}

impl fmt::Display for Overrun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stalled(at) => write!(
                f,
                "its retries let no simulated time pass at {at}; \
                 give it a `backoff`, a `hint.min` or fewer `attempts`, or give the server some `latency`"
            ),
            Self::Attempts(most) => write!(
                f,
                "one trial passed the limit of {most} attempts; shorten the `horizon`, or raise `max_trial_attempts`"
            ),
            Self::InFlight(most, at) => write!(
                f,
                "the storm passed the limit of {most} open calls and attempts at {:.1} s; \
                 shorten the `duration`, bound the `queue` or the `attempts`, or raise `max_in_flight`",
                at.as_secs()
            ),
        }
    }
}

pub(super) struct Guard {
    max_trial_attempts: u64,
    max_in_flight: u64,
    max_at_one_instant: u64,
    attempts: u64,
    instant: Nanos,
    at_this_instant: u64,
}

impl Guard {
    pub fn new(model: &Model) -> Self {
        Self {
            max_trial_attempts: model.max_trial_attempts,
            max_in_flight: model.max_in_flight,
            max_at_one_instant: 2_000_000 + 20 * model.at_once(),
            attempts: 0,
            instant: Nanos::ZERO,
            at_this_instant: 0,
        }
    }

    /// Counts an attempt, made while `in_flight` calls and attempts are open.
    #[inline]
    pub fn attempt(&mut self, now: Nanos, in_flight: u64) -> Result<(), Overrun> {
        self.attempts += 1;
        if self.attempts > self.max_trial_attempts {
            return Err(Overrun::Attempts(self.max_trial_attempts));
        }
        self.room(now, in_flight)
    }

    #[inline]
    pub fn room(&self, now: Nanos, in_flight: u64) -> Result<(), Overrun> {
        if in_flight > self.max_in_flight {
            Err(Overrun::InFlight(self.max_in_flight, now))
        } else {
            Ok(())
        }
    }

    /// Counts a retry that does not wait.
    pub fn immediate_retry(&mut self, now: Nanos) -> Result<(), Overrun> {
        self.at_this_instant = if now == self.instant {
            self.at_this_instant + 1
        } else {
            0
        };
        self.instant = now;
        if self.at_this_instant > self.max_at_one_instant {
            Err(Overrun::Stalled(now))
        } else {
            Ok(())
        }
    }
}
