//! Trouble on a schedule.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::restart::Restart;
use crate::engine::Random;
use crate::protocol::Status;
use crate::settings::{Checked, Several, ensure, kinds};
use crate::units::{Nanos, Number, Share, Whole, counted};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Fault {
    #[serde(flatten)]
    pub effect: Effect,
    /// When it begins.
    pub from: Nanos,
    /// When it is over. Only a `flush` may leave it out.
    #[serde(default)]
    to: Option<Nanos>,
    /// The share of attempts that it strikes; of replicas for a `restart`, and of entries for a `flush`.
    #[serde(default = "Share::all")]
    pub share: Share,
    /// It strikes only these replicas, counted from 0.
    #[serde(default)]
    pub replicas: Option<Several<Whole<0, 9_999>>>,
    /// It strikes only the replicas of this zone, counted from 0.
    #[serde(default)]
    pub zone: Option<Whole<0, 9_999>>,
    /// If it strikes only some replicas: whether it strikes each.
    #[serde(skip)]
    struck: Option<Vec<bool>>,
}

impl Fault {
    pub fn end(&self) -> Nanos {
        self.to.unwrap_or(self.from)
    }

    pub fn is_on_every_replica(&self) -> bool {
        self.replicas.is_none() && self.zone.is_none()
    }

    /// Finds the replicas that it affects, given the numbers of `replicas` and `zones`.
    pub fn bind(&mut self, replicas: u64, zones: u64) -> Checked {
        if let Some(zone) = self.zone {
            let zones = zones.min(replicas);
            let message = format!(
                "there is no zone {}: the server has {}, counted from 0; see `zones`",
                zone.0,
                counted(zones, "zone")
            );
            ensure(zone.0 < zones, "zone", &message)?;
            self.struck = Some(
                (0..replicas)
                    .map(|replica| replica % zones == zone.0)
                    .collect(),
            );
        }
        for replica in self.replicas.iter().flat_map(|list| list.iter()) {
            let message = format!(
                "there is no replica {}: the server has {}, counted from 0",
                replica.0,
                counted(replicas, "replica")
            );
            ensure(replica.0 < replicas, "replicas", &message)?;
            self.struck
                .get_or_insert_with(|| vec![false; replicas as usize])[replica.0 as usize] = true;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn is_on(&self, replica: u16) -> bool {
        self.struck
            .as_ref()
            .is_none_or(|struck| struck[usize::from(replica)])
    }

    /// Whether it takes every replica down for all of its time.
    pub fn is_a_total_outage(&self) -> bool {
        let is_at_once = matches!(&self.effect, Effect::Restart(own) if own.batch.is_none() && own.down_for.is_none());
        is_at_once && self.struck.is_none() && self.share.0 == 1.0
    }

    /// Whether it strikes one attempt at this replica, while it is active.
    pub(super) fn strikes(&self, replica: u16, random: &mut Random) -> bool {
        self.is_on(replica) && random.chance(self.share.0)
    }

    pub(super) fn check(&self) -> Checked {
        let is_flush = matches!(self.effect, Effect::Flush(_));
        if self.to.is_none() && !is_flush {
            return Err("needs `to`".into());
        }
        ensure(
            self.from < self.end() || (is_flush && self.from == self.end()),
            "to",
            "`to` must come after `from`",
        )?;
        ensure(
            self.replicas.is_none() || self.zone.is_none(),
            "zone",
            "give `replicas` or `zone`, not both",
        )?;
        ensure(
            self.replicas.as_ref().is_none_or(|list| !list.is_empty()),
            "replicas",
            "names no replica",
        )?;
        ensure(
            !is_flush || self.is_on_every_replica(),
            "kind",
            "all replicas share one cache, so a `flush` takes no `replicas` or `zone`; give it a `share`",
        )
    }

    pub fn describe(&self) -> String {
        let share = if self.share == Share::ALL {
            String::new()
        } else {
            format!(" for {}", self.share)
        };
        let place = match (&self.replicas, self.zone) {
            (Some(replicas), _) => {
                let numbers: Vec<_> = replicas
                    .iter()
                    .map(|replica| replica.0.to_string())
                    .collect();
                format!(" on replica {}", numbers.join(", "))
            }
            (None, Some(zone)) => format!(" in zone {}", zone.0),
            (None, None) => String::new(),
        };
        let time = self.to.map_or(format!("at {}", self.from), |to| {
            format!("from {} to {to}", self.from)
        });
        format!("{}{share}{place} {time}", self.effect.describe())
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
        let is_active = |fault: &&Fault| (fault.from..fault.end()).contains(&now);
        self.active = self.all.values().filter(is_active).collect();
        let changes = self
            .all
            .values()
            .flat_map(|fault| [fault.from, fault.end()]);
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
    "restart" => Restart(Restart),
    "flush" => Flush(Flush),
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

/// Empties the cache at `from`. With `to`, it stays empty until then.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Flush {}

impl Describe for Flush {
    fn describe(&self) -> String {
        "loses its cache".into()
    }
}

impl Describe for Restart {
    fn describe(&self) -> String {
        let verb = if self.drain {
            "drains and restarts"
        } else {
            "restarts"
        };
        self.batch
            .map_or(verb.into(), |batch| format!("{verb} {} at a time", batch.0))
    }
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
