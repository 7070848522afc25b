//! What every kind of backoff does.

use crate::engine::Random;
use crate::protocol::Status;
use crate::settings::Checked;
use crate::units::Nanos;

/// One retry whose wait is to be chosen.
pub(crate) struct Retry<'a> {
    /// Counted from 1.
    pub n: u32,
    /// The answer that led to it.
    pub status: Status,
    /// The wait that the answer asks for, as the policy reads it.
    pub hint: Option<Nanos>,
    pub now: Nanos,
    /// Since its call began.
    pub elapsed: Nanos,
    /// Kept from one retry of a call to the next, if the shape [`Shape::remembers`]. Starts at 0.
    pub memory: &'a mut f64,
    pub random: &'a mut Random,
}

impl<'a> Retry<'a> {
    /// A retry at time zero, after an answer with no hint.
    pub fn unhinted(n: u32, status: Status, memory: &'a mut f64, random: &'a mut Random) -> Self {
        Self {
            n,
            status,
            hint: None,
            now: Nanos::ZERO,
            elapsed: Nanos::ZERO,
            memory,
            random,
        }
    }
}

/// What a formula has given in place of a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BadWait {
    Negative,
    NotANumber,
}

impl BadWait {
    /// Passes a wait in nanoseconds that is sound. One that rounds to zero is: `tick - now` can fall just short.
    #[inline]
    pub(super) fn check(wait: f64) -> Result<f64, Self> {
        if wait > -0.5 {
            Ok(wait.max(0.0))
        } else if wait.is_nan() {
            Err(Self::NotANumber)
        } else {
            Err(Self::Negative)
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Negative => "a negative wait",
            Self::NotANumber => "a wait that is not a number",
        }
    }
}

pub(crate) trait Shape {
    /// The wait in nanoseconds, before `cap` and `jitter`. It may be infinite.
    fn wait(&self, retry: &mut Retry, cap: f64) -> f64;

    fn formula(&self) -> String;

    fn remembers(&self) -> bool {
        false
    }

    /// Whether it draws its own random numbers, and so needs no `jitter`.
    fn is_random(&self) -> bool {
        false
    }

    fn check(&self) -> Checked {
        Ok(())
    }
}
