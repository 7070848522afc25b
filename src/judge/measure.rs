//! The things that a score compares, and the order in which they count.

use super::criteria::Criteria;
use super::row::Row;
use crate::metrics::{Better, Metric};
use crate::trial::Model;

/// In an open loop, losing less than this share of the calls hardly matters.
pub(crate) const SLIGHT_LOSS: f64 = 0.0005;
/// Background traffic is harmed if its p99 latency is this many times what it is under another row.
pub(crate) const HARMFUL_SLOWDOWN: f64 = 1.5;

/// What a measure is about. A later concern never outweighs a clear difference in an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Concern {
    RanAway,
    FailsRequirements,
    /// How far the failed requirements are from their bounds.
    Shortfall,
    Collapse,
    /// Calls lost in a class that has a higher priority than another.
    PriorityLoss,
    Loss,
    /// Calls that succeed, in a closed loop that runs for a set time.
    WorkDone,
    /// Bans, duplicate writes, and what background traffic suffers.
    Harm,
    /// What `tune` was asked to minimise or maximise.
    Goal,
    /// A failure that the user's requirements allow, so it counts after the goal.
    AcceptedFailure,
    Time,
    Load,
}

impl Concern {
    /// Whether it is about calls or traffic that fail, rather than about how fast or cheap they are.
    pub fn is_a_failure(self) -> bool {
        (Self::Collapse..=Self::Harm).contains(&self)
    }
}

/// Whose calls a metric counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Owner {
    Workload,
    Class(String),
    Background(String),
    Service(String),
}

impl Owner {
    /// The start of its metrics' full names, such as `background.chat.`.
    pub fn prefix(&self) -> String {
        match self {
            Self::Workload => String::new(),
            Self::Class(name) => format!("classes.{name}."),
            Self::Background(name) => format!("background.{name}."),
            Self::Service(name) => format!("services.{name}."),
        }
    }
}

/// One number by which rows are compared.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Measure {
    pub concern: Concern,
    pub owner: Owner,
    /// `None` for running away, requirements and the goal, which are not metrics.
    pub metric: Option<Metric>,
}

impl Measure {
    pub fn of_concern(concern: Concern) -> Self {
        Self {
            concern,
            owner: Owner::Workload,
            metric: None,
        }
    }

    /// The measures that are metrics of `row`, in the order in which they count.
    pub fn all_of(row: &Row, model: &Model) -> Vec<Self> {
        let mut measures = Vec::new();
        let mut add = |concern, owner, metric| {
            measures.push(Self {
                concern,
                owner,
                metric: Some(metric),
            });
        };
        add(Concern::Collapse, Owner::Workload, Metric::Collapsed);
        for class in Criteria::favoured_classes(model) {
            let class = Owner::Class(model.class_names[class].clone());
            add(Concern::PriorityLoss, class, Metric::Lost);
        }
        if model.workload().is_polling() && model.workload().latency_slo.is_some() {
            // The success rate and the successes would count the late calls as good.
            add(Concern::Loss, Owner::Workload, Metric::Lost);
            add(Concern::WorkDone, Owner::Workload, Metric::Goodput);
        } else if model.workload().is_polling() {
            // Each policy makes a different number of calls, so counts of lost calls cannot be compared.
            add(Concern::Loss, Owner::Workload, Metric::SuccessRate);
            add(Concern::WorkDone, Owner::Workload, Metric::Succeeded);
        } else {
            add(Concern::Loss, Owner::Workload, Metric::Lost);
        }
        add(Concern::Harm, Owner::Workload, Metric::Banned);
        add(Concern::Harm, Owner::Workload, Metric::Duplicates);
        for metric in [Metric::Lost, Metric::LatencyP99] {
            for name in row.background.keys() {
                add(Concern::Harm, Owner::Background(name.clone()), metric);
            }
        }
        add(Concern::Time, Owner::Workload, Criteria::of(model).time);
        add(Concern::Load, Owner::Workload, Metric::Rejected);
        add(Concern::Load, Owner::Workload, Metric::Attempts);
        for name in row.services.keys() {
            add(
                Concern::Load,
                Owner::Service(name.clone()),
                Metric::Attempts,
            );
        }
        measures
    }

    /// The metric that gives its value in `row`. Calls lost include those that are late.
    pub fn metric_in(&self, row: &Row) -> Option<Metric> {
        match self.metric? {
            Metric::Lost => Some(row.loss_metric(&self.owner.prefix())),
            metric => Some(metric),
        }
    }

    /// That metric's full name.
    pub fn column_in(&self, row: &Row) -> Option<String> {
        Some(format!("{}{}", self.owner.prefix(), self.metric_in(row)?))
    }

    /// 1 if less is better, and -1 if more is.
    pub fn sign(&self) -> f64 {
        match self.metric.map(Metric::better) {
            Some(Better::Higher) => -1.0,
            _ => 1.0,
        }
    }

    pub fn is_background_latency(&self) -> bool {
        self.owner != Owner::Workload && self.metric == Some(Metric::LatencyP99)
    }

    /// Whether it counts things that went wrong, of which even one matters.
    pub fn counts_failures(&self) -> bool {
        self.concern.is_a_failure() && !self.is_background_latency()
    }

    /// Counts are compared per call, so that the points of a sweep may differ in their number of calls.
    pub fn is_per_call(&self) -> bool {
        matches!(
            self.metric,
            Some(Metric::Lost | Metric::Duplicates | Metric::Rejected | Metric::Attempts)
        )
    }

    /// How much worse the mean `own` is than `other`, in steps. It is negative if `own` is better.
    ///
    /// A step is the least gain for which an engineer would change one setting, such as 5% of the completion time.
    pub fn steps_behind(&self, own: f64, other: f64, is_open_loop: bool) -> f64 {
        if own == other {
            return 0.0;
        }
        // A job that loses any call has to be run again, so there the first loss is the one that counts.
        let slight_loss = if is_open_loop { SLIGHT_LOSS } else { 1e-12 };
        // Values well below `negligible` are all as good as zero.
        let (ratio, negligible) = match self.metric {
            Some(Metric::Collapsed | Metric::Banned) => (1.08, 0.04),
            Some(Metric::Lost | Metric::Duplicates) => (1.08, slight_loss),
            Some(
                Metric::Completion | Metric::ReconnectedP99 | Metric::Succeeded | Metric::Goodput,
            ) => (1.05, 0.1),
            Some(Metric::LatencyP99) => (HARMFUL_SLOWDOWN, 0.1),
            Some(Metric::Rejected) => (1.35, 1.0),
            Some(Metric::Attempts) => (1.35, 0.1),
            Some(Metric::SuccessRate) => {
                let lost = |success_rate: f64| 1.0 - success_rate + SLIGHT_LOSS;
                return libm::log(lost(own) / lost(other)) / libm::log(1.08);
            }
            _ => (1.01, 1e-12),
        };
        self.sign() * libm::log((own + negligible) / (other + negligible)) / libm::log(ratio)
    }
}
