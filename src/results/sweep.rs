//! Running every row of a scenario, a batch at a time so that memory does not grow with the sweep.

use std::io;
use std::sync::Arc;

use rayon::prelude::*;

use super::observed::Observed;
use super::row_choice::RowChoice;
use super::saved::Results;
use super::shard::Shard;
use super::survey::survey;
use crate::error::{Error, Result};
use crate::fit::ObservedLog;
use crate::judge::{ComparedRow, Criteria, MetricNames, Requirement, Row, Trials, judge};
use crate::lint::{Code, Diagnostic, check_accepted, of_figures, sentences};
use crate::run::{Evaluation, Evaluator, PlannedRow, Runner};
use crate::scenario::{Plan, Point, Scenario};

/// Points are compiled, and their trials' values kept, in batches of at most this many.
const POINTS_PER_BATCH: usize = 128;
const VALUES_PER_BATCH: u64 = 5_000_000;

/// A scenario whose every point has been checked, ready to run.
///
/// ```
/// use retrystorm::{Runner, Scenario};
///
/// let mut scenario = Scenario::load("herd")?;
/// scenario.compare(["paced"])?.vary("workload.clients", "30,50")?.set("trials", "3")?;
/// let mut seconds = Vec::new();
/// scenario.study()?.run_with_trials(&Runner::new(), |_row, trials| {
///     seconds.extend(trials.values("completion_s").unwrap());
///     Ok(())
/// })?;
/// assert_eq!(seconds, [1.0, 1.0, 1.0, 3.0, 3.0, 3.0]);
/// # Ok::<(), retrystorm::Error>(())
/// ```
#[derive(Debug)]
pub struct Study {
    plan: Arc<Plan>,
    points: Vec<Point>,
    /// The trials of all the rows at each point of the whole sweep.
    trials_by_point: Vec<u64>,
    pub(crate) metrics: MetricNames,
    diagnostics: Vec<Diagnostic>,
    /// The same as sentences.
    warnings: Vec<String>,
    pub(crate) requirements: Vec<Requirement>,
    shard: Option<Shard>,
    observed: Option<Observed>,
    footprint: u64,
    checks_guesses: bool,
}

type OnRow<'a> = &'a mut (dyn FnMut(&Row, Trials) -> io::Result<()> + Send);

/// See [`Scenario::study`].
pub(crate) fn study(scenario: &Scenario) -> Result<Study> {
    let study = study_with_any_configs(scenario)?;
    if !study.requirements.is_empty() {
        check_accepted(&[&study.plan], &study.plan.document.accept_unsimulated)?;
    }
    Ok(study)
}

/// The same, whether or not it accepts the fields of its configs that are not simulated.
pub(super) fn study_with_any_configs(scenario: &Scenario) -> Result<Study> {
    let plan = Plan::new(scenario)?;
    let points = plan.points()?;
    let survey = survey(&plan, &points)?;
    plan.check_ranges()?;
    Ok(Study {
        requirements: Requirement::all(&plan, Some(&survey.metrics))?,
        plan: Arc::new(plan),
        points,
        trials_by_point: survey.trials_by_point,
        metrics: survey.metrics,
        warnings: sentences(&survey.diagnostics),
        diagnostics: survey.diagnostics,
        shard: None,
        observed: None,
        footprint: survey.footprint,
        checks_guesses: true,
    })
}

impl Study {
    /// Leaves only one share of the sweep's points. [`Results::merge`] joins the shares.
    pub fn shard(mut self, shard: Shard) -> Result<Self> {
        self.points = shard.select(self.plan.points()?)?;
        self.shard = Some(shard);
        Ok(self)
    }

    /// Runs the scenario only with its own values, and not again across the ranges of its guesses.
    pub fn without_ranges(mut self) -> Self {
        self.checks_guesses = false;
        self
    }

    /// Sets a log of real attempts beside the prediction.
    pub fn observe(mut self, log: ObservedLog) -> Self {
        for warning in &log.log.reading.warnings {
            self.diagnostics.push(Diagnostic::new(
                Code::LogReading,
                "",
                format!("{}: {warning}", log.name),
            ));
        }
        self.warnings = sentences(&self.diagnostics);
        self.observed = Some(Observed::new(log, &self.plan));
        self
    }

