//! The formats of config that a policy can be written in.

use serde_json::{Value, json};

use super::imported::Format;
use super::portable::Portable;
use super::reading::read_config;
use super::writing::{Fields, MOST_ATTEMPTS_IN_A_CONFIG};
use super::{envoy, gateway_api, grpc, istio, spring};

impl Format {
    /// The policy as a file of its own. `name` is that of its route or instance.
    pub fn text(self, policy: &Portable, name: &str) -> String {
        match self {
            Self::Grpc => grpc::write::text(policy),
            Self::Envoy => envoy::write::text(policy, name),
            Self::Istio => istio::write::text(policy, name),
            Self::GatewayApi => gateway_api::write::text(policy),
            Self::Spring => spring::write::text(policy, &instance_name(name)),
        }
    }

    pub(super) fn fields(self, policy: &Portable, name: &str) -> Fields {
        match self {
            Self::Grpc => grpc::write::fields(policy),
            Self::Envoy => envoy::write::fields(policy),
            Self::Istio => istio::write::fields(policy),
            Self::GatewayApi => gateway_api::write::fields(policy),
            Self::Spring => spring::write::fields(policy, name),
        }
    }

    /// The keys of the policy that [`Self::text`] is when it is read again.
    pub fn read_back(self, policy: &Portable) -> Result<Value, String> {
        let config = read_config(&self.text(policy, "own"))?;
        if self != Self::Spring || policy.pool.is_none() {
            return Ok(config.choose("", None)?.keys);
        }
        let of_the_pool = config.choose("", Some(spring::POOL_NAME))?.keys;
        let Ok(mut keys) = config.choose("", Some("own")).map(|own| own.keys) else {
            return Ok(of_the_pool);
        };
        let innermost = if keys["wraps"].is_object() {
            &mut keys["wraps"]
        } else {
            &mut keys
        };
        innermost["pool"] = of_the_pool["pool"].clone();
        Ok(keys)
    }

    /// Whether it has a setting for this `key` of a policy, at this `value`.
    pub fn can_express(self, key: &str, value: &Value) -> bool {
        let keys = match self {
            Self::Grpc => "attempts deadline retry_on backoff budget",
            Self::Envoy => "attempts timeout deadline retry_on backoff hint budget retry_elsewhere",
            Self::Istio => "attempts timeout deadline retry_on backoff budget retry_elsewhere",
            Self::GatewayApi => "attempts timeout deadline retry_on backoff",
            Self::Spring => "attempts timeout backoff pace concurrency breaker pool",
        };
        // A module of Resilience4j that has no settings is not off: it has its defaults.
        if value.is_null() || *value == json!([]) {
            return self != Self::Spring;
        }
        let is_possible = match (self, key) {
            (Self::Grpc, "attempts") => value
                .as_u64()
                .is_some_and(|attempts| attempts <= MOST_ATTEMPTS_IN_A_CONFIG.into()),
            (Self::Envoy | Self::Istio, "budget") => value["kind"] == "concurrent",
            _ => true,
        };
        is_possible && keys.split(' ').any(|own| own == key)
    }
}

/// Spring drops most other signs from a key, and splits it at a dot. A config's policy keeps the name that it has there.
fn instance_name(name: &str) -> String {
    let own = name
        .rsplit('#')
        .next()
        .and_then(|choice| choice.split('/').next())
        .unwrap_or(name);
    own.replace(
        |sign: char| !sign.is_ascii_alphanumeric() && sign != '_',
        "-",
    )
}
