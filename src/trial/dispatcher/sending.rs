//! Calls start, and send their attempts.

use super::Dispatcher;
use super::records::{attempts_of, schedule_alarms};
use super::task::Task;
use crate::engine::Handle;
use crate::policy::LineId;
use crate::protocol::Response;
use crate::trial::agenda::EventKind;
use crate::trial::attempt::State;
use crate::trial::call::{Call, NewCall};
use crate::trial::client::Departure;
use crate::units::Nanos;

impl Dispatcher<'_> {
    pub(super) fn start_inner_call(&mut self, handle: Handle) {
        let attempt = &self.attempts[handle];
        let new = self.clients[attempt.layer()].inner_call(handle, attempt);
        let call = self.open_call(new);
        self.attempts[handle].state = State::Wrapping(call);
        self.begin(call);
    }

    pub(super) fn call_dependency(&mut self, handle: Handle) {
        // An earlier dependency may have failed the attempt on the spot.
        let Some(attempt) = self
            .attempts
            .get_mut(handle)
            .filter(|attempt| attempt.is_at_server())
        else {
            return;
        };
        let node = attempt.target();
        let Some(new) =
            self.servers[node].next_dependency_call(handle, attempt, &mut self.contexts)
        else {
            return;
        };
        if self.servers[node].has_more_in_parallel(handle) {
            self.tasks.push(Task::CallDependency(handle));
        }
        let call = self.open_call(new);
        self.servers[node].on_dependency_called(handle, call);
        self.begin(call);
    }

    #[inline(always)]
    pub(super) fn open_call(&mut self, new: NewCall) -> Handle {
        let target = self.clients[usize::from(new.layer)].layer.node as u8;
        self.calls.insert(|| Call::new(new, target, self.now))
    }

    #[inline(always)]
    pub(super) fn begin(&mut self, handle: Handle) {
        let call = &mut self.calls[handle];
        let clients = &mut self.clients[call.layer()];
        clients.on_start(self.now, call);
        self.ledger.count_call(
            clients.layer,
            call.context.class,
            self.now,
            #[inline(always)]
            |tally| tally.record_call(self.now, call.context.began),
        );
        if call.layer() < self.driven_layers {
            return self.begin_driven(handle);
        }
        if clients.deadline(call) != Nanos::NEVER {
            self.tasks.push(Task::StartDeadline(handle));
        }
        match clients.draw_start_delay() {
            None => self.on_ready(handle),
            Some(delay) => self
                .agenda
                .schedule(self.now + delay, EventKind::Retry, handle),
        }
    }

    pub(super) fn on_hedge_timer(&mut self, slow: Handle) {
        let Some(attempt) = self.attempts.get(slow) else {
            return;
        };
        let Some(handle) = attempt.call else { return };
        let call = &mut self.calls[handle];
        let in_flight = attempts_of(call, &self.attempts).count() as u64;
        if self.clients[call.layer()].on_hedge_timer(self.now, call, attempt.ordinal, in_flight) {
            self.on_ready(handle);
        }
    }

    pub(super) fn on_line_timer(&mut self, handle: Handle) {
        let Some(call) = self.calls.get_mut(handle) else {
            return;
        };
        let layer = call.layer();
        if let Some(departure) = self.clients[layer].on_line_timer(self.now, handle, call) {
            self.depart(handle, layer, departure);
        }
    }

    pub(super) fn on_alarm(&mut self, layer: usize, line: LineId) {
        if self.clients[layer].on_alarm(self.now, line) {
            self.drain_line(layer, line);
        }
    }

    pub(super) fn drain_line(&mut self, layer: usize, line: LineId) {
        let clients = &mut self.clients[layer];
        let is_open = |call| self.calls.contains(call);
        let Some((call, passage)) = clients.next_from_line(self.now, line, is_open) else {
            schedule_alarms(&mut self.clients[layer], layer, &mut self.agenda);
            return;
        };
        self.tasks.push(Task::DrainLine(layer, line));
        let departure = clients.on_passage(call, &mut self.calls[call], passage);
        self.depart(call, layer, departure);
    }

    /// A call has an attempt to send, if it is still open.
    #[inline(always)]
    pub(super) fn on_ready(&mut self, handle: Handle) {
        let Some(call) = self.calls.get_mut(handle) else {
            return;
        };
        let layer = call.layer();
        let departure = self.clients[layer].on_ready(self.now, handle, call);
        self.depart(handle, layer, departure);
    }

    #[inline(always)]
    fn depart(&mut self, call: Handle, layer: usize, departure: Departure) {
        match departure {
            Departure::Send { in_line } => self.send(call, in_line, Nanos::ZERO),
            Departure::WaitInLine { too_late } => {
                self.agenda.schedule(too_late, EventKind::LineTimer, call);
                if let Err(overrun) = self
                    .guard
                    .room(self.now, self.clients[layer].waiting_in_line())
                {
                    self.overrun.get_or_insert(overrun);
                }
                schedule_alarms(&mut self.clients[layer], layer, &mut self.agenda);
            }
            Departure::GiveUp(stop) => self.end_call(call, Some(Response::REFUSED), Some(stop)),
            Departure::Skip => {}
        }
    }

    /// The attempt leaves after this `delay`, and any overhead of its policy.
    pub(super) fn send(&mut self, owner: Handle, in_line: Nanos, delay: Nanos) {
        let open = self.calls.len() + self.attempts.len();
        if let Err(overrun) = self.guard.attempt(self.now, open as u64) {
            self.overrun.get_or_insert(overrun);
            return;
        }
        let now = self.now;
        let call = &mut self.calls[owner];
        let clients = &mut self.clients[call.layer()];
        let handle = self
            .attempts
            .insert(|| clients.new_attempt(now, owner, call, in_line));
        call.newest_attempt = Some(handle.slot());

        let mut arrives = clients.departure_time(now, call.who) + delay;
        let mut starts_with_a_read = false;
        if !clients.layer.wraps_next {
            self.ledger.count(
                clients.layer,
                call.context.class,
                call.context.began,
                #[inline(always)]
                |tally| tally.record_attempt(now, call.context.began),
            );
            if clients.layer.connects {
                return self.send_on_a_connection(handle, arrives);
            }
            let server = &mut self.servers[usize::from(call.target)];
            arrives += server.draw_hop();
            starts_with_a_read = server.needs_a_read();
        }
        let has_timers = clients.has_timers();
        let earlier_tasks = self.tasks.len();
        match (arrives > now, starts_with_a_read) {
            (true, false) => self.agenda.schedule(arrives, EventKind::Arrive, handle),
            (true, true) => self.agenda.schedule(arrives, EventKind::Read, handle),
            (false, false) => self.arrive(handle),
            (false, true) => self.on_read(handle),
        }
        if has_timers && self.tasks.len() == earlier_tasks {
            self.start_timers(handle);
        } else if has_timers {
            // Its arrival has left steps to do, and they come first.
            self.tasks.insert(earlier_tasks, Task::StartTimers(handle));
        }
    }
}
