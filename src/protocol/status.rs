//! HTTP statuses, and the failures that have none.

use std::fmt;
use std::ops::RangeInclusive;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::settings::{Checked, Problem, Several, Under, read, setting, unknown, write};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Status(pub u16);

impl Status {
    /// The client stopped waiting.
    pub const TIMEOUT: Self = Self(0);
    /// The client's own breaker, throttle or pool sent nothing.
    pub const REFUSED: Self = Self(1);
    pub const OK: Self = Self(200);
    pub const CONFLICT: Self = Self(409);
    pub const TOO_MANY: Self = Self(429);
    pub const UNAVAILABLE: Self = Self(503);
    pub const GATEWAY_TIMEOUT: Self = Self(504);
    pub const OVERLOADED: Self = Self(529);
    /// It never reached the server. This and the next follow 599, so that `5xx` is one range.
    pub const CONNECT: Self = Self(600);
    /// The connection broke under it.
    pub const RESET: Self = Self(601);
    /// As in Envoy, `5xx` includes the failures of a connection.
    pub const SERVER_ERRORS: RangeInclusive<u16> = 500..=Self::RESET.0;
    /// Every status is below this.
    pub const END: usize = 602;

    /// The answer that a metric's name or a trace calls so.
    pub fn named(name: &str) -> Option<Self> {
        let mut without_a_number = [Self::REFUSED, Self::CONNECT, Self::RESET].into_iter();
        (without_a_number.find(|status| status.to_string() == name)).or(name.parse().ok().map(Self))
    }

    pub fn is_a_connection_failure(self) -> bool {
        matches!(self, Self::CONNECT | Self::RESET)
    }

    pub fn too_many() -> Self {
        Self::TOO_MANY
    }

    pub fn unavailable() -> Self {
        Self::UNAVAILABLE
    }

    pub fn asks_to_slow_down(self) -> bool {
        matches!(self, Self::TOO_MANY | Self::UNAVAILABLE | Self::OVERLOADED)
    }

    fn read(value: &Value) -> Checked<Self> {
        match value.as_u64().or_else(|| value.as_str()?.parse().ok()) {
            Some(code @ 400..600) => Ok(Self(code as u16)),
            _ => Err(format!("expected a status from 400 to 599, but this is {value}").into()),
        }
    }

    fn write(&self) -> u16 {
        self.0
    }
}
setting!(Status, |_| { "title": "status", "type": "integer", "minimum": 400, "maximum": 599 });

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::TIMEOUT => f.pad("timeout"),
            Self::REFUSED => f.pad("refused"),
            Self::CONNECT => f.pad("connect"),
            Self::RESET => f.pad("reset"),
            Self(code) => code.fmt(f),
        }
    }
}

/// One status, or a named class of them.
#[derive(Clone, Debug, PartialEq)]
struct StatusRange(RangeInclusive<u16>);

impl StatusRange {
    const NAMED: [(&str, RangeInclusive<u16>); 6] = [
        ("4xx", 400..=499),
        ("5xx", Status::SERVER_ERRORS),
        ("timeout", 0..=0),
        ("refused", 1..=1),
        ("connect", Status::CONNECT.0..=Status::CONNECT.0),
        ("reset", Status::RESET.0..=Status::RESET.0),
    ];

    fn read(value: &Value) -> Checked<Self> {
        match value.as_str().filter(|text| text.parse::<u16>().is_err()) {
            None => Status::read(value).map(|Status(code)| Self(code..=code)),
            Some(text) => match Self::NAMED
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(text))
            {
                Some((_, range)) => Ok(Self(range.clone())),
                None => {
                    Err(unknown("class of answer", text, Self::NAMED.map(|(name, _)| name)).into())
                }
            },
        }
    }

    fn write(&self) -> Value {
        let named = Self::NAMED.iter().find(|(_, range)| *range == self.0);
        named.map_or((*self.0.start()).into(), |(name, _)| (*name).into())
    }
}
setting!(StatusRange, |_| {
    "anyOf": [{ "type": "integer", "minimum": 400, "maximum": 599 }, { "enum": StatusRange::NAMED.map(|(name, _)| name) }]
});

