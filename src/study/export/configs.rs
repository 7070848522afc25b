//! A policy as the configuration of gRPC, Envoy and Istio. `scenario/configs` reads these back.

use serde_json::{Value, json};

use super::portable::{Portable, drop_nulls};
use crate::scenario::GRPC_CODES;

/// A gRPC channel allows no more.
pub(super) const MOST_GRPC_ATTEMPTS: u32 = 5;
/// Stands for no bound, where a field needs a number.
const UNBOUNDED: u32 = 1_000_000;
/// Stands for no backoff, where an interval must be above zero.
const SHORTEST_WAIT: f64 = 0.001;
const LONGEST_WAIT: f64 = 3600.0;

fn duration(seconds: f64) -> String {
    format!("{seconds}s")
}

fn pretty_yaml(mut document: Value) -> String {
    drop_nulls(&mut document);
    serde_saphyr::to_string(&document).expect("JSON can be written as YAML")
}

impl Portable {
    fn retries(&self) -> u32 {
        self.attempts.map_or(UNBOUNDED, |attempts| attempts - 1)
    }

    /// The first wait and the longest.
    fn intervals(&self) -> [f64; 2] {
        let base = self
            .backoff
            .as_ref()
            .map_or(0.0, |backoff| backoff.base)
            .max(SHORTEST_WAIT);
        let growing = self.backoff.as_ref().filter(|backoff| backoff.factor > 1.0);
        [
            base,
            growing.map_or(base, |backoff| {
                backoff.cap.unwrap_or(LONGEST_WAIT).max(base)
            }),
        ]
    }

    /// Envoy's names for the classes of answers. A timeout is a reset.
    fn conditions(&self) -> Vec<String> {
        let class = if self.retried.all_5xx {
            Some("5xx")
        } else {
            self.retried.timeouts.then_some("reset")
        };
        class.into_iter().map(String::from).collect()
    }

    pub(super) fn as_grpc(&self) -> String {
        let codes: Vec<_> = GRPC_CODES
            .iter()
            .filter(|(_, _, status)| self.retried.has(*status))
            .map(|(name, ..)| name)
            .collect();
        let [base, cap] = self.intervals().map(duration);
        let retries = json!({
            "maxAttempts": (self.retries() + 1).min(MOST_GRPC_ATTEMPTS),
            "initialBackoff": base,
            "maxBackoff": cap,
            "backoffMultiplier": self.backoff.as_ref().map_or(1.0, |backoff| backoff.factor),
            "retryableStatusCodes": codes,
        });
        let mut config = json!({
            "methodConfig": [{ "name": [{}], "timeout": self.deadline.map(duration), "retryPolicy": (self.retries() > 0 && !codes.is_empty()).then_some(retries) }],
            "retryThrottling": self.throttle.as_ref().map(|own| json!({ "maxTokens": (own.tokens as u32).clamp(1, 1000), "tokenRatio": own.per_success.max(0.001) })),
        });
        drop_nulls(&mut config);
        format!("{config:#}\n")
    }

    pub(super) fn as_envoy(&self, name: &str) -> String {
        let statuses = &self.retried.statuses;
        let mut conditions = self.conditions();
        conditions.extend((!statuses.is_empty()).then(|| "retriable-status-codes".to_owned()));
        let [base, cap] = self.intervals().map(duration);
        let previous_hosts = json!([{
            "name": "envoy.retry_host_predicates.previous_hosts",
            "typed_config": { "@type": "type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate" },
        }]);
        let hints = self.hint.as_ref().map(|hint| {
            json!({
                "reset_headers": [{ "name": "Retry-After", "format": "SECONDS" }],
                "max_interval": hint.max.map(duration),
            })
        });
        let retries = json!({
            "retry_on": conditions.join(","),
            "retriable_status_codes": (!statuses.is_empty()).then_some(statuses),
            "num_retries": self.retries(),
            "per_try_timeout": self.timeout.map(duration),
            "retry_back_off": { "base_interval": base, "max_interval": cap },
            "rate_limited_retry_back_off": hints,
            "retry_host_predicate": self.retries_elsewhere.then_some(previous_hosts),
            "host_selection_retry_max_attempts": self.retries_elsewhere.then_some(5),
        });
        let thresholds = match &self.open_retries {
            None => json!({ "max_retries": UNBOUNDED }),
            Some(open) if open.percent == 0.0 => json!({ "max_retries": open.least }),
            Some(open) => {
                json!({ "retry_budget": { "budget_percent": { "value": open.percent }, "min_retry_concurrency": open.least } })
            }
        };
        let action = json!({ "cluster": "upstream", "timeout": duration(self.deadline.unwrap_or(0.0)), "retry_policy": retries });
        let route =
            pretty_yaml(json!({ "name": name, "match": { "prefix": "/" }, "route": action }));
        let cluster = pretty_yaml(
            json!({ "name": "upstream", "circuit_breakers": { "thresholds": [thresholds] } }),
        );
        format!(
            "# The route.\n{route}---\n# Its cluster's bound on retries. Balancing and outlier detection are not exported: keep your own.\n{cluster}"
        )
    }

    pub(super) fn as_istio(&self, name: &str) -> String {
        let mut conditions = self.conditions();
        conditions.extend(self.retried.statuses.iter().map(u16::to_string));
        let retries = if self.retries() == 0 || conditions.is_empty() {
            json!({ "attempts": 0 })
        } else {
            json!({
                "attempts": self.retries(),
                "perTryTimeout": self.timeout.map(duration),
                "retryOn": conditions.join(","),
                "backoff": duration(self.intervals()[0]),
                "retryIgnorePreviousHosts": self.retries_elsewhere,
            })
        };
        let route = json!({
            "name": name,
            "route": [{ "destination": { "host": "upstream" } }],
            "timeout": self.deadline.map(duration),
            "retries": retries,
        });
        pretty_yaml(json!({
            "apiVersion": "networking.istio.io/v1",
            "kind": "VirtualService",
            "metadata": { "name": "upstream" },
            "spec": { "hosts": ["upstream"], "http": [route] },
        }))
    }
}
