//! Writing a policy as an Envoy route and its cluster.

use serde_json::json;

use super::read::{USUAL_OPEN_RETRIES, USUAL_TIMEOUT};
use crate::interop::portable::Portable;
use crate::interop::text::{in_seconds, pretty_yaml};
use crate::interop::writing::{Fields, is_registered};
use crate::protocol::Status;

/// A longer list is most of a class, and is cut down to the statuses that servers send.
const MOST_STATUSES_LISTED: usize = 20;

pub(in crate::interop) fn fields(policy: &Portable) -> Fields {
    let (mut words, mut statuses) = policy.conditions();
    if statuses.len() > MOST_STATUSES_LISTED {
        statuses.retain(|status| is_registered(*status) || *status == Status::OVERLOADED.0);
    }
    words.extend((!statuses.is_empty()).then(|| "retriable-status-codes".to_owned()));
    let previous_hosts = json!([{
        "name": "envoy.retry_host_predicates.previous_hosts",
        "typed_config": { "@type": "type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate" },
    }]);
    let hints = policy.hint.as_ref().map(|hint| {
        json!({
            "reset_headers": [{ "name": "Retry-After", "format": "SECONDS" }],
            "max_interval": hint.max.filter(|max| *max > 0.0).map(in_seconds),
        })
    });
    let backoff = |[base, cap]: [f64; 2]| json!({ "base_interval": in_seconds(base), "max_interval": in_seconds(cap) });
    let retries = json!({
        "retry_on": words.join(","),
        "retriable_status_codes": (!statuses.is_empty()).then_some(statuses),
        "num_retries": policy.retries(),
        "per_try_timeout": policy.timeout.map(in_seconds),
        "retry_back_off": policy.intervals().map(backoff),
        "rate_limited_retry_back_off": hints,
        "retry_host_predicate": policy.retries_elsewhere.then_some(previous_hosts),
        "host_selection_retry_max_attempts": policy.retries_elsewhere.then_some(5),
    });
    let mut thresholds = match &policy.open_retries {
        None => json!({ "max_retries": USUAL_OPEN_RETRIES }),
        Some(open) if open.percent == 0.0 => json!({ "max_retries": open.least }),
        Some(open) => {
            json!({ "retry_budget": { "budget_percent": { "value": open.percent.min(100.0) }, "min_retry_concurrency": open.least } })
        }
    };
    thresholds["max_requests"] = json!(policy.most_requests());
    Fields {
        of_the_route: json!({ "timeout": policy.deadline.map(in_seconds), "retry_policy": retries }),
        of_the_bounds: thresholds,
    }
}

pub(in crate::interop) fn text(policy: &Portable, name: &str) -> String {
    let Fields {
        of_the_route: mut action,
        of_the_bounds: thresholds,
    } = fields(policy);
    action["timeout"] =
        in_seconds(policy.deadline.unwrap_or_else(|| usual_deadline(policy))).into();
    action["cluster"] = "upstream".into();
    let route = pretty_yaml(json!({ "name": name, "match": { "prefix": "/" }, "route": action }));
    let cluster = pretty_yaml(
        json!({ "name": "upstream", "circuit_breakers": { "thresholds": [thresholds] } }),
    );
    format!(
        "# The route.\n{route}---\n# Its cluster's bounds. Balancing and outlier detection are not exported: keep your own.\n{cluster}"
    )
}

/// For a policy that has none: Envoy's own, unless that would cut short the timeouts that the policy asks for.
fn usual_deadline(policy: &Portable) -> f64 {
    let of_all_attempts = policy.timeout.unwrap_or(0.0) * f64::from(policy.retries() + 1);
    of_all_attempts.max(USUAL_TIMEOUT.as_secs())
}
