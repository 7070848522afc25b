//! When calls start, whose they are and what they cost.

mod batch;
mod herd;
pub(crate) mod log;
mod periodic;
mod poisson;
mod replay;
mod source;

use std::ops::Range;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use replay::Calls;
pub(crate) use source::Source;

use crate::engine::Random;
use crate::units::settings::{Checked, ensure, kinds};
use crate::units::{Amount, Draw, Nanos, Unit, Whole, counted};

/// How many calls or clients can be there from the start.
type Crowd = Whole<1, 20_000_000>;
/// How many calls an open loop may be expected to make in one trial.
const MOST_CALLS: f64 = 1e9;

kinds!(Kind: Pattern {
    "herd" => Herd(herd::Herd),
    "batch" => Batch(batch::Batch),
    "poisson" => Poisson(poisson::Poisson),
    "periodic" => Periodic(periodic::Periodic),
    "replay" => Replay(replay::Replay),
});

/// Calls are dealt evenly over clients, in an order shuffled per trial.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Workload {
    #[serde(flatten)]
    pub pattern: Kind,
    /// Processes. Each owns the pacer, budget and breaker that its calls share.
    #[serde(default)]
    pub clients: Crowd,
    /// API keys or addresses, over which the clients are dealt evenly. No other group uses them.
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
    #[schemars(schema_with = "crate::units::settings::policy_reference")]
    pub policy: Option<serde_json::Value>,
}

impl Default for Workload {
    fn default() -> Self {
        let pattern = Kind::Herd(herd::Herd::default());
        Self {
            pattern,
            clients: Whole(1),
            keys: Whole(1),
            cost: IndexMap::new(),
            write: false,
            policy: None,
        }
    }
}

impl Workload {
    /// A log that names its clients overrides `clients`.
    pub fn client_count(&self) -> u64 {
        self.recorded()
            .and_then(Calls::clients)
            .unwrap_or(self.clients.0)
    }

    /// The number of calls; the mean, if it is random.
    pub fn calls(&self) -> f64 {
        self.pattern.calls(self.client_count())
    }

    /// Whether each client makes exactly one call.
    pub fn is_one_call_each(&self) -> bool {
        self.pattern.duration().is_none() && self.calls() == self.client_count() as f64
    }

    pub fn recorded(&self) -> Option<&Calls> {
        match &self.pattern {
            Kind::Replay(replay) => replay.calls.as_deref(),
            _ => None,
        }
    }

    pub fn describe(&self) -> String {
        let clients = counted(self.client_count(), "client");
        let keys = if self.keys.0 > 1 {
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
            self.keys.0 <= self.client_count(),
            "keys",
            "there are more `keys` than `clients` to use them",
        )?;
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

pub(crate) trait Pattern {
    fn starts(&self, clients: u64) -> Box<dyn Starts + '_>;

    fn calls(&self, clients: u64) -> f64;

    fn describe(&self, clients: u64) -> String;

    /// No scheduled call starts after this.
    fn last_start(&self) -> Nanos;

    /// How many calls can start together.
    fn at_once(&self, clients: u64) -> u64;

    /// How long calls keep arriving, in an open loop.
    fn duration(&self) -> Option<Nanos> {
        None
    }

    /// The time between ticks, if calls come on a timer.
    fn period(&self) -> Option<Nanos> {
        None
    }

    /// The time between a worker's calls, in a closed loop.
    fn think(&self) -> Option<&Draw<Nanos>> {
        None
    }

    /// When the load differs from its usual rate.
    fn phases(&self) -> Vec<Range<Nanos>> {
        Vec::new()
    }

    fn check(&self) -> Checked {
        Ok(())
    }
}

/// One trial's start times, a stretch at a time so that a long run needs no more memory.
pub(crate) trait Starts {
    /// Fills the empty `wave` with the next times, in order; leaves it empty at the end.
    fn next_wave(&mut self, wave: &mut Vec<Nanos>, random: &mut Random);
}

/// Waves of `calls` starts within `spread`, beginning at `next` and then `every` so often until `end`.
struct Waves {
    calls: u64,
    spread: Nanos,
    next: Nanos,
    every: Nanos,
    end: Nanos,
}

impl Waves {
    fn once(calls: u64, spread: Nanos) -> Self {
        Self {
            calls,
            spread,
            next: Nanos::ZERO,
            every: Nanos::NEVER,
            end: Nanos::NEVER,
        }
    }
}

impl Starts for Waves {
    fn next_wave(&mut self, wave: &mut Vec<Nanos>, random: &mut Random) {
        if self.next < self.end {
            scatter(wave, self.calls as usize, self.next, self.spread, random);
            self.next += self.every;
        }
    }
}

fn scatter(wave: &mut Vec<Nanos>, calls: usize, from: Nanos, spread: Nanos, random: &mut Random) {
    wave.resize(calls, from);
    if !spread.is_zero() {
        wave.fill_with(|| from + Nanos(random.below(spread.0)));
        wave.sort_unstable();
    }
}
