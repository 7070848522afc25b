use super::interface::{Balancer, Candidates};
use crate::engine::Random;
use crate::protocol::Request;

/// The less loaded of two at random. As in Envoy, both draws may give the same replica.
pub(super) struct TwoChoices;

impl Balancer for TwoChoices {
    fn choose(&mut self, _: &Request, among: Candidates, random: &mut Random) -> u16 {
        let first = among.at_random(random);
        let second = among.at_random(random);
        let load = |replica: u16| among.replicas[usize::from(replica)].load();
        if load(second) < load(first) {
            second
        } else {
            first
        }
    }
}
