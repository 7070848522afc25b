use super::interface::{Balancer, Candidates};
use crate::engine::Random;
use crate::protocol::Request;

/// Each attempt goes to any replica with equal chance.
pub(super) struct AtRandom;

impl Balancer for AtRandom {
    fn choose(&mut self, _: &Request, among: Candidates, random: &mut Random) -> u16 {
        among.at_random(random)
    }
}
