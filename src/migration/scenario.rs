//! Scenario files from earlier releases.

use serde_json::Value;

use crate::settings::mark_written_out;

/// These presets had a corrected twin named `NAME@2026-12`, which is now the preset itself.
const FOLDED_PRESETS: [&str; 7] = [
    "cloudflare",
    "docker-hub",
    "github",
    "octokit",
    "polly",
    "stack-exchange",
    "stripe",
];

/// The key by which a preset named its corrected twin. Users set it to `false` to silence a warning.
const REMOVED_KEY: &str = "superseded_by";

/// A release writes all of these, in a result, in `advised.toml` and in a report's download. People do not.
const ALWAYS_WRITTEN: [&str; 11] = [
    "format",
    "name",
    "trials",
    "seed",
    "horizon",
    "compare",
    "require",
    "background",
    "recovery",
    "vary",
    "variant",
];

/// Today's name for a preset, such as `github` for `github@2026-12`.
///
/// The name is translated when it is looked up, and stays in the scenario. So a file that compares a
/// preset with its old twin still has two rows, and a saved result's rows still match its scenario.
pub(crate) fn current_preset_name(name: &str) -> &str {
    match name.strip_suffix("@2026-12") {
        Some(plain) if FOLDED_PRESETS.contains(&plain) => plain,
        None if name == "docker-hub-pulls" => "docker-hub",
        _ => name,
    }
}

/// Rewrites the keys of a scenario, as they were read from its file, into those of this release.
pub(crate) fn upgrade_scenario(scenario: &mut Value) {
    if let Some(Value::Array(overrides)) = scenario.get_mut("set") {
        overrides.retain(|setting| {
            let key = setting.as_str().and_then(|text| text.split('=').next());
            !key.is_some_and(is_removed_key)
        });
    }
    remove_old_keys(scenario);
    if was_written_by_an_earlier_release(scenario) {
        // A policy with a preset's name took nothing from that preset then.
        mark_written_out(scenario);
        // The first release had no such key, and one point was enough.
        if scenario.get("require_at").is_none() {
            scenario["require_at"] = "any".into();
        }
    }
}

/// This release also writes `timing_noise`.
fn was_written_by_an_earlier_release(scenario: &Value) -> bool {
    let has = |key: &str| scenario.get(key).is_some();
    ALWAYS_WRITTEN.into_iter().all(has) && !has("timing_noise")
}

/// `key` may be a dotted path, as in a variant or an override.
fn is_removed_key(key: &str) -> bool {
    key.trim().rsplit('.').next() == Some(REMOVED_KEY)
}

fn remove_old_keys(value: &mut Value) {
    match value {
        Value::Object(table) => {
            table.retain(|key, value| value.is_object() || !is_removed_key(key));
            table.values_mut().for_each(remove_old_keys);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_old_keys),
        _ => {}
    }
}
