//! Times as logs write them.

use std::ops::Range;

use jiff::fmt::strtime;
use jiff::tz::Offset;
use jiff::{Timestamp, civil};

use super::columns::Role;
use super::layout::{Layout, unit_in};
use crate::units::Nanos;

/// The years 2000 to 2099, as a spreadsheet counts days.
const SERIAL_DATES: Range<u64> = 36_526..73_051;
const HALF_A_DAY: Nanos = Nanos::secs(12 * 3600);
/// Forms of a date and time that can be read one way only, besides ISO 8601's and HTTP's.
const FORMATS: [&str; 4] = [
    "%d/%b/%Y:%H:%M:%S%.f %z",
    "%d/%b/%Y:%H:%M:%S%.f",
    "%Y/%m/%d %H:%M:%S%.f",
    "%a %b %e %H:%M:%S%.f %Y",
];

#[derive(Default)]
pub(super) struct Stamps {
    /// Whether any stamp so far was finer than a second.
    pub has_fractions: bool,
    /// The unit of the last that was a number.
    pub unit: Option<Nanos>,
    /// Whether one was a number too small to be a Unix time, with no unit given.
    is_guessed: bool,
    /// Whether one was no serial date, and whether one had more digits after the point than milliseconds have.
    has_other_than_serial: bool,
    has_long_fraction: bool,
    /// A busy log repeats one stamp many times.
    last_text: String,
    last_time: Nanos,
}

impl Stamps {
    pub fn check_unit(&self, layout: &Layout) -> Result<(), &'static str> {
        if self.is_only_a_guess(layout) && !self.has_other_than_serial && self.has_long_fraction {
            return Err(
                "its times may be a spreadsheet's serial dates; set `time_unit = \"1d\"` if they are, or else `time_unit = \"1s\"`",
            );
        }
        if self.is_only_a_guess(layout) && layout.reads_answers && !self.has_fractions {
            return Err(
                "its times are small whole numbers with no unit; set `time_unit`, such as \"1ms\" or \"1s\"",
            );
        }
        Ok(())
    }

    pub fn warning(&self, layout: &Layout) -> Option<String> {
        let name = layout.names_of(layout.columns(Role::Time));
        let example = if self.has_other_than_serial {
            "\"1ms\""
        } else {
            "\"1d\" for a spreadsheet's serial dates"
        };
        self.is_only_a_guess(layout).then(|| {
            format!(
                "the unit of {name} is guessed to be seconds; say what it is with \
                 `time_unit`, such as {example}"
            )
        })
    }

    fn is_only_a_guess(&self, layout: &Layout) -> bool {
        self.is_guessed && unit_in(&layout.sample.names[layout.columns(Role::Time)[0]]).is_none()
    }

    pub fn read(&mut self, text: &str, layout: &Layout) -> Result<Nanos, String> {
        if text.is_empty() {
            return Err("the time is missing".into());
        }
        if text != self.last_text {
            let before = (!self.last_text.is_empty()).then_some(self.last_time);
            self.last_time = self
                .parse(text, layout)
                .ok_or_else(|| match &layout.time_format {
                    Some(format) => {
                        format!("{text:?} is not a time in the `time_format` {format:?}")
                    }
                    None => format!(
                        "{text:?} is not a time that can be read one way only; give a \
                         `time_format` such as \"%d/%m/%Y %H:%M:%S\", or write a number in \
                         plain digits"
                    ),
                })?;
            if before.is_some_and(|before| before.0.abs_diff(self.last_time.0) > HALF_A_DAY.0)
                && layout.time_format.as_deref().is_some_and(lacks_a_date)
            {
                return Err(format!(
                    "its times have no date, and seem to pass midnight between {:?} and {text:?}; cut the log to one day",
                    self.last_text
                ));
            }
            text.clone_into(&mut self.last_text);
        }
        Ok(self.last_time)
    }

    fn parse(&mut self, text: &str, layout: &Layout) -> Option<Nanos> {
        if let Some((whole, fraction)) =
            layout.digits(text).filter(|_| layout.time_format.is_none())
        {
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
            self.unit = Some(unit);
            let is_guessed = layout.time_unit.is_none() && whole.len() < 9;
            self.is_guessed |= is_guessed;
            self.has_other_than_serial |=
                !(is_guessed && whole.parse().is_ok_and(|days| SERIAL_DATES.contains(&days)));
            self.has_long_fraction |= fraction.len() > 3;
            return scaled(whole, fraction, unit);
        }
        let text = text.trim_matches(['[', ']']);
        let as_told = layout
            .time_format
            .as_ref()
            .and_then(|format| in_format(format, text));
        let stamp = as_told.or_else(|| date(text.strip_suffix(" UTC").unwrap_or(text)))?;
        self.has_fractions |= stamp.subsec_nanosecond() != 0 || text.contains('.');
        u64::try_from(stamp.as_nanosecond()).ok().map(Nanos)
    }
}

