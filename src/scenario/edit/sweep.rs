//! The values of a sweep: lists, and linear or logarithmic ranges.

use std::collections::HashSet;

use serde_json::Value;

use super::edits::VARIANT;
use super::key_path::split_outside;
use crate::scenario::read::origin::parse_value;
use crate::settings::{Checked, write};
use crate::units::{Nanos, Rate, Share, Size};

pub(crate) const MOST_POINTS: usize = 100_000;
/// A range of anything but whole numbers has this many steps, unless told otherwise.
const USUAL_STEPS: f64 = 10.0;

/// One varied key.
#[derive(Clone, Debug)]
pub(crate) struct VariedKey {
    pub key: String,
    pub values: Vec<Value>,
}

/// `"A,B,C"` as a list; a range stays as it is written.
pub(crate) fn parse_values(text: &str) -> Checked<Value> {
    match split_outside(text, ',')[..] {
        [range] if range.contains("..") => Ok(range.into()),
        ref list => list.iter().map(|item| parse_value(item)).collect(),
    }
}

impl VariedKey {
    pub fn read(key: &str, written: &Value) -> Checked<Self> {
        let values = match (written, Span::read(written)?) {
            (_, Some(span)) => span.values()?,
            (Value::Array(values), _) if !values.is_empty() => values.clone(),
            _ => return Err("expected a list of values, or a range such as \"1..50\"".into()),
        };
        let mut seen = HashSet::new();
        match values.iter().find(|value| !seen.insert(value.to_string())) {
            Some(value) => Err(format!("{value} is given twice").into()),
            None => Ok(Self {
                key: key.to_owned(),
                values,
            }),
        }
    }
}

/// The kind of quantity that a range runs over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scale {
    Whole,
    Real,
    Percent,
    /// In seconds.
    Duration,
    /// In things per this period.
    Rate(Nanos),
}

impl Scale {
    /// The scale of `value`, and its size on that scale.
    pub fn of(value: &Value) -> Option<(Self, f64)> {
        let Some(text) = value.as_str() else {
            return Some((
                if value.is_f64() {
                    Self::Real
                } else {
                    Self::Whole
                },
                value.as_f64()?,
            ));
        };
        (Share::percentage(text).map(|share| (Self::Percent, share * 100.0)))
            .or_else(|| {
                Size::read(value)
                    .ok()
                    .map(|whole| (Self::Whole, whole.0 as f64))
            })
            .or_else(|| {
                Nanos::parse(text)
                    .ok()
                    .map(|time| (Self::Duration, time.as_secs()))
            })
            .or_else(|| {
                Rate::parse(text)
                    .ok()
                    .map(|rate| (Self::Rate(rate.period()), rate.per_period()))
            })
    }

    /// The scale that all `values` share, and their sizes on it.
    pub fn common<'v>(values: impl IntoIterator<Item = &'v Value>) -> Option<(Self, Vec<f64>)> {
        let measured: Vec<_> = values.into_iter().map(Self::of).collect::<Option<_>>()?;
        let scale = measured
            .iter()
            .map(|(scale, _)| *scale)
            .find(|scale| *scale != Self::Whole)
            .unwrap_or(Self::Whole);
        let size = |&(own, size): &(Self, f64)| match (own, scale) {
            (Self::Rate(own), Self::Rate(period)) => Some(size * period.as_f64() / own.as_f64()),
            (Self::Whole, Self::Real) => Some(size),
            _ => (own == scale || size == 0.0).then_some(size),
        };
        Some((scale, measured.iter().map(size).collect::<Option<_>>()?))
    }

    /// The same for the values of a varied key. A status or a seed is only a name, and has no scale.
    pub fn of_key<'v>(
        key: &str,
        values: impl IntoIterator<Item = &'v Value>,
    ) -> Option<(Self, Vec<f64>)> {
        Self::common(values).filter(|_| key != "seed" && key != VARIANT && !key.ends_with("status"))
    }

    /// The size of a quantity in seconds, per second, or as a share of 1.
    pub fn number(value: &Value) -> Option<f64> {
        Some(match Self::of(value)? {
            (Self::Percent, size) => size / 100.0,
            (Self::Rate(period), size) => size / period.as_secs(),
            (_, size) => size,
        })
    }

    /// The size of a quantity on this scale, in whatever unit it is written.
    pub fn size_of(self, value: &Value) -> Option<f64> {
        let number = Self::number(value)?;
        Some(match self {
            Self::Percent => number * 100.0,
            Self::Rate(period) => number * period.as_secs(),
            Self::Whole | Self::Real | Self::Duration => number,
        })
    }

    /// The value nearest `size` with at most `digits` significant digits; whole numbers keep all theirs.
    pub fn value(self, size: f64, digits: usize) -> Value {
        let rounded: f64 = format!("{size:.*e}", digits - 1)
            .parse()
            .expect("a float reads back");
        match self {
            Self::Whole => (size.round() as i64).into(),
            Self::Real => rounded.into(),
            Self::Percent => Share(rounded / 100.0).to_string().into(),
            Self::Duration => write(&Nanos::from_secs_f64(rounded)),
            Self::Rate(period) => write(&Rate::new(1, period).scaled(rounded)),
        }
    }
}

