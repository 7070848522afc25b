//! Warnings about how presets, overrides and the sweep combine.

use serde_json::{Map, Value};

use super::draft::Draft;
use super::edit::VARIANT;
use super::key_path::KeyPath;
use super::presets;

pub(super) fn edit_warnings(draft: &Draft) -> Vec<String> {
    let edited: Vec<&KeyPath> = draft.overrides().flat_map(|edit| &edit.given).collect();
    let paths_of =
        |key: &String| KeyPath::parse_all(key, &draft.resolved.policies).unwrap_or_default();
    let varied: Vec<KeyPath> = draft
        .entries("vary")
        .flat_map(|(key, _)| paths_of(key))
        .collect();
    let mut warnings = Vec::new();
    for path in &edited {
        let is_in_a_variant = draft
            .entries(VARIANT)
            .any(|(_, variant)| path.find(variant).is_some());
        if is_in_a_variant || varied.iter().any(|other| other.overlaps(path)) {
            warnings.push(format!(
                "{path}: the sweep sets this too, and comes after --set"
            ));
        }
    }
    for (index, path) in edited.iter().copied().chain(&varied).enumerate() {
        let earlier = &edited[..index.min(edited.len())];
        let dropped = dropped_by_use(path, &draft.written, earlier);
        if !dropped.is_empty() {
            warnings.push(format!(
                "{path}: the preset replaces the whole table, and so drops {}",
                dropped.join(", ")
            ));
        }
    }
    for (name, table) in draft.written["policy"].as_object().into_iter().flatten() {
        if hides_a_preset(name, table) {
            warnings.push(format!(
                "policy.{name}: takes nothing from the preset of that name; to start \
                 from it, add `use = \"{name}\"`"
            ));
        }
    }
    warnings
}

/// If `path` chooses another preset: the written keys and the `earlier` overrides that this undoes.
fn dropped_by_use(path: &KeyPath, written: &Value, earlier: &[&KeyPath]) -> Vec<String> {
    let Some(table) = path.table_of_use() else {
        return Vec::new();
    };
    let keys = table
        .find(written)
        .and_then(Value::as_object)
        .into_iter()
        .flat_map(Map::keys);
    // Replacing the limits is what another provider is chosen for.
    let keys = keys
        .filter(|key| !matches!(key.as_str(), "use" | "limit"))
        .cloned();
    let overrides = earlier.iter().filter(|other| other.overlaps(&table));
    keys.chain(overrides.map(|other| other.to_string()))
        .collect()
}

/// Whether a policy has the name of a preset that backs off, but no waits of its own.
fn hides_a_preset(name: &str, table: &Value) -> bool {
    let has_any = |table: &Value, keys: &[&str]| keys.iter().any(|key| table.get(key).is_some());
    !has_any(table, &["use", "backoff", "description", "custom"])
        && presets::policy(name).is_some_and(|preset| has_any(&preset, &["backoff", "use"]))
}
