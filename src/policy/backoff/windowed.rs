use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::shape::{Retry, Shape};
use crate::units::Period;

/// One attempt at a random time in each window. Windows are the same for all clients.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Windowed {
    /// The length of a window.
    window: Period,
}

impl Shape for Windowed {
    fn wait(&self, retry: &mut Retry, _: f64) -> f64 {
        let window = self.window.0;
        let until_next = retry.now.floor_to(window) + window - retry.now;
        until_next.as_f64() + retry.random.unit() * window.as_f64()
    }

    fn formula(&self) -> String {
        format!("until a random time in the next {} window", self.window.0)
    }

    fn is_random(&self) -> bool {
        true
    }
}
