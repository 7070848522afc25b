//! A deterministic discrete-event simulator of retry storms.
//!
//! Load a [`Scenario`], change it, run it, and read or render the [`Results`]:
//!
//! ```
//! use retrystorm::{Format, Scenario};
//!
//! let mut scenario = Scenario::load("herd")?;
//! scenario.compare(["full-jitter", "paced"])?.require("lost == 0");
//! let results = scenario.run()?;
//!
//! let paced = &results.rows()[1];
//! assert_eq!(paced.metric("completion_s").unwrap().mean, 8.0);
//! assert!(results.meets_requirements());
//! println!("{}", results.render(Format::Markdown)?);
//! # Ok::<(), retrystorm::Error>(())
//! ```
//!
//! A policy of your own runs beside the built-in ones:
//!
//! ```
//! use std::time::Duration;
//! use retrystorm::{Decision, Failure, Random, RetryPolicy, Scenario};
//!
//! struct EverySecond;
//!
//! impl RetryPolicy for EverySecond {
//!     fn after_failure(&mut self, _: &Failure, _: &mut Random) -> Decision {
//!         Decision::RetryAfter(Duration::from_secs(1))
//!     }
//! }
//!
//! let results = Scenario::load("herd")?.add_policy("every-second", || EverySecond)?.run()?;
//! // 80 calls are rejected, then 70, and so on.
//! assert_eq!(results.rows().last().unwrap().metric("rejected").unwrap().mean, 360.0);
//! # Ok::<(), retrystorm::Error>(())
//! ```

mod cli;
mod engine;
mod error;
#[cfg(feature = "serve")]
mod live;
mod logs;
mod policy;
mod protocol;
mod report;
mod scenario;
mod server;
mod settings;
mod study;
mod trial;
mod units;
mod workload;

#[doc(hidden)]
pub use cli::main as run_command_line;
pub use engine::Random;
pub use error::{Error, ErrorKind, Position};
pub use policy::{Decision, Failure, RetryPolicy};
pub use report::Format;
pub use scenario::{Point, Scenario};
pub use study::{Check, Comparison, Difference, Fate, Finding, Results, Row, Summary, Verdict};
pub use trial::{Better, Metric, MetricUnit};
