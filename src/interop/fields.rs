//! Reading the fields of protocol buffers that are written as JSON or YAML.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::units::Nanos;

pub(super) type Parsed<T> = Result<T, String>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Imported {
    /// As `[policy.NAME]` would have it.
    pub policy: Value,
    /// What the file says that the policy does not.
    pub left_out: Vec<String>,
}

impl Imported {
    pub(crate) fn new() -> Self {
        Self {
            // A proxy or a channel goes by the status alone.
            policy: json!({ "retry_too_large": true }),
            left_out: Vec::new(),
        }
    }

    /// The first of several that each hold a policy. `what` is their plural.
    pub(super) fn first_of<'v>(&mut self, all: &[&'v Value], what: &str) -> Parsed<&'v Value> {
        if all.len() > 1 {
            self.left_out
                .push(format!("the later ones of its {} {what}", all.len()));
        }
        all.first().copied().ok_or(format!("it has no {what}"))
    }

    /// Notes each field of `object` that is not among those that were `read`.
    pub(super) fn note_others(&mut self, object: &Value, read: &[&str]) {
        let keys = object
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys());
        self.left_out.extend(
            keys.filter(|key| !read.contains(&key.as_str()))
                .map(|key| format!("`{key}`")),
        );
    }

    /// A duration of zero turns the key off.
    pub(super) fn set_duration(&mut self, key: &str, duration: Option<Nanos>) {
        if let Some(duration) = duration.filter(|duration| !duration.is_zero()) {
            self.policy[key] = json!(duration);
        }
    }

    /// All three systems cut a call short when its time is up.
    pub(super) fn set_deadline(&mut self, deadline: Option<Nanos>) {
        self.set_duration("deadline", deadline);
        if self.policy.get("deadline").is_some() {
            self.policy["deadline_check"] = "interrupt".into();
        }
    }
}

pub(super) fn duration(object: &Value, key: &str) -> Parsed<Option<Nanos>> {
    let parse = |value: &Value| {
        Nanos::parse(value.as_str().unwrap_or(""))
            .map_err(|_| format!("`{key}` is {value}, which is no duration such as \"0.25s\""))
    };
    object.get(key).map(parse).transpose()
}

/// A number may be written as text.
pub(super) fn number(object: &Value, key: &str) -> Parsed<Option<f64>> {
    let parse = |value: &Value| {
        let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
        number
            .filter(|number| number.is_finite() && *number >= 0.0)
            .ok_or(format!(
                "`{key}` is {value}, which is no number of zero or more"
            ))
    };
    object.get(key).map(parse).transpose()
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// At any depth, in the order of the file.
pub(super) fn objects_with<'v>(value: &'v Value, key: &str) -> Vec<&'v Value> {
    let inner: Vec<&Value> = match value {
        Value::Object(fields) => fields.values().collect(),
        other => items(other).iter().collect(),
    };
    let own = value.get(key).map(|_| value);
    own.into_iter()
        .chain(inner.into_iter().flat_map(|inner| objects_with(inner, key)))
        .collect()
}

/// A field may be spelt `retryPolicy` or `retry_policy`.
pub(super) fn with_snake_case_keys(value: Value) -> Value {
    let snake_case = |key: String| {
        key.chars()
            .flat_map(|c| {
                c.is_ascii_uppercase()
                    .then_some('_')
                    .into_iter()
                    .chain([c.to_ascii_lowercase()])
            })
            .collect::<String>()
    };
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, value)| (snake_case(key), with_snake_case_keys(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(with_snake_case_keys).collect(),
        other => other,
    }
}
