//! What the rows of a result have in common, for those who describe it.

use std::sync::Arc;

use indexmap::IndexSet;

use crate::analysis::Floor;
use crate::error::Result;
use crate::judge::{Requirement, Row, Score, rank};
use crate::scenario::{Document, Plan};
use crate::trial::Model;

#[derive(Debug)]
pub(crate) struct Setup {
    plan: Arc<Plan>,
    /// The workload and servers at the first row's point. Its policy is a stand-in.
    pub model: Model,
    pub floor: Option<Floor>,
    /// These two are also those of the first row's point.
    pub trials: u64,
    pub seed: u64,
    pub requirements: Vec<Requirement>,
    /// For each row, a number that it shares with those that meet the same faults, phases and background traffic.
    pub incidents: Vec<usize>,
}

impl Setup {
    pub(crate) fn new(plan: Arc<Plan>, rows: &[Row]) -> Result<Self> {
        let point = &rows[0].point;
        let document = plan.at(point)?;
        let model = plan.outline(&document, point)?;
        let mut known = IndexSet::new();
        let mut incidents = Vec::new();
        for at_one_point in rows.chunk_by(|a, b| a.point == b.point) {
            let (incident, _) = known.insert_full(plan.incident_at(&at_one_point[0].point));
            incidents.extend(at_one_point.iter().map(|_| incident));
        }
        Ok(Self {
            floor: Floor::of(&model),
            trials: document.trials.0,
            seed: document.seed.0,
            requirements: Requirement::all(&plan, None)?,
            incidents,
            model,
            plan,
        })
    }

    /// From the row's means, since a result keeps no trials.
    pub fn score(&self, row: &Row) -> Score {
        Score::of_means(row, &self.model)
    }

    pub fn best_first<'r>(&self, rows: &[&'r Row]) -> Vec<&'r Row> {
        let scores: Vec<Score> = rows.iter().map(|row| self.score(row)).collect();
        rank(&scores).into_iter().map(|index| rows[index]).collect()
    }

    pub fn document(&self) -> &Document {
        &self.plan.document
    }
}
