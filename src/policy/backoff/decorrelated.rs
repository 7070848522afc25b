use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::shape::{Retry, Shape};
use crate::protocol::ByStatus;
use crate::units::Nanos;

/// s ← min(`cap`, U(`base`, 3s)), with s = `base` at first.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Decorrelated {
    /// The least wait.
    base: ByStatus<Nanos>,
}

impl Shape for Decorrelated {
    fn wait(&self, retry: &mut Retry, cap: f64) -> f64 {
        let base = self.base.get(retry.status).as_f64();
        *retry.memory = retry
            .random
            .between(base, 3.0 * retry.memory.max(base))
            .min(cap);
        *retry.memory
    }

    fn formula(&self) -> String {
        format!("U({}, 3 × the last wait)", self.base)
    }

    fn remembers(&self) -> bool {
        true
    }

    fn is_random(&self) -> bool {
        true
    }
}
