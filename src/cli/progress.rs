//! A progress bar, shown on a terminal once a run has taken a second.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::study::{Progress, Runner};

impl Progress for ProgressBar {
    fn expect(&self, trials: u64) {
        self.inc_length(trials);
    }

    fn advance(&self, trials: u64) {
        self.inc(trials);
    }
}

pub(super) fn with_bar<T>(work: impl FnOnce(&Runner) -> T) -> T {
    let style = ProgressStyle::with_template(
        "{bar:40} {human_pos} of {human_len} trials, about {eta} left",
    );
    let bar = &ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden())
        .with_style(style.expect("a valid template"));
    let (done, is_done) = mpsc::channel::<()>();
    let outcome = std::thread::scope(|scope| {
        scope.spawn(move || {
            if is_done.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                bar.set_draw_target(ProgressDrawTarget::stderr());
                bar.tick();
            }
        });
        let _done = done;
        work(&Runner::new(bar))
    });
    bar.finish_and_clear();
    outcome
}
