use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule::{Counter, Demand, LimitRule, earlier_windows, wait_on_grid};
use crate::units::{Nanos, Period, Size};

/// Admits `limit` in each window, then nothing until the next.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FixedWindow {
    /// The most per window.
    limit: Size,
    /// The length of a window.
    window: Period,
    /// Windows follow each other from time zero or from a random phase, or each starts with its first attempt.
    #[serde(default)]
    start: Start,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Start {
    #[default]
    Zero,
    First,
    Random,
}

impl LimitRule for FixedWindow {
    fn counter(&self, chance: u64) -> Box<dyn Counter> {
        let length = self.window.0;
        let phase = match self.start {
            Start::Zero => Some(Nanos::ZERO),
            Start::First => None,
            Start::Random => Some(Nanos(chance % length.0)),
        };
        Box::new(CurrentWindow {
            limit: self.limit.0,
            length,
            phase,
            used: 0,
            end: Nanos::ZERO,
        })
    }

    fn size(&self) -> u64 {
        self.limit.0
    }

    fn describe(&self) -> String {
        format!("fixed window of {} per {}", self.limit.0, self.window.0)
    }

    fn least_seconds(&self, demand: &Demand) -> f64 {
        let windows = earlier_windows(demand.total, self.limit.0);
        match self.start {
            Start::Zero => wait_on_grid(demand, self.limit.0, self.window.0),
            Start::First => windows * self.window.0.as_secs(),
            // The first window may end at once.
            Start::Random => (windows - 1.0).max(0.0) * self.window.0.as_secs(),
        }
    }

    fn is_random(&self) -> bool {
        self.start == Start::Random
    }

    fn window(&self) -> Option<Nanos> {
        Some(self.window.0)
    }
}

struct CurrentWindow {
    limit: u64,
    length: Nanos,
    /// How far into a window time zero falls, if windows keep to a grid.
    phase: Option<Nanos>,
    used: u64,
    end: Nanos,
}

impl Counter for CurrentWindow {
    fn remaining(&mut self, now: Nanos) -> u64 {
        self.limit
            .saturating_sub(if now < self.end { self.used } else { 0 })
    }

    fn wait(&mut self, now: Nanos, _: u64) -> Option<Nanos> {
        Some(self.end - now)
    }

    fn charge(&mut self, now: Nanos, cost: u64) -> Nanos {
        if now >= self.end {
            let elapsed = self
                .phase
                .map_or(0, |phase| (now + phase).0 % self.length.0);
            self.used = 0;
            self.end = now + self.length - Nanos(elapsed);
        }
        self.used += cost;
        Nanos::ZERO
    }
}
