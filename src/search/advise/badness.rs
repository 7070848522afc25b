//! One number for how badly a row went, so that designs can be ranked.
//!
//! The terms are logarithms, so that equal ratios count equally in any scenario. A unit is about what people would
//! give for halving a loss; one change to a policy costs a seventh of that.

use libm::{log, log1p};

use crate::judge::{Criteria, Part, Row};
use crate::metrics::Metric;
use crate::search::subject::{Subject, all_attempts};

pub(super) const RUNAWAY: f64 = 1e4;
/// A completion within this of the floor is near it.
pub(super) const NEAR_THE_FLOOR: f64 = 1.15;
/// Losing this share of calls hardly counts, in an open loop.
const SLIGHT_LOSS: f64 = 0.0005;

fn of_loss(share: f64) -> f64 {
    2.0 * log1p(share / SLIGHT_LOSS) + 100.0 * share
}

fn mean(row: &Row, metric: Metric) -> f64 {
    row.get(metric).map_or(0.0, |summary| summary.mean)
}

fn lost_share(row: &Row) -> f64 {
    mean(row, Metric::Lost) / mean(row, Metric::Calls).max(1.0)
}

pub(super) fn badness(subject: &Subject, row: &Row) -> f64 {
    if row.runaway().is_some() {
        return RUNAWAY;
    }
    let general =
        harm(subject, row) + slowness(subject, row) + 0.5 * log(all_attempts(row).max(1.0));
    if subject.requirements.is_empty() {
        return general;
    }
    let unmet = subject
        .requirements
        .iter()
        .zip(row.checks())
        .filter(|(_, check)| !check.met);
    // Once requirements are met, a small change counts for more than a further gain.
    0.3 * general
        + unmet
            .map(|(requirement, check)| 100.0 + 20.0 * requirement.shortfall(check).min(20.0))
            .sum::<f64>()
}

fn harm(subject: &Subject, row: &Row) -> f64 {
    let of_background = |group: &Part| {
        let mean = |metric| group.get(metric).map_or(0.0, |summary| summary.mean);
        0.7 * of_loss(mean(Metric::Lost) / mean(Metric::Calls).max(1.0))
            + 0.3 * log(mean(Metric::LatencyP99) + 0.1)
    };
    // A job that loses any call has to be run again.
    let is_incomplete = !subject.model.workload().is_open_loop() && mean(row, Metric::Lost) > 0.0;
    let duplicates = mean(row, Metric::Duplicates) / mean(row, Metric::Calls).max(1.0);
    let disasters = 50.0 * mean(row, Metric::Collapsed)
        + 10.0 * mean(row, Metric::Banned)
        + if is_incomplete { 10.0 } else { 0.0 };
    of_loss(lost_share(row))
        + of_loss(duplicates)
        + disasters
        + row.background.values().map(of_background).sum::<f64>()
}

fn slowness(subject: &Subject, row: &Row) -> f64 {
    let time = mean(row, Criteria::of(&subject.model).time);
    if subject.model.workload().is_open_loop() {
        return 0.3 * log(time + 0.1);
    }
    let floor = row.floor_seconds().unwrap_or(0.0);
    // Clear of the mark by a little, so that fresh seeds are too.
    let is_far = floor > 0.0 && time > floor * (NEAR_THE_FLOOR - 0.01);
    // Giving up early gains nothing.
    let counted = if mean(row, Metric::Lost) > 0.0 && floor == 0.0 {
        log1p(time).min(1.0)
    } else {
        3.0 * log(time.max(floor) + 0.01).max(-1.0)
    };
    counted + if is_far { 1.5 } else { 0.0 }
}

/// Whether what went as in `usual` breaks down in `doubted`.
pub(super) fn breaks(subject: &Subject, usual: &Row, doubted: &Row) -> bool {
    if doubted.runaway().is_some() {
        return true;
    }
    if !subject.requirements.is_empty() {
        return usual.meets_requirements() && !doubted.meets_requirements();
    }
    let slack = if subject.model.workload().is_open_loop() {
        2.0 * SLIGHT_LOSS
    } else {
        0.0
    };
    let expected = mean(usual, Metric::Completion).max(doubted.floor_seconds().unwrap_or(0.0));
    let drags = doubted.floor_seconds().is_some()
        && mean(doubted, Metric::Completion) > 1.5 * expected + 1.0;
    drags
        || lost_share(doubted) > 1.5 * lost_share(usual) + slack
        || mean(doubted, Metric::Collapsed) > mean(usual, Metric::Collapsed) + 0.1
}

/// Whether it meets the requirements, or with none loses next to nothing and does not collapse.
pub(super) fn is_sound(subject: &Subject, row: &Row) -> bool {
    if !subject.requirements.is_empty() {
        return row.meets_requirements();
    }
    let slack = if subject.model.workload().is_open_loop() {
        20.0 * SLIGHT_LOSS
    } else {
        0.0
    };
    row.runaway().is_none() && lost_share(row) <= slack && mean(row, Metric::Collapsed) == 0.0
}
