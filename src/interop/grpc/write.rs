//! Writing a policy as a gRPC service config.

use serde_json::json;

use super::read::GRPC_CODES;
use crate::interop::portable::{Portable, drop_nulls};
use crate::interop::writing::duration;

/// A gRPC channel allows no more.
pub(crate) const MOST_GRPC_ATTEMPTS: u32 = 5;

impl Portable {
    pub fn as_grpc(&self) -> String {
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
}
