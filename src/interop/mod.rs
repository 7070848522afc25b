//! Other tools' formats. Each has a folder, with its reader beside its writer.

mod choice;
mod envoy;
mod fields;
mod format;
mod gateway_api;
mod grpc;
mod imported;
mod istio;
mod kubernetes;
mod limiter;
mod nginx;
mod patch;
mod portable;
mod reading;
mod servers;
mod spring;
mod text;
mod writing;
mod yaml_editing;

pub(crate) use choice::{Config, PolicyForService};
pub(crate) use imported::{Format, Imported};
pub(crate) use limiter::Limiter;
pub(crate) use patch::patched;
pub(crate) use portable::{Answers, Portable, PortableJitter};
pub(crate) use reading::{config_of, documents_in};
pub(crate) use spring::hikari::SHORTEST_POOL_WAIT;
