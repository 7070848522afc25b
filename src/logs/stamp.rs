//! Times as logs write them.

use jiff::fmt::strtime;
use jiff::tz::Offset;
use jiff::{Timestamp, civil};

use super::columns::Layout;
use crate::units::Nanos;

#[derive(Default)]
pub(super) struct Stamps {
    /// Whether any stamp so far was finer than a second.
    pub has_fractions: bool,
    /// A busy log repeats one stamp many times.
    last_text: String,
    last_time: Nanos,
}

impl Stamps {
    #[cfg(feature = "serve")]
    pub fn fine() -> Self {
        Self {
            has_fractions: true,
            ..Self::default()
        }
    }

    pub fn read(&mut self, text: &str, layout: &Layout) -> Result<Nanos, String> {
        if text.is_empty() {
            return Err("the time is missing".into());
        }
        if text != self.last_text {
            self.last_time = self.parse(text, layout).ok_or_else(|| {
                format!(
                    "{text:?} is not a time that can be read one way only; use Unix seconds or milliseconds \
                     in plain digits, 2026-12-25T17:20:09Z, or 25/Dec/2026:17:20:09 +0000"
                )
            })?;
            text.clone_into(&mut self.last_text);
        }
        Ok(self.last_time)
    }

    fn parse(&mut self, text: &str, layout: &Layout) -> Option<Nanos> {
        if let Some((whole, fraction)) = layout.digits(text) {
            // Unix times of this century differ enough in length to tell their unit.
            let unit = layout.time_unit.unwrap_or(match whole.len() {
                ..=11 => Nanos::SECOND,
                12..=14 => Nanos::MILLISECOND,
                15..=17 => Nanos(1_000),
                _ => Nanos(1),
            });
            // In a spreadsheet's few milliseconds, 1,500 may well mean fifteen hundred.
            if layout.decimal_comma
                && unit < Nanos::SECOND
                && whole.len() <= 3
                && fraction.len() == 3
            {
                return None;
            }
            self.has_fractions |= !fraction.is_empty() || unit != Nanos::SECOND;
            return scaled(whole, fraction, unit);
        }
        let text = text.trim_matches(['[', ']']);
        let stamp = date(text.strip_suffix(" UTC").unwrap_or(text))?;
        self.has_fractions |= stamp.subsec_nanosecond() != 0 || text.contains('.');
        u64::try_from(stamp.as_nanosecond()).ok().map(Nanos)
    }
}

/// A time with no zone is taken as UTC; only differences matter.
fn date(text: &str) -> Option<Timestamp> {
    let zoneless = |time: civil::DateTime| Offset::UTC.to_timestamp(time).ok();
    if !text.contains(':') {
        return None;
    }
    text.parse()
        .ok()
        .or_else(|| {
            strtime::parse("%d/%b/%Y:%H:%M:%S%.f %z", text)
                .ok()?
                .to_timestamp()
                .ok()
        })
        .or_else(|| zoneless(text.parse().ok()?))
        .or_else(|| {
            zoneless(
                strtime::parse("%Y/%m/%d %H:%M:%S%.f", text)
                    .ok()?
                    .to_datetime()
                    .ok()?,
            )
        })
        .or_else(|| {
            jiff::fmt::rfc2822::DateTimeParser::new()
                .parse_timestamp(text)
                .ok()
        })
}

pub(super) fn elapsed(text: &str, layout: &Layout) -> Result<Nanos, String> {
    let time = layout
        .digits(text)
        .and_then(|(whole, fraction)| scaled(whole, fraction, layout.elapsed_unit));
    // Programs write very small numbers with an exponent.
    let small = || {
        text.parse::<f64>()
            .ok()
            .filter(|number| (0.0..1.0).contains(number))
    };
    time.or_else(|| small().map(|number| Nanos::from_f64(number * layout.elapsed_unit.as_f64())))
        .filter(|time| *time <= Nanos::LONGEST)
        .ok_or_else(|| format!("{text:?} is not a length of time in plain digits"))
}

/// Exact, since a float cannot hold a Unix time to the nanosecond.
fn scaled(whole: &str, fraction: &str, unit: Nanos) -> Option<Nanos> {
    let fraction = &fraction[..fraction.len().min(9)];
    let digit = |total: u128, digit: u8| total.checked_mul(10)?.checked_add((digit - b'0').into());
    let digits = whole.bytes().chain(fraction.bytes()).try_fold(0, digit)?;
    u64::try_from(digits.checked_mul(unit.0.into())? / 10u128.pow(fraction.len() as u32))
        .ok()
        .map(Nanos)
}
