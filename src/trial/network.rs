//! The connections of one trial, their pools, and which attempt has which.

use std::rc::Rc;

use super::call::CallContext;
use super::model::Model;
use super::observer::{ConnectionProgress, ConnectionUse};
use crate::connection::{Connection, Phase, Pool, PoolRules, PoolStep};
use crate::engine::{Handle, Random, Seed, Slab};
use crate::protocol::Class;
use crate::units::{Cost, Keyed, Nanos};

/// How an attempt stands to a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hold {
    Nothing,
    /// It waits in its pool's line.
    InLine,
    /// It waits for its own connect.
    Connecting(Handle),
    Using(Handle),
    /// No client waits for it, but this connection keeps its place at the server until the attempt ends there.
    Working(Handle),
}

/// What is known of one attempt that needs a connection.
#[derive(Clone, Copy)]
pub(super) struct Link {
    attempt: Handle,
    pub hold: Hold,
    pub progress: ConnectionProgress,
    /// When it asked for a connection, and when it got one or failed to.
    pub asked: Nanos,
    pub answered: Nanos,
}

pub(super) struct Network {
    /// Whether any attempt of this row needs a connection.
    pub is_used: bool,
    pub connections: Slab<Connection>,
    /// By layer, and then by client.
    pools: Vec<Keyed<Pool>>,
    /// By the index of the attempt's handle.
    links: Vec<Option<Link>>,
    /// What handshakes and probes have in place of a call's context. No queue ranks anything above them.
    pub upkeep: Rc<CallContext>,
    pub random: Random,
}

impl Link {
    pub fn usage(&self, now: Nanos) -> ConnectionUse {
        ConnectionUse {
            progress: self.progress,
            waited: self.answered.min(now) - self.asked,
        }
    }
}

impl Network {
    pub fn new(model: &Model, seed: Seed) -> Self {
        let highest = Class {
            rank: u8::MAX,
            ..Class::default()
        };
        Self {
            is_used: model.layers.iter().any(|layer| layer.connects),
            connections: Slab::default(),
            pools: model.layers.iter().map(|_| Keyed::default()).collect(),
            links: Vec::new(),
            upkeep: Rc::new(CallContext::new(highest, Cost::ONE_REQUEST)),
            random: seed.part("connections").stream(0),
        }
    }

    pub fn pool(&mut self, layer: usize, client: u32) -> &mut Pool {
        self.pools[layer].get(client as usize, Pool::default)
    }

    pub fn add_link(&mut self, now: Nanos, attempt: Handle, hold: Hold) {
        if attempt.index() >= self.links.len() {
            self.links.resize(attempt.index() + 1, None);
        }
        self.links[attempt.index()] = Some(Link {
            attempt,
            hold,
            progress: ConnectionProgress::InLine,
            asked: now,
            answered: Nanos::NEVER,
        });
    }

    /// `None` for an attempt that has not asked for a connection.
    pub fn link(&mut self, attempt: Handle) -> Option<&mut Link> {
        let link = self.links.get_mut(attempt.index())?.as_mut();
        link.filter(|link| link.attempt == attempt)
    }

    /// The replica of the connection that `attempt` was sent on; `None` if that connection has broken.
    pub fn replica_for(&mut self, attempt: Handle) -> Option<u16> {
        let link = *self.link(attempt)?;
        match (link.hold, link.progress) {
            (Hold::Using(connection), _) if self.connections[connection].is_broken => None,
            (_, ConnectionProgress::Sent { replica, .. }) => Some(replica),
            _ => None,
        }
    }

    pub fn next_pool_step(
        &mut self,
        layer: usize,
        client: u32,
        rules: &PoolRules,
    ) -> Option<PoolStep> {
        let pool = self.pools[layer].get(client as usize, Pool::default);
        pool.next_step(rules, &mut self.connections, |attempt| {
            is_in_line(&self.links, attempt)
        })
    }

    pub fn take_first_in_line(&mut self, layer: usize, client: u32) -> Option<Handle> {
        let pool = self.pools[layer].get(client as usize, Pool::default);
        pool.take_first(|attempt| is_in_line(&self.links, attempt))
    }

    /// See [`Pool::put_back`].
    pub fn put_back(&mut self, handle: Handle, was_full: bool) {
        let connection = &self.connections[handle];
        let pool = self.pools[connection.layer()].get(connection.client as usize, Pool::default);
        pool.put_back(handle, was_full, &self.connections);
    }

    /// Whether the pools and the servers, which count `places` in all, agree with the connections that there are.
    ///
    /// Once every attempt `has_ended`, none may be left in use.
    pub fn is_conserved(&self, model: &Model, places: u64, has_ended: bool) -> bool {
        let count = |is_counted: &dyn Fn(&Connection) -> bool| {
            self.connections
                .values()
                .filter(|own| is_counted(own))
                .count() as u64
        };
        let is_pooled = |own: &Connection| model.layers[own.layer()].pool.is_some();
        let pools = self.pools.iter().flat_map(Keyed::values).map(Pool::counts);
        let [total, idle, waiting] = pools.fold([0; 3], |sums, own| {
            std::array::from_fn(|index| sums[index] + own[index])
        });
        let is_left_over = |own: &Connection| {
            own.attempts > 0
                || own.is_at_work
                || own.phase == Phase::Closed
                || !(is_pooled(own) || own.phase == Phase::Kept)
        };
        places == count(&|own| own.has_place)
            && total == count(&|own| is_pooled(own) && own.phase != Phase::Closed)
            && idle == count(&Connection::is_idle)
            && !(has_ended && waiting + count(&is_left_over) > 0)
    }
}

fn is_in_line(links: &[Option<Link>], attempt: Handle) -> bool {
    links[attempt.index()].is_some_and(|link| link.attempt == attempt && link.hold == Hold::InLine)
}
