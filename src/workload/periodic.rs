use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pattern::{Pattern, Starts, Waves};
use crate::settings::{Checked, ensure};
use crate::units::{Nanos, Period};

/// Each client calls on a timer, as cron does.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Periodic {
    /// The time between ticks. The first is at 0.
    every: Period,
    /// Ticks stop before this.
    duration: Period,
    /// Each call starts a fresh uniform time within this after its tick.
    #[serde(default)]
    spread: Nanos,
}

impl Periodic {
    fn ticks(&self) -> u64 {
        self.duration.0.0.div_ceil(self.every.0.0)
    }
}

impl Pattern for Periodic {
    fn starts(&self, clients: u64) -> Box<dyn Starts + '_> {
        Box::new(Waves {
            every: self.every.0,
            end: self.duration.0,
            ..Waves::once(clients, self.spread)
        })
    }

    fn calls(&self, clients: u64) -> f64 {
        clients as f64 * self.ticks() as f64
    }

    fn describe(&self, _: u64) -> String {
        let spread = if self.spread.is_zero() {
            String::new()
        } else {
            format!(" (within {})", self.spread)
        };
        format!(
            "a call each every {}{spread} for {}",
            self.every.0, self.duration.0
        )
    }

    fn last_start(&self) -> Nanos {
        self.every.0.times(self.ticks() - 1) + self.spread
    }

    fn at_once(&self, clients: u64) -> u64 {
        clients
    }

    fn duration(&self) -> Option<Nanos> {
        Some(self.duration.0)
    }

    fn period(&self) -> Option<Nanos> {
        Some(self.every.0)
    }

    fn check(&self) -> Checked {
        ensure(
            self.spread <= self.every.0,
            "spread",
            "`spread` is longer than `every`",
        )
    }
}
