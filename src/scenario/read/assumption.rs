//! One entry of `[assumed]`: a value that is a guess.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::settings::{Checked, Problem, ensure, read, setting};

/// In place of a list: the range that retrystorm gives its own guesses of this key.
const USUAL: &str = "usual";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Assumption {
    /// A few words on what is assumed, or where the value comes from.
    pub why: String,
    pub range: Range,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Range {
    None,
    /// It is worked out when every other key is known.
    Usual,
    /// The ends of a range of quantities, or else each value that the key could have.
    Values(Vec<Value>),
}

setting!(Assumption, |_| {
    "anyOf": [
        { "type": "string" },
        {
            "type": "object",
            "properties": {
                "why": { "type": "string", "description": "What is assumed, or where the value comes from." },
                "range": {
                    "anyOf": [{ "type": "array" }, { "const": USUAL }],
                    "description": "The least and the most that it could be, as in `[8, 12]`, or each value that it could have. Reports say whether their verdict holds throughout."
                }
            },
            "additionalProperties": false
        }
    ]
});

impl Assumption {
    pub fn plain(why: String) -> Self {
        Self {
            why,
            range: Range::None,
        }
    }

    pub fn with_usual_range(why: String) -> Self {
        Self {
            why,
            range: Range::Usual,
        }
    }

    /// Whether a table under `[assumed]` is one of these, rather than a step on the way to a key.
    pub fn is_one(table: &Value) -> bool {
        table.get("why").is_some() || table.get("range").is_some()
    }

    fn read(value: &Value) -> Checked<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Table {
            #[serde(default)]
            why: String,
            range: Option<Value>,
        }
        if let Some(why) = value.as_str() {
            return Ok(Self::plain(why.to_owned()));
        }
        if !value.is_object() {
            return Err("expected a few words, or a table such as { why = \"from a load test\", range = [8, 12] }".into());
        }
        let Table { why, range } = read(value)?;
        let range = match range {
            None => Range::None,
            Some(word) if word == USUAL => Range::Usual,
            Some(Value::Array(values)) => {
                ensure(
                    values.iter().any(|value| *value != values[0]),
                    "range",
                    "needs two different values, as in [8, 12]",
                )?;
                ensure(
                    values.len() <= 12,
                    "range",
                    "is past the limit of 12 values",
                )?;
                Range::Values(values)
            }
            Some(_) => {
                return Err(Problem::at(
                    "range",
                    "expected the least and the most that it could be, as in [8, 12]",
                ));
            }
        };
        Ok(Self { why, range })
    }

    pub fn write(&self) -> Value {
        match &self.range {
            Range::None => self.why.as_str().into(),
            Range::Usual => json!({ "why": self.why, "range": USUAL }),
            Range::Values(values) => json!({ "why": self.why, "range": values }),
        }
    }
}
