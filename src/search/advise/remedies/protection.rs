//! Giving up in time, sparing a server that is in trouble, and going somewhere else.

use serde_json::{Value, json};

use super::remedy::Setting;
use super::site_remedies::{SiteRemedies, round_duration};
use crate::interop::SHORTEST_POOL_WAIT;
use crate::policy::Connect;

pub(super) const THROTTLE: &str = "add a retry budget that stops retries while over a tenth of attempts fail, as gRPC's throttle does";

pub(super) fn throttle() -> Value {
    json!({ "tokens": 10, "retry_cost": 0, "failure_cost": 1, "reserve": 5, "per_success": 0.1 })
}

impl SiteRemedies<'_> {
    /// From the usual latency, and around the timeout that it has.
    pub fn add_timeouts(&mut self) {
        let today = self.layer.policy.timeout.map(|timeout| timeout.0.as_secs());
        if today.is_none()
            && self.diagnosis.bottlenecks.is_empty()
            && self.model.disturbances().is_empty()
        {
            return;
        }
        let usual = self.usual_p99();
        let around = today
            .into_iter()
            .flat_map(|today| [today * 2.0, today / 2.0, today * 5.0]);
        // A timeout that is near the usual latency would fail calls on a day that is only a little slower.
        let timeouts = [usual * 3.0, usual * 1.5]
            .into_iter()
            .chain(around)
            .chain([usual * 10.0]);
        for time in timeouts
            .filter(|time| *time >= 1.5 * usual || today.is_some_and(|today| *time > today))
            .map(round_duration)
        {
            // No one waits for an attempt that takes longer than the call may.
            let time = self
                .model
                .workload()
                .latency_slo
                .map_or(time, |slo| time.min(slo.0));
            let today = self
                .layer
                .policy
                .timeout
                .map_or(String::new(), |today| format!(" rather than {}", today.0));
            self.add(
                Setting::Timeout,
                format!("time out each attempt after {time}{today}"),
                "timeout",
                json!(time),
            );
        }
    }

    pub fn add_budgets_and_breakers(&mut self) {
        let of_open_calls = json!({ "kind": "concurrent", "ratio": 0.2, "retries": 3 });
        let is_a_proxy = self
            .layer
            .calling_node
            .is_some_and(|node| self.model.nodes[node].rules.passes_through());
        if is_a_proxy {
            self.add(
                Setting::Budget,
                "keep retries to 20% of open calls",
                "budget",
                of_open_calls,
            );
        }
        // With one call each, a process has no history to keep a budget or a breaker by.
        if self.model.workload().calls() > 5.0 * self.processes() as f64 {
            self.add(Setting::Budget, THROTTLE, "budget", throttle());
            let ratio = json!({ "tokens": 20, "per_success": 0.5 });
            self.add(
                Setting::Budget,
                "keep a retry budget of 20 tokens, which earns one retry for every two successes",
                "budget",
                ratio,
            );
            self.add(
                Setting::Breaker,
                "add a circuit breaker that opens for 5s when half of the attempts fail",
                "breaker",
                json!({}),
            );
        }
        // In an open loop these are what stops a storm, so they stay.
        if !self.is_open_loop() {
            // A proxy's bound on open retries is raised to the size of the job, and is never lifted.
            if self.site.keys["budget"]["kind"] == "concurrent" {
                let calls = (self.model.workload().calls() / self.processes() as f64).ceil() as u64;
                if self.site.keys["budget"]["retries"].as_u64() < Some(calls) {
                    self.add(
                        Setting::Budget,
                        format!("let up to {calls} retries be open at once"),
                        "budget",
                        json!({ "kind": "concurrent", "retries": calls }),
                    );
                }
            } else {
                self.add(
                    Setting::Budget,
                    "drop the retry budget",
                    "budget",
                    Value::Null,
                );
            }
            self.add(
                Setting::Breaker,
                "drop the circuit breaker",
                "breaker",
                Value::Null,
            );
        }
    }

    pub fn add_pool_settings(&mut self) {
        let Some(pool) = &self.layer.policy.pool else {
            return;
        };
        if pool.connect == Connect::Attempt {
            self.add(
                Setting::Pool,
                "let a connect finish in the background when its attempt gives up",
                "pool.connect",
                "background".into(),
            );
        }
        for factor in [3.0, 10.0] {
            let wait = round_duration(self.usual_p99() * factor).max(SHORTEST_POOL_WAIT);
            self.add(
                Setting::Pool,
                format!("wait at most {wait} for a pooled connection"),
                "pool.max_wait",
                json!(wait),
            );
        }
        let most = self.model.nodes[self.layer.node]
            .settings
            .connections
            .as_ref()
            .and_then(|own| own.max);
        let fair = most.map(|most| {
            most.0 * self.model.nodes[self.layer.node].rules.fleet.replicas / self.processes()
        });
        let sizes = pool
            .size
            .into_iter()
            .flat_map(|size| [size.0 / 2, size.0 * 2]);
        for size in fair
            .into_iter()
            .chain(sizes)
            .filter(|size| *size >= 1 && fair.is_none_or(|fair| *size <= fair))
        {
            self.add(
                Setting::Pool,
                format!("give the pool {size} connections"),
                "pool.size",
                size.into(),
            );
        }
    }

    /// Another replica, or a provider that the scenario has and that nothing depends on.
    pub fn add_other_places(&mut self) {
        if self.model.nodes[self.layer.node].rules.most_replicas() > 1 {
            self.add(
                Setting::Elsewhere,
                "send each retry to another replica",
                "retry_elsewhere",
                true.into(),
            );
        }
        if self.layer.calling_node.is_some() || !self.layer.policy.fallback.is_empty() {
            return;
        }
        let is_a_dependency = |name: &String| {
            self.model
                .nodes
                .iter()
                .flat_map(|node| node.settings.depends_on.iter())
                .any(|own| own.service == *name)
        };
        let spare: Vec<&String> = self.model.nodes[1..]
            .iter()
            .map(|node| &node.name)
            .filter(|name| !is_a_dependency(name))
            .collect();
        for name in spare {
            self.add(
                Setting::Fallback,
                format!("fall back to `{name}` when a call fails"),
                "fallback",
                json!({ "to": name }),
            );
            let action = format!(
                "fall back to `{name}` when a call fails, and send new calls there for 15s"
            );
            self.add(
                Setting::Fallback,
                action,
                "fallback",
                json!({ "to": name, "cool_for": "15s" }),
            );
        }
    }

    pub fn add_idempotency(&mut self) {
        if self.model.workload().has_calls_that_write(true) && self.layer.calling_node.is_none() {
            self.add(
                Setting::Idempotency,
                "send an idempotency key",
                "idempotency_key",
                true.into(),
            );
        }
    }
}
