use super::interface::Balancer;
use crate::engine::Random;
use crate::protocol::Request;
use crate::server::replica::Replica;

/// Each client keeps to one replica.
pub(super) struct Sticky;

impl Balancer for Sticky {
    fn choose(&mut self, request: &Request, replicas: &[Replica], _: &mut Random) -> usize {
        request.who.client as usize % replicas.len()
    }
}
