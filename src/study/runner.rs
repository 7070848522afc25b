//! Running the trials of many models on a thread pool.

use std::cell::RefCell;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::values::TrialValues;
use crate::error::{Error, Result};
use crate::trial::{Model, Overrun, Trial, Workspace};

/// Large trials run side by side only as far as their footprints fit in this.
const MEMORY_BUDGET: u64 = 2 << 30;
/// Small trials are handed out in runs of about this many calls.
const CALLS_PER_TASK: f64 = 5_000.0;

thread_local! {
    /// It goes with its thread, when the pool of [`Runner::install`] ends.
    static WORKSPACE: RefCell<Workspace> = RefCell::default();
}

pub(crate) trait Progress: Sync {
    /// So many more trials are to come.
    fn expect(&self, _trials: u64) {}

    fn advance(&self, _trials: u64) {}
}

pub(crate) struct Silent;

impl Progress for Silent {}

pub(crate) struct Runner<'a> {
    threads: usize,
    pub progress: &'a dyn Progress,
}

impl<'a> Runner<'a> {
    pub fn new(progress: &'a dyn Progress) -> Self {
        Self {
            threads: rayon::current_num_threads(),
            progress,
        }
    }

    /// Does `work` on a pool that is small enough for trials of `footprint` bytes.
    pub fn install<T: Send>(
        &self,
        footprint: u64,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        let threads = self
            .threads
            .min((MEMORY_BUDGET / footprint.max(1)).max(1) as usize);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.map_err(|error| Error::new(format!("cannot start {threads} threads: {error}")))?
            .install(work)
    }

    /// Runs each model for its number of trials. With `stop_early`, one overrun ends them all, and is reported for all.
    pub fn run(
        &self,
        models: &[(&Model, u64)],
        stop_early: bool,
    ) -> Vec<std::result::Result<TrialValues, (usize, Overrun)>> {
        let failures: Vec<OnceLock<(usize, Overrun)>> =
            models.iter().map(|_| OnceLock::new()).collect();
        let tasks_of = |(index, (model, trials)): (usize, &(&Model, u64))| {
            let calls: f64 = model
                .groups
                .iter()
                .map(|group| group.workload.calls())
                .sum();
            let trials = *trials;
            let length = (CALLS_PER_TASK / calls).clamp(1.0, 64.0) as u64;
            (0..trials)
                .step_by(length as usize)
                .map(move |first| (index, first..trials.min(first + length)))
        };
        let tasks: Vec<_> = models.iter().enumerate().flat_map(tasks_of).collect();
        let failure = |index: usize| &failures[if stop_early { 0 } else { index }];
        let runs: Vec<Vec<f64>> = (tasks.par_iter().with_max_len(1))
            .map(|(index, trials)| {
                let model = models[*index].0;
                let count = trials.end - trials.start;
                let mut values = Vec::with_capacity(model.columns.len() * count as usize);

                for trial in trials
                    .clone()
                    .take_while(|_| failure(*index).get().is_none())
                {
                    if let Err(overrun) = WORKSPACE.with_borrow_mut(|workspace| {
                        workspace.run(Trial::new(model, trial), &mut values)
                    }) {
                        failure(*index).get_or_init(|| (*index, overrun));
                    }
                }

                self.progress.advance(count);
                values
            })
            .collect();
        let mut tables: Vec<_> = models
            .iter()
            .map(|(model, _)| TrialValues::new(model))
            .collect();
        for ((index, _), run) in tasks.iter().zip(runs) {
            tables[*index].extend(&run);
        }
        tables
            .into_iter()
            .enumerate()
            .map(|(index, table)| {
                failure(index)
                    .get()
                    .map_or(Ok(table), |failed| Err(*failed))
            })
            .collect()
    }
}
