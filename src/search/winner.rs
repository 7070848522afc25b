//! What tuning finds for one policy.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::goal::Objective;
use crate::judge::{Requirement, Row, Score};
use crate::lint::Diagnostic;
use crate::metrics::Metric;
use crate::scenario::Point;

/// One setting of the searched keys, and how it did in the search.
#[derive(Clone, Debug, Serialize)]
pub struct Candidate {
    /// The value of each searched key.
    pub point: Point,
    /// The value of the goal; `None` if no trial has it.
    pub goal: Option<f64>,
    /// Whether it met every requirement.
    pub meets_requirements: bool,
    /// Mean rejections, or attempts if the server has no limit.
    pub load: f64,
    /// Mean completion time, or p99 latency in an open loop.
    pub time_s: f64,
    /// Mean calls lost.
    pub lost: f64,
    /// No other candidate has less load and less time without losing more calls.
    pub on_front: bool,
    #[serde(skip)]
    pub(super) score: Score,
    /// Where it lies in the unit cube of the searched keys.
    #[serde(skip)]
    pub(crate) position: Vec<f64>,
}

/// The best settings that were found for one policy.
#[derive(Clone, Debug, Serialize)]
pub struct Tuned {
    /// The policy's name.
    pub policy: String,
    /// The metric or key that was aimed at.
    pub goal: String,
    /// Whether that was to be greatest, rather than least.
    pub maximize: bool,
    #[serde(skip)]
    pub(crate) objective: Objective,
    #[serde(skip)]
    pub(crate) requirements: Vec<Requirement>,
    /// What a candidate's `load` is.
    pub load_metric: Metric,
    /// What a candidate's `time_s` is.
    pub time_metric: Metric,
    /// The winner's goal, on seeds that the search never saw.
    pub value: Option<f64>,
    /// The winner's point, and all its figures on those seeds.
    pub confirmed: Row,
    /// The `seed` that gives those figures.
    pub fresh_seed: u64,
    /// The first of `tables`: a policy's table, without the keys that are at their default.
    pub settings: Value,
    /// By name, the table of each policy that the search changed; or else that of the compared policy.
    pub tables: IndexMap<String, Value>,
    /// Settings that did better in the search, but failed a requirement on the fresh seeds. The winner is then a runner-up.
    pub passed_over: Vec<Row>,
    /// How many settings were invalid or ran away.
    pub skipped: u64,
    /// About the winner's settings, and those that were skipped.
    pub warnings: Vec<String>,
    /// The same, each with its code and its key.
    pub diagnostics: Vec<Diagnostic>,
    /// Best in the search first.
    pub candidates: Vec<Candidate>,
}
