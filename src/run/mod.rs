//! Running the trials of many models in parallel.

mod runner;

pub(crate) use runner::TrialBatch;
pub use runner::{Canceller, Progress, Runner};
