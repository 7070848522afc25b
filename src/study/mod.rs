//! Many trials: running them side by side, and what can be said from them.

mod merge;
mod observed;
mod requirement;
mod results;
mod runner;
mod statistics;
mod sweep;
mod timeline;
mod tipping;
mod tune;
mod verdict;
mod waits;

pub(crate) use merge::{Shard, merge};
pub(crate) use observed::Observed;
pub(crate) use requirement::{Check, Measure};
pub(crate) use results::{Example, Metrics};
pub use results::{Results, Row};
pub(crate) use runner::{Progress, Runner, Silent, Table};
pub use statistics::Summary;
pub(crate) use sweep::{Study, TrialSink};
pub(crate) use timeline::{Line, Outcome, Timeline};
pub(crate) use tipping::{Tipping, tipping_point};
pub(crate) use tune::{Goal, Tuned, tune};
pub(crate) use verdict::{Finding, Verdict};
pub(crate) use waits::{Patience, Waits};

use crate::error::Result;
use crate::scenario::Scenario;

impl Scenario {
    /// Runs every trial of every row, on as many threads as rayon would use.
    ///
    /// The results are the same at any number of threads.
    pub fn run(&self) -> Result<Results> {
        Study::new(self, None)?.run(&Runner::new(&Silent), None)
    }
}
