//! What the writers of configs share.

use serde_json::Value;

use super::portable::Portable;
use crate::protocol::Status;

/// Used in place of unlimited attempts. It is also the most that a gRPC channel allows.
pub(super) const MOST_ATTEMPTS_IN_A_CONFIG: u32 = 5;
const LONGEST_WAIT: f64 = 3600.0;
const GATEWAY_ERRORS: [u16; 3] = [502, 503, 504];

/// A policy's fields in some format.
pub(super) struct Fields {
    /// Those of its route, method or instance.
    pub of_the_route: Value,
    /// Those that several routes share: a cluster's thresholds, a host's traffic policy or a channel's throttle.
    pub of_the_bounds: Value,
}

/// Whether Go's `http.StatusText` knows it. Istio refuses any other.
pub(super) fn is_registered(status: u16) -> bool {
    matches!(status, 400..=418 | 421..=426 | 428 | 429 | 431 | 451 | 500..=508 | 510 | 511)
}

impl Portable {
    pub(super) fn retries(&self) -> u32 {
        if self.retried.is_empty() {
            return 0;
        }
        self.attempts.unwrap_or(MOST_ATTEMPTS_IN_A_CONFIG) - 1
    }

    /// The first wait and the longest. `None` if it retries at once.
    pub(super) fn intervals(&self) -> Option<[f64; 2]> {
        let backoff = self.backoff.as_ref()?;
        let base = backoff.base.max(0.001);
        let cap = if backoff.factor > 1.0 {
            backoff.cap.unwrap_or(LONGEST_WAIT)
        } else {
            base
        };
        Some([base, cap.max(base)])
    }

    /// With no retries, a format that has no timeout for one attempt can use that of the call.
    pub(super) fn deadline_or_only_timeout(&self) -> Option<f64> {
        let of_the_only_attempt = self.timeout.filter(|_| self.retries() == 0);
        self.deadline
            .into_iter()
            .chain(of_the_only_attempt)
            .reduce(f64::min)
    }

    /// The most requests at once, if it refuses any more, as a proxy does.
    pub(super) fn most_requests(&self) -> Option<u64> {
        self.slots
            .as_ref()
            .filter(|slots| slots.max_wait == Some(0.0))
            .map(|slots| slots.limit)
    }

    /// Envoy's words for the answers that it retries, and the statuses that no word covers.
    pub(super) fn conditions(&self) -> (Vec<String>, Vec<u16>) {
        let has = |answer: Status| self.retried.has(answer);
        let mut statuses = self.retried.statuses.clone();
        // Both classes of status include every failure that has none.
        let retries_broken_attempts =
            has(Status::RESET) || (has(Status::TIMEOUT) && self.timeout.is_some());
        let mut words = if retries_broken_attempts && (500..600).map(Status).all(has) {
            statuses.retain(|status| *status < 500);
            vec!["5xx"]
        } else if retries_broken_attempts && GATEWAY_ERRORS.map(Status).into_iter().all(has) {
            statuses.retain(|status| !GATEWAY_ERRORS.contains(status));
            vec!["gateway-error"]
        } else if retries_broken_attempts {
            vec!["connect-failure", "refused-stream", "reset"]
        } else if has(Status::CONNECT) {
            vec!["connect-failure", "refused-stream"]
        } else {
            Vec::new()
        };
        // Without this, Envoy does not retry a 429 from another Envoy's global limiter.
        words.extend(has(Status::TOO_MANY).then_some("envoy-ratelimited"));
        // Such as gRPC's `unavailable`, which stays in a config that is written back.
        let not_simulated = self.not_simulated.iter().filter_map(|path| {
            ["retryOn.", "retry_on."]
                .into_iter()
                .find_map(|key| Some(path.split_once(key)?.1))
        });
        words.extend(not_simulated);
        (words.into_iter().map(String::from).collect(), statuses)
    }
}
