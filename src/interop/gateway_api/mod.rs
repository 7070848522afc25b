//! An `HTTPRoute` of Kubernetes' Gateway API.

pub(super) mod read;
pub(super) mod write;
