//! The server model as real clients see it: HTTP requests in, and HTTP answers out.
//!
//! [`driven`] answers a program's own code on the trial's clock, and `serve` answers sockets on the wall clock. Only
//! `serve` needs an HTTP server.

mod driven;
mod endpoint;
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
pub use real_code::{CodeTrial, RaisedError};
#[cfg(feature = "serve")]
pub(crate) use serve::{CostSource, LOG_COLUMNS, Options, OutcomeCounts, Servable, listen};
