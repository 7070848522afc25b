//! From traces and configs to a scenario.
//!
//! `calls` finds the calls and retries in one trace, and `measuring` adds them up as `measurements` of each service.
//! `system` chooses the services to simulate, `scenario_text` writes them, and `imported` runs that text as a check.

mod calls;
mod configs;
mod figures;
mod imported;
mod measurements;
mod measuring;
mod retries;
mod scenario_text;
mod system;

pub use imported::{ImportOptions, ImportedSystem, ServiceCheck};
