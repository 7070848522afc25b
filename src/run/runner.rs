//! Running the trials of many models side by side.

use std::cell::RefCell;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::judge::TrialValues;
use crate::trial::{Model, Overrun, Trial, Workspace, stopped};

/// Large trials run side by side only as far as their footprints fit in this.
const MEMORY_BUDGET: u64 = 2 << 30;
/// Small trials are handed out in chunks of about this many calls, and at most this many trials.
const CALLS_PER_CHUNK: f64 = 5_000.0;
const MOST_TRIALS_PER_CHUNK: usize = 64;
/// About this many values are gathered before they are packed into columns.
const VALUES_PER_WAVE: usize = 1 << 21;

thread_local! {
    /// It goes with its thread, when the pool of [`Runner::install`] ends.
    static WORKSPACE: RefCell<Workspace> = RefCell::default();
}

/// How far the work of a [`Runner`] has come, in trials. For a fit, it counts the steps of the search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The trials that have ended.
    pub done: u64,
    /// Those, and the ones that are known to be coming. A search adds to this as it goes.
    pub expected: u64,
}

/// Stops the work of a [`Runner`], from any thread.
#[derive(Clone, Debug, Default)]
pub struct Canceller(Arc<AtomicBool>);

impl Canceller {
    /// The work ends soon after, even within a long trial, with an error of kind [`crate::ErrorKind::Cancelled`].
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// How trials are run: on how many threads, and who hears of progress. It changes no result.
///
/// In WebAssembly there are no threads, and trials run one after another.
///
/// ```
/// use retrystorm::{ErrorKind, Runner, Scenario};
///
/// let runner = Runner::new().with_threads(1);
/// let canceller = runner.canceller();
/// let runner = runner.with_progress(move |progress| {
///     if progress.done >= 100 {
///         canceller.cancel();
///     }
/// });
/// let stopped = Scenario::load("herd")?.study()?.run(&runner).unwrap_err();
/// assert_eq!(stopped.kind(), ErrorKind::Cancelled);
/// # Ok::<(), retrystorm::Error>(())
/// ```
#[derive(Default)]
pub struct Runner {
    threads: Option<usize>,
    on_progress: Option<Box<dyn Fn(Progress) + Send + Sync>>,
    canceller: Canceller,
    done: AtomicU64,
    expected: AtomicU64,
}

/// A model, and how many trials of it to run.
#[derive(Clone, Copy)]
pub(crate) struct TrialBatch<'a> {
    pub model: &'a Model,
    pub trials: u64,
}

/// Some trials of the batch with this index.
struct Chunk {
    batch: usize,
    trials: Range<u64>,
}

/// The overrun of a batch's lowest-numbered trial that has one, so that it is the same on any threads.
#[derive(Default)]
struct FirstOverrun(Mutex<Option<(u64, Overrun)>>);

impl FirstOverrun {
    const UNPOISONED: &str = "nothing panics while this is locked";

    fn is_before(&self, trial: u64) -> bool {
        let first = self.0.lock().expect(Self::UNPOISONED);
        first.is_some_and(|(failed, _)| failed < trial)
    }

    fn record(&self, trial: u64, overrun: Overrun) {
        let mut first = self.0.lock().expect(Self::UNPOISONED);
        if first.is_none_or(|(failed, _)| trial < failed) {
            *first = Some((trial, overrun));
        }
    }

    fn into_inner(self) -> Option<Overrun> {
        let first = self.0.into_inner().expect(Self::UNPOISONED);
        first.map(|(_, overrun)| overrun)
    }
}

impl Runner {
    /// Uses as many threads as rayon would.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses at most `threads` threads, and at least one.
    pub fn with_threads(self, threads: usize) -> Self {
        Self {
            threads: Some(threads.max(1)),
            ..self
        }
    }

    /// Calls `on_progress` after every few trials, on the thread that ran them.
    pub fn with_progress(self, on_progress: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self {
            on_progress: Some(Box::new(on_progress)),
            ..self
        }
    }

    /// Stops this runner's work, now and from then on.
    pub fn canceller(&self) -> Canceller {
        self.canceller.clone()
    }

    /// Adds `trials` to the number that the progress bar expects.
    pub(crate) fn expect(&self, trials: u64) {
        self.expected.fetch_add(trials, Ordering::Relaxed);
        self.advance(0);
    }

