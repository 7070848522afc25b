//! From a log to the limit behind it.
//!
//! `initial_guess` suggests periods, and `search` scores each `rule` at them on two thirds of the answers. The best become
//! `limit`s in round numbers, and are ranked as `candidate`s on the other third. Where none explains a client's log,
//! `late_stamps` estimates the limit in another way.

mod agreement;
mod attempts;
mod candidate;
mod client;
mod fitted;
mod initial_guess;
mod late_stamps;
mod limit;
mod observed_log;
mod replay;
mod rule;
mod search;
mod series;
mod timing;

pub(crate) use agreement::Agreement;
pub(crate) use attempts::FittedAttempts;
pub use candidate::FitCandidate;
pub use client::{FittedClient, LoggedWaits};
pub(crate) use fitted::LoadedAttempt;
pub use fitted::{Fit, FitOutcome};
pub(crate) use limit::rate_text;
pub use limit::{FittedLimit, FittedNumber};
pub use observed_log::ObservedLog;
pub use timing::FittedTiming;
