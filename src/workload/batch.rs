use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pattern::{Crowd, Pattern, Starts, Waves};
use crate::settings::{Checked, ensure};
use crate::units::counted;
use crate::units::{Draw, Nanos, Period, Whole};

/// A closed loop: a worker starts the next call when its last one ends.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Batch {
    /// Calls in all. If left out: as many as `clients`, or with `duration` as many as there is time for.
    calls: Option<Whole<1, 1_000_000_000>>,
    /// Workers per client.
    workers: Crowd,
    /// A worker's time between calls.
    think: Draw<Nanos>,
    /// Each worker's first call starts at a random time within this.
    spread: Nanos,
    /// No call starts after this. With it the batch is a fleet that polls, and is judged for collapse.
    duration: Option<Period>,
}

/// In guessing how many calls a fleet makes, no round of a call and a wait is taken for shorter than this.
const SHORTEST_ROUND: f64 = 1e8;
const MOST_CALLS: u64 = 1_000_000_000;

impl Pattern for Batch {
    fn starts(&self, clients: u64) -> Box<dyn Starts + '_> {
        Box::new(Waves::once(self.at_once(clients), self.spread))
    }

    fn calls(&self, clients: u64) -> f64 {
        let most = self.most_calls(clients) as f64;
        let Some(duration) = self.duration else {
            return most;
        };
        let rounds = 1.0 + duration.0.as_f64() / self.think.mean().max(SHORTEST_ROUND);
        most.min((rounds * self.at_once(clients) as f64).floor())
    }

    fn most_calls(&self, clients: u64) -> u64 {
        let usual = if self.duration.is_some() {
            MOST_CALLS
        } else {
            clients
        };
        self.calls.map_or(usual, |calls| calls.0)
    }

    fn duration(&self) -> Option<Nanos> {
        self.duration.map(|duration| duration.0)
    }

    fn check(&self) -> Checked {
        ensure(
            self.duration
                .is_none_or(|duration| self.spread <= duration.0),
            "spread",
            "is longer than `duration`",
        )
    }

    fn describe(&self, clients: u64) -> String {
        let workers = counted(self.workers.0 * clients, "worker");
        if let Some(duration) = self.duration {
            return format!(
                "{workers} that poll for {}, waiting {} between calls,",
                duration.0, self.think
            );
        }
        format!(
            "a batch of {} by {workers}",
            counted(self.calls(clients) as u64, "call")
        )
    }

    fn last_start(&self) -> Nanos {
        self.duration().unwrap_or(self.spread)
    }

    fn at_once(&self, clients: u64) -> u64 {
        (self.workers.0 * clients).min(self.most_calls(clients))
    }

    fn think(&self) -> Option<&Draw<Nanos>> {
        Some(&self.think)
    }
}
