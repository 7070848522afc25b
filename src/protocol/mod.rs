//! Requests, responses and hints: all that passes between client and server.

mod hints;
mod placeholder;
mod request;
mod response;
mod status;
mod wire;

pub(crate) use hints::{Allowance, EPOCH, Hints, Moment, Notation};
pub(crate) use placeholder::{Placeholder, placeholders};
pub(crate) use request::{Class, Request, TriedReplicas};
pub(crate) use response::{Head, Reason, Response};
pub(crate) use status::{ByStatus, Status, Statuses};
pub(crate) use wire::{Dialect, Wire};
