//! Attempts reach their servers, and are worked on.

use super::Dispatcher;
use super::records::at_server;
use super::task::Task;
use crate::engine::Handle;
use crate::policy::Stop;
use crate::protocol::Response;
use crate::server::Step;
use crate::trial::agenda::EventKind;
use crate::trial::attempt::State;
use crate::trial::observer::Note;
use crate::trial::server::{AfterDependency, AfterService};
use crate::units::Nanos;

impl Dispatcher<'_> {
    pub(super) fn on_read(&mut self, handle: Handle) {
        let Some(attempt) = self.attempts.get_mut(handle) else {
            return;
        };
        let round_trip = self.servers[attempt.target()].on_read(attempt);
        if !attempt.is_awaited() {
            // A client that has given up never sends the write.
            self.attempts.remove(handle);
        } else if round_trip.is_zero() {
            self.on_arrival(handle);
        } else {
            self.agenda
                .schedule(self.now + round_trip, EventKind::Arrive, handle);
        }
    }

    pub(super) fn on_arrival(&mut self, handle: Handle) {
        if self.attempts.contains(handle) {
            self.arrive(handle);
        }
    }

    #[inline(always)]
    pub(super) fn arrive(&mut self, handle: Handle) {
        let attempt = &mut self.attempts[handle];
        let layer = self.clients[attempt.layer()].layer;
        if layer.wraps_next {
            self.tasks.push(Task::StartInnerCall(handle));
            return;
        }
        if !attempt.is_awaited() {
            self.tasks.push(Task::Release(handle));
        }
        let is_retry = attempt.is_retry();
        self.ledger.count(
            layer,
            attempt.envelope.context.class,
            self.now,
            #[inline(always)]
            |tally| tally.arrived(self.now, is_retry),
        );
        let wants_hints = layer.wants_hints || self.ledger.is_observed();
        let node = attempt.target();
        let server = &mut self.servers[node];
        // An observer reads the limits between an arrival and its answer.
        let step = if layer.connects {
            let destination = self.network.destination(handle);
            server.on_arrival_by_connection(self.now, handle, attempt, destination, wants_hints)
        } else if server.answers_at_once && !self.ledger.is_observed() {
            let response = server.answer_at_once(self.now, attempt, wants_hints);
            self.ledger
                .count_served(node, &attempt.envelope.context, &response);
            Step::Answer(response)
        } else {
            server.on_arrival(self.now, handle, attempt, wants_hints)
        };
        self.ledger.note(self.now, || Note::Arrival {
            node,

            who: attempt.envelope.request(is_retry).who,
            server: Some(self.servers[node].gauges()),
        });
        self.on_server_step(node, handle, step);
    }

    pub(super) fn on_resume(&mut self, handle: Handle) {
        let Some(attempt) = at_server(&mut self.attempts, handle) else {
            return;
        };
        let node = attempt.target();
        let step = self.servers[node].on_resume(self.now, handle, attempt);
        self.on_server_step(node, handle, step);
    }

    /// Carries out what a server has decided about an attempt that holds no worker yet.
    #[inline(always)]
    pub(super) fn on_server_step(&mut self, node: usize, handle: Handle, step: Step) {
        match step {
            Step::Answer(response) => self.reply(node, handle, response),
            Step::HoldUntil(time) => self.agenda.schedule(time, EventKind::Resume, handle),
            Step::ServeUntil(time) if time == self.now => self.on_served(handle),
            Step::ServeUntil(time) => self.serve_until(node, handle, time),
            Step::QueueUntil(time) => {
                self.agenda.schedule(time, EventKind::Shed, handle);
                self.note_queue(node, handle, true);
            }
            Step::Displace(lesser) => self.displace(lesser, handle),
            Step::Drop => self.on_dropped(node, handle),
        }
    }

    #[inline(always)]
    fn serve_until(&mut self, node: usize, handle: Handle, time: Nanos) {
        self.agenda.schedule(time, EventKind::Served, handle);
        if self.tells_of_service && node == 0 {
            self.tell_of_service(handle, time);
        }
    }

    /// The second step finds room in the queue, so this goes no deeper.
    #[cold]
    fn displace(&mut self, lesser: Handle, handle: Handle) {
        self.on_shed_timer(lesser);
        self.on_resume(handle);
    }

    #[cold]
    fn on_dropped(&mut self, node: usize, handle: Handle) {
        let attempt = &mut self.attempts[handle];
        self.network.handshakes_and_probes -= usize::from(attempt.is_handshake_or_probe());
        attempt.state = State::Dropped {
            replica: attempt.job().0.replica(),
        };
        if !attempt.is_awaited() {
            self.servers[node].on_abandoned(self.now, attempt, false);
            self.end_work_on_connection(handle);
            self.attempts.remove(handle);
        }
    }

    pub(super) fn on_shed_timer(&mut self, handle: Handle) {
        let Some(attempt) = self.attempts.get_mut(handle) else {
            return;
        };
        let node = attempt.target();
        if let Some(response) = self.servers[node].on_shed_timer(self.now, attempt) {
            self.note_queue(node, handle, false);
            self.reply(node, handle, response);
        }
    }

    #[inline(always)]
    pub(super) fn on_served(&mut self, handle: Handle) {
        let Some(attempt) = at_server(&mut self.attempts, handle) else {
            return;
        };
        let node = attempt.target();
        match self.servers[node].on_served(self.now, handle, attempt) {
            AfterService::WaitForFetch => {}
            AfterService::Finish => return self.finish_service(handle, true),
            AfterService::CallDependencies => self.tasks.push(Task::CallDependency(handle)),
        }
        if let Some(replica) = self.servers[node].suspend(self.now, attempt) {
            self.tasks.push(Task::StartQueued(node, replica));
        }
    }

    pub(super) fn on_child_ended(
        &mut self,
        parent: Handle,
        response: Response,
        is_optional: bool,
        stop: Option<Stop>,
    ) {
        let attempt = &self.attempts[parent];
        if let State::Wrapping(_) = attempt.state {
            self.clients[attempt.layer()].on_inner_call_ended(stop);
            self.deliver(parent, response);
            return;
        }
        let node = attempt.target();
        match self.servers[node].on_dependency_ended(parent, response, is_optional) {
            AfterDependency::Finish { succeeded } => {
                let earlier_tasks = self.tasks.len();
                self.cancel_dependency_calls(node, parent);
                if self.tasks.len() == earlier_tasks {
                    self.finish_service(parent, succeeded);
                } else {
                    self.tasks
                        .insert(earlier_tasks, Task::FinishService(parent, succeeded));
                }
            }
            AfterDependency::CallNext => {
                self.drop_stale_tasks();
                self.tasks.push(Task::CallDependency(parent));
            }
            AfterDependency::WaitForOthers => {}
        }
    }

    pub(super) fn finish_service(&mut self, handle: Handle, dependencies_succeeded: bool) {
        let node = self.attempts[handle].target();
        self.end_fetch(node, handle, dependencies_succeeded);
        let attempt = &mut self.attempts[handle];
        let mut response =
            self.servers[node].finish(self.now, handle, attempt, dependencies_succeeded);
        self.servers[node].mark_if_degraded(handle, &mut response);
        self.ledger
            .count_served(node, &attempt.envelope.context, &response);
        let replica = attempt.job().0.replica();
        self.start_queued(node, replica);
        self.reply(node, handle, response);
    }

    /// Tells a cache how an attempt's calls to dependencies went, and wakes those that waited for them.
    #[inline(always)]
    fn end_fetch(&mut self, node: usize, handle: Handle, succeeded: bool) {
        if !self.servers[node].has_cache() {
            return;
        }
        let followers =
            self.servers[node].end_fetch(self.now, handle, &self.attempts[handle], succeeded);
        for (follower, answer) in followers.into_iter().rev() {
            self.tasks.push(Task::EndWait(follower, succeeded, answer));
        }
    }

    pub(super) fn end_wait(&mut self, handle: Handle, succeeded: bool, answer: Option<Response>) {
        if let Some(attempt) = at_server(&mut self.attempts, handle) {
            self.servers[attempt.target()].share_answer(handle, answer);
            self.finish_service(handle, succeeded);
        }
    }

    pub(super) fn kill(&mut self, handle: Handle) {
        if let Some(attempt) = at_server(&mut self.attempts, handle) {
            let node = attempt.target();
            self.tasks.push(Task::Abort(handle));
            self.cancel_dependency_calls(node, handle);
        }
    }

    pub(super) fn abort(&mut self, handle: Handle) {
        let node = self.attempts[handle].target();
        self.end_fetch(node, handle, false);
        let response = self.servers[node].abort(self.now, &mut self.attempts[handle]);
        self.note_queue(node, handle, false);
        self.reply(node, handle, response);
    }

    pub(super) fn cancel_job(&mut self, handle: Handle) {
        let node = self.attempts[handle].target();
        self.end_fetch(node, handle, false);
        let attempt = &mut self.attempts[handle];
        self.servers[node].cancel(self.now, attempt);
        let replica = attempt.job().0.replica();
        self.discard_unheard(handle);
        self.note_queue(node, handle, false);
        self.start_queued(node, replica);
    }

    /// Gives a replica's free workers their next jobs. Each ends in an event of its own.
    #[inline(always)]
    pub(super) fn start_queued(&mut self, node: usize, replica: u16) {
        while let Some(next) = self.servers[node].next_in_line(self.now, replica) {
            self.note_queue(node, next, false);
            match self.servers[node].start(self.now, &mut self.attempts[next]) {
                Step::ServeUntil(time) => self.serve_until(node, next, time),
                Step::Answer(response) => {
                    let delay = self.servers[node].draw_hop();
                    self.post(next, response, delay);
                }
                other => unreachable!("a worker serves or answers, but got {other:?}"),
            }
        }
    }
}
