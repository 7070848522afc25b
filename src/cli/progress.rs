//! How trials run: on how many threads, and under a progress bar that a terminal shows after a second.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::Runner;
use crate::error::{Error, Result};

#[derive(Args)]
pub(super) struct Threads {
    /// Threads to run trials on; results are the same at any number [default: one per core]
    #[arg(long, value_name = "N", help_heading = "Study", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Threads {
    pub fn apply(&self) -> Result {
        let Some(threads) = self.threads else {
            return Ok(());
        };
        // The global pool also bounds the threads that check a sweep and draw its charts.
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads.into())
            .build_global();
        pool.map_err(|error| Error::new(format!("cannot start {threads} threads: {error}")))
    }
}

pub(super) fn with_bar<T>(work: impl FnOnce(&Runner) -> T) -> T {
    with_bar_of("trials", work)
}

/// `things` is what the runner's progress counts.
pub(super) fn with_bar_of<T>(things: &str, work: impl FnOnce(&Runner) -> T) -> T {
    let style = ProgressStyle::with_template(&format!(
        "{{bar:40}} {{human_pos}} of {{human_len}} {things}, about {{eta}} left"
    ));
    let bar = ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden());
    bar.set_style(style.expect("a valid template"));
    let updated = bar.clone();
    let runner = Runner::new().with_progress(move |progress| {
        if updated.length() != Some(progress.expected) {
            updated.set_length(progress.expected);
        }
        updated.set_position(progress.done);
    });
    let (done, is_done) = mpsc::channel::<()>();
    let bar = &bar;
    let outcome = std::thread::scope(|scope| {
        scope.spawn(move || {
            if is_done.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                bar.set_draw_target(ProgressDrawTarget::stderr());
                bar.tick();
            }
        });
        // Dropping this, when the work ends, wakes that thread.
        let _done = done;
        work(&runner)
    });
    bar.finish_and_clear();
    outcome
}
