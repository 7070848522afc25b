use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::shape::{Retry, Shape};
use crate::protocol::ByStatus;
use crate::units::Nanos;

/// Always `base`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Constant {
    /// The wait.
    base: ByStatus<Nanos>,
}

impl Shape for Constant {
    fn wait(&self, retry: &mut Retry, _: f64) -> f64 {
        self.base.get(retry.status).as_f64()
    }

    fn formula(&self) -> String {
        self.base.to_string()
    }
}
