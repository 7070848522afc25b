use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::shape::{Retry, Shape};
use crate::protocol::ByStatus;
use crate::units::Nanos;

/// `base` × n.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Linear {
    /// The first wait, and the step.
    base: ByStatus<Nanos>,
}

impl Shape for Linear {
    fn wait(&self, retry: &mut Retry, _: f64) -> f64 {
        self.base.get(retry.status).as_f64() * f64::from(retry.n)
    }

    fn formula(&self) -> String {
        format!("{} × n", self.base)
    }
}
