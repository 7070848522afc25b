//! The server: faults, then limits, then the queue, then service.
//!
//! It reads no clock and sends nothing. Time comes in as an argument and the next [`Step`] goes out
//! as data, so the same code runs in a trial and behind real HTTP.

mod autoscale;
mod balancer;
mod ban;
mod cache;
mod change;
mod codel;
mod connections;
mod dependency;
mod fault;
mod fleet;
mod gauges;
mod hint_settings;
mod hint_values;
mod job;
pub(crate) mod limit;
mod limiter;
mod outlier;
mod pipeline;
mod probe;
mod queue;
mod ranked_line;
mod replica;
mod reply;
mod restart;
mod rules;
mod settings;
mod utilization;

pub(crate) use balancer::Balance;
pub(crate) use cache::Lookup;
pub(crate) use connections::ConnectionSettings;
pub(crate) use dependency::Dependency;
pub(crate) use fault::Effect;
pub(crate) use gauges::{GaugeReading, Gauges};
pub(crate) use hint_settings::{Form, RetryAfter};
pub(crate) use job::{Job, JobKind, Step};
pub(crate) use limit::{Charge, Limit};
pub(crate) use pipeline::{Acceptance, FleetChange, Server, Totals};
pub(crate) use queue::QueueSettings;
pub(crate) use reply::{ApiName, Reply, TokenCount};
pub(crate) use rules::{Answers, Dependencies, FleetRules, ServerRules, Stage, Work};
pub(crate) use settings::{FanOut, ServerSettings};
