use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::interface::{AdaptiveMethod, AdmissionControl, Feedback};
use crate::protocol::Statuses;
use crate::settings::{Checked, ensure};
use crate::units::{Cost, Nanos, Number, Share, Whole};

type Bound = Whole<1, 1_000_000_000>;

/// Bounds the attempts in flight, as TCP's window does. The bound grows with successes, and is cut on the answers in `on`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AdaptiveConcurrency {
    /// The bound at first. If left out: 10, or the nearer of `min` and `max`.
    limit: Option<Bound>,
    /// Added over each bound's worth of successes, while at least half of the bound is in use.
    increase: Number,
    /// The share of the bound that is kept at a cut. Attempts already in flight cut it no further.
    keep: Share,
    /// The answers that cut it.
    on: Statuses,
    /// The lowest bound.
    min: Bound,
    /// The highest bound.
    max: Option<Bound>,
}

impl Default for AdaptiveConcurrency {
    fn default() -> Self {
        Self {
            limit: None,
            increase: Number(1.0),
            keep: Share(0.5),
            on: Statuses::of([429..=429, 503..=503, 529..=529, 0..=0]),
            min: Whole(1),
            max: None,
        }
    }
}

impl AdaptiveConcurrency {
    fn within_bounds(&self, limit: f64) -> f64 {
        let highest = self.max.map_or(f64::MAX, |max| max.0 as f64);
        limit.min(highest).max(self.min.0 as f64)
    }

    fn first_limit(&self) -> f64 {
        self.limit
            .map_or(self.within_bounds(10.0), |limit| limit.0 as f64)
    }
}

impl AdaptiveMethod for AdaptiveConcurrency {
    fn learner(&self) -> Box<dyn AdmissionControl + '_> {
        Box::new(CongestionWindow {
            rule: self,
            limit: self.first_limit(),
            in_flight: 0,
            last_cut: None,
        })
    }

    fn describe(&self) -> String {
        format!(
            "{} in flight at first, adding {} for each round of successes and keeping {} after {}",
            self.first_limit(),
            self.increase.0,
            self.keep,
            self.on
        )
    }

    fn check(&self) -> Checked {
        ensure(
            self.max.is_none_or(|max| self.min <= max),
            "min",
            "`min` is above `max`",
        )?;
        ensure(
            self.within_bounds(self.first_limit()) == self.first_limit(),
            "limit",
            "`limit` is not between `min` and `max`",
        )
    }
}

struct CongestionWindow<'a> {
    rule: &'a AdaptiveConcurrency,
    /// Only its whole part counts.
    limit: f64,
    in_flight: u32,
    last_cut: Option<Nanos>,
}

impl AdmissionControl for CongestionWindow<'_> {
    fn ready_at(&mut self, now: Nanos, _: &Cost) -> Nanos {
        if f64::from(self.in_flight + 1) <= self.limit {
            now
        } else {
            Nanos::NEVER
        }
    }

    fn on_send(&mut self, _: Nanos, _: &Cost) {
        self.in_flight += 1;
    }

    fn on_response(&mut self, now: Nanos, feedback: &Feedback) {
        // A bound that is hardly used has not been tested, and would otherwise grow without end.
        let is_in_use = f64::from(2 * self.in_flight) >= self.limit;
        self.in_flight -= 1;
        let Some(response) = feedback.response else {
            return;
        };
        if self.rule.on.contains(response.status()) && self.last_cut < Some(feedback.sent) {
            self.limit *= self.rule.keep.0;
            self.last_cut = Some(now);
        } else if response.succeeded() && is_in_use {
            self.limit += self.rule.increase.0 / self.limit.floor();
        }
        self.limit = self.rule.within_bounds(self.limit);
    }
}
