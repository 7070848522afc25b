//! A gRPC service config, by gRFC A6.

use serde_json::{Value, json};

use crate::interop::fields::{Imported, Parsed, duration, items, number, objects_with};

/// A channel lowers `maxAttempts` to this.
const MOST_ATTEMPTS: f64 = 5.0;

/// Each code's name and number, and the HTTP status that represents it.
pub(crate) const GRPC_CODES: [(&str, u16, u16); 5] = [
    ("ABORTED", 10, 409),
    ("RESOURCE_EXHAUSTED", 8, 429),
    ("INTERNAL", 13, 500),
    ("UNAVAILABLE", 14, 503),
    ("DEADLINE_EXCEEDED", 4, 504),
];

pub(crate) fn import(config: &Value) -> Parsed<Imported> {
    let mut imported = Imported::new();
    let service = imported.first_of(&objects_with(config, "method_config"), "service configs")?;
    let mut methods: Vec<_> = items(&service["method_config"]).iter().collect();
    methods.sort_by_key(|method| method.get("retry_policy").is_none());
    let method = imported.first_of(&methods, "entries of `methodConfig`")?;
    imported.note_others(service, &["method_config", "retry_throttling"]);
    imported.note_others(method, &["name", "timeout", "retry_policy"]);
    imported.policy["attempts"] = 1.into();
    imported.set_deadline(duration(method, "timeout")?);
    if let Some(retries) = method.get("retry_policy") {
        add_retries(&mut imported, retries)?;
    }
    if let Some(throttling) = service.get("retry_throttling") {
        let tokens = required(number(throttling, "max_tokens")?, "maxTokens")?;
        let per_success = required(number(throttling, "token_ratio")?, "tokenRatio")?;
        imported.policy["budget"] = json!({
            "tokens": tokens,
            "retry_cost": 0,
            "failure_cost": 1,
            "reserve": tokens / 2.0,
            "per_success": per_success,
        });
    }
    Ok(imported)
}

fn required<T>(value: Option<T>, key: &str) -> Parsed<T> {
    value.ok_or(format!("`{key}` is missing"))
}

fn add_retries(imported: &mut Imported, retries: &Value) -> Parsed<()> {
    imported.note_others(
        retries,
        &[
            "max_attempts",
            "initial_backoff",
            "max_backoff",
            "backoff_multiplier",
            "retryable_status_codes",
        ],
    );
    let attempts = required(number(retries, "max_attempts")?, "maxAttempts")?;
    if attempts > MOST_ATTEMPTS {
        imported
            .left_out
            .push("attempts past the five that a channel allows".into());
    }
    let mut statuses = Vec::new();
    for code in items(&retries["retryable_status_codes"]) {
        let is_named = |(name, number, _): &&(&str, u16, u16)| {
            code == number
                || code
                    .as_str()
                    .is_some_and(|own| own.eq_ignore_ascii_case(name))
        };
        match GRPC_CODES.iter().find(is_named) {
            // A channel reports a failed connection as UNAVAILABLE too.
            Some((_, _, 503)) => statuses.extend([json!(503), json!("connect"), json!("reset")]),
            Some((_, _, status)) => statuses.push(json!(status)),
            None => imported.left_out.push(format!("retries on {code}")),
        }
    }
    imported.policy["attempts"] = (attempts.min(MOST_ATTEMPTS) as u32).into();
    imported.policy["retry_on"] = json!(statuses);
    imported.policy["backoff"] = json!({
        "base": required(duration(retries, "initial_backoff")?, "initialBackoff")?,
        "factor": required(number(retries, "backoff_multiplier")?, "backoffMultiplier")?,
        "cap": required(duration(retries, "max_backoff")?, "maxBackoff")?,
        "jitter": { "scale": [0.8, 1.2] },
    });
    // This represents a server's pushback.
    imported.policy["hint"] = json!({ "from": "retry-after-ms", "steps": "reset" });
    Ok(())
}
