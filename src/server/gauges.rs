//! What can be read off a running server without changing its course.

use crate::units::{Identity, Nanos};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct GaugeReading {
    /// The nanoseconds for which workers have been in use so far, and for which they have been there.
    pub busy_time: f64,
    pub worker_time: f64,
    /// The replicas that are up, and not ejected.
    pub replicas: u64,
    /// Open, or being set up.
    pub connections: u64,
    /// Of the cache, so far.
    pub hits: u64,
    pub reads: u64,
}

pub(crate) trait Gauges {
    fn read(&self, now: Nanos) -> GaugeReading;

    /// What the limit with this index has left for `who`, at the replica that has least.
    fn left(&mut self, now: Nanos, limit: usize, who: Identity) -> u64;
}
