use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule::{Demand, LimitRule, earlier_windows, wait_on_grid};
use crate::units::{Counter, CurrentWindow, Nanos, Period, Size, WindowStart};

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
    start: WindowStart,
}

impl LimitRule for FixedWindow {
    fn counter(&self, chance: u64) -> Box<dyn Counter> {
        Box::new(CurrentWindow::new(
            self.limit.0,
            self.window.0,
            self.start,
            chance,
        ))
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
            WindowStart::Zero => wait_on_grid(demand, self.limit.0, self.window.0),
            WindowStart::First => windows * self.window.0.as_secs(),
            // The first window may end at once.
            WindowStart::Random => (windows - 1.0).max(0.0) * self.window.0.as_secs(),
        }
    }

    fn is_random(&self) -> bool {
        self.start == WindowStart::Random
    }

    fn window(&self) -> Option<Nanos> {
        Some(self.window.0)
    }
}
