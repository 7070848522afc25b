//! Writing a policy as an Envoy route and its cluster.

use serde_json::json;

use crate::interop::portable::Portable;
use crate::interop::writing::{UNBOUNDED, duration, pretty_yaml};

impl Portable {
    pub fn as_envoy(&self, name: &str) -> String {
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
}
