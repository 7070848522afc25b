//! `[workload]` and `[background.NAME]`. To add a kind, declare its file in `mod.rs` and name it in `kinds!`.

use super::class::{self, CallClass};
use super::pattern::{Crowd, Pattern};
use super::replay::LoggedCalls;
use super::{batch, connected, herd, periodic, poisson, replay};
use crate::settings::{Checked, Under, ensure, kinds};
use crate::units::{Amount, Draw, Nanos, Period, Share, Unit, Whole, counted};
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
    "connected" => Connected(connected::Connected),
});

/// Calls are spread evenly over clients, in an order shuffled per trial. A Poisson call draws its client.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Workload {
    #[serde(flatten)]
    pub pattern: WorkloadKind,
    /// Processes. Each owns the pacer, budget and breaker that its calls share.
    #[serde(default)]
    pub clients: Crowd,
    /// API keys or addresses, over which the clients are spread evenly. No other group uses them, unless it has `same_keys`.
    #[serde(default)]
    pub keys: Crowd,
    /// Each call's weight in named, whole units. Every attempt also costs 1 of `requests`.
    #[serde(default)]
    pub cost: IndexMap<String, Draw<Amount>>,
    /// The calls change something, so being applied twice is counted as harm.
    #[serde(default)]
    pub write: bool,
    /// The slowest success that is still of use. A slower one counts in `late` and not in `goodput`, and rows are compared as if it were lost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub latency_slo: Option<Period>,
    /// A mix of calls that differ in priority, cost or being writes.
    #[serde(default)]
    pub class: IndexMap<String, CallClass>,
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
            latency_slo: None,
            class: IndexMap::new(),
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

    /// Whether calls keep coming until a set time. Except in a fleet that polls, they do whatever became of earlier ones.
    pub fn is_open_loop(&self) -> bool {
        self.pattern.duration().is_some()
    }

    /// Each class with its name and its share of the calls.
    pub fn classes(&self) -> impl Iterator<Item = (&String, &CallClass, f64)> {
        let shares = class::shares(&self.class);
        self.class
            .iter()
            .zip(shares)
            .map(|((name, class), share)| (name, class, share))
    }

    pub fn unclassed_share(&self) -> f64 {
        class::unclassed_share(&self.class)
    }

    /// Whether some of its calls are writes, or with `false` reads.
    pub fn has_calls_that_write(&self, write: bool) -> bool {
        let mut of_classes = self
            .class
            .values()
            .map(|class| class.write.unwrap_or(self.write));
        (self.write == write && self.unclassed_share() > 0.0) || of_classes.any(|own| own == write)
    }

    /// Whether new callers keep coming, whatever became of earlier ones: an open loop that is not a fleet that polls.
    pub fn has_independent_arrivals(&self) -> bool {
        self.is_open_loop() && !self.is_closed_loop()
    }

    /// Whether it is a fixed fleet of workers that go on until a time.
    pub fn is_polling(&self) -> bool {
        self.is_closed_loop() && self.is_open_loop()
    }

    /// If its clients stay connected: until when.
    pub fn connected_until(&self) -> Option<Nanos> {
        match &self.pattern {
            WorkloadKind::Connected(connected) => Some(connected.duration.0),
            _ => None,
        }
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
        if let Some(end) = self.connected_until() {
            return format!("{clients} that stay connected for {end}");
        }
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
        let classes: Vec<_> = self
            .classes()
            .map(|(name, _, share)| format!("{} {name}", Share(share)))
            .collect();
        let classes = if classes.is_empty() {
            String::new()
        } else {
            format!(" ({})", classes.join(", "))
        };
        let slo = self
            .latency_slo
            .map_or(String::new(), |slo| format!(", late after {}", slo.0));
        format!(
            "{} from {clients}{keys}{costs}{classes}{slo}",
            self.pattern.describe(self.client_count())
        )
    }

    pub fn check(&self) -> Checked {
        self.pattern.check()?;
        class::check(&self.class).under(&["class"])?;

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
