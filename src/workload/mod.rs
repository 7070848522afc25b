//! When calls start, whose they are and what they cost.

mod batch;
mod class;
mod client_order;
mod connected;
mod herd;
mod pattern;
mod periodic;
mod poisson;
mod replay;
mod settings;
mod source;

pub(crate) use replay::LoggedCalls;
pub(crate) use settings::{Workload, WorkloadKind};
pub(crate) use source::CallSource;
