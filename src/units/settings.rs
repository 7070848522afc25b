//! Reading settings with serde, so that every error keeps the path of its key.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_path_to_error::Segment;

/// Serde errors are plain text, so a nested path travels inside the text, split by this.
const PATH_MARK: char = '\u{1f}';

/// Something wrong with the setting at `path`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Problem {
    pub path: Vec<String>,
    pub message: String,
}

pub(crate) type Checked<T = ()> = Result<T, Problem>;

impl Problem {
    pub fn at(key: &str, message: impl Into<String>) -> Self {
        Self::from(message.into()).under(key)
    }

    pub fn under(mut self, key: &str) -> Self {
        self.path.insert(0, key.to_owned());
        self
    }

    pub fn into_serde<E: Error>(self) -> E {
        let path: String = self
            .path
            .iter()
            .map(|key| format!("{key}{PATH_MARK}"))
            .collect();
        E::custom(path + &self.message)
    }
}

impl From<String> for Problem {
    fn from(message: String) -> Self {
        Self {
            path: Vec::new(),
            message,
        }
    }
}

impl From<&str> for Problem {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path.join("."))?;
        }
        f.write_str(&self.message)
    }
}

/// Places the problem of a nested check under the keys that lead to it.
pub(crate) trait Under {
    fn under(self, keys: &[&str]) -> Self;
}

impl<T> Under for Checked<T> {
    fn under(self, keys: &[&str]) -> Self {
        self.map_err(|problem| {
            keys.iter()
                .rev()
                .fold(problem, |inner, key| inner.under(key))
        })
    }
}

pub(crate) fn ensure(holds: bool, key: &str, message: &str) -> Checked {
    if holds {
        Ok(())
    } else {
        Err(Problem::at(key, message))
    }
}

pub(crate) fn read<T: DeserializeOwned>(value: &Value) -> Checked<T> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let outer = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } | Segment::Enum { variant: key } => Some(key.clone()),
            Segment::Unknown => None,
        });
        let text = error.inner().to_string();
        let mut path: Vec<String> = outer
            .chain(text.split(PATH_MARK).map(String::from))
            .collect();
        let message = path.pop().unwrap_or_default();
        Problem { path, message }
    })
}

/// The tree that [`read`] turns back into `setting`. TOML has no null, so unset keys are left out.
pub(crate) fn write<T: Serialize>(setting: &T) -> Value {
    fn drop_nulls(value: &mut Value) {
        match value {
            Value::Object(table) => {
                table.retain(|_, entry| !entry.is_null());
                table.values_mut().for_each(drop_nulls);
            }
            Value::Array(items) => items.iter_mut().for_each(drop_nulls),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(setting).expect("settings have only text keys");
    drop_nulls(&mut value);
    value
}

/// "unknown `what` `name`", with the nearest known name or else the choices.
pub(crate) fn unknown<S: AsRef<str>>(
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = S>,
) -> String {
    let known: Vec<String> = known
        .into_iter()
        .map(|name| name.as_ref().to_owned())
        .collect();
    let lower = name.to_lowercase();
    let likeness = |other: &String| {
        let within =
            other.len() > 2 && lower.len() > 2 && (lower.contains(other) || other.contains(&lower));
        strsim::normalized_damerau_levenshtein(&lower, other) + if within { 0.4 } else { 0.0 }
    };
    let nearest = known
        .iter()
        .rev()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let name = name.escape_debug();
    match nearest {
        Some(near) if likeness(near) >= 0.55 => {
            format!("unknown {what} `{name}`; did you mean `{near}`?")
        }
        Some(_) => format!(
            "unknown {what} `{name}`; the choices are {}",
            known.join(", ")
        ),
        None => format!("unknown {what} `{name}`; there is none here"),
    }
}

/// The schema of a key that holds a policy's name or table. Actors leave it to the scenario to read.
pub(crate) fn policy_reference(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "anyOf": [{ "title": "name", "type": "string" }, { "$ref": "#/$defs/Policy" }] })
}

/// Gives serde and schema support to a type with its own `read` and `write`.
macro_rules! setting {
    ([$($generics:tt)*] $type:ty, |$generator:pat_param| $schema:tt) => {
        impl<'de, $($generics)*> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let value = <serde_json::Value as serde::Deserialize>::deserialize(from)?;
                Self::read(&value).map_err($crate::units::settings::Problem::into_serde)
            }
        }
        impl<$($generics)*> serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(&self.write(), to)
            }
        }
        impl<$($generics)*> schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }
            fn schema_name() -> std::borrow::Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }
            fn json_schema($generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
    ($type:ty, |$generator:pat_param| $schema:tt) => {
        $crate::units::settings::setting!([] $type, |$generator| $schema);
    };
}
pub(crate) use setting;

/// Declares the algorithms that a table's `kind` chooses between. The first is the default.
///
/// The enum dereferences to the trait that all of them implement.
macro_rules! kinds {
    ($enum:ident: $trait:ident { $($name:literal => $variant:ident($settings:ty),)+ }) => {
        #[derive(Clone, Debug, serde::Serialize, schemars::JsonSchema)]
        #[serde(tag = "kind")]
        pub(crate) enum $enum {
            $(#[serde(rename = $name)] $variant($settings),)+
        }

        impl std::ops::Deref for $enum {
            type Target = dyn $trait;

            #[inline(always)]
            fn deref(&self) -> &Self::Target {
                match self {
                    $(Self::$variant(settings) => settings,)+
                }
            }
        }

        // A derived tagged enum would lose the path of a faulty key.
        impl<'de> serde::Deserialize<'de> for $enum {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                use $crate::units::settings::{Problem, read, unknown};
                let names = [$($name),+];
                let mut table: serde_json::Map<_, _> = serde::Deserialize::deserialize(from)?;
                let kind = table.shift_remove("kind").unwrap_or(names[0].into());
                let rest = serde_json::Value::Object(table);
                match kind.as_str().unwrap_or(&kind.to_string()) {
                    $($name => read(&rest).map(Self::$variant),)+
                    other => Err(Problem::at("kind", unknown("kind", other, names))),
                }
                .map_err(Problem::into_serde)
            }
        }
    };
}
pub(crate) use kinds;

/// A list that may be written as its only element.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Several<T>(pub Vec<T>);

impl<T> Default for Several<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> std::ops::Deref for Several<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Several<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(from)?;
        let items = if value.is_array() {
            read(&value)
        } else {
            read(&value).map(|one| vec![one])
        };
        items.map(Self).map_err(Problem::into_serde)
    }
}

impl<T: Serialize> Serialize for Several<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match &self[..] {
            [only] => only.serialize(to),
            all => all.serialize(to),
        }
    }
}

impl<T: JsonSchema> JsonSchema for Several<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Several{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = generator.subschema_for::<T>();
        json_schema!({ "anyOf": [one, { "type": "array", "items": one }] })
    }
}
