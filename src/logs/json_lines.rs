//! One JSON object per line.

use std::borrow::Cow;
use std::io::BufRead;

use indexmap::{IndexMap, IndexSet};
use serde_json::value::RawValue;

use super::builder::LogBuilder;
use super::columns::{Columns, Layout};
use super::lines::{Lines, ReadError};

const MOST_KEYS: usize = 1_000;
/// An object whose dotted name is longer than this is not looked into, which bounds the recursion.
const LONGEST_PREFIX: usize = 200;

type Object<'a> = IndexMap<Cow<'a, str>, &'a RawValue>;

/// A value's text as written, so that a long number loses no digit.
fn text(value: &RawValue) -> Cow<'_, str> {
    match value.get() {
        "null" => "".into(),
        quoted if quoted.starts_with('"') => serde_json::from_str(quoted).unwrap_or_default(),
        other => other.into(),
    }
}

/// Nested objects give dotted names, such as `http.status`.
fn flatten<'a>(prefix: &str, object: Object<'a>, fields: &mut IndexMap<String, Cow<'a, str>>) {
    for (name, value) in object {
        let is_nested = value.get().starts_with('{') && prefix.len() < LONGEST_PREFIX;
        if is_nested && let Ok(inner) = serde_json::from_str(value.get()) {
            flatten(&format!("{prefix}{name}."), inner, fields);
        } else {
            fields.insert(format!("{prefix}{name}"), text(value));
        }
    }
}

pub(super) fn read(
    lines: Lines<impl BufRead>,
    columns: &Columns,
    units: &[String],
    log: &mut LogBuilder,
) -> Result<(), ReadError> {
    let mut names: IndexSet<String> = IndexSet::new();
    let mut known: Option<Layout> = None;
    lines.for_each(|line| {
        let object = serde_json::from_str(line)
            .map_err(|error| format!("not a JSON object, at column {}", error.column()))?;
        let mut fields = IndexMap::new();
        flatten("", object, &mut fields);
        // A key may first turn up on a later line.
        let new: Vec<_> = fields
            .keys()
            .filter(|name| !names.contains(*name))
            .cloned()
            .collect();
        let layout = match &mut known {
            Some(layout) if new.is_empty() || names.len() > MOST_KEYS => layout,
            known => {
                names.extend(new);
                known.insert(columns.layout(&Vec::from_iter(names.iter().cloned()), units)?)
            }
        };
        log.add(layout, |index| {
            fields.get(&names[index]).map_or("", |text| text)
        })
    })
}
