//! How many replicas and workers serve over time, and how much of their time is in use.

use crate::units::Nanos;

/// A stretch in which the same replicas serve.
#[derive(Clone, Copy, Debug, Default)]
struct Stretch {
    from: Nanos,
    replicas: u64,
    workers: f64,
    /// In nanoseconds, up to `from`.
    replica_time: f64,
    worker_time: f64,
}

impl Stretch {
    /// What is left of it from `now` on.
    fn rest(self, now: Nanos) -> Self {
        let elapsed = (now - self.from).as_f64();
        Self {
            from: now,
            replica_time: self.replica_time + self.replicas as f64 * elapsed,
            worker_time: self.worker_time + self.workers * elapsed,
            ..self
        }
    }
}

/// The figures from time zero to the end of a measurement.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub utilization: f64,
    pub mean_replicas: f64,
    pub most_replicas: u64,
}

#[derive(Debug)]
pub(super) struct Utilization {
    /// The times at which workers came free, less those at which they were taken.
    freed_less_taken: i128,
    busy: u64,
    stretches: Vec<Stretch>,
    /// When the measurement ends, if that is known and still to come.
    pub until: Nanos,
    measured: Option<Usage>,
}

impl Utilization {
    pub fn new(until: Nanos) -> Self {
        Self {
            freed_less_taken: 0,
            busy: 0,
            stretches: Vec::new(),
            until,
            measured: None,
        }
    }

    /// From `now` on, the number of replicas that serve is `replicas`, and each has `workers` workers.
    pub fn on_capacity(&mut self, now: Nanos, replicas: u64, workers: u64) {
        let workers = replicas as f64 * workers as f64;
        let last = self.stretches.last().copied().unwrap_or_default();
        if (last.replicas, last.workers) != (replicas, workers) || self.stretches.is_empty() {
            self.stretches.push(Stretch {
                replicas,
                workers,
                ..last.rest(now)
            });
        }
    }

    #[inline]
    pub fn on_worker_taken(&mut self, now: Nanos) {
        self.busy += 1;
        self.freed_less_taken -= i128::from(now.0);
    }

    #[inline]
    pub fn on_worker_freed(&mut self, now: Nanos) {
        self.busy -= 1;
        self.freed_less_taken += i128::from(now.0);
    }

    /// Ends the measurement if it is time.
    pub fn on_timer(&mut self, now: Nanos) {
        if now >= self.until {
            self.measured = Some(self.usage(now));
            self.until = Nanos::NEVER;
        }
    }

    /// The nanoseconds for which workers have been in use, added up.
    pub fn busy_time(&self, now: Nanos) -> f64 {
        (self.freed_less_taken + i128::from(self.busy) * i128::from(now.0)) as f64
    }

    /// The nanoseconds for which they have been there.
    pub fn worker_time(&self, now: Nanos) -> f64 {
        self.stretches[self.stretches.len() - 1]
            .rest(now)
            .worker_time
    }

    /// From time zero to the measurement's end, or else to `end`.
    pub fn usage(&self, end: Nanos) -> Usage {
        if let Some(measured) = self.measured {
            return measured;
        }
        let end = end.max(Nanos(1));
        let begun = &self.stretches[..self.stretches.partition_point(|stretch| stretch.from < end)];
        let last = begun[begun.len() - 1].rest(end);
        Usage {
            // A replica that has been taken away is no capacity, yet its workers finish what it has.
            utilization: (self.busy_time(end) / last.worker_time.max(1.0)).min(1.0),
            mean_replicas: last.replica_time / end.as_f64(),
            most_replicas: begun
                .iter()
                .map(|stretch| stretch.replicas)
                .max()
                .unwrap_or(0),
        }
    }
}
