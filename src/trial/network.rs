//! The connections of one trial, their pools, and which attempt has which.

use std::rc::Rc;

use super::call::CallContext;
use super::model::Model;
use super::observer::{ConnectionProgress, ConnectionUse};
use crate::connection::{Connection, Phase, Pool, PoolRules, PoolStep};
use crate::engine::{Handle, Random, Seed, Slab};
use crate::protocol::Class;
use crate::server::JobKind;
use crate::units::{Cost, Keyed, Nanos};

/// Whether an attempt waits for a connection, uses one, or has let it go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RequestState {
    Nothing,
    /// It waits in its pool's line.
    InLine,
    /// It waits for its own connect.
    Connecting(Handle),
    Using(Handle),
    /// No client waits for it, but this connection keeps its place at the server until the attempt ends there.
    Working(Handle),
}

/// One attempt's request for a connection.
#[derive(Clone, Copy)]
pub(super) struct ConnectionRequest {
    attempt: Handle,
    pub state: RequestState,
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
    requests: Vec<Option<ConnectionRequest>>,
    /// The stand-in call context of handshakes and probes. It has the highest priority.
    pub internal_context: Rc<CallContext>,
    /// How many of the trial's attempts are such jobs.
    pub handshakes_and_probes: usize,
    pub random: Random,
}

impl ConnectionRequest {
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
            requests: Vec::new(),
            internal_context: Rc::new(CallContext::new(highest, Cost::ONE_REQUEST)),
            handshakes_and_probes: 0,
            random: seed.part("connections").stream(0),
        }
    }

    pub fn pool(&mut self, layer: usize, client: u32) -> &mut Pool {
        self.pools[layer].get(client as usize, Pool::default)
    }

    pub fn add_request(&mut self, now: Nanos, attempt: Handle, state: RequestState) {
        if attempt.index() >= self.requests.len() {
            self.requests.resize(attempt.index() + 1, None);
        }
        self.requests[attempt.index()] = Some(ConnectionRequest {
            attempt,
            state,
            progress: ConnectionProgress::InLine,
            asked: now,
            answered: Nanos::NEVER,
        });
    }

    /// `None` for an attempt that has not asked for a connection.
    pub fn request_of(&mut self, attempt: Handle) -> Option<&mut ConnectionRequest> {
        let request = self.requests.get_mut(attempt.index())?.as_mut();
        request.filter(|request| request.attempt == attempt)
    }

    /// Brings its request into the cache.
    #[inline]
    pub fn touch_request(&self, attempt: Handle) {
        std::hint::black_box(self.requests.get(attempt.index()).copied());
    }

    /// The replica that `attempt` was sent to, and the kind of job that it is there; `None` if its connection has broken.
    pub fn destination(&mut self, attempt: Handle) -> Option<(u16, JobKind)> {
        let request = *self.request_of(attempt)?;
        let ConnectionProgress::Sent { replica, .. } = request.progress else {
            return None;
        };
        match request.state {
            RequestState::Using(connection) if self.connections[connection].is_broken => None,
            RequestState::Using(_) => Some((replica, JobKind::RequestOnConnection)),
            // Its client has given up, so only the replica can tell whether it has gone down since.
            _ => Some((replica, JobKind::Request)),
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
            is_in_line(&self.requests, attempt)
        })
    }

    pub fn take_first_in_line(&mut self, layer: usize, client: u32) -> Option<Handle> {
        let pool = self.pools[layer].get(client as usize, Pool::default);
        pool.take_first(|attempt| is_in_line(&self.requests, attempt))
    }

    /// See [`Pool::put_back`].
    pub fn put_back(&mut self, handle: Handle, was_full: bool) {
        let connection = &self.connections[handle];
        let pool = self.pools[connection.layer()].get(connection.client as usize, Pool::default);
        pool.put_back(handle, was_full, &self.connections);
    }

    /// The leak check: the pools' counts, and the servers' total of `places` in use, must match `connections`.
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
                || own.has_server_job
                || own.phase == Phase::Closed
                || !(is_pooled(own) || own.phase == Phase::LongLived)
        };
        places == count(&|own| own.holds_server_slot)
            && total
                == count(&|own| is_pooled(own) && own.phase != Phase::Closed && !own.is_replaced)
            && idle == count(&Connection::is_idle)
            && !(has_ended && waiting + count(&is_left_over) > 0)
    }
}

fn is_in_line(requests: &[Option<ConnectionRequest>], attempt: Handle) -> bool {
    requests[attempt.index()]
        .is_some_and(|request| request.attempt == attempt && request.state == RequestState::InLine)
}
