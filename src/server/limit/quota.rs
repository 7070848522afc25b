use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule::{Demand, LimitRule};
use crate::units::{Counter, Nanos, Whole};

/// Never refills, so it has no wait.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Quota {
    /// What is left at time zero.
    limit: Whole<0, 1_000_000_000_000>,
    /// Its rejections say that waiting will not help.
    #[serde(default)]
    permanent: bool,
}

impl LimitRule for Quota {
    fn counter(&self, _: u64) -> Box<dyn Counter> {
        Box::new(Credit {
            left: self.limit.0.into(),
        })
    }

    fn size(&self) -> u64 {
        self.limit.0
    }

    fn describe(&self) -> String {
        format!("quota of {}", self.limit.0)
    }

    fn least_seconds(&self, demand: &Demand) -> f64 {
        if demand.total > self.limit.0 as f64 {
            f64::INFINITY
        } else {
            0.0
        }
    }

    fn refills(&self) -> bool {
        false
    }

    fn is_permanent(&self) -> bool {
        self.permanent
    }
}

struct Credit {
    /// Below zero in debt, which a refund must pay off first.
    left: i128,
}

impl Counter for Credit {
    fn remaining(&mut self, _: Nanos) -> u64 {
        self.left.max(0) as u64
    }

    fn wait(&mut self, _: Nanos, _: u64) -> Option<Nanos> {
        None
    }

    fn refund(&mut self, _: Nanos, _: Nanos, amount: u64) {
        self.left += i128::from(amount);
    }

    fn charge(&mut self, _: Nanos, cost: u64) -> Nanos {
        self.left -= i128::from(cost);
        Nanos::ZERO
    }
}
