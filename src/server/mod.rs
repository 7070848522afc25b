//! The server: faults, then limits, then the queue, then service.
//!
//! It reads no clock and sends nothing. Time comes in as an argument and the next [`Step`] goes out
//! as data, so the same code runs in a trial and behind real HTTP.

mod balancer;
mod ban;
mod fault;
mod gauges;
mod hinter;
mod hinting;
mod job;
pub(crate) mod limit;
mod limiter;
mod pipeline;
mod queue;
mod replica;
mod reply;
mod settings;
mod utilization;
mod warnings;

pub(crate) use fault::Effect;
pub(crate) use gauges::Gauges;
pub(crate) use hinting::Form;
pub(crate) use job::{Job, Step};
pub(crate) use pipeline::{Server, Totals};
#[cfg(feature = "serve")]
pub(crate) use reply::{ApiName, Reply, TokenCount};
pub(crate) use settings::{FanOut, Settings};
