//! Running a trial in memory that is kept for the next.

use super::choice::Loop;
use super::dispatcher::{self, Dispatcher};
use super::guard::Overrun;
use super::model::Trial;
use super::short_loop::{self, ShortRun};
use crate::protocol::EPOCH;

/// Memory that one thread reuses from trial to trial.
#[derive(Default)]
pub(crate) struct Workspace {
    short: Option<short_loop::Buffers>,
    general: Option<dispatcher::Storage>,
}

impl Workspace {
    /// Runs `trial` and appends its value for each of the model's columns; NaN if it has none.
    pub fn run(&mut self, trial: Trial, values: &mut Vec<f64>) -> Result<(), Overrun> {
        match Loop::for_trial(&trial) {
            Loop::General => self.run_general(trial, values),
            Loop::Short => {
                let again = Trial {
                    observer: None,
                    ..trial
                };
                match self.run_short(trial, values)? {
                    ShortRun::Finished => Ok(()),
                    ShortRun::CutOff => self.run_general(again, values),
                }
            }
        }
    }

    /// Only for a trial that [`Loop::for_trial`] gives to the short loop.
    pub fn run_short(&mut self, trial: Trial, values: &mut Vec<f64>) -> Result<ShortRun, Overrun> {
        short_loop::run(trial, self.short.get_or_insert_default(), values)
    }

    /// It suits every trial.
    pub fn run_general(&mut self, trial: Trial, values: &mut Vec<f64>) -> Result<(), Overrun> {
        let storage = self.general.take().unwrap_or_default();
        let mut dispatcher = Dispatcher::new(trial, EPOCH, storage);
        dispatcher.run()?;
        self.general = Some(dispatcher.finish(values));
        Ok(())
    }
}
