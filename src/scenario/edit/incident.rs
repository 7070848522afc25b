//! KeyMetrics what happens to a system, such as a fault, from how it is designed.

use serde_json::Value;

use super::edits::Override;

/// What these overrides do to the faults and to the traffic, as text.
///
/// Points with equal texts meet the same incident, so they can be ranked as designs.
pub(crate) fn incident_of(overrides: &[Override]) -> String {
    let mut settings = Vec::new();
    for change in overrides.iter().flat_map(|edit| &edit.changes) {
        collect(change.path.keys().to_vec(), &change.value, &mut settings);
    }
    settings.sort();
    settings.join("\n")
}

fn collect(path: Vec<String>, value: &Value, settings: &mut Vec<String>) {
    if let Value::Object(table) = value {
        for (key, inner) in table {
            let mut longer = path.clone();
            longer.push(key.clone());
            collect(longer, inner, settings);
        }
        return;
    }
    if is_of_an_incident(&path) {
        settings.push(format!("{path:?}={value}"));
    }
}

/// Whether the key at `path` is about the faults or the traffic.
pub(crate) fn is_of_an_incident(path: &[String]) -> bool {
    let keys: Vec<&str> = path.iter().map(String::as_str).collect();
    matches!(
        keys[..],
        ["background" | "seed" | "trials", ..]
            | [
                "workload",
                "phase"
                    | "kind"
                    | "rate"
                    | "calls"
                    | "clients"
                    | "duration"
                    | "file"
                    | "cost"
                    | "latency_slo",
                ..
            ]
            | ["server", "fault" | "error_rate", ..]
            | ["service", _, "fault" | "error_rate", ..]
    )
}
