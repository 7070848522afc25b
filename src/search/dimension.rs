//! The values that one key may take in a search, each at a position from 0 to 1.

use serde_json::Value;

use crate::error::Result;
use crate::scenario::{Plan, Scale, Span};

/// Values are rounded to this many digits, so that the winner is one that a person would type.
pub(super) const DIGITS: usize = 3;

pub(super) struct Dimension {
    pub key: String,
    /// `None` for a list of choices.
    span: Option<Span>,
    /// The values that a sweep of the key would run; none if those are too many.
    swept: Vec<Value>,
}

impl Dimension {
    pub fn new(plan: &Plan, key: &str, written: &Value) -> Result<Self> {
        let span = Span::read(written)
            .ok()
            .flatten()
            .filter(|span| !span.has_step());
        let swept = match plan.varied_key(key, written) {
            Ok(varied) => varied.values,
            Err(_) if span.is_some() => Vec::new(),
            Err(error) => return Err(error),
        };
        Ok(Self {
            key: key.to_owned(),
            span,
            swept,
        })
    }

    pub fn is_choice(&self) -> bool {
        self.span.is_none()
    }

    pub fn at(&self, position: f64) -> Value {
        let Some(span) = self.span else {
            let index = (position * self.swept.len() as f64) as usize;
            return self.swept[index.min(self.swept.len() - 1)].clone();
        };
        let value = span.scale.value(span.along(position), DIGITS);
        // Rounding must not step outside the range.
        match Scale::of(&value).map(|(_, size)| size) {
            Some(size) if size < span.low || size > span.high => {
                span.scale.value(size.clamp(span.low, span.high), 12)
            }
            _ => value,
        }
    }

    /// The position nearest `value`, if that is of the key's kind.
    pub fn position_of(&self, value: &Value) -> Option<f64> {
        let Some(span) = self.span else {
            let index = self.swept.iter().position(|choice| choice == value)?;
            return Some((index as f64 + 0.5) / self.swept.len() as f64);
        };
        let (_, sizes) = Scale::common([&span.scale.value(span.high, 12), value])?;
        Some(span.share_of(sizes[1]))
    }

    /// The positions of a sweep of the key, thinned to about `most`.
    pub fn sweep(&self, most: usize) -> Vec<f64> {
        let step = self.swept.len().div_ceil(most).max(1);
        let values = self.swept.iter().step_by(step).chain(self.swept.last());
        values.filter_map(|value| self.position_of(value)).collect()
    }

    /// The positions of up to `most` round values in even steps, and of some more where the range is
    /// searched by ratio.
    pub fn grid(&self, most: usize) -> Vec<f64> {
        let Some(span) = self.span.filter(|span| span.high > span.low) else {
            return Vec::new();
        };
        let least_step = (span.high - span.low) / most as f64;
        let power = libm::exp10(libm::log10(least_step).floor());
        let steps = [1.0, 2.0, 5.0, 10.0].map(|digit| digit * power);
        let step = steps
            .into_iter()
            .find(|step| *step >= least_step)
            .unwrap_or(least_step);
        let first = (span.low / step).ceil();
        let sizes = (0..=most).map(|index| (first + index as f64) * step);
        let mut positions: Vec<f64> = sizes
            .take_while(|size| *size <= span.high)
            .map(|size| span.share_of(size))
            .collect();
        if span.is_by_ratio() {
            let count = most.div_ceil(4);
            positions.extend((0..=count).map(|index| index as f64 / count as f64));
        }
        positions
    }
}
