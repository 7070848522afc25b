use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule::{Demand, LimitRule};
use crate::units::{Counter, Nanos, Size};

/// Bounds the attempts in progress. It cannot work out a wait.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Concurrency {
    /// The most at once, queued or in service.
    limit: Size,
}

impl LimitRule for Concurrency {
    fn counter(&self, _: u64) -> Box<dyn Counter> {
        Box::new(Places { free: self.limit.0 })
    }

    fn size(&self) -> u64 {
        self.limit.0
    }

    fn describe(&self) -> String {
        format!("at most {} in progress", self.limit.0)
    }

    fn least_seconds(&self, demand: &Demand) -> f64 {
        (demand.total / self.limit.0 as f64 - 1.0).max(0.0) * demand.stay
    }

    fn counts_in_progress(&self) -> bool {
        true
    }
}

struct Places {
    free: u64,
}

impl Counter for Places {
    fn remaining(&mut self, _: Nanos) -> u64 {
        self.free
    }

    fn wait(&mut self, _: Nanos, _: u64) -> Option<Nanos> {
        None
    }

    fn charge(&mut self, _: Nanos, cost: u64) -> Nanos {
        self.free -= cost;
        Nanos::ZERO
    }

    fn refund(&mut self, _: Nanos, _: Nanos, amount: u64) {
        self.release(amount);
    }

    fn release(&mut self, cost: u64) {
        self.free += cost;
    }
}
