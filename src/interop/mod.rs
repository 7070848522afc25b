//! Other tools' formats. Each has a folder, with its reader beside its writer.

mod envoy;
mod fields;
mod grpc;
mod istio;
mod portable;
mod reading;
mod writing;

pub(crate) use fields::Imported;
pub(crate) use grpc::write::MOST_GRPC_ATTEMPTS;
pub(crate) use portable::{Portable, PortableJitter, Retried};
pub(crate) use reading::import_config;
