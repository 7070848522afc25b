//! Writing a policy as a gRPC service config.

use serde_json::json;

use super::read::GRPC_CODES;
use crate::interop::portable::Portable;
use crate::interop::text::{drop_nulls, in_seconds};
use crate::interop::writing::{Fields, MOST_ATTEMPTS_IN_A_CONFIG};
use crate::protocol::Status;

/// Stands for no backoff, since an interval must be above zero.
const SHORTEST_WAIT: f64 = 0.001;

pub(in crate::interop) fn fields(policy: &Portable) -> Fields {
    // A channel reports a failed connection as UNAVAILABLE too.
    let is_retried = |status: Status| {
        policy.retried.has(status)
            || (status == Status::UNAVAILABLE && policy.retried.has(Status::CONNECT))
    };
    let codes = GRPC_CODES
        .iter()
        .filter(|(_, _, status)| is_retried(Status(*status)));
    let codes: Vec<_> = codes.map(|(name, ..)| name).collect();
    let attempts = policy
        .attempts
        .unwrap_or(u32::MAX)
        .min(MOST_ATTEMPTS_IN_A_CONFIG);
    let [base, cap] = policy
        .intervals()
        .unwrap_or([SHORTEST_WAIT; 2])
        .map(in_seconds);
    let retries = json!({
        "maxAttempts": attempts,
        "initialBackoff": base,
        "maxBackoff": cap,
        "backoffMultiplier": policy.backoff.as_ref().map_or(1.0, |backoff| backoff.factor),
        "retryableStatusCodes": codes,
    });
    let hedges = policy.hedge.filter(|_| attempts > 1).map(|(delay, _)| {
        json!({ "maxAttempts": attempts, "hedgingDelay": in_seconds(delay), "nonFatalStatusCodes": codes })
    });
    let throttling = policy.budget.as_ref().map(|own| {
        let (tokens, ratio) = if own.is_a_throttle() {
            (own.tokens, own.per_success)
        } else {
            (10.0, 0.1)
        };
        json!({ "maxTokens": (tokens as u32).clamp(1, 1000), "tokenRatio": ratio.max(0.001) })
    });
    Fields {
        of_the_route: json!({
            "timeout": policy.deadline_or_only_timeout().map(in_seconds),
            "retryPolicy": (attempts > 1 && !codes.is_empty() && hedges.is_none()).then_some(retries),
            "hedgingPolicy": hedges,
        }),
        of_the_bounds: json!({ "retryThrottling": throttling }),
    }
}

pub(in crate::interop) fn text(policy: &Portable) -> String {
    let Fields {
        of_the_route: own,
        of_the_bounds: bounds,
    } = fields(policy);
    let method = json!({ "name": [{}], "timeout": own["timeout"], "retryPolicy": own["retryPolicy"], "hedgingPolicy": own["hedgingPolicy"] });
    let mut config =
        json!({ "methodConfig": [method], "retryThrottling": bounds["retryThrottling"] });
    drop_nulls(&mut config);
    format!("{config:#}\n")
}
