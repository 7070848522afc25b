use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::shape::{Retry, Shape};
use crate::protocol::ByStatus;
use crate::units::{Nanos, Number};

/// `base` × n^`power`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Polynomial {
    /// The first wait.
    base: ByStatus<Nanos>,
    /// The exponent.
    #[serde(default = "squared")]
    power: Number,
}

fn squared() -> Number {
    Number(2.0)
}

impl Shape for Polynomial {
    fn wait(&self, retry: &mut Retry, _: f64) -> f64 {
        self.base.get(retry.status).as_f64() * libm::pow(retry.n.into(), self.power.0).min(f64::MAX)
    }

    fn formula(&self) -> String {
        format!("{} × n^{}", self.base, self.power.0)
    }
}
