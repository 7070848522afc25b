//! What the rows of a result have in common, for those who describe it.

use std::sync::Arc;

use crate::error::Result;
use crate::scenario::{Document, Floor, Plan, Point};
use crate::trial::Model;

pub(crate) struct Setup {
    plan: Arc<Plan>,
    /// The workload and servers at the first row's point. Its policy is a stand-in.
    pub model: Model,
    pub floor: Option<Floor>,
}

impl Setup {
    pub(super) fn new(plan: Arc<Plan>, point: &Point) -> Result<Self> {
        let model = plan.outline(&plan.at(point)?, point)?;
        Ok(Self {
            floor: Floor::of(&model),
            model,
            plan,
        })
    }

    pub fn document(&self) -> &Document {
        &self.plan.document
    }
}
