use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pattern::{Crowd, Pattern, Starts, Waves};
use crate::units::counted;
use crate::units::{Draw, Nanos, Whole};

/// A closed loop: a worker starts the next call when its last one ends.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Batch {
    /// Calls in all. As many as `clients` if left out.
    calls: Option<Whole<1, 1_000_000_000>>,
    /// Workers per client.
    workers: Crowd,
    /// A worker's time between calls.
    think: Draw<Nanos>,
}

impl Pattern for Batch {
    fn starts(&self, clients: u64) -> Box<dyn Starts + '_> {
        Box::new(Waves::once(self.at_once(clients), Nanos::ZERO))
    }

    fn calls(&self, clients: u64) -> f64 {
        self.calls.map_or(clients, |calls| calls.0) as f64
    }

    fn describe(&self, clients: u64) -> String {
        let workers = counted(self.workers.0 * clients, "worker");
        format!(
            "a batch of {} by {workers}",
            counted(self.calls(clients) as u64, "call")
        )
    }

    fn last_start(&self) -> Nanos {
        Nanos::ZERO
    }

    fn at_once(&self, clients: u64) -> u64 {
        (self.workers.0 * clients).min(self.calls(clients) as u64)
    }

    fn think(&self) -> Option<&Draw<Nanos>> {
        Some(&self.think)
    }
}
