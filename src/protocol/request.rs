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
    pub tried: Option<&'a RefCell<TriedReplicas>>,
}

/// The most replicas that a call avoids. They are the last that it has tried.
const MOST_AVOIDED: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct TriedReplicas {
    /// Oldest first.
    replicas: [u16; MOST_AVOIDED],
    count: usize,
}

impl TriedReplicas {
    /// Up to `most` of them.
    #[inline]
    pub fn latest(&self, most: usize) -> &[u16] {
        &self.replicas[self.count.saturating_sub(most)..self.count]
    }

    #[inline]
    pub fn push(&mut self, replica: u16) {
        if self.count == MOST_AVOIDED {
            self.replicas.rotate_left(1);
            self.count -= 1;
        }
        self.replicas[self.count] = replica;
        self.count += 1;
    }
}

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
