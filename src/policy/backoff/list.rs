use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Retry, Shape};
use crate::units::Nanos;
use crate::units::settings::{Checked, ensure};

/// The given waits in turn, and then the last one again.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct List {
    /// One duration for each retry.
    waits: Vec<Nanos>,
}

impl Shape for List {
    fn wait(&self, retry: &mut Retry, _: f64) -> f64 {
        self.waits[(retry.n as usize).min(self.waits.len()) - 1].as_f64()
    }

    fn formula(&self) -> String {
        format!(
            "[{}]",
            self.waits
                .iter()
                .map(Nanos::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        )
    }

    fn check(&self) -> Checked {
        ensure(
            !self.waits.is_empty(),
            "waits",
            "needs at least one duration",
        )
    }
}
