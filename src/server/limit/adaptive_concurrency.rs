use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule::{Demand, LimitRule};
use crate::settings::{Checked, ensure};
use crate::units::{Counter, Nanos, Period, Share, Size, Whole};

/// The number of attempts that measure the least latency.
const PROBES: usize = 50;
/// After this many updates in a row at `min`, it measures the least latency again.
const MOST_UPDATES_AT_MIN: u32 = 5;

/// Bounds the attempts in progress, by how far their latency is above its least: Envoy's gradient controller.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AdaptiveConcurrency {
    /// The least bound. It is also the bound while the least latency is measured.
    min: Whole<1, 1_000_000>,
    /// The greatest bound.
    max: Size,
    /// How often the bound is updated, from the median latency since.
    every: Period,
    /// Latency may be this much above the least before the bound falls.
    buffer: Share,
    /// The latency with no load. If left out it is measured over 50 attempts, at the start and then again and again.
    least_latency: Option<Period>,
    /// The time between those measurements.
    measure_every: Period,
}

impl Default for AdaptiveConcurrency {
    fn default() -> Self {
        Self {
            min: Whole(3),
            max: Whole(1_000),
            every: Period(Nanos::MILLISECOND.times(100)),
            buffer: Share(0.25),
            least_latency: None,
            measure_every: Period(Nanos::secs(60)),
        }
    }
}

impl LimitRule for AdaptiveConcurrency {
    fn counter(&self, _: u64) -> Box<dyn Counter> {
        Box::new(Gradient {
            rule: self.clone(),
            bound: self.min.0,
            in_progress: 0,
            least_latency: self.least_latency.map(|latency| latency.0),
            latencies: Vec::new(),
            next_update: self.every.0,
            measured: Nanos::ZERO,
            updates_at_min: 0,
        })
    }

    fn size(&self) -> u64 {
        self.max.0
    }

    fn describe(&self) -> String {
        format!(
            "{} to {} in progress, by their latency",
            self.min.0, self.max.0
        )
    }

    fn least_seconds(&self, demand: &Demand) -> f64 {
        (demand.total / self.max.0 as f64 - 1.0).max(0.0) * demand.stay
    }

    fn counts_in_progress(&self) -> bool {
        true
    }

    fn check(&self) -> Checked {
        ensure(self.min.0 <= self.max.0, "max", "must be at least `min`")
    }
}

struct Gradient {
    rule: AdaptiveConcurrency,
    bound: u64,
    in_progress: u64,
    /// `None` while it is being measured.
    least_latency: Option<Nanos>,
    latencies: Vec<Nanos>,
    next_update: Nanos,
    /// When the last measurement began or ended.
    measured: Nanos,
    updates_at_min: u32,
}

impl Gradient {
    fn take_median(&mut self) -> Option<Nanos> {
        self.latencies.sort_unstable();
        let median = self.latencies.get(self.latencies.len() / 2).copied();
        self.latencies.clear();
        median
    }

    fn advance(&mut self, now: Nanos) {
        let Some(least) = self.least_latency.filter(|_| now >= self.next_update) else {
            return;
        };
        self.next_update = now.floor_to(self.rule.every.0) + self.rule.every.0;
        if let Some(median) = self.take_median() {
            let gradient =
                least.as_f64().max(1.0) * (1.0 + self.rule.buffer.0) / median.as_f64().max(1.0);
            let scaled = self.bound as f64 * gradient.clamp(0.5, 2.0);
            // The square root is headroom, by which it finds out whether there is more capacity.
            self.bound = ((scaled + scaled.sqrt()) as u64).clamp(self.rule.min.0, self.rule.max.0);
            self.updates_at_min = if self.bound == self.rule.min.0 {
                self.updates_at_min + 1
            } else {
                0
            };
        }
        let is_stale = now >= self.measured + self.rule.measure_every.0
            || self.updates_at_min >= MOST_UPDATES_AT_MIN;
        if is_stale && self.rule.least_latency.is_none() {
            self.least_latency = None;
            self.measured = now;
            self.updates_at_min = 0;
        }
    }
}

impl Counter for Gradient {
    fn remaining(&mut self, now: Nanos) -> u64 {
        self.advance(now);
        let bound = if self.least_latency.is_some() {
            self.bound
        } else {
            self.rule.min.0
        };
        bound.saturating_sub(self.in_progress)
    }

    fn wait(&mut self, _: Nanos, _: u64) -> Option<Nanos> {
        None
    }

    fn charge(&mut self, _: Nanos, cost: u64) -> Nanos {
        self.in_progress += cost;
        Nanos::ZERO
    }

    fn refund(&mut self, _: Nanos, _: Nanos, amount: u64) {
        self.release(amount);
    }

    fn release(&mut self, cost: u64) {
        self.in_progress -= cost;
    }

    fn on_served(&mut self, now: Nanos, admitted_at: Nanos) {
        self.advance(now);
        // What was admitted under the earlier bound says nothing of the present one.
        if admitted_at < self.measured {
            return;
        }
        self.latencies.push(now - admitted_at);
        if self.least_latency.is_none() && self.latencies.len() >= PROBES {
            self.least_latency = self.take_median();
            self.measured = now;
        }
    }
}
