//! The worst success rate among the calls that start in one window.

use std::collections::VecDeque;

use crate::units::Nanos;

/// The calls that start in one window.
struct Cohort {
    from: Nanos,
    started: u64,
    ended: u64,
    succeeded: u64,
}

impl Cohort {
    fn success_rate(&self) -> f64 {
        self.succeeded as f64 / self.started as f64
    }
}

pub(super) struct Cohorts {
    length: Nanos,
    /// The start of the last whole window. That takes in the rest, which is too short to judge.
    last_from: Nanos,
    newest_ends: Nanos,
    /// From the oldest that still has an open call.
    open: VecDeque<Cohort>,
    worst_of_ended: f64,
}

impl Cohorts {
    pub fn new(length: Nanos, duration: Nanos) -> Self {
        Self {
            length,
            last_from: duration.floor_to(length) - length,
            newest_ends: Nanos::ZERO,
            open: VecDeque::new(),
            worst_of_ended: f64::NAN,
        }
    }

    #[inline]
    pub fn on_start(&mut self, now: Nanos) {
        if now >= self.newest_ends {
            self.open_window(now);
        }
        if let Some(newest) = self.open.back_mut() {
            newest.started += 1;
        }
    }

    #[inline]
    pub fn on_end(&mut self, started: Nanos, succeeded: bool) {
        let cohort = match self.open.back_mut() {
            Some(newest) if newest.from <= started => newest,
            _ => self.earlier_cohort(started),
        };
        cohort.ended += 1;
        cohort.succeeded += u64::from(succeeded);
    }

    /// NaN if no call has started.
    pub fn worst_success_rate(&self) -> f64 {
        let rates = self.open.iter().map(Cohort::success_rate);
        rates.fold(self.worst_of_ended, f64::min)
    }

    fn earlier_cohort(&mut self, started: Nanos) -> &mut Cohort {
        let place = self.open.partition_point(|cohort| cohort.from <= started);
        &mut self.open[place - 1]
    }

    #[cold]
    fn open_window(&mut self, now: Nanos) {
        while let Some(ended) = self
            .open
            .pop_front_if(|cohort| cohort.ended == cohort.started)
        {
            self.worst_of_ended = self.worst_of_ended.min(ended.success_rate());
        }
        let from = now.floor_to(self.length).min(self.last_from);
        self.newest_ends = if from == self.last_from {
            Nanos::NEVER
        } else {
            from + self.length
        };
        self.open.push_back(Cohort {
            from,
            started: 0,
            ended: 0,
            succeeded: 0,
        });
    }
}
