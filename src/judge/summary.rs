//! Summaries of a metric over trials, and of paired differences.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// The 97.5th percentile of the standard normal distribution.
const Z_95: f64 = 1.959_963_984_540_054;

/// One metric, over the trials in which it exists.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The number of those trials.
    pub n: u64,
    /// The mean.
    pub mean: f64,
    /// The sample standard deviation; 0 for one trial.
    pub sd: f64,
    /// The 95% confidence interval of the mean: Student's, or Wilson's for a yes or no. `None` for one trial.
    pub ci95: Option<[f64; 2]>,
    /// The least value.
    pub min: f64,
    /// The 5th percentile, by nearest rank.
    pub p5: f64,
    /// The median, by nearest rank.
    pub p50: f64,
    /// The 95th percentile, by nearest rank.
    pub p95: f64,
    /// The greatest value.
    pub max: f64,
}

impl Summary {
    /// For a yes or no: the number of trials with a yes.
    pub(crate) fn times_true(&self) -> u64 {
        (self.mean * self.n as f64).round() as u64
    }

    /// NaN means a trial without the metric; `None` if all are.
    pub(crate) fn of(values: impl Iterator<Item = f64>, is_probability: bool) -> Option<Self> {
        let mut values: Vec<f64> = values.filter(|value| value.is_finite()).collect();
        let Moments { n, mean, sd } = Moments::of(values.iter().copied())?;
        values.sort_unstable_by(f64::total_cmp);
        let rank = |percent: usize| values[(values.len() * percent).div_ceil(100).max(1) - 1];
        let ci95 = (n > 1).then(|| {
            if is_probability {
                wilson(mean, n)
            } else {
                student(mean, sd, n)
            }
        });
        Some(Self {
            n,
            mean,
            sd,
            ci95,
            min: rank(0),
            p5: rank(5),
            p50: rank(50),
            p95: rank(95),
            max: rank(100),
        })
    }
}

/// One row's values minus another's, trial by trial.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Difference {
    /// The trials in which both rows have the metric.
    pub n: u64,
    /// The mean difference.
    pub mean: f64,
    /// Its 95% confidence interval; `None` for one trial.
    pub ci95: Option<[f64; 2]>,
    /// Whether the interval leaves out zero.
    pub clear: bool,
}

impl Difference {
    pub(crate) fn of(
        a: impl Iterator<Item = f64> + Clone,
        b: impl Iterator<Item = f64> + Clone,
    ) -> Option<Self> {
        let Moments { n, mean, sd } =
            Moments::of(a.zip(b).map(|(a, b)| a - b).filter(|gap| gap.is_finite()))?;
        let ci95 = (n > 1).then(|| student(mean, sd, n));
        Some(Self {
            n,
            mean,
            ci95,
            clear: ci95.is_some_and(|[low, high]| low > 0.0 || high < 0.0),
        })
    }
}

pub(super) struct Moments {
    pub n: u64,
    pub mean: f64,
    pub sd: f64,
}

impl Moments {
    /// Sums run in trial order, and from the first value so that equal values have exactly that mean.
    pub fn of(values: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        let first = values.clone().next()?;
        let mut n = 0;
        let mut total = 0.0;
        for value in values.clone() {
            n += 1;
            total += value - first;
        }
        let mean = if total == 0.0 {
            first
        } else {
            (first * n as f64 + total) / n as f64
        };
        let squares: f64 = values.map(|value| (value - mean) * (value - mean)).sum();
        Some(Self {
            n,
            mean,
            sd: (squares / (n.max(2) - 1) as f64).sqrt(),
        })
    }
}

fn student(mean: f64, sd: f64, n: u64) -> [f64; 2] {
    let margin = if sd == 0.0 {
        0.0
    } else {
        t_quantile(Confidence::Usual, n - 1) * sd / (n as f64).sqrt()
    };
    [mean - margin, mean + margin]
}

/// How much of Student's distribution an interval holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Confidence {
    /// 95%.
    Usual,
    /// 99.9%.
    High,
}

/// Rounded, because statrs uses the platform's maths; remembered, because it searches for the value.
pub(super) fn t_quantile(confidence: Confidence, freedom: u64) -> f64 {
    type Known = HashMap<(Confidence, u64), f64>;
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
    // Past this, the fourth decimal no longer changes.
    let freedom = freedom.min(50_000);
    let level = match confidence {
        Confidence::Usual => 0.975,
        Confidence::High => 0.9995,
    };
    *KNOWN
        .lock()
        .expect("statistics do not panic")
        .entry((confidence, freedom))
        .or_insert_with(|| {
            let distribution =
                StudentsT::new(0.0, 1.0, freedom as f64).expect("freedom is positive");
            (distribution.inverse_cdf(level) * 1e4).round() / 1e4
        })
}

/// The fewest trials whose 95% interval lies under this `chance`, if the event happens in none of them.
pub(crate) fn trials_to_show(chance: f64) -> u64 {
    // With no event in n trials, Wilson's interval ends at z² / (n + z²).
    let one_trial = wilson(0.0, 1)[1];
    let z_squared = one_trial / (1.0 - one_trial);
    ((z_squared * (1.0 - chance) / chance) as u64).saturating_add(1)
}

/// The 95% interval of a probability that came up in a `share` of `n` trials.
pub(super) fn wilson(share: f64, n: u64) -> [f64; 2] {
    let n = n as f64;
    let z2 = Z_95 * Z_95;
    let margin = Z_95 * (share * (1.0 - share) / n + z2 / (4.0 * n * n)).sqrt();
    let [low, high] =
        [-margin, margin].map(|margin| (share + z2 / (2.0 * n) + margin) / (1.0 + z2 / n));
    [
        if share == 0.0 { 0.0 } else { low },
        if share == 1.0 { 1.0 } else { high },
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_published_tables() {
        assert_eq!(
            [1, 4, 30, 199, 10_000_000].map(|freedom| t_quantile(Confidence::Usual, freedom)),
            [12.7062, 2.7764, 2.0423, 1.972, 1.96]
        );
        assert_eq!(t_quantile(Confidence::High, 10), 4.5869);
        // Newcombe's first worked example of the score interval.
        assert_eq!(
            wilson(81.0 / 263.0, 263).map(|end| (end * 1e4).round()),
            [2553.0, 3662.0]
        );
    }

    #[test]
    fn a_summary_skips_trials_without_the_metric() {
        let summary = Summary::of((1..=40).map(f64::from).chain([f64::NAN]), false).unwrap();
        assert_eq!((summary.n, summary.mean), (40, 20.5));
        assert_eq!(
            [
                summary.min,
                summary.p5,
                summary.p50,
                summary.p95,
                summary.max
            ],
            [1.0, 2.0, 20.0, 38.0, 40.0]
        );
        assert!((summary.sd - (40.0 * 41.0 / 12.0f64).sqrt()).abs() < 1e-12);
        assert_eq!(Summary::of([f64::NAN].into_iter(), false), None);
        assert_eq!(Summary::of([3.0].into_iter(), false).unwrap().ci95, None);
    }

    #[test]
    fn pairing_finds_a_small_steady_gap_among_large_swings() {
        let a = [10.0, 500.0, 30.0, 900.0];
        assert!(
            Difference::of(a.into_iter(), [9.0, 499.1, 28.9, 899.0].into_iter())
                .unwrap()
                .clear
        );
        assert!(
            !Difference::of(a.into_iter(), [11.0, 499.0, 31.0, 898.0].into_iter())
                .unwrap()
                .clear
        );
    }
}
