//! Writing a policy as an Istio virtual service.

use serde_json::json;

use crate::interop::portable::Portable;
use crate::interop::writing::{duration, pretty_yaml};

impl Portable {
    pub fn as_istio(&self, name: &str) -> String {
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
