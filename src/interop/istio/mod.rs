//! Istio's virtual services.

mod destination;
pub(crate) mod read;
mod write;