    /// Does `work` on a pool that is small enough for trials of `footprint` bytes.
    pub(crate) fn install<T: Send>(
        &self,
        footprint: u64,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        if cfg!(target_family = "wasm") {
            // Rayon can build no pool here, and runs parallel iterators on the calling thread.
            return work();
        }
        let fitting = (MEMORY_BUDGET / footprint.max(1)).max(1) as usize;
        let threads = self
            .threads
            .unwrap_or_else(rayon::current_num_threads)
            .min(fitting);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| {
            Error::io(
                format_args!("start {threads} threads"),
                &std::io::Error::other(error),
            )
        })?;
        pool.install(work)
    }

    /// A trial of `model` that stops when this runner is cancelled.
    pub(crate) fn trial<'a>(&'a self, model: &'a Model, number: u64) -> Trial<'a> {
        Trial {
            cancelled: Some(&self.canceller.0),
            ..Trial::new(model, number)
        }
    }

    /// Runs every batch. An overrun ends only its own.
    pub(crate) fn run_each(
        &self,
        batches: &[TrialBatch],
    ) -> Vec<std::result::Result<TrialValues, Overrun>> {
        let failures: Vec<_> = batches.iter().map(|_| FirstOverrun::default()).collect();
        let all_values = self.run(batches, &failures);
        let outcome = |(values, failure): (TrialValues, FirstOverrun)| {
            failure.into_inner().map_or(Ok(values), Err)
        };
        all_values.into_iter().zip(failures).map(outcome).collect()
    }

    /// There is one of `failures` for each batch.
    fn run(&self, batches: &[TrialBatch], failures: &[FirstOverrun]) -> Vec<TrialValues> {
        let chunks: Vec<Chunk> = batches
            .iter()
            .enumerate()
            .flat_map(|(index, batch)| chunks_of(index, batch))
            .collect();
        let widest = batches
            .iter()
            .map(|batch| batch.model.columns.len())
            .max()
            .unwrap_or(1);
        let chunks_per_wave = (VALUES_PER_WAVE / widest / MOST_TRIALS_PER_CHUNK)
            .max(16 * rayon::current_num_threads());
        let mut values: Vec<_> = batches
            .iter()
            .map(|batch| TrialValues::new(batch.model))
            .collect();
        for wave in chunks.chunks(chunks_per_wave) {
            let run_chunk = |chunk: &Chunk| {
                self.run_chunk(batches[chunk.batch].model, chunk, &failures[chunk.batch])
            };
            let runs: Vec<Vec<f64>> = wave.par_iter().with_max_len(1).map(run_chunk).collect();
            for (chunk, run) in wave.iter().zip(runs) {
                values[chunk.batch].extend(&run);
            }
        }
        values
    }

    fn run_chunk(&self, model: &Model, chunk: &Chunk, failure: &FirstOverrun) -> Vec<f64> {
        let mut values = Vec::new();
        for number in chunk.trials.clone() {
            if failure.is_before(number) {
                break;
            }
            let trial = self.trial(model, number);
            if let Err(overrun) =
                WORKSPACE.with_borrow_mut(|workspace| workspace.run(trial, &mut values))
            {
                failure.record(number, overrun);
            }
        }
        self.advance(chunk.trials.end - chunk.trials.start);
        values
    }

    pub(crate) fn check_cancelled(&self) -> Result {
        if self.canceller.0.load(Ordering::Relaxed) {
            Err(stopped("the search", Overrun::Cancelled))
        } else {
            Ok(())
        }
    }

    pub(crate) fn advance(&self, trials: u64) {
        let done = self.done.fetch_add(trials, Ordering::Relaxed) + trials;
        if let Some(on_progress) = &self.on_progress {
            on_progress(Progress {
                done,
                expected: self.expected.load(Ordering::Relaxed),
            });
        }
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner")
            .field("threads", &self.threads)
            .finish_non_exhaustive()
    }
}

fn chunks_of(index: usize, batch: &TrialBatch) -> impl Iterator<Item = Chunk> + use<> {
    let calls: f64 = batch
        .model
        .groups
        .iter()
        .map(|group| group.workload.calls())
        .sum();
    let length = ((CALLS_PER_CHUNK / calls) as usize).clamp(1, MOST_TRIALS_PER_CHUNK);
    let end = batch.trials;
    (0..end).step_by(length).map(move |first| Chunk {
        batch: index,
        trials: first..end.min(first + length as u64),
    })
}
