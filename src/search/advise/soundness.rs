//! Whether a design is good enough, as opposed to better than another.

use crate::judge::{Row, SLIGHT_LOSS};
use crate::metrics::Metric;
use crate::search::subject::Subject;

/// Whether a design fails when an assumption is wrong. `usual` is its row as assumed, and `worst_variant` its row otherwise.
pub(super) fn breaks(subject: &Subject, usual: &Row, worst_variant: &Row) -> bool {
    if worst_variant.runaway().is_some() {
        return true;
    }
    if !subject.requirements.is_empty() {
        return usual.meets_requirements() && !worst_variant.meets_requirements();
    }
    let slack = if subject.model.workload().is_open_loop() {
        2.0 * SLIGHT_LOSS
    } else {
        0.0
    };
    let expected = usual
        .mean(Metric::Completion)
        .max(worst_variant.floor_seconds().unwrap_or(0.0));
    let drags = worst_variant.floor_seconds().is_some()
        && worst_variant.mean(Metric::Completion) > 1.5 * expected + 1.0;
    drags
        || worst_variant.failed_share() > 1.5 * usual.failed_share() + slack
        || worst_variant.mean(Metric::Collapsed) > usual.mean(Metric::Collapsed) + 0.1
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
    row.runaway().is_none() && row.failed_share() <= slack && row.mean(Metric::Collapsed) == 0.0
}
