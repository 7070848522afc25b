//! Reading attempts from CSV, JSON Lines and access logs.

mod access;
mod builder;
mod columns;
mod delimited;
mod json_lines;
mod lines;
mod log;
mod numbering;
mod reader;
mod stamp;

#[cfg(feature = "serve")]
pub(crate) use builder::witnessed;
pub(crate) use columns::Columns;
pub(crate) use log::Log;
pub(crate) use log::LoggedAttempt;
#[cfg(feature = "serve")]
pub(crate) use numbering::Numbering;
pub(crate) use reader::LogSource;
