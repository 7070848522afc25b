//! Other tools' formats. Each has a folder, with its reader beside its writer.

mod choice;
mod envoy;
mod fields;
mod gateway_api;
mod grpc;
mod imported;
mod istio;
mod kubernetes;
mod portable;
mod reading;
mod servers;
mod spring;
mod writing;

pub(crate) use choice::{Config, PolicyForService};
pub(crate) use grpc::write::MOST_GRPC_ATTEMPTS;
pub(crate) use imported::Imported;
pub(crate) use portable::{Portable, PortableJitter, Retried};
pub(crate) use reading::read_config;
