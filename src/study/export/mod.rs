//! A policy for another system: what it can carry over, and what losing the rest does.

mod configs;
mod exported;
mod portable;
mod sdk;

pub use exported::{Export, Omission, Target};
pub(crate) use portable::{Portable, Spread};
pub(crate) use sdk::Sdk;
