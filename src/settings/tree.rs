//! Between typed settings and a tree of values.

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Error, IntoDeserializer, MapAccess, SeqAccess, Unexpected,
    Visitor,
};
use serde::{Deserializer, Serialize, forward_to_deserialize_any};
use serde_json::{Map, Value};

use super::problem::{Checked, Problem};

pub(crate) fn read<T: DeserializeOwned>(value: &Value) -> Checked<T> {
    T::deserialize(ValueReader(value))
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

/// Reads a value as `serde_json` does, but fails with a [`Problem`] that has the path of its key.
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
}

struct TableEntries<'a> {
    rest: serde_json::map::Iter<'a>,
    /// The entry whose key has just been read.
    current: Option<(&'a String, &'a Value)>,
}

fn entries(table: &Map<String, Value>) -> TableEntries<'_> {
    TableEntries {
        rest: table.iter(),
        current: None,
    }
}

impl<'a> MapAccess<'a> for TableEntries<'a> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Checked<Option<S::Value>> {
        self.current = self.rest.next();
        let Some((key, _)) = self.current else {
            return Ok(None);
        };
        match seed.deserialize(BorrowedStrDeserializer::<Problem>::new(key)) {
            Ok(read) => Ok(Some(read)),
            Err(problem) => Err(problem.under(key)),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Checked<S::Value> {
        let (key, value) = self.current.expect("serde reads a key before its value");
        seed.deserialize(ValueReader(value))
            .map_err(|problem| problem.under(key))
    }
}

struct Items<'a> {
    all: &'a [Value],
    read: usize,
}

impl<'a> SeqAccess<'a> for Items<'a> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Checked<Option<S::Value>> {
        let index = self.read;
        let Some(item) = self.all.get(index) else {
            return Ok(None);
        };
        self.read += 1;
        match seed.deserialize(ValueReader(item)) {
            Ok(read) => Ok(Some(read)),
            Err(problem) => Err(problem.under(&index.to_string())),
        }
    }
}

fn visit_list<'a, V: Visitor<'a>>(all: &'a [Value], visitor: V) -> Checked<V::Value> {
    let mut items = Items { all, read: 0 };
    let value = visitor.visit_seq(&mut items)?;
    if items.read < all.len() {
        return Err(Problem::invalid_length(
            all.len(),
            &&*format!("a list of {}", items.read),
        ));
    }
    Ok(value)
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
            Value::Array(items) => visit_list(items, visitor),
            Value::Object(table) => visitor.visit_map(entries(table)),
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
        let flag = self.0.as_bool();
        visitor.visit_bool(flag.ok_or_else(|| Problem::wrong_type(self.found(), "true or false"))?)
    }

    fn deserialize_u64<V: Visitor<'a>>(self, visitor: V) -> Checked<V::Value> {
        let number = self.0.as_u64();
        visitor
            .visit_u64(number.ok_or_else(|| Problem::wrong_type(self.found(), "a whole number"))?)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Checked<V::Value> {
        match self.0 {
            Value::Array(items) => visit_list(items, visitor),
            _ => Err(Problem::wrong_type(self.found(), "a list")),
        }
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Checked<V::Value> {
        match self.0 {
            Value::Object(table) => visitor.visit_map(entries(table)),
            _ => Err(Problem::not_a_table(self.found())),
        }
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Checked<V::Value> {
        match self.0 {
            // Serde also reads a struct from the list of its values.
            Value::Array(items) => visit_list(items, visitor),
            _ => self.deserialize_map(visitor),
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
