//! Conditions on metrics, such as `lost == 0` or `completion_s.p95 < 10s`.

use serde::{Deserialize, Serialize};

use super::statistic::{Aggregate, MetricNames, Statistic};
use super::summary::{Summary, wilson};
use super::values::{TrialValues, ValueColumn};
use crate::error::Result;
use crate::metrics::{Better, Metric, MetricUnit};
use crate::scenario::Plan;
use crate::settings::{Checked, Under};
use crate::trial::Model;
use crate::units::{Nanos, Share, Size};

/// With fewer trials than this, no interval can be trusted.
pub(crate) const FEW_TRIALS: u64 = 10;
/// In seconds. It takes the place of infinity, which a summary would leave out.
const NEVER: f64 = 1e100;

/// How one row stands against one requirement.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// The requirement, as it was written.
    pub condition: String,
    /// `None` if no trial has the metric, or if it is only a lower bound. The condition is then not met.
    pub value: Option<f64>,
    /// Whether the row meets it.
    pub met: bool,
    /// More trials could change `met`.
    pub too_few_trials: bool,
    /// Why it is not met, where `value` alone is within the bound.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_by: Option<HiddenFailure>,
    /// How far it is from being met, so that a search can tell which way is better. It suits bounds of any size.
    #[serde(skip)]
    pub(super) shortfall: f64,
}

impl Check {
    /// The words to put after its value, if that alone is within the bound.
    pub(crate) fn hidden_cause(&self) -> &'static str {
        match self.failed_by {
            None => "",
            Some(HiddenFailure::LostCalls) => ", but lost calls never finish",
            Some(HiddenFailure::NoRecovery) => ", but some trials never recover",
            Some(HiddenFailure::Collapse) => ", but some trials collapse",
            Some(HiddenFailure::GrowingBacklog) => ", but its backlog is still growing",
        }
    }
}

/// A failure that makes a figure look better than it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum HiddenFailure {
    /// Calls were lost, and a lost call never finishes.
    LostCalls,
    /// In some trial, health never came back to stay.
    NoRecovery,
    /// Some trial collapsed. Its backlog drained only because the traffic stopped.
    Collapse,
    /// Calls were still piling up when the traffic stopped, and only that let them all through.
    GrowingBacklog,
}

/// How a figure must stand to its bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    Under,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Over,
}

/// Longest first, so that `<=` is not read as `<`.
const RELATIONS: [(&str, Relation); 9] = [
    ("<=", Relation::AtMost),
    (">=", Relation::AtLeast),
    ("==", Relation::Equal),
    ("!=", Relation::Unequal),
    ("≤", Relation::AtMost),
    ("≥", Relation::AtLeast),
    ("<", Relation::Under),
    (">", Relation::Over),
    ("=", Relation::Equal),
];

#[derive(Clone, Debug)]
pub(crate) struct Requirement {
    pub text: String,
    pub statistic: Statistic,
    pub relation: Relation,
    pub bound: f64,
    /// What never finishes takes for ever in it. That holds for a bound on recovery, and for a bound on another time
    /// unless a requirement says how many of those calls may be lost.
    pub counts_unfinished: bool,
    /// It bounds loss, success or time, and no other requirement says how often the row may collapse.
    forbids_collapse: bool,
    /// It bounds loss, success or recovery, and no other requirement says how long calls may take.
    forbids_backlog: bool,
}

impl Requirement {
    /// Whether every row that meets it also meets `other`.
    pub(crate) fn implies(&self, other: &Self) -> bool {
        let is_stricter = match other.relation {
            Relation::Under | Relation::AtMost => self.bound <= other.bound,
            Relation::Over | Relation::AtLeast => self.bound >= other.bound,
            Relation::Equal | Relation::Unequal => self.bound == other.bound,
        };
        self.statistic == other.statistic && self.relation == other.relation && is_stricter
    }

    /// Without `names`, the metrics are taken to exist, as those of a finished run do.
    pub(crate) fn all(plan: &Plan, names: Option<&MetricNames>) -> Result<Vec<Self>> {
        let mut requirements = Vec::new();
        for (index, text) in plan.document.require.iter().enumerate() {
            let parsed = Self::parse(text, names).under(&["require", &index.to_string()]);
            requirements.push(parsed.map_err(|problem| plan.locate(problem))?);
        }
        let all = requirements.clone();
        for requirement in &mut requirements {
            requirement.apply_implicit_rules(&all);
        }
        Ok(requirements)
    }

