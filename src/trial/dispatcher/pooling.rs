//! Attempts get a connection, and give it back.

use super::Dispatcher;
use super::task::Task;
use crate::connection::{Opener, Phase, PoolStep};
use crate::engine::Handle;
use crate::protocol::{Head, Response};
use crate::trial::agenda::EventKind;
use crate::trial::attempt::State;
use crate::trial::network::RequestState;
use crate::trial::observer::{ConnectionProgress, Note};
use crate::units::Nanos;

impl Dispatcher<'_> {
    /// A new attempt needs a connection, and is ready for one at the time that it `leaves`.
    #[inline(never)]
    pub(super) fn send_on_a_connection(&mut self, handle: Handle, leaves: Nanos) {
        self.attempts[handle].state = State::NeedsConnection;
        self.start_timers(handle);
        if leaves > self.now {
            self.agenda
                .schedule(leaves, EventKind::AskForConnection, handle);
        } else {
            self.ask_for_connection(handle);
        }
    }

    pub(super) fn ask_for_connection(&mut self, handle: Handle) {
        if !self.attempts.contains(handle) {
            return;
        }
        let (layer, client) = self.pool_of(handle);
        self.network
            .add_request(self.now, handle, RequestState::InLine);
        let Some(rules) = &self.model.layers[layer].pool else {
            return self.connect(layer, client, Opener::Attempt(handle));
        };
        self.network.pool(layer, client).join(handle);
        self.serve_pool(layer, client);
        if self.is_in_line(handle) {
            self.agenda
                .schedule(self.now + rules.max_wait, EventKind::PoolWait, handle);
        }
    }

    pub(super) fn on_pool_wait_timer(&mut self, handle: Handle) {
        if self.is_in_line(handle) {
            let (layer, client) = self.pool_of(handle);
            self.network.pool(layer, client).leave();
            self.fail_unsent(handle, Response::REFUSED.head);
        }
    }

    /// Lends connections to the attempts in line, and opens more if the pool may.
    pub(super) fn serve_pool(&mut self, layer: usize, client: u32) {
        let Some(rules) = &self.model.layers[layer].pool else {
            return;
        };
        while let Some(step) = self.network.next_pool_step(layer, client, rules) {
            match step {
                PoolStep::Lend {
                    connection,
                    attempt,
                } => self.send_over(connection, attempt),
                PoolStep::Connect(opener) => self.connect(layer, client, opener),
            }
        }
    }

    /// The connection already counts the attempt.
    pub(super) fn send_over(&mut self, connection: Handle, handle: Handle) {
        let own = &mut self.network.connections[connection];
        let progress = ConnectionProgress::Sent {
            replica: own.replica.expect("an open connection has a replica"),
            is_new: std::mem::take(&mut own.is_new),
        };
        let request = self.network.request_of(handle).expect("it has asked");
        (request.state, request.progress, request.answered) =
            (RequestState::Using(connection), progress, self.now);
        let attempt = &mut self.attempts[handle];
        attempt.state = State::Outbound { version: 0 };
        let server = &mut self.servers[attempt.target()];
        let kind = if server.needs_a_read() {
            EventKind::Read
        } else {
            EventKind::Arrive
        };
        self.agenda
            .schedule(self.now + server.draw_hop(), kind, handle);
    }

    /// An attempt will get no connection, and has left any line.
    pub(super) fn fail_unsent(&mut self, handle: Handle, answer: Head) {
        let request = self.network.request_of(handle).expect("it has asked");
        (request.state, request.answered) = (RequestState::Nothing, self.now);
        self.post(handle, answer.into(), Nanos::ZERO);
    }

    /// The client is about to stop waiting for an attempt, which `has_succeeded` or not.
    #[inline(never)]
    pub(super) fn return_connection(&mut self, handle: Handle, has_succeeded: bool) {
        let Some(request) = self.network.request_of(handle) else {
            return;
        };
        let state = std::mem::replace(&mut request.state, RequestState::Nothing);
        let usage = request.usage(self.now);
        let (layer, client) = self.pool_of(handle);
        let context = &self.attempts[handle].envelope.context;
        self.ledger.count(
            &self.model.layers[layer],
            context.class,
            context.began,
            |tally| {
                tally.connection_waits.record(usage.waited);
            },
        );
        self.ledger.note(self.now, || Note::Connection(usage));
        match state {
            RequestState::InLine => self.network.pool(layer, client).leave(),
            RequestState::Connecting(connection) => self.close(connection, false),
            RequestState::Using(connection) => self.stop_using(connection, handle, has_succeeded),
            RequestState::Nothing | RequestState::Working(_) => {}
        }
    }

    fn stop_using(&mut self, connection: Handle, handle: Handle, has_succeeded: bool) {
        let attempt = &self.attempts[handle];
        let layer = &self.model.layers[attempt.layer()];
        let streams = layer.pool.as_ref().map_or(1, |pool| pool.streams);
        let own = &mut self.network.connections[connection];
        let was_full = own.attempts == streams;
        own.attempts -= 1;
        if streams == 1 && !matches!(attempt.state, State::Over) {
            // The answer would be taken for the next attempt's, so the connection is of no more use.
            own.has_server_job = attempt.is_at_server();
            if own.has_server_job {
                self.network.request_of(handle).expect("it has asked").state =
                    RequestState::Working(connection);
            }
            self.close(connection, false);
        } else if has_succeeded && self.model.connected_group(layer).is_some() {
            own.phase = Phase::LongLived;
            if own.is_retired {
                self.disconnect(connection);
            }
        } else {
            self.offer_to_pool(connection, was_full);
        }
    }

    /// A connection has a free stream. With `was_full` it had none before.
    pub(super) fn offer_to_pool(&mut self, handle: Handle, was_full: bool) {
        let own = &self.network.connections[handle];
        let (layer, client, is_unused, is_retired) =
            (own.layer(), own.client, own.attempts == 0, own.is_retired);
        let rules = self.model.layers[layer].pool.as_ref();
        let is_wanted = |rules: &&_| {
            !is_retired && (!is_unused || self.network.pool(layer, client).has_room_for_idle(rules))
        };
        match rules.filter(is_wanted) {
            Some(rules) => {
                self.network.put_back(handle, was_full);
                self.tasks.push(Task::ServePool(layer, client));
                if is_unused {
                    self.network.connections[handle].since = self.now;
                    self.set_connection_timer(handle, self.now + rules.idle);
                }
            }
            None if is_unused => self.close(handle, false),
            None => {}
        }
    }

    fn is_in_line(&mut self, handle: Handle) -> bool {
        self.network
            .request_of(handle)
            .is_some_and(|request| request.state == RequestState::InLine)
    }

    /// The layer and the client of an attempt.
    fn pool_of(&self, handle: Handle) -> (usize, u32) {
        let attempt = &self.attempts[handle];
        let layer = &self.model.layers[attempt.layer()];
        (
            attempt.layer(),
            layer.known_to_clients(attempt.envelope.who).client,
        )
    }
}