/// A time with no zone is taken as UTC; only differences matter.
fn date(text: &str) -> Option<Timestamp> {
    if !text.contains(':') {
        return None;
    }
    let iso = || {
        text.parse().ok().or_else(|| {
            Offset::UTC
                .to_timestamp(text.parse::<civil::DateTime>().ok()?)
                .ok()
        })
    };
    let http = || {
        jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(text)
            .ok()
    };
    iso()
        .or_else(|| FORMATS.iter().find_map(|format| in_format(format, text)))
        .or_else(http)
}

fn in_format(format: &str, text: &str) -> Option<Timestamp> {
    let mut time = strtime::parse(format, text).ok()?;
    // Only differences matter, so any leap year does for syslog's dates, which have none.
    if time.year().is_none() && time.timestamp().is_none() {
        time.set_year(Some(2000)).ok()?;
    }
    if time.day().is_none() && lacks_a_date(format) {
        time.set_month(Some(1)).ok()?;
        time.set_day(Some(1)).ok()?;
    }
    time.set_weekday(None);
    time.to_timestamp()
        .ok()
        .or_else(|| Offset::UTC.to_timestamp(time.to_datetime().ok()?).ok())
}

fn lacks_a_date(format: &str) -> bool {
    // Asked by trying it, since many directives write a date.
    let text_on = |day: i8| strtime::format(format, civil::date(2000, 1, day).at(0, 0, 0, 0));
    matches!((text_on(1), text_on(2)), (Ok(first), Ok(second)) if first == second)
}

/// The seconds that a `Retry-After` names, in an answer at about this `stamp`.
pub(super) fn retry_after(text: &str, stamp: Nanos, layout: &Layout) -> Option<f32> {
    let unit =
        unit_in(&layout.sample.names[layout.columns(Role::RetryAfter)[0]]).unwrap_or(Nanos::SECOND);
    let until_date = || Some((date(text)?.as_nanosecond() as f64 / 1e9 - stamp.as_secs()).max(0.0));
    layout
        .number(text)
        .map(|number| number * unit.as_secs())
        .or_else(|| Nanos::parse(text).ok().map(Nanos::as_secs))
        .or_else(until_date)
        .map(|seconds| seconds as f32)
}

pub(super) fn elapsed(text: &str, layout: &Layout) -> Result<Nanos, String> {
    // HAProxy marks a time that is only a lower bound with a plus, and several programs write -1 for none.
    let text = if text == "-1" {
        "0"
    } else {
        text.trim_start_matches('+')
    };
    let unit = layout.elapsed_unit.unwrap_or(Nanos::SECOND);
    let time = layout
        .digits(text)
        .and_then(|(whole, fraction)| scaled(whole, fraction, unit));
    // Programs and spreadsheets write some numbers with an exponent.
    let with_exponent = || {
        text.parse::<f64>()
            .ok()
            .filter(|number| (0.0..1e18).contains(number))
    };
    time.or_else(|| with_exponent().map(|number| Nanos::from_f64(number * unit.as_f64())))
        .or_else(|| Nanos::parse(text).ok())
        .filter(|time| *time <= Nanos::LONGEST)
        .ok_or_else(|| format!("{text:?} is not a length of time, such as 0.25 or 250ms"))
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
