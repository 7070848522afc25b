//! `--set` and `--vary`: changing a value by its dotted path.

use std::fmt;

use serde_json::{Map, Value, json};

use super::merge::{is_draw_name, merge, merge_key};
use super::origin::Origin;
use super::{resolve, schema};
use crate::settings::{Checked, unknown};

const LONGEST_PATH: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct KeyPath(Vec<String>);

/// Splits at each `separator` that is outside quotes, brackets and braces.
pub(super) fn split_outside(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let mut quote = None;
    text.split(|c| {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, '[' | '{') => depth += 1,
            (None, ']' | '}') => depth -= 1,
            _ => {}
        }
        c == separator && depth == 0 && quote.is_none()
    })
    .map(str::trim)
    .collect()
}

/// TOML if it is that, and otherwise the text itself, so that `500ms` needs no quotes.
pub(super) fn parse_value(text: &str) -> Checked<Value> {
    let text = text.trim();
    match Origin::parse_value(text) {
        Some(value) => value,
        None if text.is_empty() => Err("the value is missing".into()),
        None if text.starts_with(['{', '[']) => {
            Err("this is not TOML; text inside a table or list needs quotes".into())
        }
        None => Ok(text.into()),
    }
}

impl KeyPath {
    pub fn of<const N: usize>(keys: [&str; N]) -> Self {
        Self(keys.map(String::from).into())
    }

    /// Reads one path, or several joined by `+`, which then all take the same value.
    pub fn parse_all(text: &str, tree: &Value) -> Checked<Vec<Self>> {
        split_outside(text, '+')
            .into_iter()
            .map(|path| Self::parse(path, tree))
            .collect()
    }

    fn parse(text: &str, tree: &Value) -> Checked<Self> {
        let mut keys: Vec<String> = split_outside(text, '.')
            .iter()
            .map(|key| key.trim_matches(['"', '\'']).to_owned())
            .collect();
        if keys.iter().any(String::is_empty) || keys.len() > LONGEST_PATH {
            return Err("expected a dotted key such as `workload.clients`".into());
        }
        if keys[0] == "policy" {
            // A name such as `openai@1.109` has a dot of its own.
            let is_policy = |end: &usize| tree["policy"].get(keys[1..*end].join(".")).is_some();
            if let Some(end) = (3..=keys.len()).rev().find(is_policy) {
                let name = keys[1..end].join(".");
                keys.splice(1..end, [name]);
            }
        }
        Self(keys).checked(tree)
    }

    pub fn checked(self, tree: &Value) -> Checked<Self> {
        match self.0.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["compare", ..] | ["policy"] => {
                Err("overrides never change which policies are compared; use --policy".into())
            }
            ["vary" | "variant" | "format", ..] => {
                Err(format!("`{}` cannot be overridden", self.0[0]).into())
            }
            ["policy", name, ..] if name != "*" && tree["policy"].get(name).is_none() => {
                let known = tree["policy"].as_object().into_iter().flat_map(Map::keys);
                Err(format!(
                    "{} (--policy brings in a preset)",
                    unknown("policy", name, known)
                )
                .into())
            }
            _ => Ok(self),
        }
    }

    pub fn first(&self) -> &str {
        &self.0[0]
    }

    /// The one policy that it changes, if that is all it changes.
    pub fn policy(&self) -> Option<&str> {
        self.0
            .get(1)
            .filter(|name| self.first() == "policy" && *name != "*")
            .map(String::as_str)
    }

    /// Whether one of the two paths leads into the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0
            .iter()
            .zip(&other.0)
            .all(|(own, other)| own == other || own == "*" || other == "*")
    }

    /// The path of the table whose preset this one chooses.
    pub fn table_of_use(&self) -> Option<Self> {
        self.0
            .split_last()
            .filter(|(last, table)| *last == "use" && !table.is_empty())
            .map(|(_, table)| Self(table.to_vec()))
    }

    /// What `tree` has at this path, or the first value on the way that is not a table.
    pub fn find<'t>(&self, tree: &'t Value) -> Option<&'t Value> {
        self.0.iter().try_fold(tree, |node, key| {
            if node.is_object() {
                node.get(key)
            } else {
                Some(node)
            }
        })
    }

    /// Whether a problem at `path` can be this override's doing.
    pub fn touches(&self, path: &[String]) -> bool {
        !path.is_empty()
            && self
                .0
                .iter()
                .zip(path)
                .all(|(own, other)| own == other || own == "*")
    }

    /// The same path in the policy `name`, if this one reaches that policy.
    pub fn within(&self, name: &str, compared: &[String]) -> Option<Self> {
        let is_wild = self.first() == "policy"
            && self.0.get(1).is_some_and(|all| all == "*")
            && compared.iter().any(|own| own == name);
        let mut path = (is_wild || self.policy() == Some(name)).then(|| self.clone())?;
        name.clone_into(&mut path.0[1]);
        Some(path)
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = |key: &String| {
            if key.contains(['.', '+', '=', '[', '{']) {
                format!("\"{key}\"")
            } else {
                key.clone()
            }
        };
        f.write_str(&self.0.iter().map(written).collect::<Vec<_>>().join("."))
    }
}

