//! Counts, plain numbers and shares.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::settings::{Checked, setting};

/// Reads "1.5", "30k", "2M" or "10,000" exactly, in millionths.
pub(super) fn millionths(text: &str) -> Option<u128> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"^([1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9][0-9_]*)?(?:\.([0-9]{1,18}))? ?([kKMG])?$",
        )
        .expect("a valid pattern")
    });
    let parts = FORM.captures(text.trim())?;
    let part = |index| parts.get(index).map_or("", |found| found.as_str());
    let digits: u128 = (part(1).replace([',', '_'], "") + part(2)).parse().ok()?;
    let power = match part(3) {
        "" => 6,
        "M" => 12,
        "G" => 15,
        _ => 9,
    };
    Some(digits.checked_mul(10u128.pow(power))? / 10u128.pow(part(2).len() as u32))
}

/// `scaled` / 10^`digits`, exactly and without trailing zeros.
pub(super) fn decimal(scaled: u64, digits: usize) -> String {
    let unit = 10u64.pow(digits as u32);
    let text = format!("{}.{:0digits$}", scaled / unit, scaled % unit);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// Such as "1 call" or "2 calls".
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Whole<const MIN: u64, const MAX: u64>(pub u64);

/// The size of a limit or a bucket.
pub(crate) type Size = Whole<1, 1_000_000_000_000>;

impl<const MIN: u64, const MAX: u64> Default for Whole<MIN, MAX> {
    fn default() -> Self {
        Self(MIN)
    }
}

impl<const MIN: u64, const MAX: u64> Whole<MIN, MAX> {
    pub fn read(value: &Value) -> Checked<Self> {
        let exact = value.as_u64();
        let number = match value {
            Value::String(text) => millionths(text).map(|amount| amount as f64 / 1e6),
            other => other.as_f64(),
        };
        match number.filter(|number| number.fract() == 0.0) {
            None => Err(format!("expected a whole number, but this is {value}").into()),
            Some(number) if number < MIN as f64 => {
                Err(format!("must be at least {MIN}, but this is {value}").into())
            }
            Some(number) if number > MAX as f64 => {
                Err(format!("{value} is past the limit of {MAX}").into())
            }
            Some(number) => Ok(Self(exact.unwrap_or(number as u64))),
        }
    }

    fn write(&self) -> u64 {
        self.0
    }
}
setting!([const MIN: u64, const MAX: u64] Whole<MIN, MAX>, |_| {
    "title": "count", "type": ["integer", "string"], "minimum": MIN, "maximum": MAX
});

/// A number from 0 to 10^9.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) struct Number(pub f64);

impl Number {
    fn read(value: &Value) -> Checked<Self> {
        match value.as_f64() {
            Some(number) if (0.0..=1e9).contains(&number) => Ok(Self(number)),
            _ => Err(format!("expected a number from 0 to 1000000000, but this is {value}").into()),
        }
    }

    fn write(&self) -> f64 {
        self.0
    }
}
setting!(Number, |_| { "title": "number", "type": "number", "minimum": 0 });

/// A part of a whole, from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) struct Share(pub f64);

impl Share {
    pub const ALL: Self = Self(1.0);

    pub fn all() -> Self {
        Self::ALL
    }

    /// "95%" as 0.95, with no upper bound.
    pub fn percentage(text: &str) -> Option<f64> {
        millionths(text.trim().strip_suffix('%')?).map(|amount| amount as f64 / 1e8)
    }

    fn read(value: &Value) -> Checked<Self> {
        match value
            .as_f64()
            .or_else(|| value.as_str().and_then(Self::percentage))
        {
            Some(share) if (0.0..=1.0).contains(&share) => Ok(Self(share)),
            _ => Err(format!(
                "expected a share from 0 to 1, such as 0.1 or \"10%\", but this is {value}"
            )
            .into()),
        }
    }

    fn write(&self) -> f64 {
        self.0
    }
}
setting!(Share, |_| { "title": "share", "type": ["number", "string"], "minimum": 0, "maximum": 1 });

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", decimal((self.0 * 1e8).round() as u64, 6))
    }
}

/// The least number of this many significant digits that is at least `value`, which is above zero.
pub(crate) fn rounded_up(value: f64, digits: usize) -> f64 {
    let step = libm::pow(10.0, libm::log10(value).floor() + 1.0 - digits as f64);
    with_digits((value / step - 1e-9).ceil() * step, digits)
}

/// `value` rounded to this many significant digits.
pub(crate) fn with_digits(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}
