//! Whether a design is good enough and does no harm, as opposed to being better than another.

use crate::judge::{Row, SLIGHT_LOSS};
use crate::metrics::Metric;
use crate::search::subject::Subject;

/// In a total outage, an open loop's retries may multiply its load by this much, or by as much as they do today.
const MOST_AMPLIFICATION: f64 = 3.0;
/// A job's calls may each make this many attempts in a minute of outage, or as many as they do today.
const MOST_ATTEMPTS_IN_A_MINUTE: f64 = 12.0;
/// Figures from a few trials differ by about this share through chance alone.
const NOISE: f64 = 0.03;

/// Whether it meets the requirements, or with none loses next to nothing, and also keeps up with its traffic.
pub(super) fn is_sound(subject: &Subject, row: &Row) -> bool {
    if !subject.requirements.is_empty() {
        return row.meets_requirements();
    }
    let slack = if subject.model.workload().is_open_loop() {
        20.0 * SLIGHT_LOSS
    } else {
        0.0
    };
    is_stable(row) && row.failed_share() <= slack
}

/// Whether it neither runs away, nor collapses, nor lets a backlog grow.
pub(super) fn is_stable(row: &Row) -> bool {
    row.runaway().is_none() && row.mean(Metric::Collapsed) == 0.0 && !row.backlog_grows()
}

/// Whether `new` does less work than `old`, or loses more of all clients' calls without mending something that counts for more.
pub(super) fn is_worse(subject: &Subject, new: &Row, old: &Row) -> bool {
    if new.runaway().is_some() || old.runaway().is_some() {
        return old.runaway().is_none();
    }
    let does_less = subject.model.workload().is_polling()
        && new.mean(Metric::Goodput) < (1.0 - NOISE) * old.mean(Metric::Goodput);
    let [new_loss, old_loss] = [new, old].map(|row| row.over_all_clients().failed_share());
    let loses_more = new_loss > (1.0 + NOISE) * old_loss + 4.0 * SLIGHT_LOSS;
    let mends = (new.meets_requirements() && !old.meets_requirements())
        || [Metric::Banned, Metric::Duplicates]
            .into_iter()
            .any(|harm| new.mean(harm) < old.mean(harm) / 2.0);
    does_less || (loses_more && !mends) || new.mean(Metric::Collapsed) > old.mean(Metric::Collapsed)
}

/// The attempts at the failed node in a total outage, and what they would be with no retries.
#[derive(Clone, Copy, Debug)]
pub(super) struct OutageLoad {
    /// Infinite if the trial was stopped.
    pub attempts: f64,
    pub without_retries: f64,
    pub seconds: f64,
    pub is_of_an_open_loop: bool,
}

impl OutageLoad {
    /// The most attempts that no one would call a retry storm.
    fn usual_most(&self) -> f64 {
        let most = if self.is_of_an_open_loop {
            MOST_AMPLIFICATION
        } else {
            MOST_ATTEMPTS_IN_A_MINUTE
        };
        (1.0 + NOISE) * most * self.without_retries.max(1.0)
    }

    pub fn is_a_storm(&self) -> bool {
        self.attempts > self.usual_most()
    }

    /// Whether it is worth a design that gives something up. A job is not held to the usual most, since it ends by itself.
    pub fn is_alarming(&self) -> bool {
        self.attempts > self.usual_most() * if self.is_of_an_open_loop { 1.0 } else { 3.0 }
    }

    pub fn is_acceptable(&self, today: &Self) -> bool {
        !self.is_a_storm()
            || (self.attempts.is_finite() && self.attempts <= (1.0 + NOISE) * today.attempts)
    }

    /// In the steps of `Score::beats_by`: one for each half as much again past the usual most.
    pub fn cost(&self) -> f64 {
        libm::log((self.attempts / self.usual_most()).clamp(1.0, 30.0)) / libm::log(1.5)
    }
}

/// Whether a design fails when things are worse. `usual` is its row as assumed, and `worse` its row otherwise.
pub(super) fn breaks(subject: &Subject, usual: &Row, worse: &Row) -> bool {
    if worse.runaway().is_some() {
        return true;
    }
    if !subject.requirements.is_empty() {
        return usual.meets_requirements() && !worse.meets_requirements();
    }
    let slack = if subject.model.workload().is_open_loop() {
        2.0 * SLIGHT_LOSS
    } else {
        0.0
    };
    let floor = worse.floor_seconds();
    let drags = floor.is_some_and(|floor| {
        worse.mean(Metric::Completion) > 1.5 * usual.mean(Metric::Completion).max(floor) + 1.0
    });
    drags
        || worse.failed_share() > 1.5 * usual.failed_share() + slack
        || (is_stable(usual) && !is_stable(worse))
}
