//! Envoy's routes and clusters.

pub(crate) mod read;
pub(super) mod structure;
mod write;
