//! Where to start looking for a limit's period and phase.
//!
//! Agreement has a narrow peak at the true period, which a plain grid would miss. But a counter that has just
//! rejected is full, and the moments at which it admits again give its rhythm away.

use super::series::{Arrival, AttemptSeries};
use crate::units::Nanos;

/// Windows that people choose, in seconds.
pub(super) const USUAL_WINDOWS: [f64; 29] = [
    1.0, 60.0, 10.0, 3600.0, 86_400.0, 0.1, 0.2, 0.25, 0.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 12.0,
    15.0, 20.0, 30.0, 45.0, 90.0, 120.0, 180.0, 300.0, 600.0, 900.0, 1800.0, 21_600.0, 43_200.0,
];
const GRID_STEP: f64 = 1.25;
/// How far a real stamp may be off, in seconds.
const STAMP_ERROR: f64 = 0.001;
const REOPENINGS_USED: usize = 48;
/// How many admissions before a reopening may be the one that expired.
const MOST_LOOKED_BACK: usize = 2000;

/// A counter rejected an attempt, and admitted the next.
struct Reopening<'a> {
    closed: f64,
    opened: f64,
    /// All its arrivals before the one that it admitted.
    earlier: &'a [Arrival],
}

pub(super) struct InitialGuess<'a> {
    series: &'a AttemptSeries,
    /// Those that are pinned down most closely in time.
    sharpest: Vec<Reopening<'a>>,
    /// The likeliest come first.
    pub windows: Vec<f64>,
    pub bucket_periods: Vec<f64>,
}

impl<'a> InitialGuess<'a> {
    /// `hinted` are the periods that `Retry-After` suggests, the surest last.
    pub fn new(series: &'a AttemptSeries, hinted: &[f64]) -> Self {
        let mut sharpest: Vec<_> = series.counters().flat_map(reopenings).collect();
        sharpest.sort_by(|a, b| (a.opened - a.closed).total_cmp(&(b.opened - b.closed)));
        sharpest.truncate(REOPENINGS_USED);
        let span = series.span();
        let usual = USUAL_WINDOWS
            .into_iter()
            .filter(|window| *window < 2.0 * span);
        let windows = hinted
            .iter()
            .rev()
            .map(|window| window.ceil())
            .chain(usual)
            .chain(beat(series))
            .chain(expiries(&sharpest));
        let admitted: f64 = series
            .arrivals
            .iter()
            .filter(|arrival| !arrival.is_rejected)
            .map(|arrival| arrival.cost)
            .sum();
        let mean_period = span * series.counters().count() as f64 / admitted.max(1.0);
        let periods = refill_periods(series)
            .into_iter()
            .chain(hinted.first().copied());
        Self {
            series,
            windows: windows.chain(grid(span / 2000.0, span)).collect(),
            bucket_periods: periods
                .chain(grid(mean_period / 200.0, mean_period * 20.0))
                .collect(),
            sharpest,
        }
    }

    pub fn is_usual(window: f64) -> bool {
        USUAL_WINDOWS.contains(&window)
    }

    /// Windows may keep to the clock, or start with the first attempt, or where the counters reopen.
    pub fn phases(&self, window: f64) -> Vec<f64> {
        let length = Nanos::from_secs_f64(window).0.max(1);
        let mut phases = vec![0.0, -Nanos(self.series.origin.0 % length).as_secs()];
        let folded = self.sharpest.iter().flat_map(|reopening| {
            let end = reopening.opened.rem_euclid(window);
            let start = end - (reopening.opened - reopening.closed).min(window);
            [(start, end), (start + window, end + window)]
        });
        phases.extend(most_covered(folded, 1));
        phases
    }
}

fn reopenings(arrivals: &[Arrival]) -> impl Iterator<Item = Reopening<'_>> {
    let places = (1..arrivals.len())
        .filter(|place| arrivals[place - 1].is_unexplained && !arrivals[*place].is_rejected);
    places.map(|place| Reopening {
        closed: arrivals[place - 1].at,
        opened: arrivals[place].at,
        earlier: &arrivals[..place],
    })
}

fn grid(low: f64, high: f64) -> impl Iterator<Item = f64> {
    std::iter::successors(Some(low), |value| Some(value * GRID_STEP))
        .take_while(move |value| *value > 0.0 && *value <= high)
}

