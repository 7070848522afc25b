//! What is wrong with a setting, and where.

use std::fmt;

use serde::de::{self, Expected, Unexpected};
use serde::{Deserialize, Serialize};
use std::ops::Range;

use super::suggest::unknown;

/// Serde passes only text from a nested reader to the one around it. A problem makes that trip as this
/// mark and its JSON.
const NESTED_MARK: char = '\u{1f}';

/// Something wrong with the setting at `path`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Problem {
    pub path: Vec<String>,
    pub message: String,
    pub cause: Cause,
}

/// The kinds of problem that a caller treats in a way of their own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Cause {
    UnknownKey {
        key: String,
        known: Vec<String>,
    },
    /// `found` describes the value that stands where a table is due.
    NotATable {
        found: String,
    },
    /// The mistake is at these `bytes` of the setting's `text`.
    InText {
        text: String,
        bytes: Range<usize>,
    },
    Other,
}

pub(crate) type Checked<T = ()> = Result<T, Problem>;

impl Problem {
    pub fn new(path: Vec<String>, message: impl Into<String>) -> Self {
        Self {
            path,
            message: message.into(),
            cause: Cause::Other,
        }
    }

    pub fn at(key: &str, message: impl Into<String>) -> Self {
        Self::new(vec![key.to_owned()], message)
    }

    pub fn in_text(text: &str, bytes: Range<usize>, message: &str) -> Self {
        Self {
            cause: Cause::InText {
                text: text.to_owned(),
                bytes,
            },
            ..message.into()
        }
    }

    pub fn under(mut self, key: &str) -> Self {
        self.path.insert(0, key.to_owned());
        self
    }

    pub fn into_serde<E: de::Error>(self) -> E {
        let json = serde_json::to_string(&self).expect("a problem is plain data");
        E::custom(format_args!("{NESTED_MARK}{json}"))
    }

    pub(super) fn wrong_type(found: Unexpected, expected: impl fmt::Display) -> Self {
        format!("expected {expected}, but this is {}", describe(found)).into()
    }

    pub(super) fn not_a_table(found: Unexpected) -> Self {
        let cause = Cause::NotATable {
            found: describe(found),
        };
        Self {
            cause,
            ..Self::wrong_type(found, "a table, as in { key = value }")
        }
    }
}

/// In TOML's words rather than serde's.
fn describe(value: Unexpected) -> String {
    match value {
        Unexpected::Seq => "a list".into(),
        Unexpected::Map => "a table".into(),
        Unexpected::Unit => "null".into(),
        other => other.to_string(),
    }
}

impl de::Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        let text = message.to_string();
        let nested = text
            .strip_prefix(NESTED_MARK)
            .and_then(|json| serde_json::from_str(json).ok());
        nested.unwrap_or_else(|| text.into())
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::wrong_type(found, expected)
    }

    fn unknown_variant(value: &str, choices: &'static [&'static str]) -> Self {
        unknown("value", value, choices).into()
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        let message = unknown("key", key, known);
        let known = known.iter().map(|name| (*name).to_owned()).collect();
        Self {
            cause: Cause::UnknownKey {
                key: key.to_owned(),
                known,
            },
            ..message.into()
        }
    }

    fn missing_field(key: &'static str) -> Self {
        format!("needs `{key}`").into()
    }
}

impl std::error::Error for Problem {}

impl From<String> for Problem {
    fn from(message: String) -> Self {
        Self::new(Vec::new(), message)
    }
}

impl From<&str> for Problem {
    fn from(message: &str) -> Self {
        Self::new(Vec::new(), message)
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
