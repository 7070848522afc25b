//! Many trials: running them side by side, and what can be said from them.

mod criteria;
mod merge;
mod observed;
mod requirement;
mod results;
mod row;
mod runner;
mod setup;
mod shard;
mod statistic;
mod statistics;
mod sweep;
mod timeline;
mod tipping;
mod tune;
mod values;
mod verdict;
mod waits;

pub(crate) use criteria::Criteria;
pub(crate) use merge::merge;
pub(crate) use observed::Observed;
pub use requirement::Check;
pub use results::Results;
pub(crate) use row::{Example, Metrics, Part};
pub use row::{Fate, Row};
pub(crate) use runner::{Progress, Runner, Silent};
pub(crate) use setup::Setup;
pub(crate) use shard::Shard;
pub use statistics::{Difference, Summary};
pub(crate) use sweep::{Study, TrialSink};
pub(crate) use timeline::{Line, Outcome, Timeline};
pub(crate) use tipping::{Tipping, tipping_point};
pub(crate) use tune::{Goal, Tuned, tune};
pub(crate) use values::TrialValues;
pub use verdict::{Comparison, Finding, Verdict};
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
