//! A policy in the terms that every target shares. Times are in seconds.

mod answers;
mod guards;
mod policy;
mod waits;

pub(crate) use answers::Answers;
pub(crate) use guards::PortablePacer;
pub(crate) use policy::Portable;
pub(crate) use waits::PortableJitter;
