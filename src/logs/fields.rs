//! The named fields of one record, from its JSON or from the groups of a pattern.

use std::borrow::Cow;

use indexmap::IndexMap;
use regex::Regex;
use serde_json::value::RawValue;

/// An object whose dotted name is longer than this is not looked into, which bounds the recursion.
const LONGEST_PREFIX: usize = 200;

pub(super) type Fields<'a> = IndexMap<String, Cow<'a, str>>;
pub(super) type Object<'a> = IndexMap<Cow<'a, str>, &'a RawValue>;

/// A value's text as written, so that a long number loses no digit.
fn text(value: &RawValue) -> Cow<'_, str> {
    match value.get() {
        "null" => "".into(),
        quoted if quoted.starts_with('"') => serde_json::from_str(quoted).unwrap_or_default(),
        other => other.into(),
    }
}

pub(super) fn object(value: &RawValue) -> Option<Object<'_>> {
    value
        .get()
        .starts_with('{')
        .then(|| serde_json::from_str(value.get()).ok())?
}

pub(super) fn items(value: &RawValue) -> Option<Vec<&RawValue>> {
    value
        .get()
        .starts_with('[')
        .then(|| serde_json::from_str(value.get()).ok())?
}

/// Nested objects give dotted names, such as `http.status`.
pub(super) fn flatten<'a>(prefix: &str, record: Object<'a>, fields: &mut Fields<'a>) {
    for (name, value) in record {
        if prefix.len() < LONGEST_PREFIX
            && let Some(inner) = object(value).or_else(|| pairs(value))
        {
            flatten(&format!("{prefix}{name}."), inner, fields);
        } else {
            fields.insert(
                format!("{prefix}{name}"),
                text(only_text_in(value).unwrap_or(value)),
            );
        }
    }
}

/// A list of names and values, as HAR keeps headers and OpenTelemetry attributes.
fn pairs(list: &RawValue) -> Option<Object<'_>> {
    list.get()
        .strip_prefix('[')?
        .trim_start()
        .strip_prefix('{')?;
    let mut pairs = Object::new();
    for item in items(list)? {
        let pair = object(item)?;
        let name = text(pair.get("name").or(pair.get("key"))?).to_lowercase();
        let value = *pair.get("value")?;
        // OpenTelemetry wraps a value in an object that names its type.
        let wrapped = object(value).and_then(|wrapper| wrapper.into_values().next());
        pairs.insert(name.into(), wrapped.unwrap_or(value));
    }
    Some(pairs)
}

/// Go writes each header as a list.
fn only_text_in(list: &RawValue) -> Option<&RawValue> {
    list.get().strip_prefix("[\"")?;
    match items(list)?[..] {
        [only] => Some(only),
        _ => None,
    }
}

pub(super) fn fields_of(line: &str) -> Result<Fields<'_>, String> {
    let record = serde_json::from_str(line)
        .map_err(|error| format!("not a JSON object, at column {}", error.column()))?;
    let mut fields = Fields::new();
    flatten("", record, &mut fields);
    Ok(fields)
}

pub(super) fn compile(pattern: &str) -> Result<Regex, String> {
    let compiled = Regex::new(pattern)
        .map_err(|error| format!("`pattern` is not a valid regular expression: {error}"))?;
    if compiled.capture_names().flatten().next().is_none() {
        return Err(r"`pattern` has no named group, such as (?<status>\d+)".into());
    }
    Ok(compiled)
}

/// `None` if it does not match. A group that takes no part in the match is empty.
pub(super) fn groups_in<'t>(pattern: &Regex, text: &'t str) -> Option<Fields<'t>> {
    let found = pattern.captures(text)?;
    let group = |name: &str| {
        let text = found.name(name).map_or("", |own| own.as_str());
        (name.to_owned(), text.into())
    };
    Some(pattern.capture_names().flatten().map(group).collect())
}
