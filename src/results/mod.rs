//! A whole run: every row of a sweep, its shards, and the saved result.

mod causes;
mod contest;
mod diff;
mod integrity;
mod merge;
mod observed;
mod range_check;
mod recording;
mod rerun;
mod row_choice;
mod row_layout;
mod saved;
mod sensitivity;
mod setup;
mod shard;
mod survey;
mod sweep;

pub(crate) use contest::Contest;
pub(crate) use diff::diff;
pub use diff::{Diff, DiffRow, RowChange};
pub(crate) use observed::Observed;
pub use recording::{RecordedRow, Recording, Recordings};
pub use row_choice::RowChoice;
pub(crate) use row_layout::ScaleKey;
pub(crate) use saved::Cause;
pub use saved::Results;
pub(crate) use sensitivity::{GuessCheck, GuessOutcome, RUNAWAY_FACTOR, Reversal, Sensitivity};
pub(crate) use setup::{Base, Setup};
pub use shard::Shard;
pub(crate) use survey::metric_names;
pub use sweep::Study;
pub(crate) use sweep::study;
