//! Running the trials of many models in parallel.

mod evaluator;
mod runner;

pub(crate) use evaluator::{Evaluation, Evaluator, PlannedRow, fresh_seed};
pub use runner::{Canceller, Progress, Runner};
