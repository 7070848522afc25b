//! How sure we can be that two rows differ in one measure.

use super::measure::{HARMFUL_SLOWDOWN, Measure};
use super::summary::{Confidence, Moments, Summary, t_quantile};
use super::values::ValueColumn;
use crate::metrics::MetricUnit;

/// Times and loads that differ by less than this share are as good as equal, however many trials show it.
pub(crate) const NEGLIGIBLE: f64 = 0.02;
/// A count below this varies too much by chance for a few trials to set it apart from zero.
const SMALL_COUNT: f64 = 10.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Certainty {
    /// Chance explains the difference, or it is negligible.
    None,
    /// Another seed might not show it.
    Close,
    /// Another seed would show it too.
    Sure,
}

/// One row's trials in one measure.
#[derive(Clone, Copy)]
pub(super) struct Sample<'a> {
    pub summary: &'a Summary,
    /// What its values are divided by: the number of calls, or 1.
    pub divisor: f64,
    /// If both rows have these, they are also compared trial by trial.
    pub trials: Option<&'a ValueColumn>,
}

/// An estimate of a difference, with Student's degrees of freedom.
struct Estimate {
    difference: f64,
    variance: f64,
    freedom: u64,
}

impl Certainty {
    /// That the means of two samples differ. `high` is the one with the higher mean.
    pub(super) fn of(measure: &Measure, [high, low]: [Sample; 2]) -> Self {
        let least_ratio = if measure.is_background_latency() {
            HARMFUL_SLOWDOWN
        } else if measure.counts_failures() {
            1.0
        } else {
            1.0 + NEGLIGIBLE
        };
        if high.mean() <= low.mean() * least_ratio {
            return Self::None;
        }
        if high.summary.n < 2 || low.summary.n < 2 {
            return Self::Close;
        }
        let unit = measure.metric.map(|metric| metric.unit());
        let is_count = unit == Some(MetricUnit::Count);
        let is_far_apart = high.summary.min / high.divisor > 2.0 * low.summary.max / low.divisor
            && (!is_count || high.summary.min >= SMALL_COUNT);
        if is_far_apart {
            return Self::Sure;
        }
        let estimates = if unit == Some(MetricUnit::Probability) {
            vec![Estimate::of_chances(high, low)]
        } else {
            let paired = Estimate::paired(high, low);
            paired
                .into_iter()
                .chain([Estimate::unpaired(high, low)])
                .collect()
        };
        // Whole numbers that agree in a few trials still vary: allow for one trial that differs by one.
        let granularity = f64::from(is_count) / (high.divisor * high.summary.n as f64);
        let holds_at = |confidence| {
            estimates.iter().any(|estimate| {
                let error = (estimate.variance + granularity * granularity).sqrt();
                estimate.difference > t_quantile(confidence, estimate.freedom) * error
            })
        };
        if holds_at(Confidence::High) {
            Self::Sure
        } else if holds_at(Confidence::Usual) || (measure.counts_failures() && low.mean() == 0.0) {
            Self::Close
        } else {
            Self::None
        }
    }
}

impl Sample<'_> {
    fn mean(self) -> f64 {
        self.summary.mean / self.divisor
    }

    fn variance_of_mean(self) -> f64 {
        (self.summary.sd / self.divisor).powi(2) / self.summary.n as f64
    }
}

impl Estimate {
    fn paired(high: Sample, low: Sample) -> Option<Self> {
        let pairs = high.trials?.iter().zip(low.trials?.iter());
        let gaps = pairs.map(|(a, b)| a / high.divisor - b / low.divisor);
        let Moments { n, mean, sd } = Moments::of(gaps.filter(|gap| gap.is_finite()))?;
        (n > 1).then(|| Self {
            difference: mean,
            variance: sd * sd / n as f64,
            freedom: n - 1,
        })
    }

    /// Welch's test.
    fn unpaired(high: Sample, low: Sample) -> Self {
        let variance = high.variance_of_mean() + low.variance_of_mean();
        let part =
            |sample: Sample| sample.variance_of_mean().powi(2) / (sample.summary.n - 1) as f64;
        let freedom = (variance * variance / (part(high) + part(low))) as u64;
        Self {
            difference: high.mean() - low.mean(),
            variance,
            freedom: freedom.max(high.summary.n.min(low.summary.n) - 1),
        }
    }

    /// Agresti and Caffo's interval, which adds a yes and a no to each sample.
    fn of_chances(high: Sample, low: Sample) -> Self {
        let [high, low] = [high, low].map(|sample| {
            let n = sample.summary.n as f64;
            let chance = (sample.summary.mean * n + 1.0) / (n + 2.0);
            (chance, chance * (1.0 - chance) / (n + 2.0))
        });
        Self {
            difference: high.0 - low.0,
            variance: high.1 + low.1,
            freedom: u64::MAX,
        }
    }
}
