//! One trial: the model, and the wiring that moves attempts between clients and servers.
//!
//! [`client`] decides what a call does next, and [`server`] what becomes of an attempt. Neither calls
//! the other: each returns an action to the [`dispatcher`], which alone creates and frees calls and
//! attempts. [`short_loop`] runs the simplest models without any of that.

mod agenda;
mod amplification;
mod arrivals;
mod attempt;
mod call;
mod choice;
mod client;
mod cohorts;
mod columns;
mod dispatcher;
mod guard;
mod health;
mod latencies;
mod ledger;
mod model;
mod network;
mod observer;
mod period;
mod recovery;
mod router;
mod script;
mod server;
mod short_loop;
mod tally;
mod timeouts;
mod topology;
mod trigger;
mod workspace;
mod write;

#[cfg(test)]
pub(crate) use choice::{Driver, Loop};
pub(crate) use dispatcher::Dispatcher;
pub(crate) use guard::{Overrun, stopped};
pub(crate) use health::Recovery;
pub(crate) use latencies::Latencies;
pub(crate) use model::{CallKind, Group, Hop, Layer, Member, Model, Node, Route, Trial};
pub(crate) use observer::{
    AttemptDetail, CallId, ConnectionProgress, ConnectionUse, Ending, Note, Observer,
};
pub(crate) use period::MeasuredPeriod;
pub use script::Script;
pub(crate) use script::{Command, TrialEvent};
#[cfg(test)]
pub(crate) use short_loop::ShortRun;
pub(crate) use tally::Tally;
pub(crate) use trigger::Disturbance;
pub(crate) use workspace::Workspace;
