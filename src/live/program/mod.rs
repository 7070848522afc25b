//! An unchanged Python or Node program on the simulated clock, as a row named `program`.
//!
//! Each trial starts the program anew, with an adapter loaded into it. The adapter replaces the clocks and the sockets,
//! and passes requests to the model as [`messages`]. What the program did is kept as a script, and the figures, charts
//! and traces come from playing that script, like those of any row.

mod answers;
mod environment;
mod messages;
mod network_guard;
mod output;
mod process;
mod request;
mod rows;
mod session;
mod trial;

use std::ffi::OsString;
use std::time::Duration;

pub(crate) use environment::replaced_secrets;
pub(crate) use output::keep_in_a_log;
pub(crate) use process::kill_all_programs;
pub(crate) use rows::ProgramRow;

/// A program, and how to run it.
pub(crate) struct Program {
    /// The executable, and then its arguments.
    pub command: Vec<OsString>,
    /// Each host that is not the scenario's server, with the name of its service.
    pub hosts: Vec<(String, String)>,
    /// The real time for which it may run without making progress.
    pub stall_timeout: Duration,
    /// A request whose host and path contain one of these texts succeeds at once, and is no call.
    pub ignored: Vec<String>,
    /// Whether the user has agreed to run it where the system cannot block its network.
    pub may_run_unguarded: bool,
}
