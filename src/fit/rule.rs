//! A guess at a limit, and the load that it would see.
//!
//! An attempt's *load* is the least size of limit that would admit it, given what the log says was admitted before.
//! So a wrong prediction spoils no later one, and one pass over the log serves for every size.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::series::{Arrival, AttemptSeries, Counting};

/// Covers rounding in seconds and in loads, for an attempt that comes at the very instant at which there is room.
const SLACK: f64 = 1e-6;

/// From the commonest, which wins a tie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Kind {
    Quota,
    Concurrency,
    Bucket,
    WindowFromFirst,
    WindowOnGrid,
    SlidingLog,
    SlidingCounter,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::Quota,
        Self::Concurrency,
        Self::Bucket,
        Self::WindowFromFirst,
        Self::WindowOnGrid,
        Self::SlidingLog,
        Self::SlidingCounter,
    ];

    pub fn has_period(self) -> bool {
        !matches!(self, Self::Quota | Self::Concurrency)
    }

    pub fn has_phase(self) -> bool {
        matches!(self, Self::WindowOnGrid | Self::SlidingCounter)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Rule {
    pub kind: Kind,
    pub counting: Counting,
    pub counts_rejected: bool,
    pub size: f64,
    /// In seconds: a window's length, or the time in which a bucket earns one unit.
    pub period: f64,
    /// A time at which a window on a grid begins.
    pub phase: f64,
}

impl Rule {
    /// What its wrong predictions count for.
    pub fn errors(&self, series: &AttemptSeries) -> u32 {
        let mut errors = 0;
        self.each_load(series, |arrival, load| {
            errors += arrival.weight * u32::from((load > self.size) != arrival.is_rejected)
        });
        errors
    }

    /// Each attempt's load, in order of arrival.
    pub fn loads(&self, series: &AttemptSeries) -> Vec<f64> {
        let mut loads = vec![0.0; series.arrivals.len()];
        self.each_load(series, |arrival, load| loads[arrival.index as usize] = load);
        loads
    }

    /// Whether it rejects each attempt, in order of arrival.
    pub fn rejections(&self, series: &AttemptSeries) -> Vec<bool> {
        self.loads(series)
            .into_iter()
            .map(|load| load > self.size)
            .collect()
    }

    /// Goes in the order of the series.
    #[inline]
    pub fn each_load(&self, series: &AttemptSeries, mut visit: impl FnMut(&Arrival, f64)) {
        let mut visit = |arrival: &Arrival, used: f64| visit(arrival, used + arrival.cost - SLACK);
        for arrivals in series.counters() {
            match self.kind {
                Kind::Quota => self.quota(arrivals, &mut visit),
                Kind::Concurrency => self.in_progress(arrivals, &mut visit),
                Kind::Bucket => self.bucket(arrivals, &mut visit),
                Kind::WindowFromFirst | Kind::WindowOnGrid => {
                    self.fixed_window(arrivals, &mut visit)
                }
                Kind::SlidingLog => self.sliding_log(arrivals, &mut visit),
                Kind::SlidingCounter => self.sliding_counter(arrivals, &mut visit),
            }
        }
    }

    #[inline]
    fn charge_for(&self, arrival: &Arrival) -> f64 {
        if arrival.is_rejected && !self.counts_rejected {
            0.0
        } else {
            arrival.cost
        }
    }

    fn start_on_grid(&self, at: f64) -> f64 {
        self.phase + ((at + SLACK - self.phase) / self.period).floor() * self.period
    }

    fn quota(&self, arrivals: &[Arrival], visit: &mut impl FnMut(&Arrival, f64)) {
        let mut used = 0.0;
        for arrival in arrivals {
            visit(arrival, used);
            used += self.charge_for(arrival);
        }
    }

    fn in_progress(&self, arrivals: &[Arrival], visit: &mut impl FnMut(&Arrival, f64)) {
        let microseconds = |seconds: f64| (seconds * 1e6).round() as u64;
        let mut ends = BinaryHeap::new();
        for arrival in arrivals {
            while ends
                .peek()
                .is_some_and(|Reverse(end)| *end <= microseconds(arrival.at))
            {
                ends.pop();
            }
            visit(arrival, ends.len() as f64);
            if !arrival.is_rejected {
                ends.push(Reverse(microseconds(arrival.answered)));
            }
        }
    }

    /// The one kind whose load depends on its size: it stops at empty, so that a surprise leaves no debt.
    fn bucket(&self, arrivals: &[Arrival], visit: &mut impl FnMut(&Arrival, f64)) {
        let rate = 1.0 / self.period;
        let mut missing = 0.0;
        let mut last = 0.0;
        for arrival in arrivals {
            missing = f64::max(missing - (arrival.at - last) * rate, 0.0);
            visit(arrival, missing - SLACK * rate);
            missing = f64::min(missing + self.charge_for(arrival), self.size);
            last = arrival.at;
        }
    }

    fn fixed_window(&self, arrivals: &[Arrival], visit: &mut impl FnMut(&Arrival, f64)) {
        let mut end = f64::NEG_INFINITY;
        let mut used = 0.0;
        for arrival in arrivals {
            let is_past = arrival.at + SLACK >= end;
            visit(arrival, if is_past { 0.0 } else { used });
            // A rejection shows that the old window was still open, so it starts no new one.
            if is_past && !arrival.is_rejected {
                let is_on_grid = self.kind == Kind::WindowOnGrid;
                end = self.period
                    + if is_on_grid {
                        self.start_on_grid(arrival.at)
                    } else {
                        arrival.at
                    };
                used = 0.0;
            }
            used += self.charge_for(arrival);
        }
    }

    fn sliding_log(&self, arrivals: &[Arrival], visit: &mut impl FnMut(&Arrival, f64)) {
        let mut oldest = 0;
        let mut used = 0.0;
        for (place, arrival) in arrivals.iter().enumerate() {
            while oldest < place && arrivals[oldest].at + self.period <= arrival.at + SLACK {
                used -= self.charge_for(&arrivals[oldest]);
                oldest += 1;
            }
            visit(arrival, used);
            used += self.charge_for(arrival);
        }
    }

    fn sliding_counter(&self, arrivals: &[Arrival], visit: &mut impl FnMut(&Arrival, f64)) {
        let per_second = 1.0 / self.period;
        let mut end = f64::NEG_INFINITY;
        let mut previous = 0.0;
        let mut current = 0.0;
        for arrival in arrivals {
            if arrival.at + SLACK >= end {
                previous = if arrival.at + SLACK < end + self.period {
                    current
                } else {
                    0.0
                };
                current = 0.0;
                end = self.start_on_grid(arrival.at) + self.period;
            }
            visit(
                arrival,
                current + previous * (end - arrival.at - SLACK) * per_second,
            );
            current += self.charge_for(arrival);
        }
    }
}
