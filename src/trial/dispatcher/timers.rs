//! Deadlines, timeouts and hedges are set, and the agenda is kept lean.

use super::Dispatcher;
use super::records::{is_awaited, next_timer};
use super::task::Task;
use crate::connection::{Opener, Phase};
use crate::engine::Handle;
use crate::server::FleetChange;
use crate::trial::agenda::EventKind;
use crate::trial::attempt::State;
use crate::trial::observer::Note;
use crate::units::Nanos;

/// With more open calls than this, they no longer fit the processor's nearest caches.
const CACHED_CALLS: usize = 4_096;

/// How many waiting calls are fetched from memory together.
const PREFETCHED_CALLS: usize = 32;

impl Dispatcher<'_> {
    pub(super) fn start_deadline(&mut self, handle: Handle) {
        let Some(call) = self.calls.get(handle) else {
            return;
        };
        let deadline = self.clients[call.layer()].deadline(call);
        self.agenda
            .schedule(deadline.max(self.now), EventKind::Deadline, handle);
    }

    #[inline(always)]
    pub(super) fn start_timers(&mut self, handle: Handle) {
        let Some(attempt) = self
            .attempts
            .get(handle)
            .filter(|attempt| attempt.is_awaited())
        else {
            return;
        };
        let layer = attempt.layer();
        let clients = &mut self.clients[layer];
        let timeout = clients.timeout(self.now);
        if timeout != Nanos::NEVER
            && let Some(due) = clients
                .timeouts
                .add(timeout, handle, |other| is_awaited(&self.attempts, other))
        {
            self.agenda
                .schedule_numbered(due, EventKind::Timeout, layer, 0);
        }
        if let Some(delay) = clients.hedge_after() {
            self.agenda
                .schedule(self.now + delay, EventKind::Hedge, handle);
        }
    }

    pub(super) fn rearm_timeouts(&mut self, layer: usize) {
        if let Some(due) = self.clients[layer]
            .timeouts
            .rearm(|attempt| is_awaited(&self.attempts, attempt))
        {
            self.agenda
                .schedule_numbered(due, EventKind::Timeout, layer, 0);
        }
    }

    #[cold]
    pub(super) fn fire_server_timers(&mut self) {
        self.now = self.next_server_timer;
        let is_sample = self.ledger.next_sample() == self.now;
        for node in 0..self.servers.len() {
            if self.servers[node].next_timer() == self.now {
                let fleet_change = self.servers[node].on_timer(self.now);
                self.plan_for(node, fleet_change);
            }
            if is_sample {
                self.ledger.note(self.now, || Note::Sample {
                    node,
                    server: self.servers[node].gauges(),
                });
            }
        }
        self.next_server_timer = next_timer(&self.servers, &self.ledger);
    }

    /// Sets tasks for the attempts that a server's timer has struck. Workers take new jobs only after those.
    fn plan_for(&mut self, node: usize, mut fleet_change: FleetChange) {
        fleet_change.killed.sort_unstable();
        if self.network.is_used && fleet_change.may_move_pools {
            fleet_change.departed.sort_unstable();
            self.on_fleet_changed(node, &fleet_change);
        }
        self.tasks
            .extend((0..fleet_change.resized).map(|replica| Task::StartQueued(node, replica)));
        if fleet_change.killed.is_empty() && !fleet_change.empties_queues {
            return;
        }
        for (handle, attempt) in self
            .attempts
            .iter()
            .filter(|(_, attempt)| attempt.target() == node)
        {
            if let State::Dropped { replica } = attempt.state
                && fleet_change.killed.binary_search(&replica).is_ok()
            {
                self.tasks.push(Task::ResetDropped(handle));
            }
            let State::AtServer(job) = &attempt.state else {
                continue;
            };
            if fleet_change.killed.binary_search(&job.replica()).is_ok() {
                self.tasks.push(Task::Kill(handle));
            } else if fleet_change.empties_queues && job.is_queued() {
                self.tasks.push(Task::Shed(handle));
            }
        }
    }

    #[inline(always)]
    pub(super) fn note_queue(&mut self, node: usize, attempt: Handle, has_joined: bool) {
        self.ledger.note(self.now, || Note::Queue {
            node,
            depth: self.servers[node].queue_depth(),
            attempt,
            has_joined,
        });
    }

    /// A long sequence of instant dependencies would otherwise leave tasks for every call that it made.
    pub(super) fn drop_stale_tasks(&mut self) {
        let is_stale = |task: &mut Task| match *task {
            Task::StartDeadline(call) => !self.calls.contains(call),
            Task::StartTimers(attempt) => !self.attempts.contains(attempt),
            _ => false,
        };
        while self.tasks.pop_if(is_stale).is_some() {}
    }

    #[cold]
    pub(super) fn purge_agenda(&mut self) {
        self.agenda.purge(|event| match event.kind() {
            EventKind::Deadline | EventKind::LineTimer | EventKind::Retry => {
                self.calls.contains(event.handle())
            }
            EventKind::Timeout
            | EventKind::Alarm
            | EventKind::FollowUp
            | EventKind::TrialEvent
            | EventKind::Refill
            | EventKind::Probe
            | EventKind::ProbeTimeout => true,
            EventKind::ConnectArrives | EventKind::ConnectEnds | EventKind::ConnectionTimer => {
                self.network.connections.contains(event.handle())
            }
            EventKind::Served
            | EventKind::Answer
            | EventKind::Read
            | EventKind::Arrive
            | EventKind::Resume
            | EventKind::Shed
            | EventKind::AskForConnection
            | EventKind::PoolWait
            | EventKind::Hedge => self.attempts.contains(event.handle()),
        });
    }

    /// Reads the next few calls that will retry, so that their cache misses overlap and do not add up.
    #[inline(always)]
    pub(super) fn prefetch_calls(&mut self) {
        if self.calls.len() <= CACHED_CALLS {
            return;
        }
        if self.retries_until_prefetch > 0 {
            self.retries_until_prefetch -= 1;
            return;
        }
        for event in self.agenda.upcoming().take(PREFETCHED_CALLS) {
            if event.kind() == EventKind::Retry {
                self.calls.touch(event.handle());
                self.retries_until_prefetch += 1;
            }
        }
    }

    /// The same for the next few connects, which in a large fleet are nearly all retransmits.
    #[inline(always)]
    pub(super) fn prefetch_connections(&mut self) {
        if self.network.connections.len() <= CACHED_CALLS {
            return;
        }
        if self.connects_until_prefetch > 0 {
            self.connects_until_prefetch -= 1;
            return;
        }
        for event in self.agenda.upcoming().take(PREFETCHED_CALLS) {
            match event.kind() {
                EventKind::ConnectArrives => self.connects_until_prefetch += 1,
                EventKind::ConnectEnds => {}
                _ => continue,
            }
            self.network.connections.touch(event.handle());
        }
        // A pass of its own, since each read needs what the first pass has fetched.
        for event in self.agenda.upcoming().take(PREFETCHED_CALLS) {
            let is_ending = event.kind() == EventKind::ConnectEnds;
            if (is_ending || event.kind() == EventKind::ConnectArrives)
                && let Some(connection) = self.network.connections.get(event.handle())
                && let Phase::Connecting {
                    opener: Opener::Attempt(attempt),
                    ..
                } = connection.phase
                && (is_ending || connection.replica.is_none())
            {
                self.attempts.touch(attempt);
                self.network.touch_request(attempt);
            }
        }
    }
}
