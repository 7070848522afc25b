//! Health probes, as Kubernetes makes them: a replica that fails several in a row is taken out, or restarted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::Handle;
use crate::units::{Nanos, Period, Whole, counted};

/// A probe waits in the replica's own queue, and takes no time once a worker has it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Probe {
    /// The time between probes of one replica. None is sent while the last is still awaited.
    pub every: Period,
    /// A probe that has no answer by then has failed.
    pub timeout: Period,
    /// The number of failed probes in a row that take a replica out of the balancer, until it passes one.
    pub failures: Whole<1, 1_000_000>,
    /// Restart such a replica instead. It loses its attempts and connections, and is down for this long.
    pub restart: Option<Period>,
}

impl Default for Probe {
    fn default() -> Self {
        Self {
            every: Period::secs(10),
            timeout: Period::secs(1),
            failures: Whole(3),
            restart: None,
        }
    }
}

impl Probe {
    pub fn describe(&self) -> String {
        let action = self.restart.map_or("takes a replica out".into(), |time| {
            format!("restarts a replica for {}", time.0)
        });
        format!(
            "a probe every {} with a timeout of {}, which {action} after {}",
            self.every.0,
            self.timeout.0,
            counted(self.failures.0, "failure")
        )
    }
}

/// What is known of one replica's probes.
#[derive(Clone, Copy, Default)]
pub(super) struct ProbeRecord {
    pub failures: u64,
    /// The ticket of the probe that is awaited, and when it times out.
    pub awaited: Option<(Handle, Nanos)>,
}
