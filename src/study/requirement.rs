//! Conditions on metrics, such as `lost == 0` or `completion_s.p95 < 10s`.

use std::fmt;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::statistics::wilson;
use super::{Summary, Table};
use crate::error::Result;
use crate::scenario::Plan;
use crate::settings::{Checked, Under, unknown};
use crate::trial::{Metric, Model};
use crate::units::{Nanos, Share};

/// With fewer trials than this, no interval can be trusted.
const FEW_TRIALS: u64 = 10;

type Statistic = (&'static str, fn(&Summary) -> f64, Option<f64>);

/// Each statistic's name and value, and for a percentile its level.
const STATISTICS: [Statistic; 7] = [
    ("mean", |summary| summary.mean, None),
    ("sd", |summary| summary.sd, None),
    ("min", |summary| summary.min, None),
    ("p5", |summary| summary.p5, Some(0.05)),
    ("p50", |summary| summary.p50, Some(0.5)),
    ("p95", |summary| summary.p95, Some(0.95)),
    ("max", |summary| summary.max, None),
];

/// A statistic of a metric: `rejected` for its mean, or `rejected.p95`.
#[derive(Clone, Debug)]
pub(crate) struct Measure {
    pub column: String,
    statistic: usize,
}

impl Measure {
    /// `columns` are the metrics that the scenario has.
    pub fn parse(text: &str, columns: &IndexSet<String>) -> Checked<Self> {
        let text = text.trim();
        let (head, tail) = text.rsplit_once('.').unwrap_or((text, ""));
        let (column, statistic) = match STATISTICS.iter().position(|(name, ..)| *name == tail) {
            Some(statistic) => (head, statistic),
            None if columns.contains(head) && !tail.is_empty() => {
                return Err(unknown("statistic", tail, STATISTICS.map(|(name, ..)| name)).into());
            }
            None => (text, 0),
        };
        match Metric::NAMED
            .iter()
            .find(|metric| metric.to_string() == column)
        {
            _ if columns.contains(column) => Ok(Self {
                column: column.to_owned(),
                statistic,
            }),
            Some(metric) => Err(format!(
                "this scenario has no metric `{column}` ({})",
                metric.meaning()
            )
            .into()),
            None if column.starts_with("429") => {
                Err(format!("unknown metric `{column}`; did you mean `rejected`?").into())
            }
            None => Err(unknown("metric", column, columns).into()),
        }
    }

    pub fn of(&self, summary: &Summary) -> f64 {
        STATISTICS[self.statistic].1(summary)
    }

    fn place(&self, model: &Model) -> Option<usize> {
        model
            .columns
            .iter()
            .position(|column| model.column_name(*column) == self.column)
    }

    pub(super) fn value(&self, model: &Model, table: &Table) -> Option<f64> {
        table
            .summary(model, self.place(model)?)
            .map(|summary| self.of(&summary))
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.statistic {
            0 => f.write_str(&self.column),
            statistic => write!(f, "{}.{}", self.column, STATISTICS[statistic].0),
        }
    }
}

/// How one row stands against one requirement.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Check {
    pub condition: String,
    /// Null if no trial has the metric, or if it is only a lower bound. The condition is then not met.
    pub value: Option<f64>,
    pub met: bool,
    /// More trials could change `met`.
    pub too_few_trials: bool,
}

type Test = fn(&f64, &f64) -> bool;

/// Longest first, so that `<=` is not read as `<`.
const TESTS: [(&str, Test); 9] = [
    ("<=", f64::le),
    (">=", f64::ge),
    ("==", f64::eq),
    ("!=", f64::ne),
    ("≤", f64::le),
    ("≥", f64::ge),
    ("<", f64::lt),
    (">", f64::gt),
    ("=", f64::eq),
];

#[derive(Clone, Debug)]
pub(super) struct Requirement {
    text: String,
    measure: Measure,
    test: Test,
    bound: f64,
}

impl Requirement {
    pub fn all(plan: &Plan, columns: &IndexSet<String>) -> Result<Vec<Self>> {
        let parse = |(index, text): (usize, &String)| {
            Self::parse(text, columns).under(&["require", &index.to_string()])
        };
        plan.document
            .require
            .iter()
            .enumerate()
            .map(parse)
            .collect::<Checked<_>>()
            .map_err(|problem| plan.locate(problem))
    }

    fn parse(text: &str, columns: &IndexSet<String>) -> Checked<Self> {
        let split = |(sign, test): &(&str, Test)| {
            text.split_once(sign)
                .map(|(left, right)| (left, *test, right.trim()))
        };
        let (left, test, right) = TESTS
            .iter()
            .find_map(split)
            .ok_or("expected a condition such as `lost == 0` or `completion_s.p95 < 10s`")?;
        let measure = Measure::parse(left, columns)?;
        let time = || {
            Nanos::parse(right)
                .ok()
                .filter(|_| measure.column.ends_with("_s"))
                .map(Nanos::as_secs)
        };
        let count = || {
            crate::units::Size::read(&right.into())
                .ok()
                .map(|count| count.0 as f64)
        };
        let bound = right
            .parse()
            .ok()
            .filter(|bound: &f64| bound.is_finite())
            .or_else(|| Share::percentage(right))
            .or_else(time)
            .or_else(count);
        let bound = bound.ok_or(format!(
            "{right:?} is not a number, a percentage or, for a time, a duration; give one condition at a time"
        ))?;
        let is_share = ["success_rate", "collapsed", "banned", "_share"]
            .iter()
            .any(|name| measure.column.ends_with(name));
        if is_share && bound > 1.0 {
            return Err(format!(
                "`{}` runs from 0 to 1; did you mean {bound}%?",
                measure.column
            )
            .into());
        }
        Ok(Self {
            text: text.trim().to_owned(),
            measure,
            test,
            bound,
        })
    }

    pub fn check(&self, model: &Model, table: &Table) -> Check {
        let failed = Check {
            condition: self.text.clone(),
            value: None,
            met: false,
            too_few_trials: false,
        };
        let Some(place) = self.measure.place(model) else {
            return failed;
        };
        let Some(summary) = table.summary(model, place) else {
            return failed;
        };
        let (value, holds) = (self.measure.of(&summary), |value: f64| {
            (self.test)(&value, &self.bound)
        });
        // A time that the horizon cut off cannot be shown to be under anything.
        let is_cut_off =
            model.columns[place].metric == Metric::Completion && value >= model.horizon.as_secs();
        if is_cut_off && holds(value) && !holds(f64::INFINITY) {
            return failed;
        }
        let straddles = |[low, high]: [f64; 2], mark: f64| low < mark && mark < high;
        let could_change = match STATISTICS[self.measure.statistic] {
            ("mean", ..) => summary
                .ci95
                .is_some_and(|interval| straddles(interval, self.bound)),
            (.., Some(level)) if summary.sd > 0.0 => {
                let within = table
                    .column(place)
                    .filter(|value| *value <= self.bound)
                    .count();
                straddles(wilson(within as f64 / summary.n as f64, summary.n), level)
            }
            _ => false,
        };
        Check {
            value: Some(value),
            met: holds(value),
            too_few_trials: could_change || summary.n < FEW_TRIALS,
            ..failed
        }
    }

    /// How far a failed check is from its bound, in a measure that suits bounds of any size.
    pub fn shortfall(&self, check: &Check) -> f64 {
        match check.value {
            _ if check.met => 0.0,
            Some(value) => {
                f64::MIN_POSITIVE
                    + libm::log1p((value - self.bound).abs() / self.bound.abs().max(1e-3))
            }
            None => 1e3,
        }
    }
}
