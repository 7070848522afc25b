//! Reading attempts from CSV, JSON and text logs, and spans from traces.

mod access;
mod builder;
mod cells;
mod columns;
mod csv_guard;
mod delimited;
mod describe;
mod extract;
mod fields;
mod json;
mod known;
mod layout;
mod lines;
mod log;
mod numbering;
mod pattern;
mod reader;
mod reading;
mod records;
mod sample;
mod spans;
mod stamp;
mod totals;

pub(crate) use columns::Columns;
pub(crate) use extract::Extract;
pub(crate) use layout::{USUAL_UNITS, Wanted};
pub(crate) use log::Log;
pub(crate) use log::LoggedAttempt;
pub(crate) use log::LoggedHints;
#[cfg(feature = "serve")]
pub(crate) use numbering::Numbering;
pub(crate) use reader::Source;
pub(crate) use reading::Reading;
pub(crate) use spans::{Name, Span, SpanKind, Spans};
