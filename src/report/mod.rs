//! Finished data into words, tables and charts. Nothing here compiles a scenario or runs a trial.

mod advice;
mod catalogue;
pub(crate) mod charts;
mod code;
mod context;
pub(crate) mod csv;
mod explain;
mod export;
mod figures;
mod findings;
mod fit;
mod fit_scenario;
mod harm;
pub(crate) mod html;
pub(crate) mod json;
mod markdown;
mod observed;
mod page;
mod reproduce;
mod requirements;
mod server;
pub(crate) mod summary;
mod tables;
mod terminal;
pub(crate) mod timeline;
mod toml_text;
mod trace;
mod tuning;

pub use catalogue::Topic;
pub use charts::{Chart, ChartOptions, Theme};
pub(crate) use context::Context;
pub use csv::TrialsWriter;
pub(crate) use figures::{name_of, settings_of};
pub use page::Page;

pub(crate) use server::describe_limit;
pub use trace::{TraceFormat, TraceWriter};
