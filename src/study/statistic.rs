//! One figure of a row, as requirements and goals name it: `rejected` for its mean, or `rejected.p95`.

use std::fmt;

use indexmap::IndexMap;

use super::statistics::Summary;
use super::values::TrialValues;
use crate::settings::{Checked, unknown};
use crate::trial::{Column, Metric, Model};

/// The full name of each metric that a scenario has, such as `services.db.lost`.
pub(crate) type MetricNames = IndexMap<String, Metric>;

/// A way to make one figure of a metric's trials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aggregate {
    Mean,
    Sd,
    Min,
    P5,
    P50,
    P95,
    Max,
}

impl Aggregate {
    const ALL: [Self; 7] = [
        Self::Mean,
        Self::Sd,
        Self::Min,
        Self::P5,
        Self::P50,
        Self::P95,
        Self::Max,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::Sd => "sd",
            Self::Min => "min",
            Self::P5 => "p5",
            Self::P50 => "p50",
            Self::P95 => "p95",
            Self::Max => "max",
        }
    }

    pub fn of(self, summary: &Summary) -> f64 {
        match self {
            Self::Mean => summary.mean,
            Self::Sd => summary.sd,
            Self::Min => summary.min,
            Self::P5 => summary.p5,
            Self::P50 => summary.p50,
            Self::P95 => summary.p95,
            Self::Max => summary.max,
        }
    }

    /// For a percentile, the share of trials at or below it.
    pub fn level(self) -> Option<f64> {
        match self {
            Self::P5 => Some(0.05),
            Self::P50 => Some(0.5),
            Self::P95 => Some(0.95),
            Self::Mean | Self::Sd | Self::Min | Self::Max => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Statistic {
    /// The metric's full name.
    pub column: String,
    pub metric: Metric,
    pub aggregate: Aggregate,
}

impl Statistic {
    /// Of one of the workload's metrics.
    pub fn new(metric: Metric, aggregate: Aggregate) -> Self {
        Self {
            column: metric.to_string(),
            metric,
            aggregate,
        }
    }

    pub fn parse(text: &str, names: &MetricNames) -> Checked<Self> {
        let text = text.trim();
        let (head, tail) = text.rsplit_once('.').unwrap_or((text, ""));
        let (column, aggregate) = match Aggregate::ALL
            .into_iter()
            .find(|known| known.name() == tail)
        {
            Some(aggregate) => (head, aggregate),
            None if names.contains_key(head) && !tail.is_empty() => {
                return Err(unknown("statistic", tail, Aggregate::ALL.map(Aggregate::name)).into());
            }
            None => (text, Aggregate::Mean),
        };
        match names.get(column) {
            Some(metric) => Ok(Self {
                column: column.to_owned(),
                metric: *metric,
                aggregate,
            }),
            None => Err(no_such_metric(column, names).into()),
        }
    }

    /// Where its metric is among the model's columns.
    pub fn place(&self, model: &Model) -> Option<usize> {
        let is_it = |column: &Column| {
            column.metric == self.metric && model.column_name(*column) == self.column
        };
        model.columns.iter().position(is_it)
    }

    pub fn value(&self, model: &Model, values: &TrialValues) -> Option<f64> {
        let summary = values.summary(model, self.place(model)?)?;
        Some(self.aggregate.of(&summary))
    }
}

fn no_such_metric(name: &str, names: &MetricNames) -> String {
    match Metric::named(name).filter(|metric| Metric::NAMED.contains(metric)) {
        Some(metric) => format!(
            "this scenario has no metric `{name}` ({})",
            metric.meaning()
        ),
        None if name.starts_with("429") => format!(
            "unknown metric `{name}`; did you mean `{}`?",
            Metric::Rejected
        ),
        None => unknown("metric", name, names.keys()),
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.aggregate {
            Aggregate::Mean => f.write_str(&self.column),
            other => write!(f, "{}.{}", self.column, other.name()),
        }
    }
}
