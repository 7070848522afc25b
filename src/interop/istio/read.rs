//! An Istio virtual service, which Istio turns into an Envoy route.

use serde_json::Value;

use crate::interop::envoy::read::{answers, backoff};
use crate::interop::fields::{Imported, Parsed, duration, items, number, objects_with};

/// Without `retries`. Istio also names `cancelled`, which the model does not have.
const USUAL_CONDITIONS: &str = "connect-failure,refused-stream,unavailable";
const USUAL_RETRIES: f64 = 2.0;

pub(crate) fn import(config: &Value) -> Parsed<Imported> {
    let mut imported = Imported::new();
    let mut routes: Vec<_> = objects_with(config, "http")
        .into_iter()
        .flat_map(|spec| items(&spec["http"]))
        .collect();
    routes.sort_by_key(|route| route.get("retries").is_none());
    let route = imported.first_of(&routes, "HTTP routes")?;
    let retries = &route["retries"];
    imported.note_others(route, &["name", "match", "route", "timeout", "retries"]);
    imported.note_others(
        retries,
        &[
            "attempts",
            "per_try_timeout",
            "retry_on",
            "backoff",
            "retry_ignore_previous_hosts",
        ],
    );
    // What Istio calls attempts are retries.
    let count = if retries.is_null() {
        USUAL_RETRIES
    } else {
        number(retries, "attempts")?.unwrap_or(0.0)
    };
    imported.policy["attempts"] = (count as u64 + 1).into();
    imported.policy["retry_on"] = answers(
        &mut imported,
        retries["retry_on"].as_str().unwrap_or(USUAL_CONDITIONS),
    )
    .into();
    imported.set_duration("timeout", duration(retries, "per_try_timeout")?);
    imported.set_deadline(duration(route, "timeout")?);
    imported.policy["backoff"] = backoff(duration(retries, "backoff")?, None);
    imported.policy["retry_elsewhere"] = (retries["retry_ignore_previous_hosts"] != false).into();
    Ok(imported)
}
