//! The server model as real clients see it: HTTP requests in, and HTTP answers out.
//!
//! [`driven`] answers a program's own code on the trial's clock, `program` a whole unchanged program on that clock,
//! and `serve` sockets on the wall clock. Only `serve` needs an HTTP server.

mod driven;
mod endpoint;
mod items;
#[cfg(feature = "serve")]
mod pricing;
#[cfg(all(unix, feature = "serve"))]
mod program;
mod prompt;
mod reader;
mod real_code;
mod reply;
#[cfg(feature = "serve")]
mod serve;
mod template;
mod wording;

pub(crate) use driven::drive;
pub use driven::{DrivenTrial, Happening, HttpAnswer, HttpRequest, StartingCall};
#[cfg(feature = "serve")]
pub(crate) use pricing::CostSource;
#[cfg(all(unix, feature = "serve"))]
pub(crate) use program::{Program, ProgramRow, keep_in_a_log, kill_all_programs, replaced_secrets};
pub use real_code::{CodeTrial, RaisedError};
#[cfg(feature = "serve")]
pub(crate) use serve::{LOG_COLUMNS, Options, OutcomeCounts, Servable, listen};
