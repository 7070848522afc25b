//! Writing a server's limits as nginx's `limit_req` and `limit_conn`.

use super::limiter::{KEYS_MUST_BE_CHECKED, Limiter, WrittenLimiter};
use crate::units::Scope;

/// Jitter on `Retry-After` is a choice among at most this many values.
const MOST_WAITS: u64 = 10;

impl Limiter {
    pub fn as_nginx(&self) -> WrittenLimiter {
        let mut carried = self.clone();
        // Its slowest rate is one a minute, which would be no stand-in for a daily limit.
        carried
            .limits
            .retain(|limit| limit.per_second.is_none_or(|rate| rate * 60.0 > 0.999));
        // One location has one status for its rejections.
        let status = self.limits.first().map_or(429, |limit| limit.status);
        let (mut in_http, mut in_location) = (Vec::new(), Vec::new());
        for (number, limit) in carried.limits.iter_mut().enumerate() {
            limit.status = status;
            let (zone, key) = (limit.plain_name(number), self.key_for(limit.scope));
            let Some(per_second) = &mut limit.per_second else {
                in_http.push(format!("limit_conn_zone {key} zone={zone}:10m;"));
                in_location.push(format!("limit_conn {zone} {};", limit.size));
                continue;
            };
            // It takes a whole number for a second or for a minute.
            let per_minute = ((*per_second * 60.0 + 1e-6) as u64).max(1);
            let rate = if per_minute.is_multiple_of(60) {
                format!("{}r/s", per_minute / 60)
            } else {
                format!("{per_minute}r/m")
            };
            *per_second = per_minute as f64 / 60.0;
            in_http.push(format!("limit_req_zone {key} zone={zone}:10m rate={rate};"));
            // Its `burst` is what passes on top of the first request, and may not be zero.
            let burst = if limit.size > 1 {
                format!(" burst={}", limit.size - 1)
            } else {
                String::new()
            };
            in_location.push(format!(
                "limit_req zone={zone}{burst}{};",
                if limit.delays { "" } else { " nodelay" }
            ));
        }
        for (directive, has_a_rate) in [("limit_req_status", true), ("limit_conn_status", false)] {
            if self
                .limits
                .iter()
                .any(|limit| limit.per_second.is_some() == has_a_rate)
            {
                in_location.push(format!("{directive} {status};"));
            }
        }
        if let Some((least, added)) = self.retry_after {
            let wait = if added == 0 {
                least.to_string()
            } else {
                "$random_wait".to_owned()
            };
            in_http.extend((added > 0).then(|| random_wait(least, added)));
            // An empty header is not sent.
            in_http.push(format!(
                "map $limit_req_status$limit_conn_status $retry_after {{\n    ~REJECTED {wait};\n}}"
            ));
            in_location.push("# A location with an add_header of its own inherits none, so repeat here any that you have further out.".into());
            in_location.push("add_header Retry-After $retry_after always;".into());
        }
        if carried.limits.iter().any(|limit| limit.scope == Scope::Key) {
            in_http.insert(0, KEYS_MUST_BE_CHECKED.into());
        }
        let text = format!(
            "{}# In the http block:\n{}\n\n# In the location that passes requests on:\n{}\n",
            self.remark_on_replicas(),
            in_http.join("\n"),
            in_location.join("\n")
        );
        WrittenLimiter { text, carried }
    }

    /// nginx does not limit a request whose key is empty, so each key starts with a word.
    fn key_for(&self, scope: Scope) -> String {
        let header = self
            .key_header
            .to_lowercase()
            .replace(|sign: char| !sign.is_ascii_alphanumeric(), "_");
        match scope {
            Scope::Shared => "everyone".into(),
            Scope::Client => "$binary_remote_addr".into(),
            Scope::Key => format!("key:$http_{header}"),
        }
    }
}

/// `$request_id` is random, so splitting by it draws a wait.
fn random_wait(least: u64, added: u64) -> String {
    let count = added.min(MOST_WAITS);
    let line = |step: u64| {
        let share = if step < count {
            format!("{}%", (10_000 / count) as f64 / 100.0)
        } else {
            "*".into()
        };
        let middle = (added * (2 * step - 1)).div_ceil(2 * count);
        format!("    {share} {};\n", least + middle)
    };
    format!(
        "split_clients $request_id $random_wait {{\n{}}}",
        (1..=count).map(line).collect::<String>()
    )
}
