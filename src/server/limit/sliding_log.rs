use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule::{Demand, LimitRule, earlier_windows};
use crate::units::{ChargeLog, Counter, Nanos, Period, Size};

/// Keeps an exact count over the last `window`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SlidingLog {
    /// The most in any window.
    limit: Size,
    /// How long a charge counts.
    window: Period,
}

impl LimitRule for SlidingLog {
    fn counter(&self, _: u64) -> Box<dyn Counter> {
        Box::new(ChargeLog::new(self.limit.0, self.window.0))
    }

    fn size(&self) -> u64 {
        self.limit.0
    }

    fn describe(&self) -> String {
        format!("sliding log of {} per {}", self.limit.0, self.window.0)
    }

    fn least_seconds(&self, demand: &Demand) -> f64 {
        earlier_windows(demand.total, self.limit.0) * self.window.0.as_secs()
    }

    fn window(&self) -> Option<Nanos> {
        Some(self.window.0)
    }
}
