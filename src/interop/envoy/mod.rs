//! Envoy's routes and clusters.

pub(super) mod balancing;
mod filters;
pub(crate) mod read;
pub(super) mod structure;
mod write;
