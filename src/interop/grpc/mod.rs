//! gRPC's service configs.

pub(crate) mod read;
pub(crate) mod write;
