//! The JSON Schema of scenario files, and what it says about the keys of a table.

use std::cell::RefCell;
use std::sync::LazyLock;

use foldhash::HashMap;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value, json};

use super::document::Document;
use crate::settings::write;

/// Paths hold names that users choose, so there is no end to them.
const MOST_KEPT_ANSWERS: usize = 4_096;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| schemars::schema_for!(Document).to_value());

/// `schema`, and every schema that it refers to or offers as a choice. With a `kind`, only that kind's.
pub(crate) fn choices(schema: &'static Value, kind: Option<&str>) -> Vec<&'static Value> {
    if kind.is_some() && kind_of(schema).is_some_and(|own| Some(own) != kind) {
        return Vec::new();
    }
    let referred = schema["$ref"]
        .as_str()
        .and_then(|reference| SCHEMA.pointer(&reference[1..]));
    let listed = ["anyOf", "oneOf", "allOf"]
        .into_iter()
        .filter_map(|key| schema[key].as_array())
        .flatten();
    let nested = referred
        .into_iter()
        .chain(listed)
        .chain(schema.get("items"));
    [schema]
        .into_iter()
        .chain(nested.flat_map(|inner| choices(inner, kind)))
        .collect()
}

pub(crate) fn kind_of(schema: &Value) -> Option<&str> {
    schema["properties"]["kind"]["const"].as_str()
}

/// The schemas that the value at `path` may follow.
pub(crate) fn at(path: &[String], kind: Option<&str>) -> Vec<&'static Value> {
    let mut found = vec![&*SCHEMA];
    for key in path {
        let here: Vec<_> = found
            .iter()
            .flat_map(|schema| choices(schema, None))
            .collect();
        let entry = |schema: &&'static Value| {
            schema["properties"].get(key).or(schema
                .get("additionalProperties")
                .filter(|any| any.is_object()))
        };
        let inner: Vec<_> = here.iter().filter_map(entry).collect();
        // An index into a list leaves the schema where it is, since `choices` looks inside lists.
        if !inner.is_empty() || key.parse::<usize>().is_err() {
            found = inner;
        }
    }
    found
        .into_iter()
        .flat_map(|schema| choices(schema, kind))
        .collect()
}

/// The keys that the table at `path` takes, with their schemas.
pub(crate) fn keys(path: &[String], kind: Option<&str>) -> IndexMap<&'static str, &'static Value> {
    let properties = at(path, kind)
        .into_iter()
        .filter_map(|schema| schema["properties"].as_object())
        .flatten();
    properties
        .map(|(key, schema)| (key.as_str(), schema))
        .collect()
}

/// Whether the `key` of the table at `path` is true or false; `None` if that table takes no such key.
///
/// Every `false` in a scenario asks this each time that it is resolved, as for each candidate of a search. So the
/// answers are kept.
pub(crate) fn is_a_switch(path: &[String], key: &str) -> Option<bool> {
    thread_local! {
        static KNOWN: RefCell<HashMap<Vec<String>, Option<bool>>> = RefCell::default();
    }
    KNOWN.with_borrow_mut(|known| {
        if known.len() >= MOST_KEPT_ANSWERS {
            known.clear();
        }
        *known
            .entry([path, &[key.to_owned()]].concat())
            .or_insert_with(|| {
                let json_type = &keys(path, None).get(key)?["type"];
                Some(*json_type == "boolean" || *json_type == json!(["boolean", "null"]))
            })
    })
}

/// Whether `path` ends where a name is due, but at a key of the table that the name would head.
pub(crate) fn wants_a_name(path: &[String]) -> bool {
    let Some((last, parent)) = path.split_last() else {
        return false;
    };
    keys(parent, None).is_empty() && keys(path, None).contains_key(last.as_str())
}

/// If a plain value at `path` can also be a table: the key of that table which it sets.
pub(crate) fn short_form(path: &[String]) -> Option<ShortForm> {
    at(path, None).into_iter().find_map(|schema| {
        Some(ShortForm {
            key: schema["x-short-for"].as_str()?,
            keeps_other_keys: schema["x-keeps-other-keys"] == true,
        })
    })
}

pub(crate) struct ShortForm {
    pub key: &'static str,
    /// Whether a plain value that is laid over a table sets only that key, rather than replace the table.
    pub keeps_other_keys: bool,
}

