//! Laying one table over another.
//!
//! Tables merge key by key, except that a draw or a jitter is replaced whole, a new `kind` drops
//! the keys that it does not take, a table with `use` starts afresh, and `false` removes a block.

use serde_json::{Map, Value, json};

use crate::policy::backoff;
use crate::scenario::read::schema;
use crate::settings::read;
use crate::units::{Draw, Nanos};

pub(super) fn is_draw_name(key: &str) -> bool {
    Draw::<Nanos>::NAMES.contains(&key)
}

/// Lays `over` on `base`, which is at `path` in a scenario.
pub(crate) fn merge(base: &mut Value, over: &Value, path: &mut Vec<String>) {
    let Value::Object(over) = over else {
        let short_form = base.is_object().then(|| schema::short_form(path)).flatten();
        match short_form.filter(|form| form.keeps_other_keys) {
            Some(form) => base[form.key] = over.clone(),
            None => *base = over.clone(),
        }
        return;
    };
    spell_out(base, path);
    if !base.is_object() || replaces_whole(over, path) {
        *base = json!({});
    }
    let table = base.as_object_mut().expect("it was just made a table");
    // The kind goes first, so that it drops none of the new keys.
    for (key, value) in over.get_key_value("kind").into_iter().chain(over) {
        merge_key(table, key, value, path);
    }
}

/// Whether the table `over` takes the place of what is at `path`, rather than merge with it.
pub(super) fn replaces_whole(over: &Map<String, Value>, path: &[String]) -> bool {
    let takes = |key: &str| schema::keys(path, None).contains_key(key);
    let is_jitter = path.last().is_some_and(|key| key == "jitter") && takes("scale");
    over.contains_key("use") || is_jitter || over.keys().any(|key| is_draw_name(key) && takes(key))
}

/// Turns a plain value at `path` into the table that it is short for, if there is one.
pub(super) fn spell_out(value: &mut Value, path: &[String]) {
    if (value.is_string() || value.is_number())
        && let Some(form) = schema::short_form(path)
    {
        *value = json!({ form.key: value.take() });
    }
}

/// Lays `value` on one key of `table`, which is at `path`.
pub(super) fn merge_key(
    table: &mut Map<String, Value>,
    key: &str,
    value: &Value,
    path: &mut Vec<String>,
) {
    if let ("kind", Value::String(kind)) = (key, value) {
        change_kind(table, kind, path);
    }
    if *value == false && key != "retry_after" && removes(table, key, path) {
        table.shift_remove(key);
        return;
    }
    path.push(key.to_owned());
    merge(table.entry(key).or_insert(Value::Null), value, path);
    path.pop();
}

/// Whether `false` takes the key away. On a switch it is a value, and on an unknown key an error to come.
fn removes(table: &Map<String, Value>, key: &str, path: &[String]) -> bool {
    match schema::is_a_switch(path, key) {
        Some(is_a_switch) => !is_a_switch,
        None => table.get(key).is_some_and(|old| *old != false),
    }
}

fn change_kind(table: &mut Map<String, Value>, kind: &str, path: &[String]) {
    if table.is_empty() {
        return;
    }
    let kinds = schema::kinds(path);
    let old = table
        .get("kind")
        .and_then(Value::as_str)
        .or(kinds.first().copied());
    if old == Some(kind) || !kinds.contains(&kind) {
        return;
    }
    let had = schema::keys(path, old);
    let takes = schema::keys(path, Some(kind));
    table.retain(|key, _| takes.contains_key(key.as_str()) || !had.contains_key(key.as_str()));
    // The old formula's jitter would be laid on top of the new one's own randomness.
    let example =
        |key: &str| read::<backoff::BackoffKind>(&json!({ "kind": kind, key: "1s" })).ok();
    if ["base", "window"]
        .into_iter()
        .find_map(example)
        .is_some_and(|shape| shape.is_random())
    {
        table.shift_remove("jitter");
    }
    // They mean something else in a batch.
    if kind == "batch" {
        table.shift_remove("spread");
        table.shift_remove("duration");
    }
    // A formula is the whole wait, which another backoff's cap would silently flatten.
    if kind == "formula" {
        table.shift_remove("cap");
        table.shift_remove("jitter");
    }
}
