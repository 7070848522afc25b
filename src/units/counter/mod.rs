//! Counting what passes over time. Servers' limits and clients' pacers count in the same ways.

mod bucket;
mod fixed_window;
mod interface;
mod sliding_log;

pub(crate) use bucket::Bucket;
pub(crate) use fixed_window::{CurrentWindow, WindowStart};
pub(crate) use interface::Counter;
pub(crate) use sliding_log::ChargeLog;
