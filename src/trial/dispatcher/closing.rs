//! Connections end: they are closed, grow old, or lose their replica.

use super::Dispatcher;
use super::connecting::CONNECT_TIMED_OUT;
use super::task::Task;
use crate::connection::Phase;
use crate::engine::Handle;
use crate::trial::agenda::EventKind;
use crate::trial::network::Hold;
use crate::units::Nanos;

impl Dispatcher<'_> {
    /// The client closes a connection. `was_idle` if its pool counts it so.
    pub(super) fn close(&mut self, handle: Handle, was_idle: bool) {
        let own = &mut self.network.connections[handle];
        own.phase = Phase::Closed;
        let (layer, client, is_at_work) = (own.layer(), own.client, own.is_at_work);
        if self.model.layers[layer].pool.is_some() {
            self.network.pool(layer, client).on_closed(was_idle);
            self.tasks.push(Task::ServePool(layer, client));
        }
        if !is_at_work {
            self.free_connection(handle);
        }
    }

    /// An attempt or a handshake that no client waits for has left its server. Returns its connection, if that is still wanted.
    #[inline(never)]
    pub(super) fn end_work_on_connection(&mut self, attempt: Handle) -> Option<Handle> {
        let link = self.network.link(attempt)?;
        let Hold::Working(handle) = std::mem::replace(&mut link.hold, Hold::Nothing) else {
            return None;
        };
        let own = &mut self.network.connections[handle];
        own.is_at_work = false;
        if own.phase != Phase::Closed {
            return Some(handle);
        }
        self.free_connection(handle);
        None
    }

    fn free_connection(&mut self, handle: Handle) {
        self.give_up_place(handle);
        self.network.connections.remove(handle);
    }

    fn give_up_place(&mut self, handle: Handle) {
        let own = &mut self.network.connections[handle];
        if let (true, Some(replica)) = (std::mem::take(&mut own.has_place), own.replica) {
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
        own.is_retired = true;
        if own.is_idle() {
            self.close(handle, true);
        }
    }

    /// These replicas of `node` have gone. So have the connections to them, and those of their own pools.
    pub(super) fn on_replicas_departed(&mut self, node: usize, mut replicas: Vec<u16>) {
        replicas.sort_unstable();
        let has_gone = |replica: u16| replicas.binary_search(&replica).is_ok();
        let layers = &self.model.layers;
        for (index, layer) in layers.iter().enumerate() {
            if layer.calling_node == Some(node) && layer.pool.is_some() {
                for replica in &replicas {
                    self.network.pool(index, (*replica).into()).is_running = false;
                }
            }
        }
        let mut struck = Vec::new();
        for (handle, own) in self.network.connections.iter() {
            let layer = &layers[own.layer()];
            let is_to_one =
                layer.node == node && own.has_place && own.replica.is_some_and(has_gone);
            if is_to_one || (layer.calling_node == Some(node) && has_gone(own.client as u16)) {
                struck.push((handle, is_to_one));
            }
        }
        // No client is always the first to notice.
        self.network.random.shuffle(&mut struck);
        for (handle, is_to_one) in struck {
            if is_to_one {
                self.give_up_place(handle);
                self.network.connections[handle].is_broken = true;
            }
            match self.network.connections[handle].phase {
                Phase::Kept => self.disconnect(handle),
                _ => self.retire(handle),
            }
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
