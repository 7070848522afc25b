mod autoscaler;
mod resource;
pub(super) mod workloads;

pub(super) use resource::{Resource, leave_out_kinds, resources};
