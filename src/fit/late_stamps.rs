//! A limit from a client's log that stamps each answer and has no durations.
//!
//! A rejection comes back at once, but a success is logged only when its work is done. So single answers cannot be
//! predicted. What still holds is that the limit is full at each rejection. This looks for the limit, and the delay of
//! successes, under which the load at rejections varies least.

use super::initial_guess::{USUAL_WINDOWS, quantile};
use super::rule::{Kind, Rule};
use super::series::{Arrival, AttemptSeries};

/// How much later than a rejection a success may typically be logged, in seconds.
const DELAYS: [f64; 16] = [
    0.0, 0.03, 0.06, 0.12, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 5.0, 8.0, 12.0, 20.0, 30.0,
];
const PHASES: u32 = 12;
/// Successes that come at random have a dispersion of about 1.
const MOST_DISPERSION: f64 = 0.15;
/// A limit must fit this many times better than the best fit to the same log with its answers shuffled, in 3 of 5 shuffles.
const MARGIN_OVER_CHANCE: f64 = 2.5;
/// Fits whose dispersion is within this factor of the best are about as good.
const AS_GOOD: f64 = 2.0;
/// Loads are whole attempts, so a fit that is closer than a third of one is no better for it.
const LEAST_VARIANCE: f64 = 0.1;
/// With fewer, a rate could be off by more than 5%.
const FEWEST_SUCCESSES: f64 = 20.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub rule: Rule,
    pub delay: f64,
    /// The mean square of the distance from the limit's size: of each rejection's load, and of each success's load above it.
    pub variance: f64,
}

impl Estimate {
    pub fn is_about_as_good_as(&self, best: &Self) -> bool {
        self.dispersion() <= AS_GOOD * best.dispersion()
    }

    fn dispersion(&self) -> f64 {
        self.variance.max(LEAST_VARIANCE) / self.rule.size
    }

    /// Per second.
    pub fn rate(&self) -> f64 {
        let per_period = if self.rule.kind == Kind::Bucket {
            1.0
        } else {
            self.rule.size
        };
        per_period / self.rule.period
    }
}

/// The best estimate, and then all that are about as good. Empty if the log shows no limit on the rate.
pub(super) fn estimates(series: &AttemptSeries) -> Vec<Estimate> {
    let mut all = scan(series);
    let Some(&best) = all.first() else {
        return all;
    };
    let beats_chance = |seed: u64| {
        let shuffled = scan(&series.with_answers_shuffled(seed));
        shuffled
            .first()
            .is_none_or(|own| best.dispersion() * MARGIN_OVER_CHANCE < own.dispersion())
    };
    // In a short log, one shuffle in several fits well by luck.
    if best.dispersion() > MOST_DISPERSION
        || (0..5).filter(|seed| beats_chance(*seed)).take(3).count() < 3
    {
        return Vec::new();
    }
    all.retain(|own| own.is_about_as_good_as(&best));
    for own in all
        .iter_mut()
        .filter(|own| own.rule.kind == Kind::WindowOnGrid)
    {
        own.rule.size = successes_in_a_full_window(own, series);
    }
    all
}

/// `rule` at its best size, and the best delay for it.
pub(super) fn best_with(rule: Rule, series: &AttemptSeries) -> Estimate {
    let rule = Rule {
        size: f64::INFINITY,
        ..rule
    };
    let all = DELAYS.map(|delay| sized(rule, delay, &series.with_rejections_later(delay)));
    let best = all
        .into_iter()
        .min_by(|a, b| a.dispersion().total_cmp(&b.dispersion()));
    best.expect("there are delays")
}

/// The load at a rejection lacks the successes that have yet to be logged. A whole window's count has them.
fn successes_in_a_full_window(estimate: &Estimate, series: &AttemptSeries) -> f64 {
    let Rule {
        phase,
        period,
        size,
        ..
    } = estimate.rule;
    let window = |arrival: &Arrival| ((arrival.at - phase) / period).floor();
    let arrivals = series.with_rejections_later(estimate.delay).arrivals;
    let windows = arrivals.chunk_by(|a, b| window(a) == window(b));
    let full = windows.filter(|all| all.iter().any(|own| own.is_rejected));
    let mut counts: Vec<f64> = full
        .map(|all| all.iter().filter(|own| !own.is_rejected).count() as f64)
        .collect();
    quantile(&mut counts, 0.5).unwrap_or(size).max(size)
}

