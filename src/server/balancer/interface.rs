//! What every load balancer does.

use crate::engine::Random;
use crate::protocol::Request;
use crate::server::replica::Replica;

/// Chooses the replica for each attempt.
pub(in crate::server) trait Balancer {
    /// The replica that gets `request`.
    fn choose(&mut self, request: &Request, among: Candidates, random: &mut Random) -> u16;

    /// Hears of a replica's new load, or with `None` that it has left the rotation.
    fn on_load(&mut self, _replica: u16, _load: Option<u64>) {}
}

/// The replicas that may get one attempt. There is always at least one.
#[derive(Clone, Copy)]
pub(in crate::server) struct Candidates<'a> {
    pub replicas: &'a [Replica],
    /// Those that take traffic, in order.
    pub rotation: &'a [u16],
    /// Those of them that this attempt must not go to.
    pub avoided: &'a [u16],
}

impl Candidates<'_> {
    #[inline]
    pub fn allows(self, replica: u16) -> bool {
        self.avoided.iter().all(|avoided| *avoided != replica)
    }

    #[inline]
    pub fn at_random(self, random: &mut Random) -> u16 {
        loop {
            let replica = self.rotation[random.below(self.rotation.len() as u64) as usize];
            if self.allows(replica) {
                return replica;
            }
        }
    }

    /// The first place in the rotation that is allowed, from `place` on and going round.
    pub fn first_place_from(self, place: usize) -> usize {
        let mut places = (place..).map(|place| place % self.rotation.len());
        places
            .find(|place| self.allows(self.rotation[*place]))
            .expect("one is allowed")
    }
}
