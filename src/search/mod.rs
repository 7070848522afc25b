//! The commands that try many settings: `tune`, tipping points, `advise` and `export`.

mod advise;
mod dimension;
mod export;
mod goal;
mod optimize;
mod subject;
mod tipping;
mod tuner;
mod winner;

pub(crate) use advise::advice::Diagnosis;
pub use advise::advice::{Advice, AdviceOutcome};
pub(crate) use advise::advice::{advise, usual_target};
pub use advise::fresh_check::Proposal;
pub(crate) use export::exported::export;
pub use export::exported::{Export, Omission, Target};
pub(crate) use export::sdk::Sdk;
pub use goal::Goal;
pub use subject::Figures;
pub use tipping::{Probe, Tipping};
pub(crate) use tuner::tuner;
pub use tuner::{Searches, Tuner};
pub use winner::{Candidate, Tuned};
