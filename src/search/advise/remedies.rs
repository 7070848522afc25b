//! What a user could change, in round numbers.

use serde_json::{Value, json};

use crate::judge::Row;
use crate::metrics::Metric;
use crate::protocol::Status;
use crate::search::export::sdk::Sdk;
use crate::search::subject::{
    Case, Changes, KeyChange, RetryingLayers, Subject, inherits_the_policy, without_description,
};
use crate::settings::write;
use crate::trial::{Layer, Model};
use crate::units::{Nanos, Rate, Scope, Unit, counted};

pub(super) const ATTEMPTS: [u64; 10] = [1, 2, 3, 5, 8, 12, 20, 30, 50, 100];
/// The first wait and the longest, in milliseconds.
const BACKOFFS: [(u64, u64); 9] = [
    (25, 250),
    (100, 500),
    (250, 1000),
    (1000, 1000),
    (500, 2000),
    (500, 8000),
    (1000, 30_000),
    (2000, 60_000),
    (10_000, 300_000),
];
const PACES: [f64; 4] = [1.0, 0.9, 0.75, 0.5];
const SLOTS: [u64; 7] = [1, 2, 4, 8, 16, 32, 64];
/// The gain that one change has to earn, in the steps of `Score::beats_by`.
const EFFORT: f64 = 1.0;
/// One that means replacing an SDK's retries with one's own, or writing something that holds state.
const GREAT_EFFORT: f64 = 3.0;

/// A design has at most one remedy for each. The most useful come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Setting {
    Layers,
    Pace,
    Concurrency,
    Budget,
    Breaker,
    Backoff,
    Hint,
    Timeout,
    Deadline,
    Answers,
    Idempotency,
    Elsewhere,
    Attempts,
}

#[derive(Clone, Debug)]
pub(super) struct Remedy {
    pub setting: Setting,
    /// What to do, in words.
    pub action: String,
    pub changes: Changes,
    pub effort: f64,
    /// It takes something that separate processes share, such as Redis.
    pub needs_sharing: bool,
    /// It is the same remedy as one with this name under other limits.
    pub name: String,
}

struct Remedies<'a> {
    table: Value,
    model: &'a Model,
    layer: &'a Layer,
    sdk: Option<&'static Sdk>,
    all: Vec<Remedy>,
}

/// `model` is `case` unchanged, and `row` is how that went.
pub(super) fn remedies(subject: &Subject, case: &Case, model: &Model, row: &Row) -> Vec<Remedy> {
    let table = without_description(write(subject.policy(case)));
    let layer = subject.layer(model, &Changes::default());
    let mut remedies = Remedies {
        sdk: Sdk::of(&table),
        table,
        model,
        layer,
        all: Vec::new(),
    };
    remedies.add_retries();
    remedies.add_hints();
    remedies.add_timeouts(row);
    remedies.add_protection(row);
    remedies.add_paces();
    if subject.is_the_clients
        && case
            .document
            .servers()
            .any(|(_, server)| inherits_the_policy(server))
    {
        remedies.add_layers();
    }
    remedies.all
}

