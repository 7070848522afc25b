//! The commands that try many settings: `tune`, tipping points, `advise` and `export`.

mod advise;
mod changes;
mod dimension;
mod export;
mod goal;
mod optimize;
mod sites;
mod subject;
mod tipping;
mod tuner;
mod winner;

pub use advise::advice::{Advice, AdviceOutcome};
pub(crate) use advise::advising::{Scope, advise};
pub(crate) use advise::capacity::Capacity;
pub use advise::deliverables::LibrarySettings;
pub(crate) use advise::diagnosis::Diagnosis;
pub use advise::proposal::{Aspect, Proposal, WorseCase};
pub(crate) use export::exported::export;
pub use export::exported::{Export, Omission};
pub(crate) use export::library::Library;
pub use export::patch::Patch;
pub use export::target::Target;
pub(crate) use export::translation::{Output, Program};
pub use goal::Goal;
pub use subject::Figures;
pub use tipping::{Probe, Tipping};
pub(crate) use tuner::tuner;
pub use tuner::{Searches, Tuner};
pub use winner::{Candidate, Tuned};
