//! Which metrics measure time and load in a scenario. Scores, tables and charts all ask here.

use std::cmp::Reverse;

use super::statistic::{Aggregate, Statistic};
use crate::metrics::Metric;
use crate::trial::Model;
use crate::workload::Workload;

/// Calls lost always come first. These two decide among designs that lose equally few.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Criteria {
    pub time: Metric,
    pub load: Metric,
}

impl Criteria {
    const TIMES: [Metric; 2] = [Metric::Completion, Metric::LatencyP99];
    const LOADS: [Metric; 2] = [Metric::Rejected, Metric::Attempts];

    /// An open loop ends when its schedule does, so it is judged by latency instead.
    pub fn new(workload: &Workload, can_reject: bool) -> Self {
        Self {
            time: if workload.is_open_loop() {
                Metric::LatencyP99
            } else if workload.connected_until().is_some() {
                Metric::ReconnectedP99
            } else {
                Metric::Completion
            },
            load: if can_reject {
                Metric::Rejected
            } else {
                Metric::Attempts
            },
        }
    }

    pub fn of(model: &Model) -> Self {
        Self::new(model.workload(), model.can_reject())
    }

    /// The workload's classes whose losses count before all others, highest priority first.
    pub fn favoured_classes(model: &Model) -> Vec<usize> {
        let lowest = model.groups[0]
            .kinds_in_use()
            .map(|kind| kind.class.rank)
            .min();
        let kinds = model.groups[0].kinds_in_use();
        let mut favoured: Vec<_> = kinds
            .map(|kind| kind.class)
            .filter(|class| class.number > 0 && Some(class.rank) > lowest)
            .collect();
        favoured.sort_by_key(|class| Reverse(class.rank));
        favoured
            .into_iter()
            .map(|class| usize::from(class.number) - 1)
            .collect()
    }

    /// What tuning makes least unless told otherwise.
    pub(crate) fn usual_goal(workload: &Workload) -> Statistic {
        if workload.is_open_loop() {
            Statistic::new(Metric::Lost, Aggregate::Mean)
        } else if workload.connected_until().is_some() {
            Statistic::new(Metric::ReconnectedP99, Aggregate::Mean)
        } else {
            Statistic::new(Metric::Completion, Aggregate::P95)
        }
    }

    /// Every metric in which policies are compared pair by pair: those that decide, and then the others.
    pub fn compared(self) -> Vec<Metric> {
        let mut metrics = vec![Metric::Lost, self.time, self.load];
        let others = Self::TIMES.into_iter().chain(Self::LOADS);
        metrics.extend(others.filter(|metric| *metric != self.time && *metric != self.load));
        metrics
    }
}
