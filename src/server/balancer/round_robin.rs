use super::interface::{Balancer, Candidates};
use crate::engine::Random;
use crate::protocol::Request;

/// The replicas take turns.
#[derive(Default)]
pub(super) struct RoundRobin {
    last_place: usize,
}

impl Balancer for RoundRobin {
    fn choose(&mut self, _: &Request, among: Candidates, _: &mut Random) -> u16 {
        self.last_place = among.first_place_from(self.last_place + 1);
        among.rotation[self.last_place]
    }
}
