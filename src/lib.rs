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
//!
//! Everything that the command line does is here, and returns data:
//!
//! | to | call | and read |
//! |---|---|---|
//! | run or sweep, with progress, cancellation or each trial's values | [`Scenario::study`], [`Runner`] | [`Results`], [`Trials`] |
//! | rank policies | [`Results::verdicts`], [`Results::comparisons`] | [`Verdict`], [`Comparison`] |
//! | judge a change to a scenario | [`Scenario::diff`] | [`Diff`] |
//! | see trials over time | [`Results::recordings`], [`Results::charts`] | [`Timeline`], [`Chart`] |
//! | choose charts and their look | [`Results::report`], [`ChartOptions`] | [`Report`] |
//! | tune, or find a tipping point | [`Scenario::tuner`] | [`Searches`] |
//! | work out waits with no trial | [`Scenario::explain`] | [`Explanation`] |
//! | get advice, or a policy as code | [`Scenario::advise`], [`Scenario::export`] | [`Advice`], [`Export`] |
//! | find the limit behind a log | [`ObservedLog::fit`] | [`Fit`] |
//! | make a scenario from traces and configs | [`ImportedSystem::new`] | [`ImportedSystem`] |
//! | follow one trial | [`Scenario::trace`] | [`TraceEvent`] |
//! | use a log in memory | [`Scenario::attach_log`], [`ObservedLog::from_bytes`] | |
//! | put the playground on a page of your own | [`Playground`] | |
//! | list what is shipped | [`Preset`], [`Scenario::schema`] | |
//!
//! With `default-features = false` it builds for `wasm32-unknown-unknown`, where it has no files and no
//! threads, and gives the same figures.

mod analysis;
#[cfg(not(target_family = "wasm"))]
mod cli;
mod connection;
mod engine;
mod error;
mod fit;
mod import;
mod interop;
mod judge;
mod lint;
mod live;
mod logs;
mod metrics;
mod migration;
mod operations;
mod output;
mod policy;
mod protocol;
mod record;
mod report;
mod results;
mod run;
mod scenario;
mod search;
mod server;
mod settings;
mod trial;
mod ui;
mod units;
mod workload;

pub use crate::trial::Script;
pub use analysis::{Patience, WaitRange};
#[cfg(not(target_family = "wasm"))]
#[doc(hidden)]
pub use cli::{main as run_command_line, main_with as run_command_line_with};
pub use engine::Random;
pub use error::{Error, ErrorKind, Position};
pub use fit::{
    Fit, FitCandidate, FitOutcome, FittedClient, FittedLimit, FittedNumber, FittedTiming,
    LoggedWaits, ObservedLog,
};
pub use import::{ImportOptions, ImportedSystem, ServiceCheck};
pub use judge::{
    Check, Comparison, Difference, Fate, Finding, HiddenFailure, Row, Summary, Trials, Verdict,
};
pub use lint::{Code, Diagnostic, ExplainedPolicy, Explanation, Pitfall};
pub use live::{
    CodeTrial, DrivenTrial, Happening, HttpAnswer, HttpRequest, RaisedError, StartingCall,
};
pub use metrics::{Better, Metric, MetricUnit};
#[cfg(not(target_family = "wasm"))]
pub use output::{Folder, Picture};
pub use output::{Format, Report};
pub use policy::{Decision, Failure, RetryPolicy};
pub use record::{
    Counts, Edge, LimitTimeline, NodeTimeline, Outcome, Timeline, TraceEvent, Traced, TracedTrial,
    WindowOutcome,
};
pub use report::{Chart, ChartOptions, Page, Theme, Topic, TraceFormat, TraceWriter, TrialsWriter};
pub use results::{
    Diff, DiffRow, RecordedRow, Recording, Recordings, Results, RowChange, RowChoice, Shard, Study,
};
pub use run::{Canceller, Progress, Runner};
pub use scenario::{Overrides, Point, Preset, Scenario, SettingChange};
pub use search::{
    Advice, AdviceOutcome, Aspect, Candidate, Export, Figures, Goal, LibrarySettings, Omission,
    Patch, Probe, Proposal, Searches, Target, Tipping, Tuned, Tuner, WorseCase,
};
pub use ui::Playground;