    /// A loss or a collapse fails it, unless one of `all` the requirements says how much of that is acceptable.
    fn apply_implicit_rules(&mut self, all: &[Self]) {
        let metric = self.statistic.metric;
        let prefix = self.statistic.prefix();
        // The workload's figures take in those of its periods, its classes and its services.
        let covers_these_calls = |other: &&Self| match other.statistic.prefix() {
            "" => !prefix.starts_with("background."),
            theirs => theirs == prefix,
        };
        let bounds_loss = (all.iter().filter(covers_these_calls))
            .any(|other| other.statistic.metric.measures_loss() && other.forbids_failure());
        let bounds_collapse = (all.iter().filter(covers_these_calls))
            .any(|other| other.statistic.metric == Metric::Collapsed);
        let is_an_outcome = metric.is_a_time_to_finish()
            || metric.measures_loss()
            || matches!(
                metric,
                Metric::Goodput | Metric::GaveUp | Metric::Unfinished
            );
        self.counts_unfinished = self.forbids_failure()
            && (matches!(metric, Metric::Recovery | Metric::ReconnectedP99)
                || (metric.is_a_time_to_finish() && !bounds_loss));
        self.forbids_collapse = self.forbids_failure() && is_an_outcome && !bounds_collapse;
        let bounds_backlog = all.iter().filter(covers_these_calls).any(|other| {
            other.statistic.metric.counts_only_successes()
                || matches!(
                    other.statistic.metric,
                    Metric::BacklogGrowth | Metric::Late | Metric::LostOrLate
                )
        });
        let ignores_waiting =
            metric.measures_loss() || matches!(metric, Metric::GaveUp | Metric::Recovery);
        self.forbids_backlog = self.forbids_failure() && ignores_waiting && !bounds_backlog;
    }

    /// False for a condition such as `lost > 0`, which asks for a failure rather than forbid one.
    fn forbids_failure(&self) -> bool {
        let worst = match self.statistic.metric.better() {
            Better::Higher => 0.0,
            Better::Lower | Better::Neither => f64::INFINITY,
        };
        self.statistic.aggregate != Aggregate::Sd && !self.holds(worst)
    }

    fn parse(text: &str, names: Option<&MetricNames>) -> Checked<Self> {
        let split = |(sign, relation): (&str, Relation)| {
            let (left, right) = text.split_once(sign)?;
            Some((left, relation, right.trim()))
        };
        let (left, relation, right) = RELATIONS
            .into_iter()
            .find_map(split)
            .ok_or("expected a condition such as `lost == 0` or `completion_s.p95 < 10s`")?;
        let statistic = Statistic::parse(left, names)?;
        let unit = statistic.metric.unit();
        let bound = parse_bound(right, unit).ok_or(format!(
            "{right:?} is not a number, a percentage or, for a time, a duration; give one condition at a time"
        ))?;
        if unit.is_fraction() && bound > 1.0 {
            return Err(format!(
                "`{}` runs from 0 to 1; did you mean {bound}%?",
                statistic.column
            )
            .into());
        }
        Ok(Self {
            text: text.trim().to_owned(),
            statistic,
            relation,
            bound,
            counts_unfinished: false,
            forbids_collapse: false,
            forbids_backlog: false,
        })
    }

    /// The check of a row that has no value for it.
    pub(crate) fn unmet(&self) -> Check {
        Check {
            condition: self.text.clone(),
            value: None,
            met: false,
            too_few_trials: false,
            failed_by: None,
            shortfall: 1e3,
        }
    }

    pub(crate) fn check(&self, model: &Model, values: &TrialValues) -> Check {
        let check = self.check_value(model, values);
        if !check.met {
            let shortfall = check.value.map_or(check.shortfall, |value| {
                libm::log1p((value - self.bound).abs() / self.bound.abs().max(1e-3))
            });
            return Check { shortfall, ..check };
        }
        match self.hidden_failure(model, values) {
            Some((failure, severity)) => Check {
                value: check.value,
                failed_by: Some(failure),
                shortfall: 1.0 + 10.0 * severity,
                ..self.unmet()
            },
            None => Check {
                shortfall: 0.0,
                ..check
            },
        }
    }

