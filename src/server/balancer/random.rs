use super::interface::Balancer;
use crate::engine::Random;
use crate::protocol::Request;
use crate::server::replica::Replica;

/// Each attempt goes to any replica with equal chance.
pub(super) struct AtRandom;

impl Balancer for AtRandom {
    fn choose(&mut self, _: &Request, replicas: &[Replica], random: &mut Random) -> usize {
        random.below(replicas.len() as u64) as usize
    }
}
