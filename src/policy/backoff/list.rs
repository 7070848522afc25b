use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::shape::{Retry, Shape};
use crate::settings::{Checked, ensure};
use crate::units::Nanos;

/// The given waits in turn, and then the last one again.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct WaitList {
    /// One duration for each retry.
    waits: Vec<Nanos>,
}

impl Shape for WaitList {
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