impl Remedies<'_> {
    /// Unless the policy has it already.
    fn add(&mut self, setting: Setting, action: impl Into<String>, key: &str, value: Value) {
        if self.table[key] == value {
            return;
        }
        let is_hard = self
            .sdk
            .map_or(setting == Setting::Breaker && !value.is_null(), |sdk| {
                !sdk.can_set(key)
            });
        let action = action.into();
        let changes = Changes {
            keys: vec![KeyChange::to(key, value)],
            ..Changes::default()
        };
        self.all.push(Remedy {
            setting,
            name: action.clone(),
            action,
            changes,
            effort: if is_hard { GREAT_EFFORT } else { EFFORT },
            needs_sharing: false,
        });
    }

    fn add_retries(&mut self) {
        for attempts in ATTEMPTS {
            let action = if attempts == 1 {
                "do not retry".to_owned()
            } else {
                format!("make up to {attempts} attempts")
            };
            self.add(Setting::Attempts, action, "attempts", attempts.into());
        }
        for (base, cap) in BACKOFFS {
            let [base, cap] =
                [base, cap].map(|milliseconds| Nanos::MILLISECOND.times(milliseconds));
            let (action, backoff) = if base == cap {
                (
                    format!("wait a random time of up to {cap} before each retry"),
                    json!({ "kind": "constant", "base": base, "jitter": "full" }),
                )
            } else {
                (
                    format!("back off with full jitter, from {base} to {cap}"),
                    json!({ "base": base, "cap": cap, "jitter": "full" }),
                )
            };
            self.add(Setting::Backoff, action, "backoff", backoff);
        }
        let policy = &self.layer.policy;
        let limits = self.model.nodes[self.layer.node].rules.limit.values();
        let mut missed: Vec<_> = limits
            .map(|limit| limit.status())
            .chain([Status::UNAVAILABLE])
            .filter(|status| !policy.retry_on.contains(*status))
            .collect();
        missed.sort_unstable();
        missed.dedup();
        if !missed.is_empty() {
            let known = self.table["retry_on"]
                .as_array()
                .into_iter()
                .flatten()
                .cloned();
            let names: Vec<_> = missed.iter().map(|status| status.0.to_string()).collect();
            self.add(
                Setting::Answers,
                format!("also retry on {}", names.join(" and ")),
                "retry_on",
                known
                    .chain(missed.iter().map(|status| json!(status.0)))
                    .collect(),
            );
        }
    }

    fn add_hints(&mut self) {
        let sources = json!(["retry-after-ms", "retry-after"]);
        self.add(
            Setting::Hint,
            "obey Retry-After, however long",
            "hint",
            json!({ "from": sources, "zero": "ignore" }),
        );
        self.add(
            Setting::Hint,
            "wait for Retry-After, and then the backoff on top",
            "hint",
            json!({ "from": sources, "combine": "add" }),
        );
        self.add(
            Setting::Hint,
            "wait one to two times Retry-After",
            "hint",
            json!({ "from": sources, "zero": "ignore", "jitter": { "scale": [1, 2] } }),
        );
        self.add(Setting::Hint, "ignore Retry-After", "hint", Value::Null);
    }

    fn add_timeouts(&mut self, row: &Row) {
        let policy = &self.layer.policy;
        let server = &self.model.nodes[self.layer.node].rules;
        let round_trip =
            (self.model.groups[0].mean_service(server) + 2.0 * server.latency.mean()) / 1e9;
        let around = policy
            .timeout
            .map(|timeout| [0.5, 2.0, 5.0].map(|factor| timeout.0.as_secs() * factor));
        let can_hang = self
            .model
            .nodes
            .iter()
            .any(|node| !node.rules.fault.is_empty())
            || row
                .get(Metric::Unfinished)
                .is_some_and(|summary| summary.mean > 0.0);
        let fresh =
            can_hang.then(|| [4.0, 10.0, 40.0].map(|factor| round_trip.max(0.025) * factor));
        for timeout in around
            .into_iter()
            .chain(fresh)
            .flatten()
            .map(round_duration)
        {
            self.add(
                Setting::Timeout,
                format!("time out each attempt after {timeout}"),
                "timeout",
                json!(timeout),
            );
        }
        if let Some(deadline) = policy.deadline {
            for longer in [3.0, 30.0].map(|factor| round_duration(deadline.0.as_secs() * factor)) {
                self.add(
                    Setting::Deadline,
                    format!("give each call {longer}"),
                    "deadline",
                    json!(longer),
                );
            }
        }
    }

    fn add_protection(&mut self, row: &Row) {
        let throttle = json!({ "tokens": 10, "retry_cost": 0, "failure_cost": 1, "reserve": 5, "per_success": 0.1 });
        self.add(
            Setting::Budget,
            "stop retrying while over a tenth of attempts fail, as gRPC's throttle does",
            "budget",
            throttle,
        );
        if self.layer.calling_node.is_some() {
            self.add(
                Setting::Budget,
                "keep retries to 20% of open calls",
                "budget",
                json!({ "kind": "concurrent", "ratio": 0.2, "retries": 3 }),
            );
        }
        self.add(
            Setting::Budget,
            "drop the retry budget",
            "budget",
            Value::Null,
        );
        self.add(
            Setting::Breaker,
            "add a circuit breaker that opens for 5s when half of the attempts fail",
            "breaker",
            json!({}),
        );
        self.add(
            Setting::Breaker,
            "drop the circuit breaker",
            "breaker",
            Value::Null,
        );
        if row
            .get(Metric::Duplicates)
            .is_some_and(|summary| summary.mean > 0.0)
        {
            self.add(
                Setting::Idempotency,
                "send an idempotency key",
                "idempotency_key",
                true.into(),
            );
        }
        if self.model.nodes[self.layer.node].rules.most_replicas() > 1 {
            self.add(
                Setting::Elsewhere,
                "send each retry to another replica",
                "retry_elsewhere",
                true.into(),
            );
        }
        for slots in SLOTS
            .into_iter()
            .filter(|slots| (*slots as f64) < self.calls_per_process())
            .collect::<Vec<_>>()
        {
            self.add(
                Setting::Concurrency,
                format!(
                    "keep at most {} open{}",
                    counted(slots, "call"),
                    self.in_each_process()
                ),
                "concurrency",
                json!({ "limit": slots, "hold": "call" }),
            );
        }
        self.add(
            Setting::Concurrency,
            "drop the bound on concurrency",
            "concurrency",
            Value::Null,
        );
    }

    fn processes(&self) -> u64 {
        self.model.sharers(self.layer, Scope::Shared)
    }

    fn calls_per_process(&self) -> f64 {
        self.model.workload().calls() / self.processes() as f64
    }

    fn in_each_process(&self) -> String {
        if self.processes() > 1 {
            format!(" in each of the {} processes", self.processes())
        } else {
            String::new()
        }
    }

    fn add_paces(&mut self) {
        let sharings: &[bool] = if self.processes() > 1 {
            &[false, true]
        } else {
            &[false]
        };
        for is_shared in sharings
            .iter()
            .filter(|is_shared| **is_shared || self.calls_per_process() > 1.0)
            .copied()
            .collect::<Vec<_>>()
        {
            for share in PACES {
                for burst_share in [0.0, 0.5, 1.0] {
                    self.add_pace(share, burst_share, is_shared);
                }
            }
        }
        if !self.layer.pacers.is_empty() {
            self.add(Setting::Pace, "drop the pacer", "pace", json!([]));
        }
    }

    /// At this `share` of the rate, and of the burst, of each limit that the calls can reach.
    fn add_pace(&mut self, share: f64, burst_share: f64, is_shared: bool) {
        let server = &self.model.nodes[self.layer.node].rules;
        let pacers = if is_shared {
            1.0
        } else {
            self.processes() as f64
        };
        let mut paces = Vec::new();
        let mut words = Vec::new();
        for (_, limit) in server.first_limits() {
            let Some((rate, burst, _)) = limit.rule.mirror() else {
                continue;
            };
            let counters = (self.processes() / self.model.sharers(self.layer, limit.scope)
                * server.fleet.replicas) as f64;
            let demand =
                self.model.workload().calls() * self.model.groups[0].mean_cost(limit.unit_index);
            if demand <= limit.rule.size() as f64 * counters {
                continue;
            }
            let rate = round_down(rate, share * counters / pacers);
            let burst = ((burst as f64 * burst_share * counters / pacers) as u64).max(1);
            paces.push(json!({
                "unit": limit.unit,
                "rate": rate,
                "burst": burst,
                "scope": if is_shared { "shared" } else { "client" },
            }));
            let unit = if limit.unit_index == Unit::REQUESTS {
                String::new()
            } else {
                format!("{} at ", limit.unit)
            };
            words.push(if burst > 1 {
                format!("{unit}{rate} after a burst of {burst}")
            } else {
                format!("{unit}an even {rate}")
            });
        }
        let place = if is_shared {
            " with one limiter that all processes share".into()
        } else {
            self.in_each_process()
        };
        let verb = if words.first().is_some_and(|first| first.contains(" at ")) {
            "pace"
        } else {
            "pace requests at"
        };
        let action = format!("{verb} {}{place}", words.join(" and "));
        let known = self.all.len();
        if !paces.is_empty() && self.all.iter().all(|remedy| remedy.action != action) {
            self.add(Setting::Pace, action, "pace", paces.into());
        }
        if let Some(remedy) = self.all.get_mut(known) {
            remedy.needs_sharing = is_shared;
            remedy.name = format!("pace {share} {burst_share} {is_shared}");
        }
    }

    fn add_layers(&mut self) {
        for (layers, action) in [
            (
                RetryingLayers::Clients,
                "retry only in the clients, and make one attempt in each service",
            ),
            (
                RetryingLayers::Innermost,
                "retry only in the innermost caller, and make one attempt everywhere above it",
            ),
        ] {
            let changes = Changes {
                keys: Vec::new(),
                layers,
            };
            self.all.push(Remedy {
                setting: Setting::Layers,
                action: action.into(),
                name: action.into(),
                changes,
                effort: EFFORT,
                needs_sharing: false,
            });
        }
    }
}

/// `rate` times `factor`, in at most three digits, and never more.
fn round_down(rate: Rate, factor: f64) -> Rate {
    let amount = rate.per_period() * factor;
    let step = libm::pow(10.0, libm::log10(amount).floor() - 2.0);
    let round = ((amount / step + 1e-9).floor() * step).max(1e-6);
    rate.scaled(round / rate.per_period())
}

/// To one digit.
fn round_duration(seconds: f64) -> Nanos {
    Nanos::from_secs_f64(format!("{seconds:.0e}").parse().unwrap_or(seconds))
}
