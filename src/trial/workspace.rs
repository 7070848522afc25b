//! Running a trial in memory that is kept for the next.

use super::choice::{Driver, Loop};
use super::dispatcher::{self, Dispatcher};
use super::guard::Overrun;
use super::model::Trial;
use super::script::Script;
use super::short_loop::{self, ShortRun};
use crate::metrics::Metric;
use crate::protocol::EPOCH;

/// Memory that one thread reuses from trial to trial.
#[derive(Default)]
pub(crate) struct Workspace {
    short: Option<short_loop::Buffers>,
    general: Option<dispatcher::Storage>,
    /// The last trial was too long for the short loop. The next is likely to be, and is not run twice.
    was_cut_off: bool,
}

impl Workspace {
    /// Runs `trial` and appends its value for each of the model's columns; NaN if it has none.
    pub fn run(&mut self, trial: Trial, values: &mut Vec<f64>) -> Result<(), Overrun> {
        let Loop::Short(driver) = Loop::for_trial(&trial) else {
            return self.run_general(trial, values);
        };
        let again = Trial {
            observer: None,
            ..trial
        };
        let skips_short = self.was_cut_off && driver != Driver::Instant;
        if !skips_short && self.run_short(trial, driver, values)? == ShortRun::Finished {
            return Ok(());
        }
        let unfinished = again.model.place(Metric::Unfinished);
        let unfinished = values.len() + unfinished.expect("every model has it");
        self.run_general(again, values)?;
        self.was_cut_off = values[unfinished] > 0.0;
        Ok(())
    }

    /// Only for a trial that [`Loop::for_trial`] gives to the short loop.
    pub fn run_short(
        &mut self,
        trial: Trial,
        driver: Driver,
        values: &mut Vec<f64>,
    ) -> Result<ShortRun, Overrun> {
        short_loop::run(trial, driver, self.short.get_or_insert_default(), values)
    }

    /// It suits every trial.
    pub fn run_general(&mut self, trial: Trial, values: &mut Vec<f64>) -> Result<(), Overrun> {
        let storage = self.general.take().unwrap_or_default();
        let model = trial.model;
        let no_commands = Script::default();
        let script = match model.driven_layers {
            0 => &no_commands,
            _ => model
                .scripts
                .get(trial.number as usize)
                .ok_or(Overrun::NoScript)?,
        };
        let mut dispatcher = Dispatcher::new(trial, EPOCH, storage);
        dispatcher.play(script)?;
        self.general = Some(dispatcher.finish(values));
        Ok(())
    }
}