/// Every estimate that was tried, the best first.
fn scan(series: &AttemptSeries) -> Vec<Estimate> {
    let rejections = || series.arrivals.iter().filter(|arrival| arrival.is_rejected);
    let (Some(first), Some(last)) = (rejections().next(), rejections().next_back()) else {
        return Vec::new();
    };
    let is_between = |at: f64| (first.at..last.at).contains(&at);
    let successes = series
        .arrivals
        .iter()
        .filter(|own| !own.is_rejected && is_between(own.at));
    let (successes, span) = (successes.count() as f64, last.at - first.at);
    let mut all = Vec::new();
    for delay in DELAYS
        .into_iter()
        .filter(|delay| 4.0 * delay < span && successes > 0.0)
    {
        let shifted = series.with_rejections_later(delay);
        let mut fit = |kind, period, phase| {
            let rule = Rule {
                kind,
                counting: series.counting,
                counts_rejected: false,
                size: f64::INFINITY,
                period,
                phase,
            };
            let estimate = sized(rule, delay, &shifted);
            // A longer delay would blur the limit beyond recognition, and lets a long window imitate a bucket.
            let longest_delay = if kind == Kind::Bucket {
                estimate.rule.size * period
            } else {
                period / 4.0
            };
            if delay <= longest_delay {
                all.push(estimate);
            }
            estimate.dispersion()
        };
        // With pauses in the traffic, a bucket's rate is well above the mean rate of successes.
        narrow_down(libm::log(span / successes) - 1.5, 1.8, 24, |log| {
            fit(Kind::Bucket, libm::exp(log), 0.0)
        });
        // One run of rejections could be an outage, so a window has to close at least twice.
        for window in USUAL_WINDOWS
            .into_iter()
            .filter(|window| *window < span && window * successes > span && 4.0 * delay <= *window)
        {
            fit(Kind::SlidingLog, window, 0.0);
            narrow_down(window / 2.0, window / 2.0, PHASES, |phase| {
                fit(Kind::WindowOnGrid, window, phase)
            });
        }
    }
    all.retain(|own| own.rule.size >= 2.0 && own.rule.size < successes);
    all.sort_by(|a, b| a.dispersion().total_cmp(&b.dispersion()));
    all
}

/// Tries `steps` values within `reach` of `middle`, and then ever finer steps around the one with the least `loss`.
fn narrow_down(middle: f64, reach: f64, steps: u32, mut loss: impl FnMut(f64) -> f64) {
    let mut step = 2.0 * reach / f64::from(steps);
    let mut best = (middle, f64::INFINITY);
    let mut values: Vec<f64> = (0..steps)
        .map(|index| middle - reach + f64::from(index) * step)
        .collect();
    while step > 2.0 * reach / f64::from(steps * steps) {
        for value in values {
            let own = loss(value);
            best = if own < best.1 { (value, own) } else { best };
        }
        step /= 2.0;
        values = vec![best.0 - step, best.0 + step];
    }
}

/// `rule` at the size that the loads of the rejections suggest.
fn sized(rule: Rule, delay: f64, series: &AttemptSeries) -> Estimate {
    let mut loads = Vec::with_capacity(series.arrivals.len());
    rule.each_load(series, |arrival, load| {
        loads.push((load, arrival.is_rejected))
    });
    let of_rejections = loads.iter().filter(|(_, is_rejected)| *is_rejected);
    let mut of_rejections: Vec<f64> = of_rejections.map(|(load, _)| *load).collect();
    let full = quantile(&mut of_rejections, 0.5).unwrap_or(0.0);
    let distance = |(load, is_rejected): &(f64, bool)| {
        if *is_rejected {
            load - full
        } else {
            (load - full).max(0.0)
        }
    };
    // A rejected attempt's load counts that attempt. A bucket that rejects holds half a token on average.
    let size = full - if rule.kind == Kind::Bucket { 0.5 } else { 1.0 };
    Estimate {
        rule: Rule {
            size: size.max(1e-9),
            ..rule
        },
        delay,
        variance: loads.iter().map(|own| distance(own).powi(2)).sum::<f64>()
            / of_rejections.len() as f64,
    }
}

/// The successes a second while rejections go on. `None` if they never go on for long.
pub(super) fn rate_while_rejecting(series: &AttemptSeries) -> Option<f64> {
    let mut successes = 0.0;
    let mut totals = Vec::new();
    for arrival in &series.arrivals {
        if arrival.is_rejected {
            totals.push((arrival.at, successes));
        } else {
            successes += 1.0;
        }
    }
    let longest_pause = (totals.last()?.0 - totals[0].0) / 10.0;
    let (mut count, mut time) = (0.0, 0.0);
    for run in totals.chunk_by(|earlier, later| later.0 - earlier.0 <= longest_pause) {
        // At the start of a run, successes are those of the burst, or have yet to be logged.
        let (first, last) = (run[run.len() / 4], run[run.len() - 1]);
        count += last.1 - first.1;
        time += last.0 - first.0;
    }
    (count >= FEWEST_SUCCESSES && time > 0.0).then(|| count / time)
}
