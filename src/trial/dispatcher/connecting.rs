//! A connect: it reaches a replica, waits for its handshake, and succeeds or fails.

use super::Dispatcher;
use super::task::Task;
use crate::connection::{Connection, Opener, Phase, PoolState};
use crate::engine::Handle;
use crate::protocol::{Head, Reason, Request, Status};
use crate::server::{Acceptance, JobKind};
use crate::trial::agenda::EventKind;
use crate::trial::network::RequestState;
use crate::trial::observer::{ConnectionProgress, Note};
use crate::units::{Identity, Nanos};

/// The client's own verdict on a connect that has had no answer.
pub(super) const CONNECT_TIMED_OUT: Head = Head::new(Status::CONNECT, Reason::Local);
/// A pool whose connections all expired at once would never let time pass.
const SHORTEST_AGE: Nanos = Nanos::MILLISECOND;

impl Dispatcher<'_> {
    /// Opens the pools' `min` connections, and those of clients that stay connected. They cost no handshake.
    pub(super) fn open_first_connections(&mut self) {
        if !self.network.is_used {
            return;
        }
        for node in 0..self.servers.len() {
            self.review_pools(node, &[]);
        }
        for (index, layer) in self.model.layers.iter().enumerate() {
            // Clients take turns, so that a limit on connections leaves each about as many.
            let rounds = 0..self.model.connections_per_client(layer);
            for client in rounds.flat_map(|_| layer.clients.clone()) {
                self.open_at_start(index, client);
            }
        }
        self.complete_tasks();
    }

    fn open_at_start(&mut self, layer: usize, client: u32) {
        let own = &self.model.layers[layer];
        if own.pool.is_some() && self.network.pool(layer, client).state != PoolState::Running {
            return;
        }
        let replica = self.choose_replica(layer, client, Opener::Refill);
        let is_accepted = self.servers[own.node].inner().accept_at_start(replica);
        if !is_accepted {
            return match own.pool {
                Some(_) => self.tasks.push(Task::ServePool(layer, client)),
                None => self.reconnect_after(Nanos::ZERO, layer, client),
            };
        }
        let phase = if own.pool.is_some() {
            Phase::Open
        } else {
            Phase::LongLived
        };
        let handle = self.network.connections.insert(|| Connection {
            replica: Some(replica),
            holds_server_slot: true,
            is_new: false,
            ..Connection::new(self.now, layer, client, phase)
        });
        if own.pool.is_some() {
            self.network.pool(layer, client).add();
            self.network.put_back(handle, true);
            self.start_ageing(handle);
        }
    }

    pub(super) fn connect(&mut self, layer: usize, client: u32, opener: Opener) {
        let phase = Phase::Connecting {
            opener,
            drops: 0,
            failure: None,
        };
        let own = &self.model.layers[layer];
        let expires = own
            .pool
            .as_ref()
            .map_or(Nanos::NEVER, |pool| self.now + pool.connect_timeout);
        let handle = self.network.connections.insert(|| Connection {
            expires,
            ..Connection::new(self.now, layer, client, phase)
        });
        if let Opener::Attempt(attempt) = opener {
            let request = self.network.request_of(attempt).expect("it has asked");
            (request.state, request.progress) = (
                RequestState::Connecting(handle),
                ConnectionProgress::Connecting,
            );
        } else {
            self.count_against_guard();
        }
        self.set_connection_timer(handle, expires);
        let arrives = self.now + self.servers[own.node].draw_hop();
        self.agenda
            .schedule(arrives, EventKind::ConnectArrives, handle);
    }

    pub(super) fn on_connect_arrival(&mut self, handle: Handle) {
        let Some(&Connection {
            phase: Phase::Connecting { opener, .. },
            layer,
            client,
            replica,
            ..
        }) = self.network.connections.get(handle)
        else {
            return;
        };
        let layer = usize::from(layer);
        // A retransmit has the same addresses, so a balancer sends it the same way.
        let replica = replica.unwrap_or_else(|| self.choose_replica(layer, client, opener));
        self.network.connections[handle].replica = Some(replica);
        let node = self.model.layers[layer].node;
        let acceptance = self.servers[node].inner().accept(self.now, replica);
        self.ledger
            .note(self.now, || Note::Connect { node, acceptance });
        match acceptance {
            Acceptance::Refused(answer) => self.answer_connect(handle, Some(answer)),
            Acceptance::Dropped => self.retransmit(handle, node),
            Acceptance::Accepted => {
                let own = &mut self.network.connections[handle];
                own.holds_server_slot = true;
                if self.model.nodes[node].rules.connections.is_none() {
                    return self.answer_connect(handle, None);
                }
                own.has_server_job = true;
                let job = self.new_internal_job(node, replica, JobKind::WaitingHandshake);
                self.network
                    .add_request(self.now, job, RequestState::Working(handle));
                self.start_internal_job(job);
            }
        }
    }

    fn choose_replica(&mut self, layer: usize, client: u32, opener: Opener) -> u16 {
        let own = &self.model.layers[layer];
        let request = match opener {
            Opener::Attempt(attempt) => self.attempts[attempt].envelope.request(false),
            Opener::Waiters | Opener::Refill => Request {
                who: own.known_to_servers(Identity { client, key: 0 }),
                class: self.network.internal_context.class,
                is_retry: false,
                cost: &self.network.internal_context.cost,
                expires: Nanos::NEVER,
                tried: None,
            },
        };
        self.servers[own.node]
            .inner()
            .route_connection(self.now, &request)
    }

    fn retransmit(&mut self, handle: Handle, node: usize) {
        let own = &mut self.network.connections[handle];
        let Phase::Connecting { drops, failure, .. } = &mut own.phase else {
            return;
        };
        let server = &mut self.servers[node];
        let times = &server.inner().connection_settings().retransmit;
        let (at, kind) = match times.get(usize::from(*drops)) {
            Some(after) => (
                own.since + after.0 + server.draw_hop(),
                EventKind::ConnectArrives,
            ),
            None => {
                *failure = Some(CONNECT_TIMED_OUT);
                (
                    own.since + times[times.len() - 1].0.times(2),
                    EventKind::ConnectEnds,
                )
            }
        };
        *drops += 1;
        self.agenda.schedule(at.max(self.now), kind, handle);
    }

    /// The server is done with a connect. The client learns of it after the rest of the round trips, or of a failure at once.
    pub(super) fn answer_connect(&mut self, handle: Handle, outcome: Option<Head>) {
        let own = &mut self.network.connections[handle];
        let Phase::Connecting { failure, .. } = &mut own.phase else {
            return;
        };
        *failure = outcome;
        let server = &mut self.servers[self.model.layers[usize::from(own.layer)].node];
        let round_trips = server.inner().connection_settings().round_trips.0;
        let hops = if outcome.is_some() {
            1
        } else {
            2 * round_trips - 1
        };
        let arrives = (0..hops).fold(self.now, |time, _| time + server.draw_hop());
        self.agenda
            .schedule(arrives, EventKind::ConnectEnds, handle);
    }

    pub(super) fn on_connect_ended(&mut self, handle: Handle) {
        let Some(own) = self.network.connections.get_mut(handle) else {
            return;
        };
        let Phase::Connecting {
            opener, failure, ..
        } = own.phase
        else {
            return;
        };
        if let Some(answer) = failure.or(own
            .is_broken
            .then_some(Head::new(Status::CONNECT, Reason::Down)))
        {
            return self.fail_connect(handle, opener, answer);
        }
        own.phase = Phase::Open;
        let (layer, client) = (own.layer(), own.client);
        if let Some(rules) = &self.model.layers[layer].pool {
            self.network
                .pool(layer, client)
                .on_connect_ended(rules, opener, true);
            self.start_ageing(handle);
        }
        match opener {
            Opener::Attempt(attempt) => {
                self.network.connections[handle].attempts = 1;
                self.send_over(handle, attempt);
            }
            Opener::Waiters | Opener::Refill => {
                self.tasks.push(Task::ServePool(layer, client));
                self.offer_to_pool(handle, true);
            }
        }
    }

    pub(super) fn fail_connect(&mut self, handle: Handle, opener: Opener, answer: Head) {
        let own = &self.network.connections[handle];
        let (layer, client) = (own.layer(), own.client);
        self.close(handle, false);
        if let Opener::Attempt(attempt) = opener {
            return self.fail_unsent(attempt, answer);
        }
        let rules = self.model.layers[layer]
            .pool
            .as_ref()
            .expect("only a pool has a line or refills");
        let pool = self.network.pool(layer, client);
        if let Some(wait) = pool.on_connect_ended(rules, opener, false) {
            return self.agenda.schedule_numbered(
                self.now + wait,
                EventKind::Refill,
                layer,
                client,
            );
        }
        for _ in 0..pool
            .waiters_without_a_connect(rules)
            .min(rules.streams.into())
        {
            let first = self
                .network
                .take_first_in_line(layer, client)
                .expect("the pool counts it");
            self.fail_unsent(first, answer);
        }
    }

    pub(super) fn on_refill_timer(&mut self, layer: usize, client: u32) {
        if self.has_traffic() {
            self.network.pool(layer, client).resume_refills();
            self.serve_pool(layer, client);
        }
    }

    fn start_ageing(&mut self, handle: Handle) {
        let own = &mut self.network.connections[handle];
        let rules = self.model.layers[own.layer()].pool.as_ref();
        let age = rules
            .and_then(|rules| rules.max_age)
            .map(|age| age.sample(&mut self.network.random));
        own.expires = age.map_or(Nanos::NEVER, |age| self.now + age.max(SHORTEST_AGE));
        own.timer = Nanos::NEVER;
        let expires = own.expires;
        self.set_connection_timer(handle, expires);
    }
}
