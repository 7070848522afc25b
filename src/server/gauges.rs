//! What can be read off a running server without changing its course.

use crate::units::{Identity, Nanos};

pub(crate) trait Gauges {
    /// The nanoseconds for which the average worker has been in use.
    fn time_per_worker(&self, now: Nanos) -> f64;

    /// What the limit with this index has left for `who`, at the replica that has least.
    fn left(&mut self, now: Nanos, limit: usize, who: Identity) -> u64;
}
