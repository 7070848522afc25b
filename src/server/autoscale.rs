//! Kubernetes' horizontal pod autoscaler, on the share of worker time in use.

use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::settings::{Checked, ensure};
use crate::units::{Nanos, Period, Share, Whole};

pub(super) type ReplicaCount = Whole<1, 10_000>;

/// One step may double the replicas, or go to this many if that is more, as an autoscaler with no `behavior` does.
const ALWAYS_REACHABLE: u64 = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Autoscale {
    /// The utilisation that it aims for.
    pub target: Share,
    /// The most replicas.
    pub max: ReplicaCount,
    /// The fewest. `replicas` if left out.
    pub min: Option<ReplicaCount>,
    /// How often it decides, by the utilisation since it last did.
    #[serde(default = "usual_interval")]
    pub every: Period,
    /// A new replica serves after this long.
    #[serde(default)]
    pub delay: Nanos,
    /// It does nothing while utilisation is within this share of the target.
    #[serde(default = "usual_tolerance")]
    pub tolerance: Share,
    /// It scales down only to the most that it has wanted in this long.
    #[serde(default = "usual_window")]
    pub scale_down_after: Nanos,
}

fn usual_interval() -> Period {
    Period(Nanos::secs(15))
}

fn usual_tolerance() -> Share {
    Share(0.1)
}

fn usual_window() -> Nanos {
    Nanos::secs(300)
}

impl Autoscale {
    pub(super) fn check(&self, replicas: u64) -> Checked {
        ensure(self.target.0 > 0.0, "target", "must be above zero")?;
        let least = self.min.map_or(replicas, |min| min.0);
        ensure(
            least <= self.max.0,
            "max",
            &format!("is under the least number of replicas, which is {least}"),
        )
    }
}

/// What the autoscaler sees at one tick.
#[derive(Clone, Copy)]
pub(super) struct Observation {
    /// Of the replicas that serve.
    pub utilization: f64,
    pub serving: u64,
    /// Those that serve, start or restart.
    pub ordered: u64,
}

pub(super) struct Autoscaler<'a> {
    pub rule: &'a Autoscale,
    least: u64,
    pub next_tick: Nanos,
    /// What it has wanted lately, less each that a later and higher one outlasts.
    wishes: VecDeque<(Nanos, u64)>,
}

impl<'a> Autoscaler<'a> {
    /// `replicas` is the setting, and `ordered` how many there are `now`.
    pub fn new(now: Nanos, rule: &'a Autoscale, replicas: u64, ordered: u64) -> Self {
        Self {
            rule,
            least: rule.min.map_or(replicas, |min| min.0),
            next_tick: now + rule.every.0,
            wishes: [(now, ordered)].into(),
        }
    }

    /// How many replicas there are to be.
    pub fn on_tick(&mut self, now: Nanos, seen: Observation) -> u64 {
        self.next_tick = now + self.rule.every.0;
        let wish = self.wish(seen);
        while self
            .wishes
            .pop_front_if(|(then, _)| *then + self.rule.scale_down_after <= now)
            .is_some()
        {}
        while self
            .wishes
            .pop_back_if(|(_, earlier)| *earlier <= wish)
            .is_some()
        {}
        self.wishes.push_back((now, wish));
        let next = if wish > seen.ordered {
            wish.min(ALWAYS_REACHABLE.max(2 * seen.ordered))
        } else {
            self.wishes[0].1.min(seen.ordered)
        };
        next.clamp(self.least, self.rule.max.0)
    }

    fn wish(&self, seen: Observation) -> u64 {
        let ratio = seen.utilization / self.rule.target.0;
        let needed = ratio * seen.serving as f64;
        let is_enough_change = if ratio > 1.0 {
            // Replicas that do not serve yet count as idle, so that it does not order them again.
            needed / seen.ordered as f64 > 1.0 + self.rule.tolerance.0
        } else {
            ratio < 1.0 - self.rule.tolerance.0
        };
        if is_enough_change && seen.serving > 0 {
            // Rounding errors must not add a replica.
            (needed - 1e-9).ceil() as u64
        } else {
            seen.ordered
        }
    }
}