/// A fixed window reopens a whole number of windows after it last did.
fn beat(series: &AttemptSeries) -> Option<f64> {
    let mut gaps = Vec::new();
    for arrivals in series.counters() {
        let times: Vec<_> = reopenings(arrivals)
            .map(|reopening| reopening.opened)
            .collect();
        gaps.extend(
            times
                .windows(2)
                .map(|pair| pair[1] - pair[0])
                .filter(|gap| *gap > 0.0),
        );
    }
    let typical = quantile(&mut gaps, 0.5)?;
    gaps.retain(|gap| (0.5..3.5).contains(&(gap / typical)));
    let windows: f64 = gaps.iter().map(|gap| (gap / typical).round()).sum();
    Some(gaps.iter().sum::<f64>() / windows)
}

/// A counter reopens one window after some earlier admission. The window is the age that all reopenings share.
fn expiries(sharpest: &[Reopening]) -> Vec<f64> {
    let mut ages = Vec::new();
    for reopening in sharpest {
        let admitted = reopening
            .earlier
            .iter()
            .rev()
            .filter(|arrival| !arrival.is_rejected);
        // Each reopening has one vote for an age, however many admissions have it.
        let mut covered = STAMP_ERROR;
        for arrival in admitted.take(MOST_LOOKED_BACK) {
            let youngest = covered.max(reopening.closed - arrival.at - STAMP_ERROR);
            covered = reopening.opened - arrival.at + STAMP_ERROR;
            ages.push((youngest, covered));
        }
    }
    most_covered(ages.into_iter(), 8)
}

/// A bucket is empty at each rejection, so what it admits between two of them is what it has earned, unless it filled.
fn refill_periods(series: &AttemptSeries) -> Vec<f64> {
    let totals_at_rejections = |arrivals: &[Arrival]| {
        let mut admitted = 0.0;
        let mut totals = Vec::new();
        for arrival in arrivals {
            if !arrival.is_rejected {
                admitted += arrival.cost;
            } else if arrival.is_unexplained {
                totals.push((arrival.at, admitted));
            }
        }
        totals
    };
    let by_counter: Vec<_> = series.counters().map(totals_at_rejections).collect();
    let most = by_counter.iter().map(Vec::len).max().unwrap_or(0);
    let mut periods = Vec::new();
    for apart in std::iter::successors(Some(most * 3 / 4), |apart| Some(apart / 3))
        .take_while(|apart| *apart > 0)
    {
        let pairs = by_counter
            .iter()
            .flat_map(|totals| totals.iter().zip(totals.iter().skip(apart)));
        let slopes = pairs.map(|(first, last)| (last.0 - first.0) / (last.1 - first.1));
        let mut slopes: Vec<_> = slopes.filter(|period| period.is_normal()).collect();
        periods.extend(
            [0.5, 0.15]
                .into_iter()
                .filter_map(|share| quantile(&mut slopes, share)),
        );
    }
    periods
}

/// The middles of the stretches that most of these intervals cover, well apart from each other.
fn most_covered(intervals: impl Iterator<Item = (f64, f64)>, count: usize) -> Vec<f64> {
    let edges = intervals
        .filter(|(start, end)| start < end)
        .flat_map(|(start, end)| [(start, 1), (end, -1)]);
    let mut edges: Vec<(f64, i32)> = edges.collect();
    edges.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let mut depth = 0;
    let mut peaks = Vec::new();
    for pair in edges.windows(2) {
        depth += pair[0].1;
        if pair[0].1 > pair[1].1 {
            peaks.push((depth, f64::midpoint(pair[0].0, pair[1].0)));
        }
    }
    peaks.sort_by_key(|(depth, _)| -depth);
    let mut found: Vec<f64> = Vec::new();
    for (_, place) in peaks {
        if found.len() < count
            && found
                .iter()
                .all(|other| (other - place).abs() > 0.02 * place.abs())
        {
            found.push(place);
        }
    }
    found
}

/// It reorders `values`.
pub(super) fn quantile(values: &mut [f64], share: f64) -> Option<f64> {
    let place = (values.len().checked_sub(1)? as f64 * share).round() as usize;
    Some(*values.select_nth_unstable_by(place, f64::total_cmp).1)
}
