//! Conditions on metrics, such as `lost == 0` or `completion_s.p95 < 10s`.

use serde::{Deserialize, Serialize};

use super::statistic::{Aggregate, MetricNames, Statistic};
use super::statistics::{Summary, wilson};
use super::values::{TrialValues, ValueColumn};
use crate::error::Result;
use crate::scenario::Plan;
use crate::settings::{Checked, Under};
use crate::trial::{Metric, MetricUnit, Model};
use crate::units::{Nanos, Share, Size};

/// With fewer trials than this, no interval can be trusted.
pub(crate) const FEW_TRIALS: u64 = 10;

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
}

impl Requirement {
    /// Without `names`, the metrics are taken to exist, as those of a finished run do.
    pub(super) fn all(plan: &Plan, names: Option<&MetricNames>) -> Result<Vec<Self>> {
        let mut requirements = Vec::new();
        for (index, text) in plan.document.require.iter().enumerate() {
            let parsed = Self::parse(text, names).under(&["require", &index.to_string()]);
            requirements.push(parsed.map_err(|problem| plan.locate(problem))?);
        }
        Ok(requirements)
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
        })
    }

    /// The check of a row that has no value for it.
    pub(super) fn unmet(&self) -> Check {
        Check {
            condition: self.text.clone(),
            value: None,
            met: false,
            too_few_trials: false,
        }
    }

    pub(super) fn check(&self, model: &Model, values: &TrialValues) -> Check {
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
            return failed;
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

    /// How far a failed check is from its bound, in a measure that suits bounds of any size.
    pub(super) fn shortfall(&self, check: &Check) -> f64 {
        match check.value {
            _ if check.met => 0.0,
            Some(value) => {
                let relative = (value - self.bound).abs() / self.bound.abs().max(1e-3);
                f64::MIN_POSITIVE + libm::log1p(relative)
            }
            None => 1e3,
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
