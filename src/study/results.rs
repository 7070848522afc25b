//! The one value that every report is made from. It is also `result.json`.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::observed::Observed;
use super::row::Row;
use super::setup::Setup;
use super::shard::Shard;
use super::verdict::{Comparison, Verdict};
use crate::error::{Error, Result};
use crate::scenario::{Attachments, FORMAT, Plan, Scenario, read_text};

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

    /// The report of a live server, which has no prediction beside it.
    #[cfg(feature = "serve")]
    pub(crate) fn observed_alone(mut observed: Observed, plan: &Plan) -> Self {
        observed.alone = true;
        Self {
            rows: vec![observed.row()],
            observed: Some(observed),
            ..Self::empty(plan)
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

    pub(crate) fn setup(&self) -> Result<Setup> {
        Setup::new(Arc::new(self.plan()?), &self.rows[0].point)
    }

    pub(crate) fn plan(&self) -> Result<Plan> {
        Plan::new(&Scenario::recorded(&self.scenario, &self.attachments)?)
    }
}
