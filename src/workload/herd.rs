use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pattern::{Crowd, Pattern, Starts, Waves};
use crate::units::Nanos;
use crate::units::counted;

/// All calls start at once, or each at a uniform time within `spread`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Herd {
    /// Calls in all. As many as `clients` if left out.
    calls: Option<Crowd>,
    /// The time within which they start.
    spread: Nanos,
}

impl Pattern for Herd {
    fn starts(&self, clients: u64) -> Box<dyn Starts + '_> {
        Box::new(Waves::once(self.at_once(clients), self.spread))
    }

    fn calls(&self, clients: u64) -> f64 {
        self.at_once(clients) as f64
    }

    fn describe(&self, clients: u64) -> String {
        let when = if self.spread.is_zero() {
            "at once".into()
        } else {
            format!("within {}", self.spread)
        };
        format!("{} {when}", counted(self.at_once(clients), "call"))
    }

    fn last_start(&self) -> Nanos {
        self.spread
    }

    fn at_once(&self, clients: u64) -> u64 {
        self.calls.map_or(clients, |calls| calls.0)
    }
}
