//! What the writers of gRPC, Envoy and Istio share.

use serde_json::Value;

use super::portable::{Portable, drop_nulls};

/// Means no bound, where a field needs a number.
pub(super) const UNBOUNDED: u32 = 1_000_000;
/// Means no backoff, where an interval must be above zero.
const SHORTEST_WAIT: f64 = 0.001;
const LONGEST_WAIT: f64 = 3600.0;

pub(super) fn duration(seconds: f64) -> String {
    format!("{seconds}s")
}

pub(super) fn pretty_yaml(mut document: Value) -> String {
    drop_nulls(&mut document);
    serde_saphyr::to_string(&document).expect("JSON can be written as YAML")
}

impl Portable {
    pub(crate) fn retries(&self) -> u32 {
        self.attempts.map_or(UNBOUNDED, |attempts| attempts - 1)
    }

    /// The first wait and the longest.
    pub(super) fn intervals(&self) -> [f64; 2] {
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
    pub(super) fn conditions(&self) -> Vec<String> {
        let class = if self.retried.all_5xx {
            Some("5xx")
        } else if self.retried.timeouts {
            Some("reset")
        } else {
            self.retries_failed_connects.then_some("connect-failure")
        };
        class.into_iter().map(String::from).collect()
    }
}
