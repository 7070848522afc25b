//! Which client makes which call. Clients sit in an order that is shuffled for each trial.

use crate::engine::Seed;

/// Shuffling fewer clients than this costs too little to be worth saving.
const FEW_CLIENTS: u64 = 50_000;
/// With more clients than this for each call, nearly all of them are idle.
const CLIENTS_PER_CALL: f64 = 20.0;

pub(super) struct ClientOrder {
    clients: u32,
    /// The client in each of the first places in the order. It is filled when first needed.
    order: Vec<u32>,
    /// How many places are worth keeping: ample for the calls that are expected.
    kept: usize,
    is_shuffled: bool,
    seed: Seed,
}

impl ClientOrder {
    /// A shuffle takes time for every client, idle or not. So where nearly all are idle, and unless their
    /// `numbers_matter`, they simply sit in order: no figure can tell one of them from another.
    pub fn new(clients: u64, calls: f64, numbers_matter: bool, seed: Seed) -> Self {
        let is_mostly_idle = clients > FEW_CLIENTS && clients as f64 > CLIENTS_PER_CALL * calls;
        Self {
            clients: clients as u32,
            order: Vec::new(),
            kept: 1_000 + 2 * calls as usize,
            is_shuffled: numbers_matter || !is_mostly_idle,
            seed,
        }
    }

    #[inline]
    pub fn client_in(&mut self, position: u32) -> u32 {
        match self.order.get(position as usize) {
            Some(client) => *client,
            None if self.is_shuffled => self.shuffle_for(position as usize),
            None => position,
        }
    }

    #[cold]
    fn shuffle_for(&mut self, position: usize) -> u32 {
        self.order = (0..self.clients).collect();
        self.seed.stream(2).shuffle(&mut self.order);
        if position < self.kept {
            self.order.truncate(self.kept);
            self.order.shrink_to_fit();
        }
        self.order[position]
    }
}
