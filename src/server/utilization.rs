//! How much of the workers' time is in use.

use crate::units::Nanos;

#[derive(Debug)]
pub(super) struct Utilization {
    /// The times at which workers came free, less those at which they were taken.
    freed_less_taken: i128,
    /// When the measurement ends, if that is known and still to come.
    pub until: Nanos,
    measured: Option<f64>,
    /// Over all replicas.
    workers: f64,
}

impl Utilization {
    pub fn new(workers: f64, until: Nanos) -> Self {
        Self {
            freed_less_taken: 0,
            until,
            measured: None,
            workers,
        }
    }

    #[inline]
    pub fn on_worker_taken(&mut self, now: Nanos) {
        self.freed_less_taken -= i128::from(now.0);
    }

    #[inline]
    pub fn on_worker_freed(&mut self, now: Nanos) {
        self.freed_less_taken += i128::from(now.0);
    }

    /// Ends the measurement if it is time, while so many workers are `busy`.
    pub fn on_timer(&mut self, now: Nanos, busy: u64) {
        if now >= self.until {
            self.measured = Some(self.share(now, busy));
            self.until = Nanos::NEVER;
        }
    }

    /// The nanoseconds for which the average worker has been in use.
    pub fn time_per_worker(&self, now: Nanos, busy: u64) -> f64 {
        (self.freed_less_taken + i128::from(busy) * i128::from(now.0)) as f64 / self.workers
    }

    /// From time zero to the measurement's end, or else to `now`.
    pub fn share(&self, now: Nanos, busy: u64) -> f64 {
        let so_far = || self.time_per_worker(now, busy) / now.as_f64().max(1.0);
        self.measured.unwrap_or_else(so_far)
    }
}
