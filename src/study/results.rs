//! The one value that every report is made from. It is also `result.json`.

use std::path::Path;

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::verdict::Comparison;
use super::{Check, Observed, Shard, Summary, Table, Verdict};
use crate::error::{Error, Result};
use crate::scenario::{Attachments, FORMAT, Floor, Plan, Point, Scenario, read_text};
use crate::trial::{Metric, Model, Section};

/// By name. A metric that no trial has is null.
pub(crate) type Metrics = IndexMap<String, Option<Summary>>;

/// What a scenario's trials showed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Results {
    pub(crate) format: u64,
    pub(crate) version: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shard: Option<Shard>,
    /// Fully resolved: enough to run it again.
    pub(crate) scenario: Value,
    pub(crate) warnings: Vec<String>,
    pub(crate) rows: Vec<Row>,
    pub(crate) comparisons: Vec<Comparison>,
    pub(crate) verdicts: Vec<Verdict>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) observed: Option<Observed>,
    #[serde(skip)]
    pub(crate) attachments: Attachments,
}

/// One policy at one sweep point, over all its trials.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Row {
    pub(crate) policy: String,
    pub(crate) point: Point,
    pub(crate) metrics: Metrics,
    pub(crate) services: IndexMap<String, Part>,
    pub(crate) background: IndexMap<String, Part>,
    /// The soonest that every call could succeed, where that is finite.
    pub(crate) floor_s: Option<f64>,
    /// Trials worth drawing: `typical`, or `collapsed` and `recovered`.
    pub(crate) examples: IndexMap<String, Example>,
    pub(crate) requirements: Vec<Check>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Part {
    pub metrics: Metrics,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Example {
    pub trial: u64,
    pub completion_s: f64,
}

impl Results {
    pub(crate) fn empty(plan: &Plan) -> Self {
        Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            shard: None,
            scenario: plan.tree.clone(),
            warnings: Vec::new(),
            rows: Vec::new(),
            comparisons: Vec::new(),
            verdicts: Vec::new(),
            observed: None,
            attachments: plan.attachments().clone(),
        }
    }

    /// Reads a saved `result.json`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u64,
        }
        let (path, text) = (path.as_ref().display(), read_text(path.as_ref())?);
        let invalid = |error| Error::new(format!("{path} is not a saved result: {error}"));
        let Version { format } = serde_json::from_str(&text).map_err(invalid)?;
        if format != FORMAT {
            return Err(Error::new(format!(
                "{path} has format {format}; this retrystorm reads format {FORMAT}"
            )));
        }
        let results: Self = serde_json::from_str(&text).map_err(invalid)?;
        if results.rows.is_empty() {
            Err(Error::new(format!("{path} has no rows")))
        } else {
            Ok(results)
        }
    }

    /// The rows, by sweep point and then in the order of `compare`.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Settings that could have no effect, or are likely to mislead.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Whether every policy meets every requirement; in a sweep, at one point at least.
    pub fn meets_requirements(&self) -> bool {
        self.by_point()
            .any(|rows| rows.iter().all(Row::meets_requirements))
    }

    pub(crate) fn by_point(&self) -> impl Iterator<Item = &[Row]> {
        self.rows.chunk_by(|a, b| a.point == b.point)
    }

    pub(crate) fn plan(&self) -> Result<Plan> {
        Plan::new(&Scenario::recorded(&self.scenario, &self.attachments)?)
    }
}

impl Row {
    pub(super) fn new(policy: &str, point: &Point, model: &Model, table: &Table) -> Self {
        let summaries: Vec<_> = (0..model.columns.len())
            .into_par_iter()
            .map(|place| table.summary(model, place))
            .collect();
        let floor_s = Floor::of(model)
            .map(|floor| floor.seconds)
            .filter(|seconds| seconds.is_finite());
        let mut row = Self {
            policy: policy.into(),
            point: point.clone(),
            floor_s,
            examples: examples(model, table),
            ..Self::default()
        };
        for (column, summary) in model.columns.iter().zip(summaries) {
            let metrics = match column.section {
                Section::MAIN => &mut row.metrics,
                Section::Group(group) => {
                    &mut row
                        .background
                        .entry(model.groups[group].name.clone())
                        .or_default()
                        .metrics
                }
                Section::Service(node) => {
                    &mut row
                        .services
                        .entry(model.nodes[node].name.clone())
                        .or_default()
                        .metrics
                }
            };
            metrics.insert(column.metric.to_string(), summary);
            if column.metric == Metric::PeakRetryRate {
                // These two are in every result, so that a reader need not ask whether they apply.
                metrics.extend(
                    [Metric::Collapsed, Metric::Recovery].map(|metric| (metric.to_string(), None)),
                );
            }
        }
        row
    }