    pub(super) fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The points that it will run.
    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// The full name of every metric that any of its points has.
    pub fn metric_names(&self) -> impl Iterator<Item = &str> {
        self.metrics.keys().map(String::as_str)
    }

    /// The most bytes that one of its trials needs.
    pub(crate) fn footprint(&self) -> u64 {
        self.footprint
    }

    /// Refuses a choice of rows to chart that its results could not meet.
    pub fn check_choice(&self, choice: &RowChoice) -> Result {
        choice.check(&self.plan.document.compare, self.points.iter())
    }

    /// Settings that could have no effect, or are likely to mislead.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The same, each with its code and its key.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// Runs every trial of every row.
    ///
    /// A trial that runs away ends only its own row: see [`Results::runaway`].
    pub fn run(&self, runner: &Runner) -> Result<Results> {
        self.run_with_trials(runner, |_, _| Ok(()))
    }

    /// The same, and shows each row's trials to `on_row`, in order, before they are dropped.
    pub fn run_with_trials(
        &self,
        runner: &Runner,
        mut on_row: impl FnMut(&Row, Trials) -> io::Result<()> + Send,
    ) -> Result<Results> {
        runner.expect(self.trial_count());
        let mut results =
            runner.install(self.footprint, || self.run_points(runner, &mut on_row))?;
        if self.checks_guesses {
            results.sensitivity = results.check_guesses(runner)?;
        }
        Ok(results)
    }

    fn trial_count(&self) -> u64 {
        let trials = self.trials_by_point.iter().copied();
        match self.shard {
            Some(shard) => shard.share_of(trials).sum(),
            None => trials.sum(),
        }
    }

    fn run_points(&self, runner: &Runner, on_row: OnRow) -> Result<Results> {
        let mut results = Results::empty(self.plan.clone());
        results.shard = self.shard;
        results.warn(self.diagnostics.clone());
        results.observed = self.observed.clone();
        let evaluator = Evaluator {
            runner,
            requirements: &self.requirements,
        };
        let mut at_this_point = Vec::new();
        for points in self.points.chunks(POINTS_PER_BATCH) {
            let mut planned = self.plan_points(points)?;
            let rows_per_batch = rows_per_batch(&planned);
            while !planned.is_empty() {
                let batch = planned.drain(..rows_per_batch.min(planned.len()));
                for evaluation in evaluator.run(batch.collect()) {
                    let Evaluation { model, row, values } = evaluation?;
                    on_row(&row, Trials::new(&model, &values))
                        .map_err(|error| Error::io("write the trials", &error))?;
                    at_this_point.push(ComparedRow::new(&row, &model, &values));
                    if at_this_point.len() == self.plan.document.compare.len() {
                        let (comparisons, verdict) =
                            judge(&row.point, Criteria::of(&model), &at_this_point);
                        results.comparisons.extend(comparisons);
                        results.verdicts.push(verdict);
                        at_this_point.clear();
                    }
                    results.rows.push(row);
                }
            }
        }
        results.warn(of_figures(&self.plan, &results.rows));
        if let Some(observed) = &mut results.observed {
            observed.judge(&self.plan, &self.points)?;
        }
        results.record_observed();
        results.setup()?;
        Ok(results)
    }

    fn plan_points(&self, points: &[Point]) -> Result<Vec<PlannedRow>> {
        let rows_at = |point: &Point| {
            let document = self.plan.at(point)?;
            let policies = self.plan.document.compare.iter();
            policies
                .map(|policy| PlannedRow::in_document(&self.plan, &document, point, policy))
                .collect()
        };
        let by_point: Vec<Vec<PlannedRow>> =
            points.par_iter().map(rows_at).collect::<Result<_>>()?;
        Ok(by_point.into_iter().flatten().collect())
    }
}

/// How many of `rows` can run together without their values taking too much memory.
fn rows_per_batch(rows: &[PlannedRow]) -> usize {
    let values = rows
        .iter()
        .map(|row| row.trials * row.model.columns.len() as u64);
    (VALUES_PER_BATCH / values.max().unwrap_or(1)).max(1) as usize
}
