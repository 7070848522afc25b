//! What the owner of a server could change, short of adding capacity.

use serde_json::{Value, json};

use super::remedy::{EFFORT, Remedy, Setting};
use super::site_remedies::round_duration;
use crate::scenario::KeyPath;
use crate::search::advise::diagnosis::Diagnosis;
use crate::search::changes::Change;
use crate::server::{Limit, RetryAfter};
use crate::settings::write;
use crate::trial::{Model, Node};
use crate::units::{Nanos, Rate, Scope, Unit, with_digits};

/// A burst that the workers need longer than this to serve only moves the trouble into their queue.
const MOST_SECONDS_OF_BURST: f64 = 3.0;

pub(super) struct ServerRemedies<'a> {
    pub node: &'a Node,
    pub table: KeyPath,
    pub model: &'a Model,
    pub diagnosis: &'a Diagnosis,
    pub place: Option<String>,
    pub all: Vec<Remedy>,
}

impl ServerRemedies<'_> {
    pub fn gather(mut self) -> Vec<Remedy> {
        for (name, limit) in &self.node.settings.limit {
            self.add_for_limit(name, limit);
        }
        self.add_new_limits();
        self.add_retry_after();
        self.add_queues();
        self.add_fleet();
        self.all
    }

    fn add(&mut self, setting: Setting, action: impl Into<String>, keys: &[&str], new: Value) {
        let table = write(&self.node.settings);
        let old = keys.iter().fold(&table, |table, key| &table[key]).clone();
        let action = action.into();
        if old != new && self.all.iter().all(|known| known.action != action) {
            let change = Change {
                table: self.table.clone(),
                keys: keys.iter().map(|key| (*key).to_owned()).collect(),
                old,
                new,
            };
            self.all.push(Remedy {
                setting,
                action,
                place: self.place.clone(),
                changes: vec![change],
                effort: EFFORT,
                needs_sharing: false,
            });
        }
    }

    fn mean_service(&self) -> f64 {
        self.model.groups[0].mean_service(&self.node.rules) / 1e9
    }

    /// The attempts a second that one replica's workers can serve. `None` if it has no bound, or waits for dependencies.
    fn capacity(&self) -> Option<f64> {
        let workers = self
            .node
            .rules
            .work
            .workers
            .filter(|_| self.node.hops.is_empty())?;
        Some(workers as f64 / self.mean_service()).filter(|rate| rate.is_finite())
    }

    /// The keys of all the clients.
    fn keys(&self) -> u64 {
        let groups = self
            .model
            .groups
            .iter()
            .filter(|group| !group.workload.has_same_keys());
        groups.map(|group| group.workload.keys.0).sum()
    }

    /// A limit's rate is the owner's choice, so it stays unless the workers show that it is too high or too low.
    fn add_for_limit(&mut self, name: &str, limit: &Limit) {
        let Some(rate) = limit.rule.rate() else {
            return;
        };
        let (keys, burst) = (["limit", name], limit.rule.size());
        let bucket = |burst: u64, rate: Rate, scope: Scope| json!({ "kind": "token-bucket", "burst": burst, "rate": rate, "unit": limit.unit, "scope": scope, "status": limit.status() });
        if limit.rule.bucket().is_none() {
            self.add(
                Setting::Limit,
                format!("make the limit `{name}` a token bucket of burst {burst} at {rate}"),
                &keys,
                bucket(burst, rate, limit.scope),
            );
        }
        if limit.count_rejected {
            self.add(
                Setting::Limit,
                format!("do not count rejected attempts against the limit `{name}`"),
                &["limit", name, "count_rejected"],
                false.into(),
            );
        }
        if limit.scope == Scope::Shared && self.keys() > 1 && self.node.index == 0 {
            let fair = rate.scaled(1.0 / self.keys() as f64);
            for seconds in [10.0, 30.0] {
                // A vast burst would only flatter a short trial, so no key gets more than all of them share today.
                let burst = (with_digits(fair.per_second() * seconds, 1) as u64)
                    .min(burst)
                    .max(1);
                let action = format!(
                    "give each of the {} keys its own share of the limit `{name}`: {fair} with a burst of {burst}",
                    self.keys()
                );
                self.add(
                    Setting::Limit,
                    action,
                    &keys,
                    bucket(burst, fair, Scope::Key),
                );
            }
        }
        if limit.rule.bucket().is_some() {
            // With no workers in the scenario, nothing would show what a larger burst does to the server.
            let most = self.capacity().map_or(burst, |capacity| {
                burst.max((capacity * MOST_SECONDS_OF_BURST) as u64)
            });
            for other in [burst * 3, burst / 3, burst * 10]
                .into_iter()
                .filter(|other| (1..most).contains(other))
            {
                self.add(
                    Setting::Limit,
                    format!("give the limit `{name}` a burst of {other}"),
                    &["limit", name, "burst"],
                    other.into(),
                );
            }
        }
        if let Some(capacity) = self.capacity().filter(|_| {
            limit.scope == Scope::Shared
                && limit.unit_index == Unit::REQUESTS
                && limit.rule.bucket().is_some()
        }) {
            let rate = near_capacity(capacity);
            self.add(
                Setting::Limit,
                format!(
                    "set the limit `{name}` to {rate}, which is 90% of what the workers can serve"
                ),
                &["limit", name, "rate"],
                json!(rate),
            );
        }
    }

    fn add_new_limits(&mut self) {
        let Some(capacity) = self
            .capacity()
            .filter(|_| self.node.settings.limit.is_empty())
        else {
            return;
        };
        let rate = near_capacity(capacity);
        let burst = (with_digits(capacity / 2.0, 1) as u64).max(1);
        let each = if self.node.rules.fleet.replicas > 1 {
            " in each replica"
        } else {
            ""
        };
        let action = format!(
            "admit at most {rate}{each}, with a burst of {burst}, which is 90% of what the workers can serve"
        );
        self.add(
            Setting::Limit,
            action,
            &["limit", "capacity"],
            json!({ "burst": burst, "rate": rate }),
        );
    }

    fn add_retry_after(&mut self) {
        if self.node.settings.limit.is_empty() {
            return;
        }
        let table = |jitter: Value| json!({ "form": ["seconds"], "wait": "exact", "round": "up", "jitter": jitter });
        let incident = self
            .model
            .trigger()
            .map(|time| (time.end - time.start).as_secs());
        let backlog = self
            .model
            .sustained_rate()
            .filter(|_| !self.model.workload().is_open_loop())
            .map(|rate| self.model.workload().calls() / rate);
        let needed = incident.or(backlog).unwrap_or(10.0).max(2.0);
        for time in
            [needed / 2.0, needed, needed / 8.0].map(|seconds| round_duration(seconds.max(1.0)))
        {
            let action =
                format!("send Retry-After with the true wait plus a random time of up to {time}");
            self.add(
                Setting::RetryAfter,
                action,
                &["retry_after"],
                table(json!({ "add": time })),
            );
        }
        if write(&self.node.settings.retry_after) != write(&RetryAfter::default()) {
            self.add(
                Setting::RetryAfter,
                "send Retry-After with the true wait, rounded up to seconds",
                &["retry_after"],
                table("none".into()),
            );
        }
    }

    fn add_queues(&mut self) {
        let Some(workers) = self.node.rules.work.workers else {
            return;
        };
        let usual = self.diagnosis.usual_p99[usize::from(self.node.index)]
            .unwrap_or(4.0 * self.mean_service())
            .max(1e-3);
        let callers = self
            .model
            .layers
            .iter()
            .filter(|layer| layer.node == usize::from(self.node.index));
        let timeout = callers
            .filter_map(|layer| layer.policy.timeout)
            .map(|timeout| timeout.0.as_secs())
            .chain(self.model.workload().latency_slo.map(|slo| slo.0.as_secs()))
            .reduce(f64::min);
        // A queue that takes longer than its callers wait holds only work that is wasted.
        let waits = timeout.map_or([2.0 * usual, 10.0 * usual], |timeout| {
            [timeout / 4.0, timeout / 2.0]
        });
        let per_attempt = if self.node.hops.is_empty() {
            self.mean_service()
        } else {
            usual / 2.0
        }
        .max(1e-6);
        for wait in waits {
            let size = with_digits(workers as f64 * wait / per_attempt, 1).min(1e6) as u64;
            self.add(
                Setting::Queue,
                format!("queue at most {size} attempts, and answer 503 to the rest at once"),
                &["queue", "size"],
                size.into(),
            );
        }
        let wait = round_duration(waits[0]);
        self.add(
            Setting::Queue,
            format!("answer 503 to an attempt that has been queued for {wait}"),
            &["queue", "max_wait"],
            json!(wait),
        );
        let mut ranks = self.model.groups[0]
            .kinds_in_use()
            .map(|kind| kind.class.rank);
        let first = ranks.next();
        if ranks.any(|rank| Some(rank) != first) {
            self.add(
                Setting::Queue,
                "serve and shed queued attempts by priority",
                &["queue", "order"],
                "priority".into(),
            );
        }
        self.add(
            Setting::Queue,
            "when the queue is full, shed retries before first attempts",
            &["queue", "shed_retries_first"],
            true.into(),
        );
        self.add(
            Setting::Abandoned,
            "skip any attempt whose caller has already timed out, and pass deadlines on",
            &["respect_deadline"],
            true.into(),
        );
    }

    fn add_fleet(&mut self) {
        let settings = &self.node.settings;
        if self.node.rules.most_replicas() > 1 {
            self.add(
                Setting::Fleet,
                "balance by the less loaded of two replicas",
                &["balance"],
                "two-choices".into(),
            );
            if settings.outlier.is_none() {
                let action = "eject a replica for 30s after 5 failures in a row, up to a third of the replicas";
                self.add(
                    Setting::Fleet,
                    action,
                    &["outlier"],
                    json!({ "max": "34%" }),
                );
            }
        }
        if settings
            .probe
            .as_ref()
            .is_some_and(|probe| probe.restart.is_some())
        {
            self.add(
                Setting::Fleet,
                "let a failed probe take a replica out of the balancer, but not restart it",
                &["probe", "restart"],
                Value::Null,
            );
        }
        if settings.cache.is_some() {
            self.add(
                Setting::Fleet,
                "let misses for the same key share one fetch",
                &["cache", "coalesce"],
                true.into(),
            );
        }
    }
}

fn near_capacity(per_second: f64) -> Rate {
    Rate::new(1, Nanos::SECOND).scaled(with_digits(0.9 * per_second, 2))
}
