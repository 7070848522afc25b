//! Istio's virtual services.

pub(crate) mod read;
mod write;
