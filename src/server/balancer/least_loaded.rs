use std::collections::BTreeSet;

use super::interface::{Balancer, Candidates};
use crate::engine::Random;
use crate::protocol::Request;

/// The replica with the least load. As in HAProxy, one that is chosen or whose load changes goes behind its equals.
#[derive(Default)]
pub(super) struct LeastLoaded {
    standings: BTreeSet<Standing>,
    /// By replica; `None` for one that is out of the rotation.
    standing_of: Vec<Option<Standing>>,
    turns: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    load: u64,
    turn: u64,
    replica: u16,
}

impl LeastLoaded {
    fn move_to(&mut self, replica: u16, load: Option<u64>) {
        let standing = &mut self.standing_of[usize::from(replica)];
        if let Some(old) = standing {
            self.standings.remove(old);
        }
        self.turns += 1;
        *standing = load.map(|load| Standing {
            load,
            turn: self.turns,
            replica,
        });
        self.standings.extend(*standing);
    }
}

impl Balancer for LeastLoaded {
    fn choose(&mut self, _: &Request, among: Candidates, _: &mut Random) -> u16 {
        let mut standings = self.standings.iter().copied();
        let least = standings
            .find(|standing| among.allows(standing.replica))
            .expect("one is allowed");
        self.move_to(least.replica, Some(least.load));
        least.replica
    }

    fn on_load(&mut self, replica: u16, load: Option<u64>) {
        let index = usize::from(replica);
        if self.standing_of.len() <= index {
            self.standing_of.resize(index + 1, None);
        }
        if self.standing_of[index].map(|standing| standing.load) != load {
            self.move_to(replica, load);
        }
    }
}
