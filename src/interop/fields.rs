//! One field of a config, with the path by which messages name it.

use serde_json::Value;

use crate::units::Nanos;

pub(super) type Parsed<T> = Result<T, String>;

/// A field that the file leaves out is null, and so is everything below it.
#[derive(Clone)]
pub(super) struct Field<'v> {
    pub value: &'v Value,
    /// Spelt as the file does. It has no numbers, so a name that was accepted stays right when a list is reordered.
    pub path: String,
    /// Where it is in its file, or would be, such as `/0/spec/http/2`. The first step is the document.
    pub pointer: String,
}

/// Protocol buffers take `retryPolicy` and `retry_policy` alike, and Spring takes `retry-policy` too.
pub(super) fn is_same_key(one: &str, other: &str) -> bool {
    fn letters(key: &str) -> impl Iterator<Item = u8> {
        let bytes = key.bytes().filter(|byte| !b"_-".contains(byte));
        bytes.map(|byte| byte.to_ascii_lowercase())
    }
    letters(one).eq(letters(other))
}

impl<'v> Field<'v> {
    pub fn root(value: &'v Value) -> Self {
        Self {
            value,
            path: String::new(),
            pointer: String::new(),
        }
    }

    /// The same field, where the paths of those below it start with `path`.
    pub fn called(&self, path: &str) -> Self {
        Self {
            value: self.value,
            path: path.to_owned(),
            pointer: self.pointer.clone(),
        }
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    /// This field if it is set, and otherwise `other`.
    pub fn or(self, other: Self) -> Self {
        if self.is_set() { self } else { other }
    }

    /// `keys` may be several, with dots between them.
    pub fn get(&self, keys: &str) -> Self {
        keys.split('.').fold(self.clone(), |table, key| {
            let mut entries = table.value.as_object().into_iter().flatten();
            let found = entries.find(|(own, _)| is_same_key(own, key));
            let (key, value) = found.map_or((key, &Value::Null), |(own, value)| (own, value));
            table.child(key, value)
        })
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'v str, Self)> {
        let entries = self.value.as_object().into_iter().flatten();
        entries.map(|(key, value)| (key.as_str(), self.child(key, value)))
    }

    pub fn path_of(&self, key: &str) -> String {
        if self.path.is_empty() {
            key.to_owned()
        } else {
            format!("{}.{key}", self.path)
        }
    }

    pub fn items(&self) -> Parsed<Vec<Self>> {
        let item = |(index, value)| Self {
            value,
            path: self.path.clone(),
            pointer: format!("{}/{index}", self.pointer),
        };
        let items = self.read("a list", |value| value.as_array())?;
        Ok(items.into_iter().flatten().enumerate().map(item).collect())
    }

    pub fn text(&self) -> Parsed<Option<&'v str>> {
        self.read("text", Value::as_str)
    }

    /// A name, which YAML takes for a number if it has only digits.
    pub fn name(&self) -> Option<String> {
        match self.value {
            Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        }
    }

    pub fn flag(&self) -> Parsed<Option<bool>> {
        self.read("true or false", |value| {
            value.as_bool().or_else(|| value.as_str()?.parse().ok())
        })
    }

    /// It may be written as text.
    pub fn number(&self) -> Parsed<Option<f64>> {
        self.read("a number of zero or more", |value| {
            let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
            number.filter(|number| number.is_finite() && *number >= 0.0)
        })
    }

    pub fn count(&self) -> Parsed<Option<u64>> {
        self.read("a whole number of zero or more", |value| {
            let count = value.as_u64().or_else(|| value.as_str()?.parse().ok());
            count.filter(|count| *count <= u32::MAX.into())
        })
    }

    /// As protocol buffers and Go write it.
    pub fn duration(&self) -> Parsed<Option<Nanos>> {
        self.read("a duration such as \"0.25s\"", |value| {
            Nanos::parse(value.as_str()?).ok()
        })
    }

    /// `None` if it is not set, and an error if `parse` finds that it is not what is `expected`.
    pub fn read<T>(
        &self,
        expected: &str,
        parse: impl Fn(&'v Value) -> Option<T>,
    ) -> Parsed<Option<T>> {
        let found = match self.value {
            Value::Null => return Ok(None),
            // What is inside may be a secret.
            Value::Object(_) => "a table".into(),
            Value::Array(_) => "a list".into(),
            other => other.to_string(),
        };
        let message = || format!("`{}` should be {expected}, but is {found}", self.path);
        parse(self.value).map(Some).ok_or_else(message)
    }

    pub fn required<T>(&self, read: impl Fn(&Self) -> Parsed<Option<T>>) -> Parsed<T> {
        read(self)?.ok_or_else(|| format!("`{}` is missing", self.path))
    }

    pub fn child(&self, key: &str, value: &'v Value) -> Self {
        Self {
            value,
            path: self.path_of(key),
            pointer: format!("{}/{key}", self.pointer),
        }
    }
}
