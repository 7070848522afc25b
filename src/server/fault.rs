//! Trouble on a schedule.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::Random;
use crate::protocol::Status;
use crate::settings::{Checked, ensure, kinds};
use crate::units::{Nanos, Number, Share};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Fault {
    #[serde(flatten)]
    pub effect: Effect,
    /// When it begins.
    pub from: Nanos,
    /// When it is over.
    pub to: Nanos,
    /// The share of attempts that it strikes.
    #[serde(default = "everything")]
    pub share: Share,
}

fn everything() -> Share {
    Share::ALL
}

impl Fault {
    /// Whether it strikes one attempt, while it is active.
    pub(super) fn strikes(&self, random: &mut Random) -> bool {
        random.chance(self.share.0)
    }

    pub(super) fn check(&self) -> Checked {
        ensure(self.from < self.to, "to", "`to` must come after `from`")
    }

    pub fn describe(&self) -> String {
        let share = if self.share == Share::ALL {
            String::new()
        } else {
            format!(" for {}", self.share)
        };
        format!(
            "{}{share} from {} to {}",
            self.effect.describe(),
            self.from,
            self.to
        )
    }
}

/// The faults that are under way. The server's timer keeps this current, so attempts need look at no others.
pub(super) struct ActiveFaults<'a> {
    all: &'a IndexMap<String, Fault>,
    /// In the order of the file.
    active: Vec<&'a Fault>,
    next_change: Nanos,
}

impl<'a> ActiveFaults<'a> {
    pub fn new(all: &'a IndexMap<String, Fault>) -> Self {
        let mut faults = Self {
            all,
            active: Vec::new(),
            next_change: Nanos::NEVER,
        };
        faults.advance(Nanos::ZERO);
        faults
    }

    /// When a fault next begins or ends.
    pub fn next_change(&self) -> Nanos {
        self.next_change
    }

    pub fn advance(&mut self, now: Nanos) {
        let is_active = |fault: &&Fault| (fault.from..fault.to).contains(&now);
        self.active = self.all.values().filter(is_active).collect();
        let changes = self.all.values().flat_map(|fault| [fault.from, fault.to]);
        self.next_change = changes
            .filter(|change| *change > now)
            .min()
            .unwrap_or(Nanos::NEVER);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.active.is_empty()
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &'a Fault> {
        self.active.iter().copied()
    }
}

pub(crate) trait Describe {
    fn describe(&self) -> String;
}

kinds!(Effect: Describe {
    "errors" => Errors(Errors),
    "drop" => Drop(Silence),
    "pause" => Pause(Stall),
    "slow" => Slow(Slow),
});

/// Answers with an error at once.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Errors {
    /// The status of those answers.
    #[serde(default = "Status::unavailable")]
    pub status: Status,
}

/// Never answers.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Silence {}

/// Holds arrivals, then delivers them all.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stall {}

/// Stretches the service time of attempts that start during it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Slow {
    /// Multiplies the service time.
    pub factor: Number,
}

impl Describe for Errors {
    fn describe(&self) -> String {
        format!("answers {}", self.status)
    }
}

impl Describe for Silence {
    fn describe(&self) -> String {
        "never answers".into()
    }
}

impl Describe for Stall {
    fn describe(&self) -> String {
        "pauses".into()
    }
}

impl Describe for Slow {
    fn describe(&self) -> String {
        format!("is {}× slower", self.factor.0)
    }
}
