//! Finished data into words, tables and charts. Nothing here compiles a scenario or runs a trial.

mod advice;
mod catalogue;
pub(crate) mod charts;
mod clauses;
mod code;
mod context;
pub(crate) mod csv;
mod details;
mod explain;
mod export;
mod figures;
mod findings;
mod fit;
mod fit_scenario;
mod guesses;
mod headline;
pub(crate) mod html;
pub(crate) mod json;
mod markdown;
mod names;
mod observed;
mod page;
mod policy;
mod reproduce;
mod requirements;
mod server;
mod simulated;
pub(crate) mod summary;
mod table;
mod telling;
mod terminal;
pub(crate) mod timeline;
mod toml_text;
mod trace;
mod tuning;
mod why;

pub use catalogue::Topic;
pub use charts::{Chart, ChartOptions, Theme};
pub(crate) use context::Context;
pub use csv::TrialsWriter;
pub(crate) use figures::{name_of, settings_of};
pub(crate) use headline::headline;
pub use page::Page;

pub(crate) use server::describe_limit;
pub use trace::{TraceFormat, TraceWriter};
