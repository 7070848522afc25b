//! How much a search for advice may simulate. It counts attempts and not time, so that the advice is the same on any machine.

use std::cell::Cell;

use crate::judge::Row;

/// About a second and a half on two cores. A small scenario may always use this much.
const LEAST: f64 = 9e6;
/// Compiling a design takes about as long as this many attempts.
const COST_OF_A_DESIGN: f64 = 12_000.0;
/// The aim is three times the scenario's own run, with room for the steps that are not counted.
const TIMES_THE_RUN: f64 = 2.4;
/// Fewer trials than this could not tell one remedy from another, however few the scenario asks for.
const FEWEST_TRIALS: f64 = 40.0;

pub(super) struct Budget {
    total: f64,
    spent: Cell<f64>,
    /// The cost of one trial of the scenario as it is, in the variant that goes worst.
    pub of_a_trial: f64,
}

impl Budget {
    /// `of_a_run` is the attempts in all the trials that `run` would make.
    pub fn new(of_a_trial: f64, of_a_run: f64) -> Self {
        Self {
            total: (TIMES_THE_RUN * of_a_run)
                .max(FEWEST_TRIALS * of_a_trial)
                .max(LEAST),
            spent: Cell::new(0.0),
            of_a_trial,
        }
    }

    /// A trial that was stopped has made `most_attempts`.
    pub fn charge(&self, row: &Row, trials: u64, most_attempts: f64) {
        let attempts = if row.runaway().is_some() {
            most_attempts
        } else {
            row.all_attempts() * trials as f64
        };
        self.spent
            .set(self.spent.get() + attempts + COST_OF_A_DESIGN);
    }

    pub fn share_spent(&self) -> f64 {
        self.spent.get() / self.total
    }

    pub fn attempts_for(&self, share: f64) -> f64 {
        share * self.total
    }

    /// How many trials of the scenario as it is this share of the budget buys.
    pub fn trials_for(&self, share: f64) -> f64 {
        self.attempts_for(share) / self.of_a_trial
    }

    /// The same for designs, each of which is compiled and then has this many `trials`.
    pub fn designs_for(&self, share: f64, trials: u64) -> f64 {
        share * self.total / (self.of_a_trial * trials as f64 + COST_OF_A_DESIGN)
    }
}