/// `LO..HI`, `LO..HI:STEP`, `LO..HI:x2` or `LO..HI:log`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub scale: Scale,
    pub low: f64,
    pub high: f64,
    step: Spacing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Spacing {
    Usual,
    Logarithmic,
    Add(f64),
    Times(f64),
}

impl Span {
    /// `None` if `written` is not a range.
    pub fn read(written: &Value) -> Checked<Option<Self>> {
        let Some((low, rest)) = written.as_str().and_then(|text| text.split_once("..")) else {
            return Ok(None);
        };
        let (high, step) = rest
            .split_once(':')
            .or(rest.split_once(" step "))
            .unwrap_or((rest, ""));
        let mut parts = vec![
            parse_value(low)?,
            parse_value(high.trim_start_matches('='))?,
        ];
        let step = match step.trim() {
            "" => Some(Spacing::Usual),
            "log" => Some(Spacing::Logarithmic),
            text => match text.strip_prefix(['x', '*']) {
                Some(factor) => Some(Spacing::Times(factor.trim().parse().unwrap_or(0.0))),
                None => {
                    parts.push(parse_value(text)?);
                    None
                }
            },
        };
        let (scale, sizes) = Scale::common(&parts).ok_or(
            "a range's ends and step are all numbers, durations, rates or percentages, as in 1s..10s:500ms",
        )?;
        let span = Self {
            scale,
            low: sizes[0],
            high: sizes[1],
            step: step.unwrap_or_else(|| Spacing::Add(sizes[2])),
        };
        match span.step {
            _ if span.low > span.high => Err("the low end of a range comes first".into()),
            Spacing::Add(step) if step <= 0.0 => Err("the step must be above zero".into()),
            Spacing::Times(factor) if !(factor > 1.0 && factor.is_finite()) => {
                Err("the factor must be a number above 1".into())
            }
            Spacing::Times(_) | Spacing::Logarithmic if span.low <= 0.0 => {
                Err("a logarithmic range cannot start at zero".into())
            }
            _ => Ok(Some(span)),
        }
    }

    /// Whether it names its points, rather than only its ends.
    pub fn has_step(&self) -> bool {
        matches!(self.step, Spacing::Add(_) | Spacing::Times(_))
    }

    /// The size a share `t` of the way along: by ratio if the range is wide, otherwise evenly.
    pub fn along(&self, t: f64) -> f64 {
        if self.is_by_ratio() {
            self.low * libm::pow(self.high / self.low, t)
        } else {
            self.low + (self.high - self.low) * t
        }
    }

    /// The reverse of [`Self::along`], held within the range.
    pub fn share_of(&self, size: f64) -> f64 {
        let size = size.clamp(self.low, self.high);
        if self.high == self.low {
            0.0
        } else if self.is_by_ratio() {
            libm::log(size / self.low) / libm::log(self.high / self.low)
        } else {
            (size - self.low) / (self.high - self.low)
        }
    }

    pub fn is_by_ratio(&self) -> bool {
        self.step == Spacing::Logarithmic || (self.low > 0.0 && self.high >= 10.0 * self.low)
    }

    fn values(&self) -> Checked<Vec<Value>> {
        let length = self.high - self.low;
        let ratio = self.high / self.low;
        let (steps, digits) = match self.step {
            Spacing::Usual if self.scale == Scale::Whole => (length, 12),
            Spacing::Usual => (USUAL_STEPS, 12),
            Spacing::Logarithmic => (USUAL_STEPS, 3),
            Spacing::Add(step) => (length / step, 12),
            Spacing::Times(factor) => (libm::log(ratio) / libm::log(factor), 6),
        };
        if steps >= MOST_POINTS as f64 {
            return Err(format!(
                "{:.0} points are past the limit of {MOST_POINTS}; give a step, as in 1..1000:10",
                steps + 1.0
            )
            .into());
        }
        let at = |index: usize| match self.step {
            Spacing::Usual | Spacing::Add(_) => self.low + length * index as f64 / steps,
            Spacing::Logarithmic | Spacing::Times(_) => {
                self.low * libm::pow(ratio, index as f64 / steps)
            }
        };
        let inner =
            (1..(steps - 1e-9).ceil() as usize).map(|index| self.scale.value(at(index), digits));
        let [low, high] = [self.low, self.high].map(|end| self.scale.value(end, 12));
        let mut values: Vec<_> = [low].into_iter().chain(inner).chain([high]).collect();
        values.dedup();
        Ok(values)
    }
}
