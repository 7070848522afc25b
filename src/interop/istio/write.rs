//! Writing a policy as an Istio virtual service and its destination rule.

use serde_json::{Value, json};

use crate::interop::envoy::read::USUAL_BASE;
use crate::interop::portable::Portable;
use crate::interop::text::{in_whole_units, pretty_yaml};
use crate::interop::writing::{Fields, is_registered};

const API_VERSION: &str = "networking.istio.io/v1";

pub(in crate::interop) fn fields(policy: &Portable) -> Fields {
    let (mut conditions, statuses) = policy.conditions();
    conditions.extend(
        statuses
            .into_iter()
            .filter(|status| is_registered(*status))
            .map(|status| status.to_string()),
    );
    let base = policy.intervals().map(|[base, _]| base);
    let retries = if policy.retries() == 0 || conditions.is_empty() {
        // Istio refuses any other field beside this.
        json!({ "attempts": 0 })
    } else {
        json!({
            "attempts": policy.retries(),
            "perTryTimeout": policy.timeout.map(in_whole_units),
            "retryOn": conditions.join(","),
            // Older releases have neither of these, so they are left out where Istio's default will do.
            "backoff": base.filter(|base| *base != USUAL_BASE.as_secs()).map(in_whole_units),
            "retryIgnorePreviousHosts": (!policy.retries_elsewhere).then_some(false),
        })
    };
    let open = policy.open_retries.as_ref();
    let most_retries = open
        .filter(|open| open.percent == 0.0)
        .map(|open| open.least.max(1));
    let budget = open.filter(|open| open.percent > 0.0).map(
        |open| json!({ "percent": open.percent.min(100.0), "minRetryConcurrency": open.least }),
    );
    let most_requests = policy.most_requests();
    let pool = json!({ "http": { "maxRetries": most_retries, "http2MaxRequests": most_requests } });
    Fields {
        of_the_route: json!({ "timeout": policy.deadline_or_only_timeout().map(in_whole_units), "retries": retries }),
        of_the_bounds: json!({ "connectionPool": most_retries.or(most_requests).map(|_| pool), "retryBudget": budget }),
    }
}

pub(in crate::interop) fn text(policy: &Portable, name: &str) -> String {
    let Fields {
        of_the_route: own,
        of_the_bounds: bounds,
    } = fields(policy);
    let mut text = String::new();
    if ["backoff", "retryIgnorePreviousHosts"]
        .iter()
        .any(|key| !own["retries"][key].is_null())
    {
        text += "# `backoff` and `retryIgnorePreviousHosts` need Istio 1.26.\n";
    }
    let route = json!({
        "name": name,
        "route": [{ "destination": { "host": "upstream" } }],
        "timeout": own["timeout"],
        "retries": own["retries"],
    });
    text += &pretty_yaml(json!({
        "apiVersion": API_VERSION,
        "kind": "VirtualService",
        "metadata": { "name": "upstream" },
        "spec": { "hosts": ["upstream"], "http": [route] },
    }));
    if policy.open_retries.is_some() || policy.most_requests().is_some() {
        text +=
            "---\n# If the host has a DestinationRule already, add these settings to that one.\n";
        text += &pretty_yaml(destination_rule("upstream", None, bounds));
    }
    text
}

pub(in crate::interop) fn destination_rule(
    host: &str,
    namespace: Option<&str>,
    traffic_policy: Value,
) -> Value {
    json!({
        "apiVersion": API_VERSION,
        "kind": "DestinationRule",
        "metadata": { "name": host.trim_start_matches("*."), "namespace": namespace },
        "spec": { "host": host, "trafficPolicy": traffic_policy },
    })
}