/// The kinds that the table at `path` can be, the default first.
pub(crate) fn kinds(path: &[String]) -> Vec<&'static str> {
    at(path, None).into_iter().filter_map(kind_of).collect()
}

/// What a key or a table means.
pub(crate) fn prose(schema: &Value) -> String {
    schema["description"]
        .as_str()
        .unwrap_or_default()
        .replace('\n', " ")
}

/// The kinds of value that a key takes, in a few words.
pub(crate) fn form(schema: &'static Value) -> String {
    let mut forms = IndexSet::new();
    for choice in choices(schema, None) {
        let is = |kind: &str| choice["type"] == kind || choice["type"][0] == kind;
        match choice["title"].as_str() {
            Some(title @ ("draw" | "jitter" | "answers")) => return title.into(),
            Some(title) => forms.extend([title.to_owned()]),
            None if choice["enum"].is_array() => forms.extend(
                choice["enum"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str)
                    .map(String::from),
            ),
            None if choice["const"].is_string() => {
                forms.extend(choice["const"].as_str().map(String::from))
            }
            None if is("object") => forms.extend(["table".into()]),
            None if is("boolean") => forms.extend(["true, false".into()]),
            None if is("array") => forms.extend(["list".into()]),
            None if forms.is_empty() && is("string") => forms.extend(["text".into()]),
            None if forms.is_empty() && is("integer") => forms.extend(["count".into()]),
            None => {}
        }
    }
    Vec::from_iter(forms).join(", ")
}

/// Whether a table at `path` is one value, such as a draw, whose keys mean nothing apart.
pub(crate) fn is_one_value(path: &[String]) -> bool {
    at(path, None)
        .iter()
        .any(|schema| matches!(schema["title"].as_str(), Some("draw" | "jitter")))
}

/// The schema for editors, which see a file before its presets are worked in.
///
/// So no key is required, a table's `kind` may be unknown, and `false` can remove a block.
pub(crate) fn published() -> Value {
    let mut schema = SCHEMA.clone();
    for (name, definition) in SCHEMA["$defs"].as_object().into_iter().flatten() {
        if definition
            .get("oneOf")
            .is_some_and(|kinds| kind_of(&kinds[0]).is_some())
        {
            schema["$defs"][name] = any_kind(definition);
        }
    }
    let retry_after = schema["$defs"]["RetryAfter"].take();
    let short =
        json!({ "type": "string", "examples": ["seconds", "milliseconds", "date", "none", "1s"] });
    schema["$defs"]["RetryAfter"] = json!({ "anyOf": [short, { "const": 0 }, retry_after] });
    loosen(&mut schema);
    schema
}

fn any_kind(definition: &'static Value) -> Value {
    let all = choices(definition, None);
    let mut meanings: IndexMap<&String, Vec<&Value>> = IndexMap::new();
    for (key, schema) in all
        .iter()
        .filter_map(|schema| schema["properties"].as_object())
        .flatten()
    {
        meanings.entry(key).or_default().push(schema);
    }
    let merged = |schemas: Vec<&Value>| json!({ "description": schemas[0]["description"], "anyOf": schemas });
    let mut properties: Map<_, _> = meanings
        .into_iter()
        .map(|(key, schemas)| (key.clone(), merged(schemas)))
        .collect();
    let kinds: Vec<_> = all.into_iter().filter_map(kind_of).collect();
    properties.insert("kind".into(), json!({ "enum": kinds, "default": kinds[0] }));
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

fn loosen(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(loosen),
        Value::Object(fields) => {
            fields.retain(|key, value| key != "required" && !value.is_null());
            for (key, value) in fields {
                match (key.as_str(), value) {
                    ("properties", Value::Object(properties)) => {
                        properties.values_mut().for_each(allow_false)
                    }
                    ("additionalProperties", entry @ Value::Object(_)) => allow_false(entry),
                    ("default", default) => *default = write(default),
                    (_, other) => loosen(other),
                }
            }
        }
        _ => {}
    }
}

fn allow_false(schema: &mut Value) {
    loosen(schema);
    let description = schema
        .as_object_mut()
        .and_then(|fields| fields.shift_remove("description"));
    *schema = json!({ "anyOf": [schema.take(), { "const": false }] });
    if let Some(description) = description {
        schema["description"] = description;
    }
}
