//! Running a trial in memory that is kept for the next.

use super::choice::Loop;
use super::dispatcher::{self, Dispatcher};
use super::guard::Overrun;
use super::model::Trial;
use super::short_loop;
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
        self.run_in(Loop::for_model(trial.model), trial, values)
    }

    /// The same, in a loop of the caller's choice. The general one suits every model.
    pub fn run_in(
        &mut self,
        chosen: Loop,
        trial: Trial,
        values: &mut Vec<f64>,
    ) -> Result<(), Overrun> {
        match chosen {
            Loop::Short => short_loop::run(trial, self.short.get_or_insert_default(), values),
            Loop::General => self.run_general(trial, values),
        }
    }

    fn run_general(&mut self, trial: Trial, values: &mut Vec<f64>) -> Result<(), Overrun> {
        let storage = self.general.take().unwrap_or_default();
        let mut dispatcher = Dispatcher::new(trial, EPOCH, storage);
        dispatcher.run()?;
        self.general = Some(dispatcher.finish(values));
        Ok(())
    }
}
