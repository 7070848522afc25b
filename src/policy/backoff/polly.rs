use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::shape::{Retry, Shape};
use crate::protocol::ByStatus;
use crate::units::Nanos;

/// Polly scales by this so that the median first wait is `base`.
const MEDIAN_SCALE: f64 = 1.4;
/// Past this, 2^t is near the largest float, and every wait is at its cap anyway.
const LAST_EXPONENT: u32 = 1_000;

/// Polly's decorrelated jitter V2: (fₙ − fₙ₋₁) × `base` / 1.4, where fₙ = 2^t × tanh √(4t) and t = n − 1 + U(0, 1).
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Polly {
    /// The median first wait, roughly.
    base: ByStatus<Nanos>,
}

impl Shape for Polly {
    fn wait(&self, retry: &mut Retry, _: f64) -> f64 {
        let base = self.base.get(retry.status).as_f64();
        if retry.n > LAST_EXPONENT {
            return base * f64::MAX;
        }
        let t = f64::from(retry.n - 1) + retry.random.unit();
        let curve = libm::exp2(t) * libm::tanh((4.0 * t).sqrt());
        let previous = *retry.memory;
        *retry.memory = curve;
        (curve - previous) * base / MEDIAN_SCALE
    }

    fn formula(&self) -> String {
        format!("Polly V2 from {}", self.base)
    }

    fn remembers(&self) -> bool {
        true
    }

    fn is_random(&self) -> bool {
        true
    }
}