impl fmt::Display for StatusRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.write().to_string().trim_matches('"'))
    }
}

/// A set of answers, such as `[429, "5xx", "timeout"]`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Statuses {
    classes: Vec<StatusRange>,
    bits: [u64; Status::END.div_ceil(64)],
}

impl Statuses {
    pub fn of(ranges: impl IntoIterator<Item = RangeInclusive<u16>>) -> Self {
        let mut set = Self {
            classes: ranges.into_iter().map(StatusRange).collect(),
            ..Self::default()
        };
        for code in set.classes.iter().flat_map(|class| class.0.clone()) {
            set.bits[usize::from(code / 64)] |= 1 << (code % 64);
        }
        set
    }

    #[inline]
    pub fn contains(&self, Status(code): Status) -> bool {
        self.bits[usize::from(code / 64)] >> (code % 64) & 1 == 1
    }

    pub fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    fn read(value: &Value) -> Checked<Self> {
        let classes: Several<StatusRange> = read(value)?;
        Ok(Self::of(classes.0.into_iter().map(|class| class.0)))
    }

    fn write(&self) -> &[StatusRange] {
        &self.classes
    }
}
setting!(Statuses, |generator| { "title": "answers", "anyOf": [generator.subschema_for::<Several<StatusRange>>()] });

impl fmt::Display for Statuses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .classes
                .iter()
                .map(StatusRange::to_string)
                .collect::<Vec<_>>()
                .join(", "),
        )
    }
}

/// A value that may differ by answer, such as `{ default = "50ms", 429 = "1s" }`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ByStatus<T> {
    pub default: T,
    /// Narrowest first, so that 503 wins over 5xx.
    special: Vec<(StatusRange, T)>,
}

impl<T> From<T> for ByStatus<T> {
    fn from(default: T) -> Self {
        Self {
            default,
            special: Vec::new(),
        }
    }
}

impl<T: Copy + Serialize + DeserializeOwned> ByStatus<T> {
    #[inline(always)]
    pub fn get(&self, status: Status) -> T {
        let special = self
            .special
            .iter()
            .find(|(class, _)| class.0.contains(&status.0));
        special.map_or(self.default, |(_, value)| *value)
    }

    pub fn values(&self) -> impl Iterator<Item = T> {
        self.special
            .iter()
            .map(|(_, value)| *value)
            .chain([self.default])
    }

    fn read(value: &Value) -> Checked<Self> {
        if !value.is_object() {
            return read::<T>(value).map(Self::from);
        }
        let mut values: IndexMap<String, T> = read(value)?;
        let default = values
            .shift_remove("default")
            .ok_or(Problem::from("needs a `default` for the other answers"))?;
        let mut special = Vec::new();
        for (name, value) in values {
            special.push((
                StatusRange::read(&name.as_str().into()).under(&[&name])?,
                value,
            ));
        }
        special.sort_by_key(|(class, _)| class.0.len());
        Ok(Self { default, special })
    }

    fn write(&self) -> Value {
        if self.special.is_empty() {
            return write(&self.default);
        }
        let special = self
            .special
            .iter()
            .map(|(class, value)| (class.to_string(), write(value)));
        [("default".to_owned(), write(&self.default))]
            .into_iter()
            .chain(special)
            .collect()
    }
}
setting!([T: Copy + Serialize + DeserializeOwned + JsonSchema] ByStatus<T>, |generator| {
    "anyOf": [
        generator.subschema_for::<T>(),
        { "title": "table by answer", "x-short-for": "default", "type": "object", "additionalProperties": generator.subschema_for::<T>() }
    ]
});

impl<T: fmt::Display> fmt::Display for ByStatus<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.special.is_empty() {
            return self.default.fmt(f);
        }
        f.write_str("[")?;
        for (class, value) in &self.special {
            write!(f, "{value} after {class}, ")?;
        }
        write!(f, "else {}]", self.default)
    }
}
