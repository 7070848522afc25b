//! Connections end: they are closed, grow old, or lose their replica.

use super::Dispatcher;
use super::connecting::CONNECT_TIMED_OUT;
use super::task::Task;
use crate::connection::{Phase, PoolState};
use crate::engine::Handle;
use crate::protocol::{Head, Reason, Status};
use crate::server::FleetChange;
use crate::trial::agenda::EventKind;
use crate::trial::attempt::State;
use crate::trial::network::RequestState;
use crate::units::Nanos;

impl Dispatcher<'_> {
    /// The client closes a connection. `was_idle` if its pool counts it so.
    pub(super) fn close(&mut self, handle: Handle, was_idle: bool) {
        let own = &mut self.network.connections[handle];
        own.phase = Phase::Closed;
        let (layer, client, has_server_job) = (own.layer(), own.client, own.has_server_job);
        if self.model.layers[layer].pool.is_some() && !own.is_replaced {
            self.network.pool(layer, client).on_closed(was_idle);
            self.tasks.push(Task::ServePool(layer, client));
        }
        if !has_server_job {
            self.free_connection(handle);
        }
    }

    /// An attempt or a handshake that no client waits for has left its server. Returns its connection, if that is still wanted.
    #[inline(never)]
    pub(super) fn end_work_on_connection(&mut self, attempt: Handle) -> Option<Handle> {
        let request = self.network.request_of(attempt)?;
        let RequestState::Working(handle) =
            std::mem::replace(&mut request.state, RequestState::Nothing)
        else {
            return None;
        };
        let own = &mut self.network.connections[handle];
        own.has_server_job = false;
        if own.phase != Phase::Closed {
            return Some(handle);
        }
        self.free_connection(handle);
        None
    }

    fn free_connection(&mut self, handle: Handle) {
        self.release_connection_slot(handle);
        self.network.connections.remove(handle);
    }

    fn release_connection_slot(&mut self, handle: Handle) {
        let own = &mut self.network.connections[handle];
        if let (true, Some(replica)) = (std::mem::take(&mut own.holds_server_slot), own.replica) {
            let node = self.model.layers[own.layer()].node;
            self.servers[node].inner().close_connection(replica);
        }
    }

    /// Makes sure that its timer is due no later than `at`.
    pub(super) fn set_connection_timer(&mut self, handle: Handle, at: Nanos) {
        let timer = &mut self.network.connections[handle].timer;
        if at < *timer {
            *timer = at;
            self.agenda.schedule(at, EventKind::ConnectionTimer, handle);
        }
    }

    pub(super) fn on_connection_timer(&mut self, handle: Handle) {
        let now = self.now;
        let has_traffic = self.has_traffic();
        let Some(own) = self
            .network
            .connections
            .get_mut(handle)
            .filter(|own| own.timer == now)
        else {
            return;
        };
        own.timer = Nanos::NEVER;
        let (layer, client, expires) = (own.layer(), own.client, own.expires);
        let rules = self.model.layers[layer]
            .pool
            .as_ref()
            .expect("only a pool sets timers");
        let idle_until = if own.is_idle() {
            own.since + rules.idle
        } else {
            Nanos::NEVER
        };
        match own.phase {
            Phase::Connecting { opener, .. } => {
                self.fail_connect(handle, opener, CONNECT_TIMED_OUT)
            }
            Phase::Open if has_traffic => {
                if expires <= now
                    || (idle_until <= now && self.network.pool(layer, client).is_above_min(rules))
                {
                    self.retire(handle);
                } else if idle_until > now {
                    self.set_connection_timer(handle, expires.min(idle_until));
                } else {
                    self.set_connection_timer(handle, expires);
                }
            }
            _ => {}
        }
    }

    /// It takes no more attempts, and is closed once it has none.
    fn retire(&mut self, handle: Handle) {
        let own = &mut self.network.connections[handle];
        let (layer, client) = (own.layer(), own.client);
        let is_shared = self.model.layers[layer]
            .pool
            .as_ref()
            .is_some_and(|pool| pool.streams > 1);
        let is_in_use = own.takes_attempts() && !own.is_idle();
        own.is_retired = true;
        if own.is_idle() {
            self.close(handle, true);
        } else if is_shared && is_in_use {
            // As after an HTTP/2 GOAWAY, new attempts do not wait for its streams to end.
            own.is_replaced = true;
            self.network.pool(layer, client).on_closed(false);
            self.tasks.push(Task::ServePool(layer, client));
        }
    }

    /// Starts the pools of `node`'s replicas that run, under the policies that are in force, and stops the others.
    pub(super) fn review_pools(&mut self, node: usize, killed: &[u16]) {
        let model = self.model;
        let stage = self.servers[node].inner().changes_made();
        let mut outermost = 0;
        for (index, layer) in model.layers.iter().enumerate() {
            if layer.is_outermost() {
                outermost = index;
            }
            if layer.calling_node != Some(node) || layer.pool.is_none() {
                continue;
            }
            let is_in_force = model.nodes[node]
                .hops
                .iter()
                .any(|hop| hop.layers[stage] == outermost);
            for replica in 0..model.nodes[node].rules.most_replicas() as u16 {
                let is_running = is_in_force && self.servers[node].inner().is_running(replica);
                let pool = self.network.pool(index, replica.into());
                let state = match (is_running, killed.binary_search(&replica).is_ok()) {
                    (true, _) => PoolState::Running,
                    (false, true) => PoolState::Killed,
                    (false, false) => PoolState::Draining,
                };
                if std::mem::replace(&mut pool.state, state) != state
                    && is_running
                    && self.has_traffic()
                {
                    self.tasks.push(Task::ServePool(index, replica.into()));
                }
            }
        }
    }

    /// Closes the connections to the replicas of `node` that have gone, and those of its pools that have stopped.
    ///
    /// The lists of replicas are sorted.
    pub(super) fn on_fleet_changed(&mut self, node: usize, change: &FleetChange) {
        self.review_pools(node, &change.killed);
        let mut affected = Vec::new();
        for (handle, own) in self.network.connections.iter() {
            let layer = &self.model.layers[own.layer()];
            let replica = own
                .replica
                .filter(|_| layer.node == node && own.holds_server_slot);
            let is_among =
                |replicas: &[u16]| replica.is_some_and(|own| replicas.binary_search(&own).is_ok());
            if is_among(&change.departed) {
                affected.push((handle, is_among(&change.killed)));
            }
        }
        // Shuffled, so that the same client does not always reconnect first.
        self.network.random.shuffle(&mut affected);
        let of_own_pools = self
            .network
            .connections
            .iter()
            .filter(|(_, own)| self.model.layers[own.layer()].calling_node == Some(node));
        let of_own_pools: Vec<_> = of_own_pools
            .map(|(handle, own)| (handle, own.layer(), own.client))
            .collect();
        for (handle, layer, client) in of_own_pools {
            if self.model.layers[layer].pool.is_some()
                && self.network.pool(layer, client).state != PoolState::Running
            {
                affected.push((handle, false));
            }
        }
        for (handle, is_killed) in affected {
            if is_killed {
                self.release_connection_slot(handle);
                self.network.connections[handle].is_broken = true;
            }
            match self.network.connections[handle].phase {
                Phase::LongLived => self.disconnect(handle),
                _ => self.retire(handle),
            }
        }
    }

    /// The replica that had dropped this attempt has been killed, which breaks the attempt's connection.
    pub(super) fn reset_dropped(&mut self, handle: Handle) {
        let Some(attempt) = self.attempts.get_mut(handle) else {
            return;
        };
        if matches!(attempt.state, State::Dropped { .. })
            && self.network.request_of(handle).is_some()
        {
            let node = attempt.target();
            self.servers[node].on_abandoned(self.now, attempt, false);
            let reset = Head::new(Status::RESET, Reason::Down).given_by(node as u8);
            self.reply(node, handle, reset.into());
        }
    }

    /// A client that stays connected has lost this connection. It learns of that after one hop.
    pub(super) fn disconnect(&mut self, handle: Handle) {
        let own = &self.network.connections[handle];
        let (layer, client) = (own.layer(), own.client);
        self.close(handle, false);
        let hop = self.servers[self.model.layers[layer].node].draw_hop();
        self.reconnect_after(hop, layer, client);
    }

    pub(super) fn reconnect_after(&mut self, wait: Nanos, layer: usize, client: u32) {
        let at = self.now + wait;
        if let Some((group, until)) = self.model.connected_group(&self.model.layers[layer])
            && at < until
        {
            self.arrivals.expect_reconnect(group);
            self.agenda
                .schedule_numbered(at, EventKind::FollowUp, group, client);
        }
    }
}
