//! A provider's limits belong together: a tier with a higher rate also has a larger burst and a higher daily cap.

use serde_json::{Value, json};

use super::key_path::KeyPath;
use crate::scenario::read::assumption::Assumption;
use crate::server::limit::Limit;
use crate::settings::read;
use crate::units::{Nanos, Rate};

/// One of a server's limits that has a rate.
pub(super) struct RatedLimit {
    pub name: String,
    pub limit: Limit,
    pub rate: Rate,
}

/// A change that follows from one of the user's, and is therefore a guess.
pub(super) struct DerivedChange {
    /// The name of the limit, and its keys that change.
    pub limit: String,
    pub keys: Value,
    /// The key with which the user can replace the guess, and how reports describe the guess.
    pub overriding_key: &'static str,
    pub assumption: Assumption,
}

impl RatedLimit {
    /// `None` if the limit has no rate.
    pub fn new(name: &str, limit: Limit) -> Option<Self> {
        Some(Self {
            name: name.to_owned(),
            rate: limit.rule.rate()?,
            limit,
        })
    }

    /// The keys that give it this size and rate, and leave its kind as it is.
    pub fn resized(&self, size: u64, rate: Rate) -> Value {
        if self.limit.rule.bucket().is_some() {
            return json!({ "burst": size, "rate": rate });
        }
        // A window holds whole units, so a fraction stretches the window.
        let window = Nanos::from_f64(rate.period().as_f64() * (size as f64 / rate.per_period()));
        json!({ "limit": size, "window": window })
    }

    /// This limit, changed in the proportion in which `leader` changes to `new_rate`. `None` if it stays the same.
    pub fn following(&self, leader: &Self, new_rate: Rate) -> Option<DerivedChange> {
        let factor = new_rate.per_second() / leader.rate.per_second();
        let rate = self.rate.scaled(factor).tidied();
        let size = (self.limit.rule.size() as f64 * factor).round().max(1.0);
        let is_a_bucket = self.limit.rule.bucket().is_some();
        (rate != self.rate).then(|| DerivedChange {
            limit: self.name.clone(),
            keys: self.resized(size as u64, rate),
            overriding_key: if is_a_bucket { "rate" } else { "limit" },
            assumption: Assumption::plain(format!(
                "limit {} changes in proportion to {}, from {} to {rate}",
                self.name, leader.name, self.rate
            )),
        })
    }

    /// The burst that goes with a bucket's `new_rate`, if the one that it has no longer does.
    fn burst_for(&self, new_rate: Rate) -> Option<DerivedChange> {
        self.limit.rule.bucket()?;
        let (old, new) = (self.limit.rule.size(), whole_period(new_rate));
        // Any other burst is a setting of its own, as it is in nginx.
        let has_changed = old == whole_period(self.rate) && new != old;
        has_changed.then(|| DerivedChange {
            limit: self.name.clone(),
            keys: json!({ "burst": new }),
            overriding_key: "burst",
            assumption: full_burst_assumption(&self.name),
        })
    }
}

/// How much a rate allows in one of its periods, such as 60 for `60/min`.
pub(super) fn whole_period(rate: Rate) -> u64 {
    (rate.per_period() as u64).max(1)
}

pub(super) fn full_burst_assumption(limit: &str) -> Assumption {
    Assumption::with_usual_range(format!(
        "limit {limit} lets a whole period's worth through at once"
    ))
}

/// What follows from the rates that the user has changed. `of_provider` and `own` are `limit` tables, before and
/// after the user's keys. `is_given` says whether the user gave the key at a path within them.
pub(super) fn derived_changes(
    of_provider: &Value,
    own: &Value,
    is_given: impl Fn(&KeyPath) -> bool,
) -> Vec<DerivedChange> {
    let (before, after) = (rated_limits(of_provider), rated_limits(own));
    let now = |old: &RatedLimit| after.iter().find(|new| new.name == old.name);
    let gives = |limit: &RatedLimit, key: &str| is_given(&KeyPath::of([&limit.name, key]));
    let mut changed: Vec<(&RatedLimit, Rate)> = before
        .iter()
        .filter_map(|old| Some((old, now(old)?.rate)))
        .filter(|(old, new_rate)| old.rate.per_second() != new_rate.per_second())
        .collect();
    let mut derived_changes = Vec::new();
    for old in before.iter().filter(|old| now(old).is_some()) {
        if ["kind", "burst", "limit", "window"]
            .iter()
            .any(|key| gives(old, key))
        {
            continue;
        }
        if let Some((_, new_rate)) = changed.iter().find(|(own, _)| own.name == old.name) {
            derived_changes.extend(old.burst_for(*new_rate));
        } else if !gives(old, "rate") {
            // It follows the limit whose period is nearest to its own, of the raised ones that it is no faster than.
            changed.sort_by(|(a, _), (b, _)| {
                period_ratio(a.rate, old.rate).total_cmp(&period_ratio(b.rate, old.rate))
            });
            let leader = changed.iter().find(|(leader, new_rate)| {
                leader.limit.unit == old.limit.unit
                    && old.rate.per_second() <= leader.rate.per_second()
                    && new_rate.per_second() > leader.rate.per_second()
            });
            derived_changes.extend(leader.and_then(|(leader, rate)| old.following(leader, *rate)));
        }
    }
    derived_changes
}

/// How many times as long as the shorter of two periods the longer is.
pub(super) fn period_ratio(a: Rate, b: Rate) -> f64 {
    let ratio = a.period().as_f64() / b.period().as_f64();
    ratio.max(1.0 / ratio)
}

/// A limit that cannot be read is left out, and is reported when the scenario is checked.
fn rated_limits(table: &Value) -> Vec<RatedLimit> {
    let limits = table.as_object().into_iter().flatten();
    limits
        .filter_map(|(name, limit)| RatedLimit::new(name, read(limit).ok()?))
        .collect()
}
