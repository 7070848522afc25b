use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pattern::{Pattern, Starts, Waves};
use crate::units::{Nanos, Period};

/// Every client is connected at the start. One that loses its connection makes a call to get it back, and stays offline if that call gives up.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Connected {
    /// How long the clients stay connected. It is also the trial's `horizon`, unless that is given.
    pub duration: Period,
}

impl Pattern for Connected {
    /// No call is scheduled: the server sets them off.
    fn starts(&self, _: u64) -> Box<dyn Starts + '_> {
        Box::new(Waves::once(0, Nanos::ZERO))
    }

    /// If each is disconnected once.
    fn calls(&self, clients: u64) -> f64 {
        clients as f64
    }

    fn describe(&self, _: u64) -> String {
        format!("connections that are kept for {}", self.duration.0)
    }

    fn last_start(&self) -> Nanos {
        self.duration.0
    }

    fn at_once(&self, clients: u64) -> u64 {
        clients
    }
}
