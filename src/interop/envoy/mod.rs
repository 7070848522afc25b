//! Envoy's routes and clusters.

pub(crate) mod read;
mod write;
