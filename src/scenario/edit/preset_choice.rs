//! An override of `use` changes only which preset a table starts from, as if the file had been edited.

use serde_json::{Value, json};

use super::edits::{Edit, ValueChange};
use crate::scenario::read::presets::Preset;

/// Moves each `use` that the `edits` give into the scenario as `written`, and returns what is left of them.
///
/// A `use` stays in its edit only where the file has no table to put it in.
pub(super) fn move_into_file(written: &mut Value, edits: &[Edit]) -> Vec<Edit> {
    let mut edits = edits.to_vec();
    for edit in &mut edits {
        if let Edit::Set(set) = edit {
            set.changes.retain_mut(|ValueChange { path, value }| {
                let is_moved = move_from(value, &mut path.keys().to_vec(), written);
                !is_moved || *value != json!({})
            });
        }
    }
    edits
}

/// Whether `value`, at any depth, chooses a preset.
pub(crate) fn has_use(value: &Value) -> bool {
    let has_it = |(key, inner): (&String, &Value)| key == "use" || has_use(inner);
    value
        .as_object()
        .is_some_and(|table| table.iter().any(has_it))
}

/// Returns whether `value`, which is for `path`, had a `use` of its own that was moved.
fn move_from(value: &mut Value, path: &mut Vec<String>, written: &mut Value) -> bool {
    let Some(keys) = value.as_object_mut() else {
        return false;
    };
    let name = keys.get("use").cloned();
    if let Some(name) = &name {
        let Some(table) = table_at(path, written) else {
            return false;
        };
        start_from(table, name);
        keys.shift_remove("use");
    }
    for (key, inner) in keys {
        path.push(key.clone());
        move_from(inner, path, written);
        path.pop();
    }
    name.is_some()
}

fn table_at<'w>(path: &[String], written: &'w mut Value) -> Option<&'w mut Value> {
    if let [block, name] = path
        && block == "service"
        && written[block].get(name).is_none()
    {
        written[block][name] = json!({});
    }
    let found = path
        .iter()
        .try_fold(written, |table, key| table.get_mut(key));
    found.filter(|table| table.is_object())
}

fn start_from(table: &mut Value, preset: &Value) {
    let old = table["use"].take();
    // Such a table has every key written out, so the user's own cannot be told from the old preset's.
    if old == false {
        *table = json!({});
    }
    if old != *preset {
        drop_replaced_limits(table, &old);
    }
    table["use"] = preset.clone();
}

/// Another provider is chosen for its limits. So the user's changes to the old provider's limits are dropped, and
/// limits under other names stay. If there was no provider, all the limits are dropped.
fn drop_replaced_limits(server: &mut Value, old_provider: &Value) {
    let old = Preset::provider_table(old_provider);
    if let Some(Value::Object(limits)) = server.get_mut("limit") {
        limits.retain(|name, _| {
            old.as_ref()
                .is_some_and(|old| old["limit"].get(name).is_none())
        });
    }
}
