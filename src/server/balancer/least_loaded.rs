use std::collections::BTreeSet;
use std::mem;

use super::interface::{Balancer, Candidates};
use crate::engine::Random;
use crate::protocol::Request;

/// The replica with the least load. Equals take turns: the one that was chosen longest ago goes first.
#[derive(Default)]
pub(super) struct LeastLoaded {
    standings: BTreeSet<LoadRank>,
    /// By replica; `None` for one that is out of the rotation.
    standing_of: Vec<Option<LoadRank>>,
    turns: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LoadRank {
    load: u64,
    turn: u64,
    replica: u16,
}

impl LeastLoaded {
    fn stand(&mut self, replica: u16, next: Option<LoadRank>) {
        if let Some(old) = mem::replace(&mut self.standing_of[usize::from(replica)], next) {
            self.standings.remove(&old);
        }
        self.standings.extend(next);
    }
}

impl Balancer for LeastLoaded {
    fn choose(&mut self, _: &Request, among: Candidates, _: &mut Random) -> u16 {
        let mut standings = self.standings.iter().copied();
        let least = standings
            .find(|standing| among.allows(standing.replica))
            .expect("one is allowed");
        self.turns += 1;
        self.stand(
            least.replica,
            Some(LoadRank {
                turn: self.turns,
                ..least
            }),
        );
        least.replica
    }

    fn on_load(&mut self, replica: u16, load: Option<u64>) {
        let index = usize::from(replica);
        if self.standing_of.len() <= index {
            self.standing_of.resize(index + 1, None);
        }
        let old = self.standing_of[index];
        if old.map(|standing| standing.load) != load {
            let turn = old.map_or(self.turns, |standing| standing.turn);
            self.stand(
                replica,
                load.map(|load| LoadRank {
                    load,
                    turn,
                    replica,
                }),
            );
        }
    }
}
