use super::interface::{Balancer, Candidates};
use crate::engine::Random;
use crate::protocol::Request;

/// Each client keeps to one replica, until the rotation changes.
pub(super) struct Sticky;

impl Balancer for Sticky {
    fn choose(&mut self, request: &Request, among: Candidates, _: &mut Random) -> u16 {
        among.rotation[among.first_place_from(request.who.client as usize)]
    }
}
