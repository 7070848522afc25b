//! What every load balancer does.

use crate::engine::Random;
use crate::protocol::{Head, Request};
use crate::server::replica::Replica;
use crate::units::Nanos;

/// Deals attempts to replicas.
pub(in crate::server) trait Balancer {
    /// The index of the replica that gets `request`.
    fn choose(&mut self, request: &Request, replicas: &[Replica], random: &mut Random) -> usize;

    /// Hears how the replica with this index has answered an attempt.
    fn on_outcome(&mut self, _now: Nanos, _replica: usize, _answer: Head) {}
}
