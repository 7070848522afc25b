//! Why the rows that a report is about lose calls. Each is found by running one of the row's trials again.

use std::sync::Arc;

use indexmap::IndexSet;
use rayon::prelude::*;

use super::rerun::Rerun;
use super::saved::{Cause, Results};
use super::setup::Setup;
use crate::error::Result;
use crate::judge::{Fate, Row};
use crate::record::BottleneckWatch;
use crate::run::Runner;

/// Each costs a trial, and a paragraph of the report.
const MOST_ROWS: usize = 3;
/// The worst row is explained too if it loses this many times as much as the first.
const MUCH_WORSE: f64 = 1.5;
/// Where only some trials lose calls, up to this many are tried to find one that does.
const MOST_TRIALS: u64 = 20;

impl Results {
    /// For the first, the worst and the best of the rows that lose calls or collapse.
    pub(crate) fn causes(&self, runner: &Runner) -> Result<&[Cause]> {
        if let Some(causes) = self.causes.get() {
            return Ok(causes);
        }
        let causes = self.causes_in(&self.rows_to_explain(self.setup()?), runner)?;
        Ok(self.causes.get_or_init(|| Arc::from(causes)))
    }

    /// For the rows with these indexes. One that cannot be run again, or that then loses nothing, is left out.
    pub(crate) fn causes_in(&self, rows: &[usize], runner: &Runner) -> Result<Vec<Cause>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let plan = self.plan()?;
        let reruns: Vec<_> = rows
            .iter()
            .map(|index| Rerun::new(plan, &self.rows[*index]))
            .collect::<Result<_>>()?;
        let find = |(index, rerun): (&usize, &Rerun)| cause_of(*index, rerun, runner);
        let found: Vec<_> = runner.install(Rerun::footprint(&reruns), || {
            rows.par_iter().zip(&reruns).map(find).collect()
        })?;
        Ok(found.into_iter().flatten().collect())
    }

    fn rows_to_explain(&self, setup: &Setup) -> Vec<usize> {
        let is_in_trouble = |index: &usize| self.rows[*index].loses_calls();
        if !setup.layout.distinct.iter().any(is_in_trouble) {
            return Vec::new();
        }
        let worst_first = |indexes: Vec<usize>| setup.ranked(&self.rows, indexes).into_iter().rev();
        let case = self.hardest_case(setup);
        let best = self.contest(setup, &case).best();
        let first = &self.rows[case[0]];
        let is_much_worse = |index: &usize| {
            let row = &self.rows[*index];
            row.failed_share() > MUCH_WORSE * first.failed_share()
                || (row.collapses() > 0 && first.collapses() == 0)
        };
        let mut chosen = IndexSet::from([case[0]]);
        let mut in_trouble = setup.layout.distinct.clone();
        in_trouble.retain(is_in_trouble);
        chosen.extend(worst_first(in_trouble).next().filter(is_much_worse));
        if setup.layout.scale.is_none() {
            chosen.extend(worst_first(
                self.cases(setup).iter().map(|case| case[0]).collect(),
            ));
        }
        chosen.extend(
            case.iter()
                .find(|index| std::ptr::eq(&self.rows[**index], best)),
        );
        chosen
            .into_iter()
            .filter(is_in_trouble)
            .take(MOST_ROWS)
            .collect()
    }
}

fn cause_of(index: usize, rerun: &Rerun, runner: &Runner) -> Result<Option<Cause>> {
    let Some(model) = &rerun.model else {
        return Ok(None);
    };
    for trial in trials_to_try(rerun.row) {
        let mut watch = BottleneckWatch::new(model);
        rerun.run(runner.trial(model, trial).observed_by(&mut watch))?;
        let bottlenecks = watch.finish();
        if !bottlenecks.is_empty() {
            return Ok(Some(Cause {
                row: index,
                trial,
                bottlenecks,
            }));
        }
    }
    Ok(None)
}

/// A trial that collapses, or else a typical one; and then others, if that may lose nothing.
fn trials_to_try(row: &Row) -> impl Iterator<Item = u64> {
    let example = row
        .examples
        .get(&Fate::Collapsed)
        .or(row.examples.values().next());
    let first = example.map(|example| example.trial);
    let others = (0..row.trial_count().min(MOST_TRIALS)).filter(move |trial| Some(*trial) != first);
    first.into_iter().chain(others)
}
