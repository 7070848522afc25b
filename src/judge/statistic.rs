//! One figure of a row, as requirements and goals name it: `rejected` for its mean, or `rejected.p95`.

use std::fmt;

use indexmap::IndexMap;

use super::summary::Summary;
use super::values::TrialValues;
use crate::metrics::{Column, Metric};
use crate::protocol::Status;
use crate::settings::{Checked, unknown};
use crate::trial::Model;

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

    pub fn name(self) -> &'static str {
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

#[derive(Clone, Debug, PartialEq, Eq)]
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

    /// The mean of a metric whose full name begins with `prefix`, such as `services.db.`.
    pub fn mean_of(prefix: &str, metric: Metric) -> Self {
        Self {
            column: format!("{prefix}{metric}"),
            metric,
            aggregate: Aggregate::Mean,
        }
    }

    /// The name of the service, class, period, limit or background group that it is of; empty for the workload.
    pub fn owner(&self) -> &str {
        let prefix = self.prefix().trim_end_matches('.');
        prefix.split_once('.').map_or(prefix, |(_, name)| name)
    }

    /// Without `names`, any metric is taken to exist.
    pub fn parse(text: &str, names: Option<&MetricNames>) -> Checked<Self> {
        let text = text.trim();
        let (head, tail) = text.rsplit_once('.').unwrap_or((text, ""));
        let is_metric = |name: &str| names.is_some_and(|names| names.contains_key(name));
        let (column, aggregate) = match Aggregate::ALL
            .into_iter()
            .find(|known| known.name() == tail)
        {
            Some(aggregate) => (head, aggregate),
            None if is_metric(head) && !tail.is_empty() => {
                return Err(unknown("statistic", tail, Aggregate::ALL.map(Aggregate::name)).into());
            }
            None => (text, Aggregate::Mean),
        };
        let (prefix, name) = split_name(column);
        // Wherever successes are counted, so is any other status: as zero, if it cannot occur.
        let is_a_status = |metric: &Metric| {
            matches!(metric, Metric::Status(1 | 100..=601))
                && is_metric(&format!("{prefix}{}", Metric::Status(Status::OK.0)))
        };
        let metric = Metric::named(name)
            .filter(|metric| names.is_none() || is_metric(column) || is_a_status(metric));
        match metric {
            Some(metric) => Ok(Self {
                column: format!("{prefix}{metric}"),
                metric,
                aggregate,
            }),
            None => Err(no_such_metric(column, names.unwrap_or(&MetricNames::new())).into()),
        }
    }

    /// The part of its metric's full name that says whose it is, such as `services.db.`.
    pub fn prefix(&self) -> &str {
        split_name(&self.column).0
    }

    /// Its value in a model that does not have its metric.
    pub fn value_if_absent(&self) -> Option<f64> {
        self.metric.is_zero_if_absent().then_some(0.0)
    }

    /// Where its metric is among the model's columns.
    pub fn place(&self, model: &Model) -> Option<usize> {
        let is_it = |column: &Column| {
            column.metric == self.metric && model.column_name(*column) == self.column
        };
        model.columns.iter().position(is_it)
    }

    pub fn value(&self, model: &Model, values: &TrialValues) -> Option<f64> {
        let Some(place) = self.place(model) else {
            return self.value_if_absent();
        };
        let summary = values.summary(model, place)?;
        Some(self.aggregate.of(&summary))
    }
}

/// A metric's full name as its prefix, with the dot, and its own name.
pub(super) fn split_name(full_name: &str) -> (&str, &str) {
    full_name.split_at(full_name.rfind('.').map_or(0, |dot| dot + 1))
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
