//! Numbers and names as people read them.

use serde_json::Value;

use crate::scenario::{Point, Scale, VARIANT};
use crate::study::{Row, Summary};
use crate::trial::MetricUnit;

impl MetricUnit {
    /// The factor and the suffix that suit values of about this size.
    pub(super) fn scale(self, size: f64) -> (f64, &'static str) {
        match (self, size.abs()) {
            (Self::Share | Self::Probability, _) => (100.0, "%"),
            (Self::Seconds, 7_200.0..) => (1.0 / 3_600.0, " h"),
            (Self::Seconds, 1_000.0..) => (1.0 / 60.0, " min"),
            (Self::Seconds, 1e-9..0.9995) => (1e3, " ms"),
            (Self::Seconds, _) => (1.0, " s"),
            (_, 999_500.0..) => (1e-6, "M"),
            (_, 10_000.0..) => (1e-3, "k"),
            _ => (1.0, ""),
        }
    }

    /// About three significant digits. A value that is not quite 0 or 100% is never shown as if it were.
    fn digits(self, value: f64) -> String {
        let size = value.abs();
        if self.is_fraction() && (99.95..100.0).contains(&size) {
            return ">99.9".into();
        }
        if size > 0.0 && size < 1e-4 {
            return format!("{value:.0e}");
        }
        let is_whole_count = value.fract() == 0.0 && (self == Self::Count || self.is_fraction());
        let decimals = if size >= 99.95 || size == 0.0 || is_whole_count {
            0
        } else if size < 0.095 {
            (1.0 - size.log10().floor()) as usize
        } else if size < 0.995 || (self == Self::Ratio && size < 9.995) {
            2
        } else {
            1
        };
        format!("{value:.decimals$}")
    }

    pub(super) fn show(self, value: f64) -> String {
        if value.is_infinite() {
            return "unlimited".into();
        }
        let (factor, suffix) = self.scale(value);
        format!("{}{suffix}", self.digits(value * factor))
    }

    /// `low` to `high`, in the unit of `middle`, which is not repeated.
    pub(super) fn range(self, middle: f64, [low, high]: [f64; 2]) -> String {
        let (factor, suffix) = self.scale(middle);
        let suffix = if matches!(self, Self::Count | Self::Ratio) {
            suffix
        } else {
            ""
        };
        let dash = if low < 0.0 { " to " } else { "–" };
        format!(
            "{}{dash}{}{suffix}",
            self.digits(low * factor),
            self.digits(high * factor)
        )
    }

    /// The 5th to 95th percentile of trials; for a probability, its 95% interval.
    pub(super) fn spread(self, summary: &Summary) -> [f64; 2] {
        match summary.ci95 {
            Some(interval) if self == Self::Probability => interval,
            _ => [summary.p5, summary.p95],
        }
    }

    /// The mean, and in brackets its spread if that shows.
    pub(super) fn with_spread(self, summary: &Summary) -> String {
        let [low, high] = self.spread(summary);
        if self.show(low) == self.show(high) && self.show(low) == self.show(summary.mean) {
            self.show(summary.mean)
        } else {
            format!(
                "{} ({})",
                self.show(summary.mean),
                self.range(summary.mean, [low, high])
            )
        }
    }
}

/// User text on one line, with nothing that a terminal or an XML parser would act on.
pub(super) fn plain(text: &str) -> String {
    text.chars()
        .map(|c| {
            if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') {
                ' '
            } else {
                c
            }
        })
        .collect()
}

/// As few of a varied key's last parts as say what it is, and tell it from the others.
pub(super) fn short_key(key: &str, point: &Point) -> String {
    let tail = |key: &str, length: usize| {
        let parts: Vec<_> = key.split('+').next().unwrap_or(key).split('.').collect();
        parts[parts.len().saturating_sub(length)..].join(".")
    };
    let is_clear = |length: &usize| {
        let own = tail(key, *length);
        !own.starts_with(|c: char| c.is_ascii_digit())
            && point
                .keys()
                .all(|other| other == key || tail(other, *length) != own)
    };
    let is_vague = [
        "rate", "kind", "use", "limit", "min", "max", "wait", "size", "scope",
    ]
    .contains(&tail(key, 1).as_str());
    (1 + usize::from(is_vague)..8)
        .find(is_clear)
        .map_or(key.to_owned(), |length| tail(key, length))
}

/// The sizes of a varied key's values, if they lie along a scale. A status or a seed is only a name.
pub(super) fn quantities<'v>(
    key: &str,
    values: impl IntoIterator<Item = &'v Value>,
) -> Option<(Scale, Vec<f64>)> {
    Scale::common(values).filter(|_| key != "seed" && !key.ends_with("status"))
}

/// Whether the last varied key is a quantity in these rows.
pub(super) fn is_ordered(rows: &[&Row]) -> bool {
    let Some((key, _)) = rows[0].point.last() else {
        return false;
    };
    quantities(key, rows.iter().filter_map(|row| row.point.values().last())).is_some()
}

/// Such as `clients = 50, burst = 20`.
pub(super) fn place(row: &Row) -> String {
    let setting = |(key, value): (&str, String)| {
        if key == VARIANT {
            value
        } else {
            format!("{} = {value}", short_key(key, &row.point))
        }
    };
    row.point().map(setting).collect::<Vec<_>>().join(", ")
}

/// `a`, `a and b`, or `a, b and c`; a long list is cut short.
pub(super) fn listed(names: &[String]) -> String {
    match names {
        [] => String::new(),
        [only] => only.clone(),
        _ if names.len() > 6 => format!("{} and {} more", names[..5].join(", "), names.len() - 5),
        [most @ .., last] => format!("{} and {last}", most.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::MetricUnit::*;

    #[test]
    fn rounding_never_hides_a_loss() {
        assert_eq!(
            [0.0, 0.005, 0.25, 64.0, 312.6, 31_270.0, 3.1e6].map(|n| Count.show(n)),
            ["0", "0.0050", "0.25", "64", "313", "31.3k", "3.1M"]
        );
        assert_eq!(
            [1.0, 0.9999, 0.675].map(|share| Share.show(share)),
            ["100%", ">99.9%", "67.5%"]
        );
        assert_eq!(
            [0.0, 0.446, 8.0, 477.2, 86_400.0].map(|time| Seconds.show(time)),
            ["0 s", "446 ms", "8.0 s", "477 s", "24.0 h"]
        );
    }
}
