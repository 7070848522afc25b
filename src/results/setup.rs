//! What the rows of a result have in common, for those who describe it.

use std::sync::Arc;

use super::row_layout::RowLayout;
use crate::analysis::Floor;
use crate::error::Result;
use crate::judge::{Requirement, Row, Score, rank};
use crate::scenario::{Document, Plan, Point, VARIANT};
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
    pub layout: RowLayout,
    pub base: Base,
}

/// The scenario as reports describe it: at the first value of each varied key, and before any variant changes it.
#[derive(Debug)]
pub(crate) struct Base {
    /// It has the first variant only if the scenario is not valid without one.
    pub point: Point,
    pub document: Document,
    pub model: Model,
    pub floor: Option<Floor>,
}

impl Base {
    pub(super) fn at(plan: &Plan, point: Point) -> Result<Self> {
        let document = plan.at(&point)?;
        let model = plan.outline(&document, &point)?;
        Ok(Self {
            floor: Floor::of(&model),
            point,
            document,
            model,
        })
    }
}

impl Setup {
    pub(crate) fn new(plan: Arc<Plan>, rows: &[Row]) -> Result<Self> {
        let first = Base::at(&plan, rows[0].point.clone())?;
        let mut point = first.point.clone();
        let without_variant = point
            .shift_remove(VARIANT)
            .and_then(|_| Base::at(&plan, point).ok());
        Ok(Self {
            floor: Floor::of(&first.model),
            trials: first.document.trials.0,
            seed: first.document.seed.0,
            requirements: Requirement::all(&plan, None)?,
            layout: RowLayout::new(&plan, rows),
            model: first.model.clone(),
            base: without_variant.unwrap_or(first),
            plan,
        })
    }

    /// From the row's summaries, since a result keeps no trials.
    pub fn score(&self, row: &Row) -> Score {
        Score::of_summaries(row, &self.model)
    }

    pub fn best_first<'r>(&self, rows: &[&'r Row]) -> Vec<&'r Row> {
        let scores: Vec<Score> = rows.iter().map(|row| self.score(row)).collect();
        rank(&scores).into_iter().map(|index| rows[index]).collect()
    }

    /// The same for the `rows` that have these `indexes`.
    pub fn ranked(&self, rows: &[Row], indexes: Vec<usize>) -> Vec<usize> {
        let scores: Vec<Score> = indexes
            .iter()
            .map(|index| self.score(&rows[*index]))
            .collect();
        rank(&scores)
            .into_iter()
            .map(|place| indexes[place])
            .collect()
    }

    pub fn is_varied(&self, key: &str) -> bool {
        self.plan.is_varied(key)
    }

    pub fn document(&self) -> &Document {
        &self.plan.document
    }
}
