//! The one way to run rows: those of a sweep, and the candidates of every search.

use rayon::prelude::*;

use super::runner::{Runner, TrialBatch};
use crate::engine::mix;
use crate::error::{Error, ErrorKind, Result};
use crate::judge::{Requirement, Row, Score, TrialValues, full_name};
use crate::scenario::{Document, Plan, Point};
use crate::trial::{Model, Overrun, stopped};

/// One policy at one point, ready to run.
#[derive(Clone)]
pub(crate) struct PlannedRow {
    pub policy: String,
    pub point: Point,
    pub model: Model,
    pub trials: u64,
}

impl PlannedRow {
    pub fn new(plan: &Plan, point: &Point, policy: &str) -> Result<Self> {
        Self::in_document(plan, &plan.at(point)?, point, policy)
    }

    /// `document` is the scenario at `point`.
    pub fn in_document(
        plan: &Plan,
        document: &Document,
        point: &Point,
        policy: &str,
    ) -> Result<Self> {
        Ok(Self {
            policy: policy.to_owned(),
            point: point.clone(),
            model: plan.model(document, point, policy)?,
            trials: document.trials.0,
        })
    }

    pub fn with_trials(self, trials: u64) -> Self {
        Self { trials, ..self }
    }

    /// Candidates share a seed, so the winner of a search is partly a lucky one. Its figures come from another seed.
    pub fn on_fresh_seed(mut self) -> Self {
        self.model.seed = fresh_seed(self.model.seed);
        self
    }
}

/// Kept to 32 bits, so that it is easy to pass to `--seed`.
pub(crate) fn fresh_seed(seed: u64) -> u64 {
    mix(seed) >> 32
}

/// A row that has run. If a trial ran away, it has no figures.
pub(crate) struct Evaluation {
    pub model: Model,
    pub row: Row,
    pub values: TrialValues,
}

impl Evaluation {
    pub fn score(&self) -> Score {
        Score::of_trials(&self.row, &self.model, &self.values)
    }

    /// Turns a row that ran away into an error.
    pub fn unless_it_ran_away(self) -> Result<Self> {
        let Some(how) = self.row.runaway() else {
            return Ok(self);
        };
        let name = full_name(&self.row.policy, &self.row.point);
        Err(Error::of_kind(ErrorKind::Runaway, format!("{name}: {how}")))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Evaluator<'a> {
    pub runner: &'a Runner,
    pub requirements: &'a [Requirement],
}

impl Evaluator<'_> {
    /// Compiles and runs each candidate. One that is invalid gives its own error, and does not stop the others.
    pub fn try_each<T: Sync>(
        self,
        candidates: &[T],
        compile: impl Fn(&T) -> Result<PlannedRow> + Sync,
    ) -> Result<Vec<Result<Evaluation>>> {
        let mut valid = Vec::new();
        let compiled: Vec<_> = candidates.par_iter().map(&compile).collect();
        let validity = compiled
            .into_iter()
            .map(|row| row.map(|row| valid.push(row)));
        let validity: Vec<Result> = validity.collect();
        self.runner.expect(valid.iter().map(|row| row.trials).sum());
        let mut outcomes = self.run(valid).into_iter();
        self.runner.check_cancelled()?;
        let outcome =
            |validity: Result| validity.and_then(|()| outcomes.next().expect("it was valid"));
        Ok(validity.into_iter().map(outcome).collect())
    }

    /// The same, where every candidate has to be valid.
    pub fn each<T: Sync>(
        self,
        candidates: &[T],
        compile: impl Fn(&T) -> Result<PlannedRow> + Sync,
    ) -> Result<Vec<Evaluation>> {
        self.try_each(candidates, compile)?.into_iter().collect()
    }

    pub fn one(self, row: PlannedRow) -> Result<Evaluation> {
        self.runner.expect(row.trials);
        self.run(vec![row]).remove(0)
    }

    /// Runs the rows. Call `Runner::expect` with their number of trials first.
    pub fn run(self, rows: Vec<PlannedRow>) -> Vec<Result<Evaluation>> {
        let batches = rows.iter().map(|row| TrialBatch {
            model: &row.model,
            trials: row.trials,
        });
        let outcomes = self.runner.run_each(&batches.collect::<Vec<_>>());
        let summarise = |(planned, outcome): (PlannedRow, _)| {
            let PlannedRow {
                policy,
                point,
                model,
                ..
            } = planned;
            let (row, values) = match outcome {
                Ok(values) => (
                    Row::new(&policy, &point, &model, &values, self.requirements),
                    values,
                ),
                Err(overrun) if Overrun::is_a_runaway(overrun) => (
                    Row::of_runaway(&policy, &point, overrun, self.requirements),
                    TrialValues::new(&model),
                ),
                Err(overrun) => return Err(stopped(&full_name(&policy, &point), overrun)),
            };
            Ok(Evaluation { model, row, values })
        };
        rows.into_par_iter().zip(outcomes).map(summarise).collect()
    }
}
