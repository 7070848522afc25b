//! A queue in which some attempts go before others, or are shed before them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::queue::{Order, QueueSettings};
use crate::engine::Handle;
use crate::protocol::Request;

/// How much an attempt is worth keeping: by priority, and then first tries above retries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Worth {
    rank: u8,
    is_spared: bool,
}

impl Worth {
    pub fn of(request: &Request, queue: &QueueSettings) -> Self {
        Self {
            rank: if queue.order == Order::Priority {
                request.class.rank
            } else {
                0
            },
            is_spared: !(queue.shed_retries_first && request.is_retry),
        }
    }
}

/// Places are counted over the whole trial.
#[derive(Debug, Default)]
pub(super) struct RankedLine {
    by_place: BTreeMap<u64, (Handle, Worth)>,
    next_served: BTreeSet<(Reverse<u8>, u64)>,
    next_shed: BTreeSet<(Worth, Reverse<u64>)>,
    places: u64,
}

impl RankedLine {
    pub fn push(&mut self, ticket: Handle, worth: Worth) -> u64 {
        self.places += 1;
        let place = self.places;
        self.by_place.insert(place, (ticket, worth));
        self.next_served.insert((Reverse(worth.rank), place));
        self.next_shed.insert((worth, Reverse(place)));
        place
    }

    pub fn pop(&mut self, order: Order) -> Option<Handle> {
        let place = match order {
            Order::Fifo => *self.by_place.first_key_value()?.0,
            Order::Lifo => *self.by_place.last_key_value()?.0,
            Order::Priority => self.next_served.first()?.1,
        };
        self.remove(place)
    }

    pub fn remove(&mut self, place: u64) -> Option<Handle> {
        let (ticket, worth) = self.by_place.remove(&place)?;
        self.next_served.remove(&(Reverse(worth.rank), place));
        self.next_shed.remove(&(worth, Reverse(place)));
        Some(ticket)
    }

    /// The newest of those that are worth least, if that is less than `worth`.
    pub fn worth_less_than(&self, worth: Worth) -> Option<Handle> {
        let (least, Reverse(place)) = self.next_shed.first()?;
        (*least < worth).then(|| self.by_place[place].0)
    }
}
