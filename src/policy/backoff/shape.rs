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
    pub now: Nanos,
    /// Kept from one retry of a call to the next, if the shape [`Shape::remembers`]. Starts at 0.
    pub memory: &'a mut f64,
    pub random: &'a mut Random,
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
