//! Envoy's routes and clusters.

pub(super) mod balancing;
mod filters;
mod limiter;
pub(crate) mod read;
pub(super) mod structure;
pub(super) mod write;
