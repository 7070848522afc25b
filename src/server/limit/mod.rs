//! The kinds of limit. To add one, declare its file below and name it in `kinds!`.

mod concurrency;
mod fixed_window;
mod leaky_bucket;
mod quota;
mod sliding_counter;
mod sliding_log;
#[cfg(test)]
mod tests;
mod token_bucket;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::protocol::Status;
use crate::units::settings::{Checked, ensure, kinds};
use crate::units::{Bucket, Nanos, Rate, Scope, Unit};

kinds!(Kind: Rule {
    "token-bucket" => TokenBucket(token_bucket::TokenBucket),
    "leaky-bucket" => LeakyBucket(leaky_bucket::LeakyBucket),
    "fixed-window" => FixedWindow(fixed_window::FixedWindow),
    "sliding-log" => SlidingLog(sliding_log::SlidingLog),
    "sliding-counter" => SlidingCounter(sliding_counter::SlidingCounter),
    "concurrency" => Concurrency(concurrency::Concurrency),
    "quota" => Quota(quota::Quota),
});

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Limit {
    #[serde(flatten)]
    pub rule: Kind,
    /// What it counts: `requests`, or a unit that a cost defines.
    #[serde(default = "Unit::default_name")]
    pub unit: String,
    /// Who shares one counter.
    #[serde(default = "Scope::shared")]
    pub scope: Scope,
    /// The answer to an attempt that it rejects.
    #[serde(default = "Status::too_many")]
    pub status: Status,
    /// Charge rejected attempts too, before the hint is worked out. A bucket stops at empty.
    #[serde(default)]
    pub count_rejected: bool,
    /// `after` admits while anything is left and charges once served, perhaps into debt, as for generated tokens.
    #[serde(default)]
    pub charge: Charge,
    /// Leave it out of `advertise`.
    #[serde(default)]
    pub unadvertised: bool,
    /// Send no `retry_after` with its rejections.
    #[serde(default)]
    pub no_retry_after: bool,
    /// For `serve`: the reason that the body of its rejections gives.
    pub reason: Option<String>,
    #[serde(skip)]
    pub unit_index: Unit,
    #[serde(skip)]
    pub(super) is_permanent: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum Charge {
    #[default]
    Before,
    After,
}

impl Limit {
    /// Makes the limit ready to run, once its unit has been looked up.
    pub fn bind(&mut self, unit: Unit) {
        self.unit_index = unit;
        self.is_permanent = self.rule.is_permanent();
    }

    /// Whether `name` suggests a unit that it does not count.
    pub(super) fn is_misnamed(&self, name: &str) -> bool {
        self.unit == Unit::DEFAULT_NAME
            && ["tokens", "tpm", "bytes", "points"]
                .iter()
                .any(|unit| name.to_lowercase().ends_with(unit))
    }

    /// How much must have been available by the time the last of `calls` is admitted.
    pub fn must_admit(&self, calls: f64, cost: f64) -> f64 {
        match self.charge {
            Charge::Before if self.rule.holds_attempts() => (calls - 1.0) * cost + 1.0,
            Charge::Before => calls * cost,

            Charge::After => (calls - 1.0) * cost + cost.min(1.0),
        }
    }

    pub fn describe(&self) -> String {
        let unit = if self.unit == Unit::DEFAULT_NAME {
            String::new()
        } else {
            format!(" in {}", self.unit)
        };
        let counting = if self.count_rejected {
            ", counting rejections"
        } else {
            ""
        };
        format!(
            "{}{unit}{}{counting}",
            self.rule.describe(),
            self.scope.suffix()
        )
    }

    pub(super) fn check(&self) -> Checked {
        self.rule.check()?;
        let after = self.charge == Charge::After;
        ensure(
            !(self.count_rejected && self.rule.counts_in_progress()),
            "count_rejected",
            "`count_rejected` contradicts `kind`: a rejected attempt is never in progress",
        )?;
        ensure(
            !(after && (self.rule.counts_in_progress() || self.rule.holds_attempts())),
            "charge",
            "`charge = \"after\"` contradicts `kind`, which needs the cost on arrival",
        )?;
        ensure(
            !(after && self.count_rejected),
            "count_rejected",
            "`count_rejected` contradicts `charge = \"after\"`: a rejected attempt has no output to charge",
        )
    }
}

/// A kind of limit, as configured.
pub(crate) trait Rule {
    /// A fresh counter. `chance` is a random number fixed for this counter and trial.
    fn counter(&self, chance: u64) -> Box<dyn Counter>;

    /// The most that it can ever admit at once.
    fn size(&self) -> u64;

    fn describe(&self) -> String;

    /// No counter admits `total` units in fewer seconds than this, if each stays `stay` seconds.
    fn least_seconds(&self, total: f64, stay: f64) -> f64;

    /// The time in which it earns back its whole size.
    fn window(&self) -> Option<Nanos> {
        None
    }

    /// Its burst and rate, if it is a bucket.
    fn bucket(&self) -> Option<(u64, Rate)> {
        None
    }

    /// Its fresh counter, if that is a bare bucket, which the limiter can then use without indirection.
    fn as_plain_bucket(&self) -> Option<Bucket> {
        None
    }

    /// The rate that it sustains.
    fn rate(&self) -> Option<Rate> {
        let even = || self.window().map(|window| Rate::new(self.size(), window));
        self.bucket().map(|(_, rate)| rate).or_else(even)
    }

    /// The rate, burst and first tokens of the fastest pacer that it never rejects.
    fn mirror(&self) -> Option<(Rate, u64, u64)> {
        let burst = self.bucket().map_or(1, |(burst, _)| burst);
        Some((self.rate()?, burst, burst))
    }

    fn holds_attempts(&self) -> bool {
        false
    }

    fn counts_in_progress(&self) -> bool {
        false
    }

    /// Whether what was spent ever comes back.
    fn refills(&self) -> bool {
        true
    }

    /// Whether its rejections say that it will never lift.
    fn is_permanent(&self) -> bool {
        false
    }

    fn check(&self) -> Checked {
        Ok(())
    }
}

/// The state of one limit for one client, key or server. Time never goes back between calls.
pub(crate) trait Counter {
    fn remaining(&mut self, now: Nanos) -> u64;

    fn admits(&mut self, now: Nanos, cost: u64) -> bool {
        self.remaining(now) >= cost
    }

    /// Time until a `cost` that is refused now, and is within the size, would be admitted.
    fn wait(&mut self, now: Nanos, cost: u64) -> Option<Nanos>;

    /// Takes `cost`, into debt if need be. Returns how long the attempt is held.
    fn charge(&mut self, now: Nanos, cost: u64) -> Nanos;

    fn charge_rejected(&mut self, now: Nanos, cost: u64) {
        self.charge(now, cost);
    }

    /// An admitted attempt has left.
    fn release(&mut self, _cost: u64) {}
}

/// How many windows must pass before the one that admits the last of `total` units.
fn earlier_windows(total: f64, limit: u64) -> f64 {
    ((total / limit as f64).ceil() - 1.0).max(0.0)
}

fn refill_time(burst: u64, rate: Rate) -> Option<Nanos> {
    Some(Nanos::from_secs_f64(burst as f64 / rate.per_second()))
}

fn check_rate(rate: Rate) -> Checked {
    ensure(
        !rate.is_zero(),
        "rate",
        "must be above zero; a limit that never refills is `kind = \"quota\"`",
    )
}
