//! A scenario that is written as JSON.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// Where each key and each element of a list stands in a text, by its path.
pub(super) type Spans = HashMap<Vec<String>, Range<usize>>;

/// What is wrong with a text, and at which bytes.
pub(super) struct Flaw {
    pub bytes: Range<usize>,
    pub message: String,
}

/// The tree that `text` holds. A key whose value is `null` is left out, as is the editor's `$schema`.
pub(crate) fn parse(text: &str) -> Result<(Value, Spans), Flaw> {
    // This first pass finds any slip of syntax, and bounds the depth for the second.
    serde_json::from_str::<Value>(text).map_err(|error| syntax_flaw(text, &error))?;
    let mut reader = JsonReader {
        text,
        spans: Spans::new(),
    };
    let mut tree = reader.value(text.trim(), &mut Vec::new())?;
    if let Some(table) = tree.as_object_mut() {
        table.shift_remove("$schema");
    }
    Ok((tree, reader.spans))
}

fn syntax_flaw(text: &str, error: &serde_json::Error) -> Flaw {
    let earlier_lines = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1));
    let line_start: usize = earlier_lines.map(str::len).sum();
    let start = line_start + error.column().saturating_sub(1);
    Flaw {
        bytes: start..start,
        message: format!("this is not JSON: {error}"),
    }
}

struct JsonReader<'t> {
    /// It is known to be JSON.
    text: &'t str,
    spans: Spans,
}

impl<'t> JsonReader<'t> {
    /// Reads the value that is this `part` of the text.
    fn value(&mut self, part: &'t str, path: &mut Vec<String>) -> Result<Value, Flaw> {
        if part.starts_with('{') {
            self.table(part, path)
        } else if part.starts_with('[') {
            self.list(part, path)
        } else {
            Ok(known_json(part))
        }
    }

    fn table(&mut self, part: &'t str, path: &mut Vec<String>) -> Result<Value, Flaw> {
        let mut table = Map::new();
        for (written_key, value) in known_json::<Entries>(part).0 {
            let key: String = known_json(written_key.get());
            let mut bytes = self.bytes_of(written_key.get());
            if !value.get().starts_with('{') && !value.get().contains('\n') {
                bytes.end = self.bytes_of(value.get()).end;
            }
            path.push(key.clone());
            if self.spans.insert(path.clone(), bytes.clone()).is_some() {
                return Err(Flaw {
                    bytes,
                    message: format!("`{key}` is given twice"),
                });
            }
            let value = self.value(value.get(), path)?;
            path.pop();
            if !value.is_null() {
                table.insert(key, value);
            }
        }
        Ok(table.into())
    }

    fn list(&mut self, part: &'t str, path: &mut Vec<String>) -> Result<Value, Flaw> {
        let mut list = Vec::new();
        for item in known_json::<Vec<&RawValue>>(part) {
            let bytes = self.bytes_of(item.get());
            if item.get() == "null" {
                return Err(Flaw {
                    bytes,
                    message: "a list cannot hold `null`".into(),
                });
            }
            path.push(list.len().to_string());
            self.spans.insert(path.clone(), bytes);
            list.push(self.value(item.get(), path)?);
            path.pop();
        }
        Ok(list.into())
    }

    fn bytes_of(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }
}

fn known_json<'t, T: Deserialize<'t>>(part: &'t str) -> T {
    serde_json::from_str(part).expect("the whole text was read before")
}

/// An object's keys and values as they are written. A map would hide a key that is given twice.
struct Entries<'t>(Vec<(&'t RawValue, &'t RawValue)>);

impl<'t> Deserialize<'t> for Entries<'t> {
    fn deserialize<D: Deserializer<'t>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'t> Visitor<'t> for Entries<'t> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'t>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some(entry) = object.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
