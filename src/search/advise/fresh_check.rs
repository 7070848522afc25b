//! The figures that are reported for a design.

use serde::Serialize;
use serde_json::Value;

use super::search::{Design, Search};
use super::soundness::breaks;
use crate::error::Result;
use crate::judge::Row;
use crate::run::fresh_seed;
use crate::scenario::Override;
use crate::search::subject::{Case, Figures};

pub(super) const TRIALS_PER_WORSE_CASE: u64 = 20;

/// The policy as it is, or with some changes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Proposal {
    /// What to do, in words.
    pub actions: Vec<String>,
    /// Each key of the policy that changes; null if it goes.
    pub changes: serde_json::Map<String, Value>,
    /// What makes those changes in the user's own scenario. A choice of which layer retries changes servers' policies too.
    #[serde(skip)]
    pub(crate) overrides: Vec<Override>,
    /// On fresh seeds, for each of the advice's `variants`.
    pub figures: Vec<Figures>,
    /// Those of the advice's `doubts` under which it fails.
    pub breaks_under: Vec<String>,
}

/// Trials on a seed that the search never sees.
pub(super) struct FreshCheck<'a> {
    search: &'a Search<'a>,
    /// The place of the variant that the worse cases start from.
    worst_variant: usize,
    pub seed: u64,
    pub trials: u64,
}

impl<'a> FreshCheck<'a> {
    pub fn new(search: &'a Search<'a>, worst_variant: usize) -> Self {
        let subject = search.subject;
        let attempts = search
            .attempts
            .max(20.0 * subject.model.workload().calls().min(5000.0));
        Self {
            search,
            worst_variant,
            seed: fresh_seed(subject.model.seed),
            trials: subject.trials_for_figures(attempts * 3.0),
        }
    }

    fn rows_in(&self, design: &Design, cases: &[Case], trials: u64) -> Result<Vec<Row>> {
        let subject = self.search.subject;
        let changes = self.search.changes(design);
        let planned = |case: &Case| {
            let mut row = subject.planned(case, &changes, trials)?;
            row.model.seed = self.seed;
            Ok(row)
        };
        let evaluations = subject.evaluator(self.search.runner).each(cases, planned)?;
        Ok(evaluations
            .into_iter()
            .map(|evaluation| evaluation.row)
            .collect())
    }

    pub fn rows(&self, design: &Design) -> Result<Vec<Row>> {
        self.rows_in(design, &self.search.subject.cases, self.trials)
    }

    pub fn proposal(&self, design: &Design, rows: &[Row]) -> Result<Proposal> {
        let Search {
            subject,
            remedies,
            worse_cases,
            ..
        } = self.search;
        let worse_rows =
            self.rows_in(design, worse_cases, self.trials.min(TRIALS_PER_WORSE_CASE))?;
        let broken = worse_cases
            .iter()
            .zip(&worse_rows)
            .filter(|(_, row)| breaks(subject, &rows[self.worst_variant], row));
        let changes = self.search.changes(design);
        let mut overrides = changes
            .for_the_clients()
            .overrides_of(&subject.name, subject.policy(&subject.cases[0]));
        if subject.is_the_clients {
            overrides.extend(subject.server_overrides(&subject.cases[0], &changes)?);
        }
        let keys = changes.keys.into_iter();
        Ok(Proposal {
            actions: design
                .iter()
                .map(|place| remedies[*place].action.clone())
                .collect(),
            changes: keys
                .map(|change| (change.key, change.value.into()))
                .collect(),
            overrides,
            figures: rows.iter().map(|row| subject.figures(row)).collect(),
            breaks_under: broken.map(|(case, _)| case.label.clone()).collect(),
        })
    }
}
