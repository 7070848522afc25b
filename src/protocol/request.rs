//! What a server learns of an attempt.

use crate::units::{Cost, Identity, Nanos};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Request<'a> {
    pub who: Identity,
    pub class: Class,
    pub cost: &'a Cost,
    /// When the client stops waiting.
    pub expires: Nanos,
}

/// The kind of traffic that a request belongs to. Calls to dependencies inherit it.
///
/// It is the index of the request's group: the workload, or one background.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Class(pub u16);
