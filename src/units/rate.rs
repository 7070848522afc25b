//! Exact rates.

use std::fmt;

use serde_json::Value;

use super::Nanos;
use super::number::{decimal, millionths};
use crate::settings::{Checked, setting};

const MOST_MILLIONTHS: u64 = 1_000_000_000_000_000_000;
const LONGEST_PERIOD: Nanos = Nanos::secs(366 * 86_400);
const NAMED_PERIODS: [(&str, &str, u64); 4] = [
    ("s", "ps", 1),
    ("min", "pm", 60),
    ("h", "ph", 3_600),
    ("d", "pd", 86_400),
];

const REQUEST_NOUNS: [&str; 6] = ["requests", "request", "reqs", "req", "r", "calls"];
const OTHER_NOUNS: [&str; 3] = ["tokens", "points", "bytes"];

/// A number of things per period, kept as it was written so that no division rounds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rate {
    pub(super) millionths: u64,
    pub(super) period: Nanos,
}

impl Rate {
    pub fn new(count: u64, period: Nanos) -> Self {
        Self {
            millionths: count.saturating_mul(1_000_000).min(MOST_MILLIONTHS),
            period,
        }
    }

    pub fn is_zero(self) -> bool {
        self.millionths == 0
    }

    pub fn per_second(self) -> f64 {
        self.millionths as f64 * 1e3 / self.period.as_f64()
    }

    pub fn period(self) -> Nanos {
        self.period
    }

    pub fn per_period(self) -> f64 {
        self.millionths as f64 / 1e6
    }

    /// This rate times `factor`, never rounded down to nothing.
    pub fn scaled(self, factor: f64) -> Self {
        let millionths = (self.millionths as f64 * factor).round() as u64;
        Self {
            millionths: millionths.clamp((factor > 0.0).into(), MOST_MILLIONTHS),
            ..self
        }
    }

    /// Without its fraction, where that is under a two-hundredth of it.
    pub fn tidied(self) -> Self {
        const ONE: u64 = 1_000_000;
        if self.millionths < 100 * ONE {
            return self;
        }
        Self {
            millionths: (self.millionths + ONE / 2) / ONE * ONE,
            ..self
        }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let invalid =
            || format!("{text:?} is not a rate such as \"10/s\", \"100/10s\" or \"500 RPM\"");
        if text.starts_with('-') {
            return Err(format!("a rate cannot be negative, but this is {text:?}"));
        }
        if millionths(text).is_some() {
            return Err(format!(
                "{text} needs a unit, such as \"{text}/s\" or \"{text}/min\""
            ));
        }
        let (amount, period) = split(text).ok_or_else(invalid)?;
        let amount = millionths(without_noun(amount)).ok_or_else(invalid)?;
        if period.is_zero() || period > LONGEST_PERIOD {
            return Err(format!(
                "the period of {text:?} must be above zero and at most 366 days"
            ));
        }
        match u64::try_from(amount) {
            Ok(millionths) if millionths <= MOST_MILLIONTHS => Ok(Self { millionths, period }),
            _ => Err(format!("{text:?} is past the limit of 10^12 per period")),
        }
    }

    /// The unit that a rate such as "30k tokens/min" or "30k TPM" names, unless that is requests.
    pub fn unit_named_in(text: &str) -> Option<&'static str> {
        let text = text.trim().to_ascii_lowercase();
        let is_tokens_per = |(_, ending, _): &(_, &str, _)| text.ends_with(&format!("t{ending}"));
        if NAMED_PERIODS.iter().any(is_tokens_per) {
            return Some("tokens");
        }
        OTHER_NOUNS.into_iter().find(|noun| text.contains(noun))
    }

    fn read(value: &Value) -> Checked<Self> {
        Ok(Self::parse(value.as_str().unwrap_or(&value.to_string()))?)
    }

    fn write(&self) -> String {
        self.to_string()
    }
}
setting!(Rate, |_| { "title": "rate", "type": "string" });

fn split(text: &str) -> Option<(&str, Nanos)> {
    if let Some((amount, period)) = text.split_once('/').or_else(|| text.split_once(" per ")) {
        let period = period.trim();
        let one = if period.starts_with(char::is_alphabetic) {
            "1"
        } else {
            ""
        };
        return Some((amount, Nanos::parse(&format!("{one}{period}")).ok()?));
    }
    let (amount, acronym) = text.split_at_checked(text.len().checked_sub(3)?)?;
    let acronym = acronym.to_ascii_lowercase();
    let ending = acronym.strip_prefix(['r', 'q', 't'])?;
    let (.., seconds) = NAMED_PERIODS
        .iter()
        .find(|(_, named, _)| *named == ending)?;
    Some((amount, Nanos::secs(*seconds)))
}

/// Drops what is counted, as in "10r" or "30k tokens". Other letters could be a mistyped multiple.
fn without_noun(amount: &str) -> &str {
    let amount = amount.trim();
    REQUEST_NOUNS
        .iter()
        .chain(&OTHER_NOUNS)
        .find_map(|noun| amount.strip_suffix(noun))
        .unwrap_or(amount)
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amount = decimal(self.millionths, 6);
        match NAMED_PERIODS
            .iter()
            .find(|(.., seconds)| Nanos::secs(*seconds) == self.period)
        {
            Some((unit, ..)) => write!(f, "{amount}/{unit}"),
            None => write!(f, "{amount}/{}", self.period),
        }
    }
}