pub(super) fn apply(tree: &mut Value, KeyPath(keys): &KeyPath, value: &Value) -> Checked {
    let targets = match &keys[..] {
        [policy, all, rest @ ..] if policy == "policy" && all == "*" => resolve::compare_list(tree)
            .into_iter()
            .map(|name| [&[policy.clone(), name], rest].concat())
            .collect(),
        _ => vec![keys.clone()],
    };
    for keys in &targets {
        // Choosing another preset starts its table afresh.
        let (keys, value) = match keys.split_last() {
            Some((last, table)) if last == "use" && !table.is_empty() => {
                (table, &json!({ "use": value }))
            }
            _ => (&keys[..], value),
        };
        if matches!(keys, [block] | [block, _] if block == "policy") && !value.is_object() {
            return Err("a policy is a table; to change which are compared, use --policy".into());
        }
        let policies = if keys
            .iter()
            .skip(1)
            .any(|key| key == "wraps" || key == "policy")
        {
            tree["policy"].clone()
        } else {
            Value::Null
        };
        // A changed policy is no longer what its preset describes.
        if let [block, name, ..] = keys
            && block == "policy"
            && let Some(policy) = tree[block].get_mut(name).and_then(Value::as_object_mut)
        {
            policy.shift_remove("description");
        }
        put(tree, keys, value, &policies, &mut Vec::new())?;
    }
    resolve::references(tree)
}

/// Sets `keys`, below `node` at `path`, to `value`.
fn put(
    node: &mut Value,
    keys: &[String],
    value: &Value,
    policies: &Value,
    path: &mut Vec<String>,
) -> Checked {
    let Some((key, rest)) = keys.split_first() else {
        merge(node, value, path);
        return Ok(());
    };
    open_up(node, key, policies, path);
    match node {
        Value::Array(items) => {
            let (index, rest) = match key.parse::<usize>() {
                Ok(index) if index <= items.len() => (index, rest),
                Err(_) if items.len() <= 1 => (0, keys),
                _ => {
                    return Err(format!(
                        "`{}` is a list of {}: choose an element by its number, from 0",
                        path.join("."),
                        items.len()
                    )
                    .into());
                }
            };
            items.resize(items.len().max(index + 1), Value::Null);
            if rest.is_empty() && *value == false {
                items.remove(index);
                return Ok(());
            }
            put(&mut items[index], rest, value, policies, path)
        }
        Value::Object(table) if rest.is_empty() => {
            merge_key(table, key, value, path);
            Ok(())
        }
        _ => {
            path.push(key.clone());
            put(&mut node[key], rest, value, policies, path)
        }
    }
}

/// Turns a short form into the table or list that `key` reaches into.
fn open_up(node: &mut Value, key: &str, policies: &Value, path: &[String]) {
    let is_index = key.parse::<usize>().is_ok();
    let takes = |kind: &str| {
        schema::at(path, None)
            .iter()
            .any(|schema| schema["type"] == kind || schema["type"][0] == kind)
    };
    *node = match (path.last().map(String::as_str), node.take()) {
        (_, list @ Value::Array(_)) => list,
        (Some("scale"), Value::Null) => json!([1, 1]),
        (_, Value::Null) if is_index && takes("array") => json!([]),
        (_, one) if is_index && takes("array") => json!([one]),
        (_, Value::Object(mut draw))
            if is_draw_name(key) && schema::keys(path, None).contains_key(key) =>
        {
            draw.retain(|name, _| name == key);
            draw.into()
        }
        (_, table @ Value::Object(_)) => table,
        (Some("jitter"), name) if name == "full" => json!({ "scale": [0, 1] }),
        (Some("jitter"), name) if name == "equal" => json!({ "scale": [0.5, 1] }),
        (Some("wraps" | "policy"), Value::String(name)) if policies[&name].is_object() => {
            policies[&name].clone()
        }
        (Some("base" | "retry_cost"), default) if !default.is_null() => {
            json!({ "default": default })
        }
        _ => json!({}),
    };
}
