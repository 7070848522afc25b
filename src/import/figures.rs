//! Measured times as round settings.

use serde_json::{Value, json};

use crate::units::{Nanos, with_digits};

/// The 99th percentile of an exponential distribution and of a normal one, in means and in standard deviations.
const EXPONENTIAL_P99: f64 = 4.605;
const NORMAL_P99: f64 = 2.326;

/// Durations, in seconds.
#[derive(Default)]
pub(super) struct Times(Vec<f32>);

impl Times {
    pub fn add(&mut self, time: Nanos) {
        self.0.push(time.as_secs() as f32);
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().map(|time| f64::from(*time)).sum::<f64>() / self.count().max(1) as f64
    }

    /// 0 if there are no times.
    pub fn quantile(&self, share: f64) -> f64 {
        let Some(last) = self.count().checked_sub(1) else {
            return 0.0;
        };
        let place = (last as f64 * share).round() as usize;
        (*self
            .0
            .clone()
            .select_nth_unstable_by(place, f32::total_cmp)
            .1)
            .into()
    }

    /// The draw whose median, mean and p99 are nearest to those of these times. The mean counts double: it sets the load.
    pub fn as_draw(&self) -> Value {
        let [least, median, p99] = [0.01, 0.5, 0.99].map(|share| self.quantile(share).max(1e-6));
        let mean = self.mean().max(1e-6);
        if p99 < 1.1 * median && mean < 1.05 * median {
            return duration(mean).into();
        }
        let sigma = libm::log(p99 / median) / NORMAL_P99;
        let sd = (p99 - mean).max(0.0) / NORMAL_P99;
        let middle = f64::midpoint(least, p99);
        let candidates = [
            (
                json!({ "exponential": duration(mean) }),
                [mean * std::f64::consts::LN_2, mean, mean * EXPONENTIAL_P99],
            ),
            (
                json!({ "lognormal": { "median": duration(median), "p99": duration(p99) } }),
                [median, median * libm::exp(sigma * sigma / 2.0), p99],
            ),
            (
                json!({ "uniform": [duration(least), duration(p99)] }),
                [middle, middle, p99],
            ),
            (
                json!({ "normal": { "mean": duration(mean), "sd": duration(sd) } }),
                [mean, mean, p99],
            ),
        ];
        // A normal draw loses its sign, so it has this mean only if it is seldom negative.
        let usable = if 2.0 * sd < mean { 4 } else { 3 };
        let error = |[own_median, own_mean, own_p99]: &[f64; 3]| {
            let off = |own: f64, seen: f64| libm::log(own / seen).powi(2);
            off(*own_median, median) + 4.0 * off(*own_mean, mean) + off(*own_p99, p99)
        };
        let best = candidates
            .into_iter()
            .take(usable)
            .min_by(|a, b| error(&a.1).total_cmp(&error(&b.1)));
        best.expect("there are candidates").0
    }
}

/// To three digits.
pub(super) fn duration(seconds: f64) -> String {
    Nanos::from_secs_f64(with_digits(seconds, 3)).to_string()
}

/// To two digits below 10%, and otherwise to three.
pub(super) fn percent(share: f64) -> String {
    format!(
        "{}%",
        with_digits(share * 100.0, if share < 0.1 { 2 } else { 3 })
    )
}
