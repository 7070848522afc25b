use super::interface::Balancer;
use crate::engine::Random;
use crate::protocol::Request;
use crate::server::replica::Replica;

/// The replicas take turns.
#[derive(Default)]
pub(super) struct RoundRobin {
    last: usize,
}

impl Balancer for RoundRobin {
    fn choose(&mut self, _: &Request, replicas: &[Replica], _: &mut Random) -> usize {
        self.last = (self.last + 1) % replicas.len();
        self.last
    }
}
