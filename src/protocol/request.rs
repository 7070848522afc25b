//! What a server learns of an attempt.

use std::cell::RefCell;

use crate::units::{Cost, Identity, Nanos};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Request<'a> {
    pub who: Identity,
    pub class: Class,
    pub is_retry: bool,
    pub cost: &'a Cost,
    /// When the client stops waiting.
    pub expires: Nanos,
    /// With `retry_elsewhere`: the replicas that its call has been sent to. The balancer adds to them.
    pub tried: Option<&'a TriedReplicas>,
}

pub(crate) type TriedReplicas = RefCell<Vec<u16>>;

/// The kind of traffic that a request belongs to. Calls to dependencies inherit it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Class {
    /// The workload is 0, and the background groups follow.
    pub group: u16,
    /// The place of its `[class.NAME]` among the scenario's names, from 1; 0 if it has none.
    pub number: u8,
    /// The place of its priority among the scenario's, from the lowest.
    pub rank: u8,
}
