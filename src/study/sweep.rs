//! Running every row of a scenario, a batch at a time so that memory does not grow with the sweep.

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use super::criteria::Criteria;
use super::requirement::Requirement;
use super::results::Results;
use super::row::Row;
use super::runner::Runner;
use super::shard::Shard;
use super::statistic::MetricNames;
use super::values::TrialValues;
use super::verdict::{Entrant, judge};
use crate::error::{Error, Result};
use crate::scenario::{Plan, Point, Scenario, inspect};
use crate::trial::Model;

/// Points are compiled, and trials kept, in batches of at most this many.
const POINTS_PER_BATCH: usize = 128;
const TRIALS_PER_BATCH: u64 = 200_000;
const MOST_WARNINGS: usize = 20;

/// Receives each row's trials, in order, before they are dropped.
pub(crate) trait TrialSink: Send {
    fn take(&mut self, row: &Row, model: &Model, table: &TrialValues) -> Result;
}

/// A scenario whose every point has been checked.
pub(crate) struct Study {
    pub plan: Plan,
    pub points: Vec<Point>,
    /// Every metric that any point has.
    pub columns: MetricNames,
    pub warnings: Vec<String>,
    pub(super) requirements: Vec<Requirement>,
    shard: Option<Shard>,
    footprint: u64,
}

/// One row, ready to run.
struct Entry<'a> {
    point: &'a Point,
    policy: &'a str,
    model: Model,
    trials: u64,
}

impl Study {
    pub fn new(scenario: &Scenario, shard: Option<Shard>) -> Result<Self> {
        let plan = Plan::new(scenario)?;
        let points = plan.points()?;
        let mut columns = MetricNames::new();
        let mut footprint = 0;
        let mut warnings: IndexMap<_, usize> = IndexMap::new();
        for batch in points.chunks(POINTS_PER_BATCH) {
            let survey = |point| survey(&plan, point);
            let surveys: Vec<_> = if batch.len() == 1 {
                batch.iter().map(survey).collect()
            } else {
                batch.par_iter().map(survey).collect()
            };
            for survey in surveys {
                let (names, bytes, raised) = survey?;
                columns.extend(names);
                footprint = footprint.max(bytes);
                raised
                    .into_iter()
                    .for_each(|warning| *warnings.entry(warning).or_default() += 1);
            }
        }
        warnings.retain(|warning, times| !warning.has_no_effect || *times == points.len());
        let warnings = plan
            .edit_warnings()
            .into_iter()
            .chain(warnings.into_keys().map(|warning| warning.text))
            .take(MOST_WARNINGS)
            .collect();
        let requirements = Requirement::all(&plan, &columns)?;
        let points = match shard {
            Some(shard) => shard.select(points)?,
            None => points,
        };
        Ok(Self {
            plan,
            points,
            columns,
            warnings,
            requirements,
            shard,
            footprint,
        })
    }

    pub fn run(&self, runner: &Runner, mut sink: Option<&mut dyn TrialSink>) -> Result<Results> {
        let policies = self.plan.document.compare.len();
        let trials_at = |point: &Point| {
            point
                .get("trials")
                .and_then(|trials| trials.as_u64())
                .unwrap_or(self.plan.document.trials.0)
        };
        runner
            .progress
            .expect(self.points.iter().map(trials_at).sum::<u64>() * policies as u64);
        let mut results = Results {
            shard: self.shard,
            warnings: self.warnings.clone(),
            ..Results::empty(&self.plan)
        };
        runner.install(self.footprint, || {
            let mut entrants = Vec::new();
            for points in self.points.chunks(POINTS_PER_BATCH) {
                let entries: Vec<Vec<Entry>> = points
                    .par_iter()
                    .map(|point| self.entries(point))
                    .collect::<Result<_>>()?;
                let entries: Vec<Entry> = entries.into_iter().flatten().collect();
                let longest = entries.iter().map(|entry| entry.trials).max().unwrap_or(1);
                for batch in entries.chunks((TRIALS_PER_BATCH / longest).max(1) as usize) {
                    for (entry, (row, table)) in batch.iter().zip(self.run_batch(runner, batch)?) {
                        if let Some(sink) = &mut sink {
                            sink.take(&row, &entry.model, &table)?;
                        }
                        entrants.push(Entrant::new(
                            entry.policy,
                            row.fails_outright(),
                            &entry.model,
                            &table,
                        ));
                        if entrants.len() == policies {
                            let (comparisons, verdict) =
                                judge(entry.point, Criteria::of(&entry.model), &entrants);
                            entrants.clear();
                            results.comparisons.extend(comparisons);
                            results.verdicts.push(verdict);
                        }
                        results.rows.push(row);
                    }
                }
            }
            Ok(results)
        })
    }

    fn entries<'a>(&'a self, point: &'a Point) -> Result<Vec<Entry<'a>>> {
        let document = self.plan.at(point)?;
        let entry = |policy: &'a String| {
            Ok(Entry {
                point,
                policy,
                model: self.plan.model(&document, point, policy)?,
                trials: document.trials.0,
            })
        };
        self.plan.document.compare.iter().map(entry).collect()
    }

    fn run_batch(&self, runner: &Runner, batch: &[Entry]) -> Result<Vec<(Row, TrialValues)>> {
        let models: Vec<_> = batch
            .iter()
            .map(|entry| (&entry.model, entry.trials))
            .collect();
        let tables = runner
            .run(&models, true)
            .into_iter()
            .collect::<std::result::Result<Vec<_>, _>>();
        let tables = tables.map_err(|(index, overrun)| {
            let Entry { point, policy, .. } = &batch[index];
            let place: String = point
                .iter()
                .map(|(key, value)| format!(" at {key} = {value}"))
                .collect();
            Error::new(format!("policy `{policy}`{place}: {overrun}"))
        })?;
        let row = |(entry, table): (&Entry, TrialValues)| {
            (
                Row::new(
                    entry.policy,
                    entry.point,
                    &entry.model,
                    &table,
                    &self.requirements,
                ),
                table,
            )
        };
        Ok(batch.par_iter().zip(tables).map(row).collect())
    }
}

/// Compiles each row of a point, for its metrics' names, its footprint and its warnings.
fn survey(
    plan: &Plan,
    point: &Point,
) -> Result<(MetricNames, u64, IndexSet<crate::scenario::Warning>)> {
    let document = plan.at(point)?;
    let mut names = MetricNames::new();
    let mut footprint = 0;
    let mut warnings = IndexSet::new();
    for policy in &document.compare {
        let model = plan.model(&document, point, policy)?;
        if names.is_empty() {
            names.extend(
                model
                    .columns
                    .iter()
                    .map(|column| (model.column_name(*column), column.metric)),
            );
        }
        footprint = footprint.max(model.footprint());
        warnings.extend(inspect(&document, policy, &model));
    }
    Ok((names, footprint, warnings))
}
