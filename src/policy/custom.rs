//! Policies written in Rust.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{Hint, Next, RetryState, Stop, Why};
use crate::engine::Random;
use crate::protocol::{Reason, Response, Status};
use crate::units::Nanos;

/// A retry policy of your own. Add it with [`Scenario::add_policy`](crate::Scenario::add_policy).
///
/// Each client gets a fresh value in each trial, so its fields are state that the client's calls
/// share. Draw randomness only from `random`, and trials stay repeatable.
pub trait RetryPolicy {
    /// Decides what a call does after a failed attempt.
    fn after_failure(&mut self, failure: &Failure, random: &mut Random) -> Decision;

    /// Hears that one of the client's calls has succeeded.
    fn after_success(&mut self) {}
}

/// A failed attempt, as the client sees it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// Attempts of this call so far, this one included.
    pub attempts: u32,
    /// The HTTP status, or `None` after a timeout or a failed connection.
    pub status: Option<u16>,
    /// The wait that the answer asks for, from `Retry-After`, a reset time or the body.
    pub hint: Option<Duration>,
    /// Whether the answer says that waiting will not help.
    pub permanent: bool,
    /// Time since the trial began.
    pub now: Duration,
    /// Time since the call began.
    pub elapsed: Duration,
    /// The wait before this attempt; zero for the first.
    pub previous_wait: Duration,
}

/// What a call does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Send another attempt after this long.
    RetryAfter(Duration),
    /// End the call as lost.
    GiveUp,
}

/// Makes one client's [`RetryPolicy`].
#[derive(Clone)]
pub(crate) struct Factory(pub Arc<dyn Fn() -> Box<dyn RetryPolicy> + Send + Sync>);

impl Factory {
    pub fn make(&self) -> Box<dyn RetryPolicy> {
        self.0()
    }
}

impl fmt::Debug for Factory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Factory")
    }
}

impl dyn RetryPolicy {
    pub(crate) fn decide(
        &mut self,
        now: Nanos,
        start: Nanos,
        response: &Response,
        call: &mut RetryState,
        random: &mut Random,
    ) -> Next {
        if matches!(response.reason(), Reason::TooLarge) {
            return Next::GiveUp(Stop::TooLarge);
        }
        let failure = Failure {
            attempts: call.attempts,
            status: (response.status() != Status::TIMEOUT
                && !response.status().is_a_connection_failure())
            .then_some(response.status().0),
            hint: Hint::default().wait_in(now, response).map(Duration::from),
            permanent: matches!(response.reason(), Reason::Permanent),
            now: now.into(),
            elapsed: (now - start).into(),
            previous_wait: Nanos::from_f64(call.memory).into(),
        };
        match self.after_failure(&failure, random) {
            Decision::GiveUp => Next::GiveUp(Stop::Custom),
            Decision::RetryAfter(wait) => {
                call.memory = Nanos::from(wait).as_f64();
                Next::Wait(wait.into(), Why::Custom)
            }
        }
    }
}
