//! Calls and attempts end, and are freed.

use super::Dispatcher;
use super::records::{attempts_of, ended, schedule_alarms, stop_waiting};
use super::task::Task;
use crate::engine::Handle;
use crate::metrics::Section;
use crate::policy::Stop;
use crate::protocol::{Response, Status};
use crate::trial::agenda::EventKind;
use crate::trial::attempt::State;
use crate::trial::ledger::EndedCall;
use crate::trial::observer::Ending;

impl Dispatcher<'_> {
    /// Ends a call, if it is still open. It has succeeded unless there is a reason to `stop`.
    ///
    /// `response` is its last answer; there is none if its parent has simply called it off.
    pub(super) fn end_call(
        &mut self,
        handle: Handle,
        response: Option<Response>,
        stop: Option<Stop>,
    ) {
        let Some(call) = self.calls.get(handle) else {
            return;
        };
        let clients = &mut self.clients[call.layer()];
        let was_cut_short = matches!(stop, Some(Stop::Deadline | Stop::Cancelled));
        let timed_out = was_cut_short
            && response
                .as_ref()
                .is_some_and(|last| last.status() == Status::TIMEOUT);
        clients.on_end(self.now, call, stop.is_none());
        match (call.context.parent, response) {
            (Some(parent), Some(response)) if stop != Some(Stop::Cancelled) => {
                self.tasks.push(Task::ReportToParent {
                    parent,
                    response,
                    is_optional: call.context.is_optional,
                    stop,
                });
            }
            _ => {}
        }
        let ending = if stop.is_none() {
            Ending::Succeeded
        } else {
            Ending::GaveUp
        };
        let ended = ended(call, ending, stop);
        if call.newest_attempt.is_none() {
            self.record_end(ended);
        } else {
            self.tasks.push(Task::RecordEnd(ended));
            for attempt in attempts_of(call, &self.attempts) {
                self.tasks.push(Task::Abandon { attempt, timed_out });
            }
        }
        self.contexts.recycle(self.calls.take(handle).context);
    }

    #[inline(always)]
    pub(super) fn record_end(&mut self, call: EndedCall) {
        let layer = self.clients[usize::from(call.id.layer)].layer;
        self.ledger.call_ended(self.now, layer, call);
        if !layer.is_outermost() {
            return;
        }
        self.last_activity = self.now;
        if let Section::Group(group) = layer.section
            && let Some((number, think)) = self.arrivals.follow_up(self.now, group, &call)
        {
            self.agenda
                .schedule_numbered(self.now + think, EventKind::FollowUp, group, number);
        }
    }

    pub(super) fn abandon(&mut self, handle: Handle, timed_out: bool) {
        if self.network.is_used {
            self.return_connection(handle, false);
        }
        let attempt = &mut self.attempts[handle];
        let clients = &mut self.clients[attempt.layer()];
        let response = timed_out.then_some(Response::TIMEOUT);
        stop_waiting(
            self.now,
            handle,
            attempt,
            response.as_ref(),
            None,
            clients,
            &mut self.ledger,
        );
        schedule_alarms(clients, attempt.layer(), &mut self.agenda);
        self.release(handle, timed_out);
    }

    /// The client is done with an attempt. A server that has it goes on with it, unless it cancels.
    pub(super) fn release(&mut self, handle: Handle, timed_out: bool) {
        let Some(attempt) = self.attempts.get_mut(handle) else {
            return;
        };
        let node = attempt.target();
        self.servers[node].on_abandoned(self.now, attempt, timed_out);
        match attempt.state {
            State::Wrapping(inner) => {
                let last_answer = timed_out.then_some(Response::TIMEOUT);
                self.tasks.push(Task::Discard(handle));
                self.tasks
                    .push(Task::EndCall(inner, last_answer, Some(Stop::Cancelled)));
            }
            State::AtServer(_) if self.servers[node].cancels() => {
                self.tasks.push(Task::CancelJob(handle));
                self.cancel_dependency_calls(node, handle);
            }
            State::AtServer(_) => {}
            State::Outbound { .. } if !self.clients[attempt.layer()].layer.wraps_next => {}
            State::NeedsConnection
            | State::Outbound { .. }
            | State::Returning { .. }
            | State::Dropped { .. }
            | State::Over => self.discard_unheard(handle),
        }
    }

    #[inline]
    pub(super) fn cancel_dependency_calls(&mut self, node: usize, parent: Handle) {
        self.servers[node].take_dependency_calls(parent, |call| {
            if self.calls.contains(*call) {
                self.tasks
                    .push(Task::EndCall(*call, None, Some(Stop::Cancelled)));
            }
        });
    }

    pub(super) fn discard_unheard(&mut self, handle: Handle) {
        let attempt = &self.attempts[handle];
        self.servers[attempt.target()].on_unheard(attempt);
        if self.network.is_used {
            self.end_work_on_connection(handle);
        }
        self.attempts.remove(handle);
    }
}
