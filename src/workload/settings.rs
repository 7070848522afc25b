//! `[workload]` and `[background.NAME]`. To add a kind, declare its file in `mod.rs` and name it in `kinds!`.

use super::pattern::{Crowd, Pattern};
use super::replay::LoggedCalls;
use super::{batch, herd, periodic, poisson, replay};
use crate::settings::{Checked, ensure, kinds};
use crate::units::{Amount, Draw, Unit, Whole, counted};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How many calls an open loop may be expected to make in one trial.
const MOST_CALLS: f64 = 1e9;

kinds!(WorkloadKind: Pattern {
    "herd" => Herd(herd::Herd),
    "batch" => Batch(batch::Batch),
    "poisson" => Poisson(poisson::Poisson),
    "periodic" => Periodic(periodic::Periodic),
    "replay" => Replay(replay::Replay),
});

/// Calls are dealt evenly over clients, in an order shuffled per trial. A Poisson call draws its client.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Workload {
    #[serde(flatten)]
    pub pattern: WorkloadKind,
    /// Processes. Each owns the pacer, budget and breaker that its calls share.
    #[serde(default)]
    pub clients: Crowd,
    /// API keys or addresses, over which the clients are dealt evenly. No other group uses them, unless it has `same_keys`.
    #[serde(default)]
    pub keys: Crowd,
    /// Each call's weight in named, whole units. Every attempt also costs 1 of `requests`.
    #[serde(default)]
    pub cost: IndexMap<String, Draw<Amount>>,
    /// The calls change something, so being applied twice is counted as harm.
    #[serde(default)]
    pub write: bool,
    /// Only for `[background.NAME]`: its policy, a name or a table.
    #[serde(default)]
    #[schemars(schema_with = "crate::settings::policy_reference")]
    pub policy: Option<serde_json::Value>,
    /// Only for `[background.NAME]`: it uses the workload's keys, and so shares their limits.
    pub same_keys: Option<bool>,
}

impl Default for Workload {
    fn default() -> Self {
        let pattern = WorkloadKind::Herd(herd::Herd::default());
        Self {
            pattern,
            clients: Whole(1),
            keys: Whole(1),
            cost: IndexMap::new(),
            write: false,
            policy: None,
            same_keys: None,
        }
    }
}

impl Workload {
    /// A log that names its clients overrides `clients`.
    pub fn client_count(&self) -> u64 {
        self.recorded()
            .and_then(LoggedCalls::clients)
            .unwrap_or(self.clients.0)
    }

    /// The number of calls; the mean, if it is random.
    pub fn calls(&self) -> f64 {
        self.pattern.calls(self.client_count())
    }

    /// Whether a call starts when another ends.
    pub fn is_closed_loop(&self) -> bool {
        self.pattern.think().is_some()
    }

    /// Whether calls arrive on a schedule, whatever became of earlier ones.
    pub fn is_open_loop(&self) -> bool {
        self.pattern.duration().is_some()
    }

    pub fn has_same_keys(&self) -> bool {
        self.same_keys == Some(true)
    }

    /// Whether each client makes exactly one call.
    pub fn is_one_call_each(&self) -> bool {
        self.pattern.duration().is_none() && self.calls() == self.client_count() as f64
    }

    pub fn recorded(&self) -> Option<&LoggedCalls> {
        match &self.pattern {
            WorkloadKind::Replay(replay) => replay.calls.as_deref(),
            _ => None,
        }
    }

    /// The path of the log that it replays, if that could not be read.
    pub fn missing_log(&self) -> Option<&str> {
        match &self.pattern {
            WorkloadKind::Replay(replay) if self.calls() == 0.0 => Some(&replay.file),
            _ => None,
        }
    }

    pub fn describe(&self) -> String {
        if self.missing_log().is_some() {
            return "the calls of a log".into();
        }
        let clients = counted(self.client_count(), "client");
        let keys = if self.has_same_keys() {
            " on the workload's keys".into()
        } else if self.keys.0 > 1 {
            format!(" on {} keys", self.keys.0)
        } else {
            String::new()
        };
        let costs: Vec<_> = self
            .cost
            .iter()
            .map(|(unit, draw)| format!("{draw} {unit}"))
            .collect();
        let costs = if costs.is_empty() {
            String::new()
        } else {
            format!(", each costing {}", costs.join(" and "))
        };
        format!(
            "{} from {clients}{keys}{costs}",
            self.pattern.describe(self.client_count())
        )
    }

    pub fn check(&self) -> Checked {
        self.pattern.check()?;

        ensure(
            !self.cost.contains_key(Unit::DEFAULT_NAME),
            "cost",
            "`requests` is always 1: name another unit",
        )?;
        if self.calls() > MOST_CALLS {
            return Err(format!(
                "makes {:.0} calls in a trial, which is past the limit of {MOST_CALLS}",
                self.calls()
            )
            .into());
        }
        Ok(())
    }
}
