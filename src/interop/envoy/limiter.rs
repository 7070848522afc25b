//! Writing a server's limits as Envoy's local rate limit filter.

use serde_json::{Value, json};

use crate::interop::limiter::{KEYS_MUST_BE_CHECKED, Limiter, PortableLimit, WrittenLimiter};
use crate::interop::text::{in_seconds, pretty_yaml};
use crate::units::Scope;

/// Envoy keeps a bucket for this many keys, and forgets the least recently used. Its default is 20.
const MOST_KEYS: u32 = 10_000;

impl Limiter {
    pub fn as_envoy(&self) -> WrittenLimiter {
        let mut carried = self.clone();
        carried.limits.retain(|limit| limit.per_second.is_some());
        carried
            .limits
            .iter_mut()
            .for_each(|limit| limit.delays = false);
        carried.retry_after = self
            .retry_after
            .map(|(least, added)| (least + added / 2, 0));
        let filters = carried
            .limits
            .iter()
            .enumerate()
            .map(|(number, limit)| carried.filter(limit, number));
        let mut text = self.remark_on_replicas();
        if carried
            .limits
            .iter()
            .any(|limit| limit.scope != Scope::Shared)
        {
            text += "# A bucket for each key needs Envoy 1.34. Requests with no key share one.\n";
        }
        if carried.limits.iter().any(|limit| limit.scope == Scope::Key) {
            text += &format!("{KEYS_MUST_BE_CHECKED}\n");
        }
        text += "# Put this before the router, in the connection manager's own list.\n";
        text += &pretty_yaml(json!({ "http_filters": filters.collect::<Vec<_>>() }));
        WrittenLimiter { text, carried }
    }

    fn filter(&self, limit: &PortableLimit, number: usize) -> Value {
        let per_second = limit.per_second.unwrap_or_default();
        // Older releases refill in steps, so the steps are small. None may be under 50 ms.
        let tokens = (per_second * 0.05).ceil();
        let bucket = json!({ "max_tokens": limit.size, "tokens_per_fill": tokens as u64, "fill_interval": in_seconds(tokens / per_second) });
        let always = json!({ "default_value": { "numerator": 100, "denominator": "HUNDRED" } });
        let header = |(seconds, _): (u64, u64)| json!([{ "header": { "key": "retry-after", "value": seconds.to_string() } }]);
        let mut config = json!({
            "@type": "type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit",
            "stat_prefix": limit.plain_name(number),
            "status": (limit.status != 429).then(|| json!({ "code": limit.status })),
            "token_bucket": bucket,
            // Both are off by default.
            "filter_enabled": always,
            "filter_enforced": always,
            "response_headers_to_add": self.retry_after.map(header),
        });
        let by_caller = match limit.scope {
            Scope::Shared => None,
            Scope::Client => Some(("remote_address", json!({ "remote_address": {} }))),
            Scope::Key => Some((
                "key",
                json!({ "request_headers": { "header_name": self.key_header, "descriptor_key": "key" } }),
            )),
        };
        if let Some((key, action)) = by_caller {
            config["rate_limits"] = json!([{ "actions": [action] }]);
            // An entry with no value gives each value a bucket of its own.
            config["descriptors"] =
                json!([{ "entries": [{ "key": key }], "token_bucket": bucket }]);
            config["max_dynamic_descriptors"] = MOST_KEYS.into();
            config["always_consume_default_token_bucket"] = false.into();
        }
        json!({ "name": "envoy.filters.http.local_ratelimit", "typed_config": config })
    }
}
