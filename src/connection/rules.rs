//! A pool as a trial runs it.

use crate::units::{Draw, Nanos};

/// A count is [`u64::MAX`], and a time [`Nanos::NEVER`], where there is no bound.
#[derive(Clone, Debug)]
pub(crate) struct PoolRules {
    pub size: u64,
    pub min: u64,
    pub max_idle: u64,
    pub streams: u32,
    pub max_wait: Nanos,
    pub connect_timeout: Nanos,
    pub idle: Nanos,
    pub max_age: Option<Draw<Nanos>>,
    pub dialer: Dialer,
    pub first_refill_wait: Nanos,
    pub longest_refill_wait: Nanos,
}

/// Who connects when an attempt finds no free connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialer {
    /// The attempt leaves the line, and the connect is its own.
    Attempt,
    /// The attempt stays in line, and the connect outlives it.
    Background,
    /// Only the pool connects, one connection at a time.
    OneAtATime,
}

impl PoolRules {
    /// The wait after this many failed refills in a row.
    pub fn refill_wait(&self, failures: u32) -> Nanos {
        let doublings = failures.saturating_sub(1).min(40);
        self.first_refill_wait
            .times(1 << doublings)
            .min(self.longest_refill_wait)
    }
}
