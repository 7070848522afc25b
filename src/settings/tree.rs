//! Between typed settings and a tree of values.

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, IntoDeserializer, Unexpected, Visitor};
use serde::{Deserializer, Serialize, forward_to_deserialize_any};
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

use super::problem::{Checked, Problem};

pub(crate) fn read<T: DeserializeOwned>(value: &Value) -> Checked<T> {
    serde_path_to_error::deserialize(ValueReader(value)).map_err(|error| {
        let keys = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } | Segment::Enum { variant: key } => Some(key.clone()),
            Segment::Unknown => None,
        });
        let outer: Vec<String> = keys.collect();
        let mut problem = error.into_inner();
        problem.path.splice(..0, outer);
        problem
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

/// Reads a value as `serde_json` does, but fails with a [`Problem`] rather than with bare text.
#[derive(Clone, Copy)]
struct ValueReader<'a>(&'a Value);

impl<'a> ValueReader<'a> {
    fn found(self) -> Unexpected<'a> {
        match self.0 {
            Value::Null => Unexpected::Unit,
            Value::Bool(flag) => Unexpected::Bool(*flag),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(whole), _) => Unexpected::Unsigned(whole),
                (None, Some(negative)) => Unexpected::Signed(negative),
                (None, None) => Unexpected::Float(number.as_f64().unwrap_or(f64::NAN)),
            },
            Value::String(text) => Unexpected::Str(text),
            Value::Array(_) => Unexpected::Seq,
            Value::Object(_) => Unexpected::Map,
        }
    }

    /// Reads the value if it `fits`, and otherwise says what was `expected`.
    fn expect<V: Visitor<'a>>(self, fits: bool, expected: &str, visitor: V) -> Checked<V::Value> {
        if fits {
            self.deserialize_any(visitor)
        } else {
            Err(Problem::wrong_type(self.found(), expected))
        }
    }
}

fn entries(
    table: &Map<String, Value>,
) -> MapDeserializer<'_, impl Iterator<Item = (&str, ValueReader<'_>)>, Problem> {
    MapDeserializer::new(
        table
            .iter()
            .map(|(key, value)| (key.as_str(), ValueReader(value))),
    )
}

impl<'a> IntoDeserializer<'a, Problem> for ValueReader<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'a> Deserializer<'a> for ValueReader<'a> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Checked<V::Value> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(whole), _) => visitor.visit_u64(whole),
                (None, Some(negative)) => visitor.visit_i64(negative),
                (None, None) => visitor.visit_f64(number.as_f64().unwrap_or(f64::NAN)),
            },
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::Array(items) => {
                SeqDeserializer::new(items.iter().map(ValueReader)).deserialize_any(visitor)
            }
            Value::Object(table) => entries(table).deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Checked<V::Value> {
        if self.0.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Checked<V::Value> {
        self.expect(self.0.is_boolean(), "true or false", visitor)
    }

    fn deserialize_u64<V: Visitor<'a>>(self, visitor: V) -> Checked<V::Value> {
        self.expect(self.0.is_u64(), "a whole number", visitor)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Checked<V::Value> {
        self.expect(self.0.is_array(), "a list", visitor)
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Checked<V::Value> {
        if self.0.is_object() {
            self.deserialize_any(visitor)
        } else {
            Err(Problem::not_a_table(self.found()))
        }
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Checked<V::Value> {
        // Serde also reads a struct from the list of its values.
        if self.0.is_array() {
            self.deserialize_any(visitor)
        } else {
            self.deserialize_map(visitor)
        }
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Checked<V::Value> {
        match self.0 {
            Value::String(name) => visitor.visit_enum(name.as_str().into_deserializer()),
            Value::Object(table) if table.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(entries(table)))
            }
            _ => Err(Problem::wrong_type(self.found(), "a name in quotes")),
        }
    }

    forward_to_deserialize_any! {
        <V: Visitor<'a>>
        i8 i16 i32 i64 u8 u16 u32 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct tuple tuple_struct identifier ignored_any
    }
}

/// Says of each policy and server in a `scenario` that has no `use` that it starts from nothing. Every key of such
/// a table is written out, so a preset must not bring back a block that it lacks.
pub(crate) fn mark_written_out(scenario: &mut Value) {
    let mut tables = Vec::new();
    for (block, value) in scenario.as_object_mut().into_iter().flatten() {
        match (block.as_str(), value) {
            ("server", server) => tables.push(server),
            ("policy" | "service", Value::Object(named)) => tables.extend(named.values_mut()),
            _ => {}
        }
    }
    for table in tables.into_iter().filter_map(Value::as_object_mut) {
        if !table.contains_key("use") {
            table.shift_insert(0, "use".into(), false.into());
        }
    }
}
