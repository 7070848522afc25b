//! What the rows of a result have in common, for those who describe it.

use std::sync::Arc;

use crate::error::Result;
use crate::scenario::{Document, Floor, Plan, Point};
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
}

impl Setup {
    pub(super) fn new(plan: Arc<Plan>, point: &Point) -> Result<Self> {
        let document = plan.at(point)?;
        let model = plan.outline(&document, point)?;
        Ok(Self {
            floor: Floor::of(&model),
            trials: document.trials.0,
            seed: document.seed.0,
            model,
            plan,
        })
    }

    pub fn document(&self) -> &Document {
        &self.plan.document
    }
}
