//! Writing a policy as a rule of an `HTTPRoute`.

use serde_json::{Value, json};

use crate::interop::portable::Portable;
use crate::interop::text::{in_whole_units, pretty_yaml};
use crate::interop::writing::{Fields, is_registered};

pub(in crate::interop) fn fields(policy: &Portable) -> Fields {
    let codes: Vec<u16> = policy
        .retried
        .statuses
        .iter()
        .copied()
        .filter(|status| is_registered(*status))
        .collect();
    let retry = json!({
        "attempts": policy.retries(),
        "codes": (!codes.is_empty()).then_some(codes),
        "backoff": policy.intervals().map(|[base, _]| in_whole_units(base)),
    });
    // The API refuses an attempt's timeout that is longer than the request's.
    let of_an_attempt = policy
        .timeout
        .map(|timeout| timeout.min(policy.deadline.unwrap_or(timeout)));
    let timeouts = json!({ "request": policy.deadline.map(in_whole_units), "backendRequest": of_an_attempt.map(in_whole_units) });
    Fields {
        of_the_route: json!({ "timeouts": policy.deadline.or(of_an_attempt).map(|_| timeouts), "retry": (policy.retries() > 0).then_some(retry) }),
        of_the_bounds: Value::Null,
    }
}

pub(in crate::interop) fn text(policy: &Portable) -> String {
    pretty_yaml(json!({ "kind": "HTTPRoute", "spec": { "rules": [fields(policy).of_the_route] } }))
}
