//! `[period.NAME]`: a stretch of time that is measured by itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::settings::{Checked, ensure};
use crate::units::Nanos;

/// Gives `periods.NAME.METRIC`: call metrics for the workload's calls that start in it, and peaks for the attempts that arrive in it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MeasuredPeriod {
    /// Its first instant.
    pub from: Nanos,
    /// When it is over.
    pub to: Nanos,
}

impl MeasuredPeriod {
    pub fn contains(&self, time: Nanos) -> bool {
        (self.from..self.to).contains(&time)
    }

    pub fn check(&self) -> Checked {
        ensure(self.from < self.to, "to", "`to` must come after `from`")
    }
}