    /// With how bad it is, from 0 to 1.
    fn hidden_failure(&self, model: &Model, values: &TrialValues) -> Option<(HiddenFailure, f64)> {
        let mean =
            |prefix: &str, metric: Metric| Statistic::mean_of(prefix, metric).value(model, values);
        let prefix = self.statistic.prefix();
        if self.forbids_collapse
            && let Some(chance) =
                mean(prefix, Metric::Collapsed).or_else(|| mean("", Metric::Collapsed))
            && chance > 0.0
        {
            return Some((HiddenFailure::Collapse, chance));
        }
        // By the median, so that one trial's chance excursion does not count.
        let growth = Statistic::new(Metric::BacklogGrowth, Aggregate::P50).value(model, values);
        if self.forbids_backlog
            && let Some(growth) = growth
            && growth > 0.0
        {
            return Some((HiddenFailure::GrowingBacklog, growth));
        }
        if !self.counts_unfinished {
            return None;
        }
        let place = model.place_counting_lost_calls(self.statistic.place(model)?)?;
        let times = values.column(place).iter();
        let summary = Summary::of(times.map(|time| time.clamp(0.0, NEVER)), false)?;
        if self.holds(self.statistic.aggregate.of(&summary)) {
            return None;
        }
        Some(match self.statistic.metric {
            Metric::Recovery => (HiddenFailure::NoRecovery, summary.mean / NEVER),
            _ => (
                HiddenFailure::LostCalls,
                1.0 - mean(prefix, Metric::SuccessRate)?,
            ),
        })
    }

    fn check_value(&self, model: &Model, values: &TrialValues) -> Check {
        let failed = self.unmet();
        let Some(place) = self.statistic.place(model) else {
            let value = self.statistic.value_if_absent();
            return Check {
                value,
                met: value.is_some_and(|value| self.holds(value)),
                ..failed
            };
        };
        let Some(summary) = values.summary(model, place) else {
            // If no call gives up, none takes too long over it.
            let met = self.statistic.metric == Metric::GiveUpTime && self.holds(0.0);
            return Check { met, ..failed };
        };
        let value = self.statistic.aggregate.of(&summary);
        // A time that the horizon cut off cannot be shown to be under anything.
        let is_cut_off =
            self.statistic.metric == Metric::Completion && value >= model.horizon.as_secs();
        if is_cut_off && self.holds(value) && !self.holds(f64::INFINITY) {
            return failed;
        }
        Check {
            value: Some(value),
            met: self.holds(value),
            too_few_trials: summary.n < FEW_TRIALS
                || self.could_change(&summary, values.column(place)),
            ..failed
        }
    }

    fn holds(&self, value: f64) -> bool {
        match self.relation {
            Relation::Under => value < self.bound,
            Relation::AtMost => value <= self.bound,
            Relation::Equal => value == self.bound,
            Relation::Unequal => value != self.bound,
            Relation::AtLeast => value >= self.bound,
            Relation::Over => value > self.bound,
        }
    }

    /// Whether the statistic's 95% interval has the bound inside it.
    fn could_change(&self, summary: &Summary, trials: &ValueColumn) -> bool {
        let straddles = |[low, high]: [f64; 2], mark: f64| low < mark && mark < high;
        let aggregate = self.statistic.aggregate;
        if aggregate == Aggregate::Mean {
            return summary
                .ci95
                .is_some_and(|interval| straddles(interval, self.bound));
        }
        let Some(level) = aggregate.level().filter(|_| summary.sd > 0.0) else {
            return false;
        };
        let within = trials.iter().filter(|value| *value <= self.bound).count();
        straddles(wilson(within as f64 / summary.n as f64, summary.n), level)
    }
}

fn parse_bound(text: &str, unit: MetricUnit) -> Option<f64> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    let time = || {
        Nanos::parse(text)
            .ok()
            .filter(|_| unit == MetricUnit::Seconds)
            .map(Nanos::as_secs)
    };
    let count = || Size::read(&text.into()).ok().map(|count| count.0 as f64);
    number
        .or_else(|| Share::percentage(text))
        .or_else(time)
        .or_else(count)
}
