//! Envoy's routes and clusters.

mod filters;
pub(crate) mod read;
pub(super) mod structure;
mod write;
