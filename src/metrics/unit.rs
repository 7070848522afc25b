//! What a metric measures, and how its values are written for people.

/// What a metric's values measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MetricUnit {
    /// Calls, attempts and the like, or their number per second.
    Count,
    /// One count over another, which may pass 1.
    Ratio,
    /// A time.
    Seconds,
    /// A part of a whole, from 0 to 1.
    Share,
    /// 0 or 1 in each trial, so that its mean is a probability.
    Probability,
}

impl MetricUnit {
    /// Whether its values run from 0 to 1, and are shown as percentages.
    pub fn is_fraction(self) -> bool {
        matches!(self, Self::Share | Self::Probability)
    }

    /// The factor and the suffix that suit values of about this size.
    pub(crate) fn scale(self, size: f64) -> (f64, &'static str) {
        match (self, size.abs()) {
            (Self::Share | Self::Probability, _) => (100.0, "%"),
            (Self::Seconds, 259_200.0..) => (1.0 / 86_400.0, " d"),
            (Self::Seconds, 7_200.0..) => (1.0 / 3_600.0, " h"),
            (Self::Seconds, 1_000.0..) => (1.0 / 60.0, " min"),
            (Self::Seconds, 1e-7..0.9995) => (1e3, " ms"),
            (Self::Seconds, _) => (1.0, " s"),
            (_, 999_500.0..) => (1e-6, "M"),
            (_, 10_000.0..) => (1e-3, "k"),
            _ => (1.0, ""),
        }
    }

    /// About three significant digits. A value that is not quite 0 or 100% is never shown as if it were.
    pub(crate) fn digits(self, value: f64) -> String {
        let size = value.abs();
        if self.is_fraction() && (99.95..100.0).contains(&size) {
            return ">99.9".into();
        }
        if size > 0.0 && size < 1e-4 {
            // A time that short is only the noise that breaks ties.
            return if self == Self::Seconds {
                "0".into()
            } else {
                format!("{value:.0e}")
            };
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
        let mut digits = format!("{value:.decimals$}");
        if (999.5..999_999.5).contains(&size) {
            digits.insert(digits.len() - 3, ',');
        }
        digits
    }

    pub(crate) fn show(self, value: f64) -> String {
        if value.is_infinite() {
            return "unlimited".into();
        }
        let (factor, suffix) = self.scale(value);
        format!("{}{suffix}", self.digits(value * factor))
    }

    /// `low` to `high`, in the unit of `middle`, which is not repeated.
    pub(crate) fn range(self, middle: f64, [low, high]: [f64; 2]) -> String {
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
}

#[cfg(test)]
mod tests {
    use super::MetricUnit::*;

    #[test]
    fn rounding_never_hides_a_loss() {
        assert_eq!(
            [0.0, 0.005, 0.25, 64.0, 312.6, 1_375.0, 31_270.0, 3.1e6].map(|n| Count.show(n)),
            ["0", "0.0050", "0.25", "64", "313", "1,375", "31.3k", "3.1M"]
        );
        assert_eq!(
            [1.0, 0.9999, 0.675].map(|share| Share.show(share)),
            ["100%", ">99.9%", "67.5%"]
        );
        assert_eq!(
            [0.0, 1e-9, 0.446, 8.0, 477.2, 86_400.0].map(|time| Seconds.show(time)),
            ["0 s", "0 s", "446 ms", "8.0 s", "477 s", "24.0 h"]
        );
    }
}
