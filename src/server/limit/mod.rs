//! The kinds of limit. To add one, declare its file below and name it in `kinds!`.

mod adaptive_concurrency;
mod concurrency;
mod fixed_window;
mod leaky_bucket;
mod quota;
mod reserve;
mod rule;
mod sliding_counter;
mod sliding_log;
#[cfg(test)]
mod tests;
mod token_bucket;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use reserve::Reserve;
pub(crate) use rule::Demand;
use rule::LimitRule;

use super::reply::Reply;
use crate::protocol::Status;
use crate::settings::{Checked, Under, ensure, kinds, write};
use crate::units::{Cost, Estimate, Scope, Unit};

kinds!(LimitKind: LimitRule {
    "token-bucket" => TokenBucket(token_bucket::TokenBucket),
    "leaky-bucket" => LeakyBucket(leaky_bucket::LeakyBucket),
    "fixed-window" => FixedWindow(fixed_window::FixedWindow),
    "sliding-log" => SlidingLog(sliding_log::SlidingLog),
    "sliding-counter" => SlidingCounter(sliding_counter::SlidingCounter),
    "concurrency" => Concurrency(concurrency::Concurrency),
    "quota" => Quota(quota::Quota),
    "adaptive-concurrency" => AdaptiveConcurrency(adaptive_concurrency::AdaptiveConcurrency),
});

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Limit {
    #[serde(flatten)]
    pub rule: LimitKind,
    /// What it counts: `requests`, or a unit that a cost defines.
    #[serde(default = "Unit::default_name")]
    pub unit: String,
    /// Who shares one counter.
    #[serde(default = "Scope::shared")]
    pub scope: Scope,
    /// The answer to an attempt that it rejects. If left out: 429, or for `adaptive-concurrency` 503.
    status: Option<Status>,
    /// Charge rejected attempts too, before the hint is worked out. A bucket stops at empty.
    #[serde(default)]
    pub count_rejected: bool,
    /// `after` admits while anything is left and charges once served, perhaps into debt, as for generated tokens. `reserve` takes `reserve` on arrival, and settles to the true cost with the answer.
    #[serde(default)]
    pub charge: Charge,
    /// For `charge = "reserve"`: an amount, or the unit of the cost that gives it, such as `"max_tokens"`.
    pub reserve: Option<Reserve>,
    /// Leave it out of `advertise`.
    #[serde(default)]
    pub unadvertised: bool,
    /// Send no `retry_after` with its rejections.
    #[serde(default)]
    pub no_retry_after: bool,
    /// For `serve`: the reason that the body of its rejections gives.
    pub reason: Option<String>,
    /// For `serve`: headers and body fields for its rejections, laid over the server's `reply`.
    pub reply: Option<Reply>,
    /// It only keeps the place of a limit that a `change` adds or has removed.
    #[serde(skip)]
    pub is_off: bool,
    #[serde(skip)]
    pub unit_index: Unit,
    /// `reserve`, with its unit looked up.
    #[serde(skip)]
    pub reservation: Option<Estimate>,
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
    Reserve,
}

impl Limit {
    /// Makes the limit ready to run, given a way to look up a unit by its name.
    pub fn bind(&mut self, unit: impl Fn(&str) -> Checked<Unit>) -> Checked {
        self.unit_index = unit(&self.unit).under(&["unit"])?;
        self.is_permanent = self.rule.is_permanent();
        self.reservation = match &self.reserve {
            Some(Reserve::Amount(amount)) => Some(Estimate::Fixed(amount.0)),
            Some(Reserve::Unit(name)) => Some(Estimate::AsMuchAs(unit(name).under(&["reserve"])?)),
            None => None,
        };
        Ok(())
    }

    #[inline]
    pub fn status(&self) -> Status {
        self.status.unwrap_or(match self.rule {
            LimitKind::AdaptiveConcurrency(_) => Status::UNAVAILABLE,
            _ => Status::TOO_MANY,
        })
    }

    /// What must be available for an attempt of this cost to pass.
    #[inline]
    pub fn needed_for(&self, cost: &Cost) -> u64 {
        match self.reservation {
            _ if self.is_off => 0,
            Some(reservation) => reservation.for_cost(cost),
            None if self.charge == Charge::After => cost.of(self.unit_index).min(1),
            None => cost.of(self.unit_index),
        }
    }

    /// Whether it can never admit an attempt of this cost, though it refills.
    pub fn is_too_small_for(&self, cost: &Cost) -> bool {
        self.rule.refills() && self.needed_for(cost) > self.rule.size()
    }

    pub fn switched_off(&self) -> Self {
        Self {
            is_off: true,
            ..self.clone()
        }
    }

    pub fn is_advertised(&self) -> bool {
        !self.unadvertised && !self.is_off
    }

    /// Whether it charges or reserves in `unit`.
    pub fn reads(&self, unit: Unit) -> bool {
        self.unit_index == unit || self.reservation == Some(Estimate::AsMuchAs(unit))
    }

    /// Whether `name` suggests a unit that it does not count.
    pub(crate) fn is_misnamed(&self, name: &str) -> bool {
        self.unit == Unit::DEFAULT_NAME
            && ["tokens", "tpm", "bytes", "points"]
                .iter()
                .any(|unit| name.to_lowercase().ends_with(unit))
    }

    /// How much each of the `replicas` must have had available by the time it admits the last of
    /// `calls`, when up to `together` of them are in progress at once.
    pub fn must_admit(&self, calls: f64, cost: f64, replicas: f64, together: f64) -> f64 {
        let own_calls = calls / replicas;
        match self.charge {
            Charge::Before if self.rule.holds_attempts() => (own_calls - 1.0) * cost + 1.0,
            Charge::Before | Charge::Reserve => calls * cost / replicas,
            Charge::After if cost == 0.0 => 0.0,
            // A window forgives its debt, so each admits as many calls as the first.
            Charge::After if self.rule.bucket().is_none() && self.rule.refills() => {
                let size = self.rule.size() as f64;
                let per_window = (size / cost).ceil() - 1.0 + together;
                (own_calls / per_window).ceil() * size
            }
            // Those in progress have not been charged yet.
            Charge::After => (own_calls - together).max(0.0) * cost + cost.min(1.0),
        }
    }

    pub(super) fn check(&self) -> Checked {
        self.rule.check()?;
        self.reply
            .as_ref()
            .map_or(Ok(()), Reply::check)
            .under(&["reply"])?;
        let is_settled_later = self.charge != Charge::Before;
        let charge = format!("`charge = {}`", write(&self.charge));
        let reserves = self.charge == Charge::Reserve;
        ensure(
            !reserves || self.reserve.is_some(),
            "charge",
            "`charge = \"reserve\"` needs `reserve`: an amount, or a unit of the cost",
        )?;
        ensure(
            reserves || self.reserve.is_none(),
            "reserve",
            "`reserve` needs `charge = \"reserve\"`",
        )?;
        ensure(
            !(self.count_rejected && self.rule.counts_in_progress()),
            "count_rejected",
            "`count_rejected` contradicts `kind`: a rejected attempt is never in progress",
        )?;
        ensure(
            !(is_settled_later && (self.rule.counts_in_progress() || self.rule.holds_attempts())),
            "charge",
            &format!("{charge} contradicts `kind`, which needs the cost on arrival"),
        )?;
        ensure(
            !(is_settled_later && self.count_rejected),
            "count_rejected",
            &format!(
                "`count_rejected` contradicts {charge}: a rejected attempt has no output to charge"
            ),
        )
    }
}
