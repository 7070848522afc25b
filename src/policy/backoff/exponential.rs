use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::shape::{Retry, Shape};
use crate::protocol::ByStatus;
use crate::settings::{Checked, ensure};
use crate::units::{Nanos, Number};

/// `base` × `factor`^(n−1).
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Exponential {
    /// The first wait.
    base: ByStatus<Nanos>,
    /// How much each wait grows.
    #[serde(default = "doubling")]
    factor: Number,
}

fn doubling() -> Number {
    Number(2.0)
}

impl Shape for Exponential {
    #[inline(always)]
    fn wait(&self, retry: &mut Retry, _: f64) -> f64 {
        let growth = match retry.n - 1 {
            power @ ..63 if self.factor == doubling() => (1i64 << power) as f64,
            power => libm::pow(self.factor.0, power.into()).min(f64::MAX),
        };
        self.base.get(retry.status).0 as i64 as f64 * growth
    }

    fn formula(&self) -> String {
        format!("{} × {}^(n−1)", self.base, self.factor.0)
    }

    fn check(&self) -> Checked {
        ensure(
            self.factor.0 >= 1.0,
            "factor",
            "must be at least 1, or the waits shrink to nothing",
        )
    }
}
