//! What a playground link of format 1 carries in place of a config: its first policy alone.

use serde_json::{Value, json};

/// Anything else is returned as it is.
pub(crate) fn upgrade_config_extract(file: Value) -> Value {
    let Some(only) = file.get("retrystorm_policy") else {
        return file;
    };
    // These were phrases, and no names that a gate could accept.
    let parts = only["left_out"].as_array().into_iter().flatten();
    let notes: Vec<String> = parts
        .filter_map(|part| Some(format!("not simulated: {}", part.as_str()?)))
        .collect();
    json!({ "retrystorm_policies": { "": { "policy": only["policy"], "not_simulated": [], "notes": notes } } })
}