    /// The policy's name.
    pub fn policy(&self) -> &str {
        &self.policy
    }

    /// Each varied key, and its value here as `--set` would take it.
    pub fn point(&self) -> impl Iterator<Item = (&str, String)> {
        self.point
            .iter()
            .map(|(key, value)| (key.as_str(), as_setting(value)))
    }

    /// A metric such as `rejected`, `services.db.attempts` or `background.cron.lost`; `None` if no trial has it.
    pub fn metric(&self, name: &str) -> Option<&Summary> {
        let (prefix, metric) = name.rsplit_once('.').unwrap_or(("", name));
        self.sections()
            .find(|(own, _)| own == prefix)?
            .1
            .get(metric)?
            .as_ref()
    }

    /// Whether it meets every requirement.
    pub fn meets_requirements(&self) -> bool {
        self.requirements.iter().all(|check| check.met)
    }

    /// Whether no call ever succeeds, or every trial collapses.
    pub(crate) fn fails_outright(&self) -> bool {
        self.metric("succeeded")
            .is_some_and(|succeeded| succeeded.max == 0.0)
            || self
                .metric("collapsed")
                .is_some_and(|collapsed| collapsed.min == 1.0)
    }

    /// Each set of metrics, with its prefix: empty, `background.NAME` or `services.NAME`.
    pub(crate) fn sections(&self) -> impl Iterator<Item = (String, &Metrics)> {
        let parts = [
            ("background", &self.background),
            ("services", &self.services),
        ]
        .into_iter();
        let parts = parts.flat_map(|(kind, parts)| {
            parts
                .iter()
                .map(move |(name, part)| (format!("{kind}.{name}"), &part.metrics))
        });
        [(String::new(), &self.metrics)].into_iter().chain(parts)
    }
}

fn as_setting(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => toml::Value::try_from(other)
            .map_or_else(|_| other.to_string(), |value| value.to_string()),
    }
}

/// Among the trials of each fate, the one nearest the medians. Averaging would erase the waves.
fn examples(model: &Model, table: &Table) -> IndexMap<String, Example> {
    let places = [Metric::Completion, Metric::Attempts]
        .map(|metric| model.place(metric).expect("every model has it"));
    let nearest_the_medians = |fate: Option<(usize, f64)>| {
        let trials = || {
            (0..)
                .zip(table.trials())
                .filter(|(_, values)| fate.is_none_or(|(place, fate)| values[place] == fate))
        };
        let summaries =
            places.map(|place| Summary::of(trials().map(|(_, values)| values[place]), false));
        let distance = |values: &[f64]| {
            let gaps = places.iter().zip(summaries.iter().flatten());
            gaps.map(|(place, summary)| (values[*place] - summary.p50).abs() / summary.sd.max(1e-9))
                .sum::<f64>()
        };
        let (trial, values) = trials().min_by(|a, b| distance(a.1).total_cmp(&distance(b.1)))?;
        Some(Example {
            trial,
            completion_s: values[places[0]],
        })
    };
    let fates = model
        .place(Metric::Collapsed)
        .map(|place| [("collapsed", (place, 1.0)), ("recovered", (place, 0.0))]);
    let mut examples: IndexMap<_, _> = fates
        .into_iter()
        .flatten()
        .filter_map(|(name, fate)| Some((name.to_owned(), nearest_the_medians(Some(fate))?)))
        .collect();
    if examples.is_empty() {
        examples.extend(nearest_the_medians(None).map(|example| ("typical".to_owned(), example)));
    }
    examples
}
