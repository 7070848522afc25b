//! Istio's virtual services.

pub(super) mod balancing;
mod destination;
pub(crate) mod read;
pub(super) mod write;
