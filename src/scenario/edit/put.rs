//! Setting one value in a tree, by its path.

use serde_json::{Value, json};

use super::merge::{is_draw_name, merge, merge_key, spell_out};
use crate::scenario::read::schema;
use crate::settings::Checked;

/// Gives the table of one of the scenario's own policies, if there is one of this name.
pub(super) type CopyPolicy<'a> = &'a dyn Fn(&str) -> Checked<Option<Value>>;

/// Sets `keys`, below `node` at `path`, to `value`, by the rules of [`merge`].
pub(super) fn put(
    node: &mut Value,
    keys: &[String],
    value: &Value,
    copy_policy: CopyPolicy,
    path: &mut Vec<String>,
) -> Checked {
    let Some((key, rest)) = keys.split_first() else {
        merge(node, value, path);
        return Ok(());
    };
    expand_short_form(node, key, copy_policy, path)?;
    match node {
        Value::Array(items) => put_in_list(items, keys, value, copy_policy, path),
        Value::Object(table) if rest.is_empty() => {
            merge_key(table, key, value, path);
            Ok(())
        }
        _ => {
            path.push(key.clone());
            put(&mut node[key], rest, value, copy_policy, path)
        }
    }
}

fn put_in_list(
    items: &mut Vec<Value>,
    keys: &[String],
    value: &Value,
    copy_policy: CopyPolicy,
    path: &mut Vec<String>,
) -> Checked {
    let (index, rest) = match keys[0].parse::<usize>() {
        Ok(index) if index <= items.len() => (index, &keys[1..]),
        // The only element needs no number.
        Err(_) if items.len() <= 1 => (0, keys),
        _ => {
            let name = path.join(".");
            let length = items.len();
            return Err(format!(
                "`{name}` is a list of {length}: choose an element by its number, from 0"
            )
            .into());
        }
    };
    if index == items.len() {
        items.push(Value::Null);
    }
    if rest.is_empty() && *value == false {
        items.remove(index);
        return Ok(());
    }
    put(&mut items[index], rest, value, copy_policy, path)
}

/// Turns a short form into the table or list that `key` reaches into.
fn expand_short_form(
    node: &mut Value,
    key: &str,
    copy_policy: CopyPolicy,
    path: &[String],
) -> Checked {
    let is_list = |schema: &&Value| schema["type"] == "array" || schema["type"][0] == "array";
    let indexes_a_list = key.parse::<usize>().is_ok() && schema::at(path, None).iter().any(is_list);
    spell_out(node, path);
    *node = match (path.last().map(String::as_str), node.take()) {
        (_, list @ Value::Array(_)) => list,
        (Some("scale"), Value::Null) => json!([1, 1]),
        (_, Value::Null) if indexes_a_list => json!([]),
        (_, only) if indexes_a_list => json!([only]),
        (_, Value::Object(mut draw))
            if is_draw_name(key) && schema::keys(path, None).contains_key(key) =>
        {
            draw.retain(|name, _| name == key);
            draw.into()
        }
        (_, table @ Value::Object(_)) => table,
        (Some("jitter"), name) if name == "full" => json!({ "scale": [0, 1] }),
        (Some("jitter"), name) if name == "equal" => json!({ "scale": [0.5, 1] }),
        (Some("wraps" | "policy"), Value::String(name)) => copy_policy(&name)?.unwrap_or(json!({})),

        _ => json!({}),
    };
    Ok(())
}
