//! Instants and durations in whole nanoseconds.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};
use std::time::Duration;

use serde_json::Value;

use crate::settings::{Checked, setting};

/// A duration, or an instant counted from the start of a trial. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Nanos(pub u64);

impl Nanos {
    pub const ZERO: Self = Self(0);
    pub const MILLISECOND: Self = Self(1_000_000);
    pub const SECOND: Self = Self(1_000_000_000);
    /// The longest duration that a scenario may name: 100 years.
    pub const LONGEST: Self = Self::secs(36_500 * 86_400);
    pub const NEVER: Self = Self(u64::MAX);

    pub const fn secs(seconds: u64) -> Self {
        Self(seconds.saturating_mul(Self::SECOND.0))
    }

    /// Rounds to the nearest nanosecond; negative values become zero.
    #[inline]
    pub fn from_f64(nanos: f64) -> Self {
        // Through `i64`, which converts in one instruction and still saturates far past `LONGEST`.
        Self(((nanos + 0.5) as i64).max(0) as u64)
    }

    pub fn from_secs_f64(seconds: f64) -> Self {
        Self::from_f64(seconds * 1e9)
    }

    #[inline]
    pub fn as_f64(self) -> f64 {
        self.0 as f64
    }

    pub fn as_secs(self) -> f64 {
        self.as_f64() / 1e9
    }

    #[inline]
    pub fn is_zero(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn times(self, count: u64) -> Self {
        Self(self.0.saturating_mul(count))
    }

    pub fn floor_to(self, step: Self) -> Self {
        Self(self.0 - self.0 % step.0)
    }

    pub fn ceil_to(self, step: Self) -> Self {
        step.times(self.0.div_ceil(step.0))
    }

    /// A round duration that is at least a tenth longer, to suggest as a horizon.
    pub fn with_room_to_spare(self) -> Self {
        let longer = self + Self(self.0 / 10);
        let mut steps = [86_400, 3_600, 60].map(Self::secs).into_iter();
        let step = steps.find(|step| *step <= longer).unwrap_or(Self::SECOND);
        longer.ceil_to(step).min(Self::LONGEST)
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if let Ok(number) = text.parse::<f64>()
            && number != 0.0
            && number.is_sign_positive()
            && number.is_finite()
        {
            return Err(format!(
                "{text} needs a unit, such as \"{text}s\" or \"{text}ms\""
            ));
        }
        if text.starts_with('-') {
            return Err(format!(
                "a duration cannot be negative, but this is {text:?}"
            ));
        }
        if text
            .split(|c: char| !c.is_alphabetic())
            .any(|unit| unit == "M")
        {
            return Err(format!(
                "{text:?} is ambiguous: write `m` for minutes, or days as `30d`"
            ));
        }
        // humantime panics where a sum of parts just overflows, which takes a very long number.
        if text
            .split(|c: char| c.is_alphabetic() || c == '.')
            .any(|part| part.bytes().filter(u8::is_ascii_digit).count() > 18)
        {
            return Err(format!("{text:?} has too many digits"));
        }
        let zero = if text.starts_with('.') { "0" } else { "" };
        let duration = humantime::parse_duration(&format!("{zero}{}", text.to_lowercase()))
            .map_err(|_| {
                format!("{text:?} is not a duration such as \"500ms\", \"1.5s\" or \"1m30s\"")
            })?;
        match Self::from(duration) {
            nanos if nanos <= Self::LONGEST => Ok(nanos),
            _ => Err(format!("{text:?} is past the limit of 100 years")),
        }
    }

    fn read(value: &Value) -> Checked<Self> {
        match value {
            Value::String(text) => Ok(Self::parse(text)?),
            Value::Number(number) if number.as_f64() == Some(0.0) => Ok(Self::ZERO),
            Value::Number(number) => Ok(Self::parse(&number.to_string())?),
            _ => Err("expected a duration such as \"500ms\"".into()),
        }
    }

    fn write(&self) -> String {
        self.to_string()
    }
}
setting!(Nanos, |_| { "title": "duration", "anyOf": [{ "type": "string" }, { "const": 0 }] });

impl fmt::Display for Nanos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (seconds, least, unit) in [(86_400, 2, "d"), (3_600, 1, "h"), (60, 2, "m")] {
            let step = Self::secs(seconds).0;
            if self.0 >= least * step && self.0.is_multiple_of(step) {
                return write!(f, "{}{unit}", self.0 / step);
            }
        }
        let (digits, unit) = match self.0 {
            1..1_000 => (0, "ns"),
            1_000..1_000_000 => (3, "us"),
            1_000_000..1_000_000_000 => (6, "ms"),
            _ => (9, "s"),
        };
        write!(f, "{}{unit}", super::number::decimal(self.0, digits))
    }
}

impl From<Duration> for Nanos {
    fn from(duration: Duration) -> Self {
        Self(u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX))
    }
}

impl From<Nanos> for Duration {
    fn from(nanos: Nanos) -> Self {
        Self::from_nanos(nanos.0)
    }
}

impl Add for Nanos {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Nanos {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Nanos {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// A duration above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Period(pub Nanos);

impl Period {
    pub const fn secs(seconds: u64) -> Self {
        Self(Nanos::secs(seconds))
    }

    fn read(value: &Value) -> Checked<Self> {
        match Nanos::read(value)? {
            Nanos::ZERO => Err("must be longer than zero".into()),
            nanos => Ok(Self(nanos)),
        }
    }

    fn write(&self) -> Nanos {
        self.0
    }
}
setting!(Period, |_| { "title": "duration", "type": "string" });

/// How far a clock runs ahead, or behind if negative, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Skew(i64);

impl Skew {
    pub fn shift(self, instant: Nanos) -> Nanos {
        Nanos(instant.0.saturating_add_signed(self.0))
    }

    fn read(value: &Value) -> Checked<Self> {
        let Some(text) = value.as_str().map(str::trim) else {
            return Nanos::read(value).map(|nanos| Self(nanos.0 as i64));
        };
        let size = Nanos::parse(text.strip_prefix(['-', '+']).unwrap_or(text))?.0 as i64;
        Ok(Self(if text.starts_with('-') { -size } else { size }))
    }

    fn write(&self) -> String {
        format!(
            "{}{}",
            if self.0 < 0 { "-" } else { "" },
            Nanos(self.0.unsigned_abs())
        )
    }
}
setting!(Skew, |_| { "title": "duration", "anyOf": [{ "type": "string" }, { "const": 0 }] });
