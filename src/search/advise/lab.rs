//! Running designs for advice, and charging the budget for them.

use super::budget::Budget;
use super::diagnosis::metric_at;
use super::harder_cases::ShortTrial;
use super::standards::OutageLoad;
use crate::error::Result;
use crate::judge::{Row, Score};
use crate::metrics::Metric;
use crate::run::Runner;
use crate::search::changes::Change;
use crate::search::subject::{Case, Figures, Subject};
use crate::trial::Model;

pub(super) struct Lab<'a> {
    pub subject: &'a Subject,
    pub runner: &'a Runner,
    pub budget: Budget,
    /// A server's owner cares for every client, and not only for the workload.
    pub is_for_the_server: bool,
    pub outage: Option<Outage>,
    /// The variant that goes worst, without its incident.
    pub ordinary_day: Option<Case>,
}

/// A total outage of one node.
pub(super) struct Outage {
    pub trial: ShortTrial,
    pub node: usize,
    /// The calls that it usually gets, for each call of the workload.
    pub calls_at_node: f64,
}

/// How to run some designs.
#[derive(Clone, Copy)]
pub(super) struct Trials {
    pub count: u64,
    pub seed: u64,
    /// A trial that makes far more attempts than today's is stopped, since it would not be advised and is slow to finish.
    /// This multiplies the number at which that happens.
    pub patience_with_storms: f64,
}

impl Lab<'_> {
    /// For each design, a row for each case. A design that is not valid counts as one that runs away.
    pub fn rows(
        &self,
        designs: &[Vec<Change>],
        cases: &[&Case],
        trials: Trials,
    ) -> Result<Vec<Vec<Row>>> {
        let subject = self.subject;
        let pairs: Vec<_> = designs
            .iter()
            .flat_map(|design| cases.iter().map(move |case| (design, *case)))
            .collect();
        let today = self.budget.of_a_trial;
        let usual_calls = subject.model.workload().calls();
        let most_attempts = |model: &Model| {
            let workload = model.workload();
            let scale = (workload.calls() / usual_calls).max(1.0);
            let per_call = if workload.is_open_loop() { 3.0 } else { 20.0 };
            scale
                * f64::max(
                    2.0 * today,
                    per_call * usual_calls * model.worst_case(&|_| 1.0).iter().sum::<f64>(),
                )
                + 20_000.0
        };
        let outcomes = subject
            .evaluator(self.runner)
            .try_each(&pairs, |(design, case)| {
                let mut row = subject.planned(case, design, trials.count)?;
                row.model.seed = trials.seed;
                if !design.is_empty() {
                    row.model.max_trial_attempts = row
                        .model
                        .max_trial_attempts
                        .min((trials.patience_with_storms * most_attempts(&row.model)) as u64);
                }
                Ok(row)
            })?;
        let mut rows = outcomes.into_iter().map(|outcome| match outcome {
            Ok(evaluation) => {
                self.budget.charge(
                    &evaluation.row,
                    trials.count,
                    most_attempts(&evaluation.model),
                );
                evaluation.row
            }
            Err(error) => Row {
                runaway: Some(error.to_string()),
                ..Row::default()
            },
        });
        Ok(designs
            .iter()
            .map(|_| rows.by_ref().take(cases.len()).collect())
            .collect())
    }

    pub fn rows_of(&self, design: &[Change], cases: &[&Case], trials: Trials) -> Result<Vec<Row>> {
        Ok(self.rows(&[design.to_vec()], cases, trials)?.concat())
    }

    /// Over all of the `rows`, which are one design's in several cases.
    pub fn score(&self, rows: &[Row]) -> Score {
        if self.is_for_the_server {
            return self
                .subject
                .score(&rows.iter().map(Row::over_all_clients).collect::<Vec<_>>());
        }
        self.subject.score(rows)
    }

    pub fn figures(&self, row: &Row) -> Figures {
        match self.is_for_the_server {
            true => self.subject.figures(&row.over_all_clients()),
            false => self.subject.figures(row),
        }
    }

    /// From one trial. `None` if the scenario has no incident to leave out.
    pub fn with_no_incident(&self, design: &[Change]) -> Result<Option<Figures>> {
        let trials = Trials {
            count: 1,
            seed: self.subject.model.seed,
            patience_with_storms: 1.0,
        };
        let rows = self.rows_of(design, &Vec::from_iter(&self.ordinary_day), trials)?;
        Ok(rows
            .first()
            .filter(|row| row.runaway().is_none())
            .map(|row| self.figures(row)))
    }

    /// `None` if the scenario cannot have a total outage.
    pub fn outage_load(&self, design: &[Change]) -> Result<Option<OutageLoad>> {
        let Some(Outage {
            trial,
            node,
            calls_at_node: per_call,
        }) = &self.outage
        else {
            return Ok(None);
        };
        let Some(mut planned) = trial.planned(self.subject, design) else {
            return Ok(None);
        };
        let (workload, seconds) = (planned.model.workload(), planned.model.horizon.as_secs());
        let calls = match workload.pattern.duration() {
            Some(duration) if !workload.is_polling() => {
                workload.calls() * seconds / duration.as_secs()
            }
            _ => workload
                .pattern
                .at_once(workload.client_count())
                .max(workload.client_count()) as f64,
        };

        let most_attempts = 150.0 * calls * per_call.max(1.0) + 20_000.0;
        let is_an_open_loop = workload.has_independent_arrivals();
        planned.model.max_trial_attempts = most_attempts as u64;
        let evaluation = self.subject.evaluator(self.runner).one(planned)?;
        let row = &evaluation.row;
        self.budget.charge(row, 1, most_attempts);
        let attempts = metric_at(&evaluation.model, row, *node, Metric::Attempts);
        let calls = if is_an_open_loop && row.runaway().is_none() {
            row.mean(Metric::Calls)
        } else {
            calls
        };
        Ok(Some(OutageLoad {
            attempts: attempts.unwrap_or(f64::INFINITY),
            without_retries: calls * per_call,
            is_of_an_open_loop: is_an_open_loop,
            seconds,
        }))
    }
}
