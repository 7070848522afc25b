//! Running single trials of a finished row again.

use crate::error::Result;
use crate::judge::{Row, full_name};
use crate::scenario::Plan;
use crate::trial::{Model, Trial, Workspace, stopped};

/// A row, and its model if it can be run again.
pub(super) struct Rerun<'a> {
    pub row: &'a Row,
    /// `None` if its log is gone, or its policy is code that is not here.
    pub model: Option<Model>,
    pub missing_log: Option<String>,
}

impl<'a> Rerun<'a> {
    pub fn new(plan: &Plan, row: &'a Row) -> Result<Self> {
        let document = plan.at(&row.point)?;
        let missing_log = document.groups().find_map(|(_, group)| group.missing_log());
        let lacks_code = |name: &String| {
            document.policy[name].custom && !plan.attachments().policies.contains_key(name)
        };
        let model = match plan.model(&document, &row.point, &row.policy) {
            _ if missing_log.is_some() => None,
            Err(_) if document.policy.keys().any(lacks_code) => None,
            compiled => Some(compiled?),
        };
        Ok(Self {
            row,
            model,
            missing_log: missing_log.map(String::from),
        })
    }

    /// The most memory that one observed trial of any of them needs.
    pub fn footprint(reruns: &[Self]) -> u64 {
        let models = reruns.iter().flat_map(|rerun| &rerun.model);
        models.map(Model::recording_footprint).max().unwrap_or(0)
    }

    /// Returns the trial's value in each of the model's columns.
    pub fn run(&self, trial: Trial) -> Result<Vec<f64>> {
        let mut values = Vec::new();
        let outcome = Workspace::default().run(trial, &mut values);
        outcome
            .map_err(|overrun| stopped(&full_name(&self.row.policy, &self.row.point), overrun))?;
        Ok(values)
    }
}
