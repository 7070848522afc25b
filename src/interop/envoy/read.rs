//! An Envoy route, and its cluster's circuit breakers.

use serde_json::{Value, json};

use crate::interop::fields::{Imported, Parsed, duration, items, number, objects_with};
use crate::units::Nanos;

const USUAL_TIMEOUT: Nanos = Nanos::secs(15);
const USUAL_BASE: Nanos = Nanos(25_000_000);
const USUAL_LONGEST_HINT: Nanos = Nanos::secs(300);
const USUAL_OPEN_RETRIES: f64 = 3.0;
/// A `max_retries` of this much is how the bound is turned off.
const NO_BOUND: f64 = 1e6;

pub(crate) fn import(config: &Value) -> Parsed<Imported> {
    let mut imported = Imported::new();
    let mut holders = objects_with(config, "retry_policy");
    // A route's own policy takes the place of its virtual host's.
    holders.sort_by_key(|holder| holder.get("routes").is_some());
    let route = imported.first_of(&holders, "retry policies")?;
    let retries = &route["retry_policy"];
    imported.left_out.extend(
        ["hedge_policy", "idle_timeout"]
            .iter()
            .filter(|key| route.get(key).is_some())
            .map(|key| format!("`{key}`")),
    );
    let read = [
        "retry_on",
        "retriable_status_codes",
        "num_retries",
        "per_try_timeout",
        "retry_back_off",
        "rate_limited_retry_back_off",
        "retry_host_predicate",
        "host_selection_retry_max_attempts",
    ];
    imported.note_others(retries, &read);

    let conditions = retries["retry_on"].as_str().unwrap_or("");
    let mut answers = answers(&mut imported, conditions);
    if conditions.contains("retriable-status-codes") {
        answers.extend(items(&retries["retriable_status_codes"]).iter().cloned());
    }
    imported.policy["attempts"] =
        (number(retries, "num_retries")?.unwrap_or(1.0) as u64 + 1).into();
    imported.policy["retry_on"] = answers.into();
    imported.set_duration("timeout", duration(retries, "per_try_timeout")?);
    imported.set_deadline(duration(route, "timeout")?.or(Some(USUAL_TIMEOUT)));
    let intervals = &retries["retry_back_off"];
    imported.policy["backoff"] = backoff(
        duration(intervals, "base_interval")?,
        duration(intervals, "max_interval")?,
    );
    imported.policy["retry_elsewhere"] = retries["retry_host_predicate"]
        .to_string()
        .contains("previous_hosts")
        .into();
    if let Some(hints) = retries.get("rate_limited_retry_back_off") {
        add_hint(&mut imported, hints)?;
    }
    add_budget(&mut imported, config)?;
    Ok(imported)
}

pub(crate) fn backoff(base: Option<Nanos>, cap: Option<Nanos>) -> Value {
    let base = base.unwrap_or(USUAL_BASE);
    json!({ "base": base, "cap": cap.unwrap_or(base.times(10)), "jitter": "full" })
}

/// Of conditions such as `5xx,reset`.
pub(crate) fn answers(imported: &mut Imported, conditions: &str) -> Vec<Value> {
    let mut answers = Vec::new();
    for condition in conditions
        .split(',')
        .map(str::trim)
        .filter(|condition| !condition.is_empty())
    {
        let own = match condition {
            "5xx" => json!(["5xx", "timeout"]),
            "gateway-error" => json!([502, 503, 504, "connect", "reset", "timeout"]),
            "reset" => json!(["connect", "reset", "timeout"]),
            "connect-failure" | "refused-stream" => json!(["connect"]),
            "unavailable" => json!([503]),
            "retriable-4xx" => json!([409]),
            "resource-exhausted" | "envoy-ratelimited" => json!([429]),
            "internal" => json!([500]),
            "deadline-exceeded" => json!([504]),
            "retriable-status-codes" => json!([]),
            other => other.parse::<u16>().map_or_else(
                |_| {
                    imported.left_out.push(format!("retries on `{other}`"));
                    json!([])
                },
                |status| json!([status]),
            ),
        };
        answers.extend(items(&own).iter().cloned());
    }
    answers.sort_by_key(Value::to_string);
    answers.dedup();
    answers
}

fn add_hint(imported: &mut Imported, hints: &Value) -> Parsed<()> {
    for header in items(&hints["reset_headers"]) {
        let name = header["name"].as_str().unwrap_or("");
        if name.eq_ignore_ascii_case("retry-after") {
            let longest = duration(hints, "max_interval")?.unwrap_or(USUAL_LONGEST_HINT);
            imported.policy["hint"] = json!({
                "from": "retry-after",
                "cannot_parse": ["fractional", "date"],
                "max": longest,
                "over_max": "backoff",
                "jitter": { "scale": [1, 1.5] },
            });
        } else {
            imported.left_out.push(format!("the header `{name}`"));
        }
    }
    Ok(())
}

fn add_budget(imported: &mut Imported, config: &Value) -> Parsed<()> {
    let clusters = objects_with(config, "circuit_breakers");
    let thresholds = imported
        .first_of(&clusters, "clusters with circuit breakers")
        .map_or(&Value::Null, |cluster| {
            &cluster["circuit_breakers"]["thresholds"][0]
        });
    imported.note_others(thresholds, &["priority", "max_retries", "retry_budget"]);
    let (retries, percent) = match thresholds.get("retry_budget") {
        Some(budget) => (
            number(budget, "min_retry_concurrency")?,
            number(&budget["budget_percent"], "value")?.unwrap_or(20.0),
        ),
        None => (number(thresholds, "max_retries")?, 0.0),
    };
    let retries = retries.unwrap_or(USUAL_OPEN_RETRIES);
    if retries < NO_BOUND {
        imported.policy["budget"] =
            json!({ "kind": "concurrent", "retries": retries as u64, "ratio": percent / 100.0 });
    }
    Ok(())
}
