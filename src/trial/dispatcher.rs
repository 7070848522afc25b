//! The general trial loop. It passes events to the client's and the server's side, and carries out the
//! actions that they return. It alone creates and frees calls and attempts.
//!
//! A hop of no length happens within the event that caused it, so one event can set off any number of
//! steps. Nothing here recurses, though. A method calls only those below it in this file, and a step that
//! would lead back up goes on a stack of [`Task`]s. The stack is emptied, last in and first out, before the
//! next event. So a method that has more to do *after* such a step pushes that rest first.

use std::mem;

use super::agenda::{Agenda, Event, EventKind};
use super::arrivals::Arrivals;
use super::attempt::{Attempt, State};
use super::call::{Call, NewCall};
use super::client::{ClientSide, Departure, Reaction};
use super::guard::{Guard, Overrun};
use super::ledger::{EndedCall, Ledger};
use super::metric::Section;
use super::model::{Layer, Model, Trial};
use super::observer::{Ending, Note};
use super::server::{AfterDependency, AfterService, ServerSide};
use crate::engine::{Handle, Queue, Slab};
use crate::policy::{LineId, Next, Stop};
use crate::protocol::{Response, Status};
use crate::server::Step;
use crate::units::Nanos;
#[cfg(feature = "serve")]
use crate::units::{Cost, Identity};

/// With more open calls than this, they no longer fit the processor's nearest caches.
const CACHED_CALLS: usize = 4_096;
/// How many waiting calls are fetched from memory together.
const PREFETCHED_CALLS: usize = 32;

/// A step that is put off until those that were pushed after it are done.
enum Task {
    /// A call has tried to send its first attempt. If it is still open, its deadline now runs.
    StartDeadline(Handle),
    /// An attempt has gone as far as it can. If it is still awaited, its timeout and hedge now run.
    StartTimers(Handle),
    /// Let the next call out of one line of a layer's gate.
    DrainLine(usize, LineId),
    /// Schedule the event for a layer's next timeout.
    RearmTimeouts(usize),
    /// Carry out an attempt as a call of the policy that it wraps.
    StartInnerCall(Handle),
    /// An attempt calls its server's dependency with this index.
    CallDependency(Handle, u8),
    /// An attempt is done with its dependencies, which succeeded or not.
    FinishService(Handle, bool),
    /// An attempt has reached its server after its client stopped waiting.
    Release(Handle),
    /// A server stops work on an attempt, now that its calls to dependencies are cancelled.
    CancelJob(Handle),
    /// Free an attempt, now that its inner call is cancelled.
    Discard(Handle),
    /// A call has ended while it waited for this attempt, which then counts as timed out or as cancelled.
    Abandon { attempt: Handle, timed_out: bool },
    /// End a call if it is still open, with its last answer and the reason if it gives up.
    EndCall(Handle, Option<Response>, Option<Stop>),
    /// Record a call's end, now that its attempts are abandoned.
    RecordEnd(EndedCall),
    /// Tell an attempt how the call that it was waiting for has ended.
    ReportToParent(Handle, Response),
}

/// Memory that is kept from one trial to the next.
#[derive(Default)]
pub(crate) struct Storage {
    queue: Queue<Event>,
    calls: Slab<Call>,
    attempts: Slab<Attempt>,
}

pub(crate) struct Dispatcher<'a> {
    model: &'a Model,
    now: Nanos,
    arrivals: Arrivals<'a>,
    agenda: Agenda,
    tasks: Vec<Task>,
    calls: Slab<Call>,
    attempts: Slab<Attempt>,
    /// One for each layer.
    clients: Vec<ClientSide<'a>>,
    /// One for each node.
    servers: Vec<ServerSide<'a>>,
    next_server_timer: Nanos,
    ledger: Ledger<'a>,
    guard: Guard<'a>,
    overrun: Option<Overrun>,

    retries_until_prefetch: usize,
    /// When work last ended. Stale timers can run the clock on past it.
    last_activity: Nanos,
}

impl<'a> Dispatcher<'a> {
    /// `epoch` is the wall-clock time at time zero.
    pub fn new(trial: Trial<'a>, epoch: Nanos, storage: Storage) -> Self {
        let model = trial.model;
        let seed = trial.seed();
        let servers: Vec<_> = model
            .nodes
            .iter()
            .map(|node| ServerSide::new(node, seed, epoch))
            .collect();
        Self {
            model,
            now: Nanos::ZERO,
            arrivals: Arrivals::new(model, seed),
            agenda: Agenda::new(storage.queue, model.horizon),
            tasks: Vec::new(),
            calls: storage.calls,
            attempts: storage.attempts,
            clients: model
                .layers
                .iter()
                .map(|layer| ClientSide::new(layer, seed))
                .collect(),
            next_server_timer: next_timer(&servers),
            servers,
            guard: Guard::new(&trial),
            ledger: Ledger::new(model, trial.observer),
            overrun: None,

            retries_until_prefetch: 0,
            last_activity: Nanos::ZERO,
        }
    }

    /// Runs the groups' calls until nothing is left to happen, or the horizon.
    pub(super) fn run(&mut self) -> Result<(), Overrun> {
        loop {
            let now = self.run_until(self.arrivals.next_start().min(self.model.horizon))?;
            if !self.arrivals.gather(now) {
                return Ok(());
            }
            while let Some(call) = self.arrivals.take() {
                self.start_call(call);
            }
        }
    }

    /// Handles every event up to and at `limit`, and returns the time that the clock then shows.
    ///
    /// That is `limit`, or an earlier instant at which a batch worker starts a call.
    #[inline(always)]
    pub fn run_until(&mut self, mut limit: Nanos) -> Result<Nanos, Overrun> {
        while self.overrun.is_none() {
            let end = self.next_server_timer.min(Nanos(limit.0 + 1));
            match self.agenda.pop_before(end) {
                Some((now, event)) if event.kind() == EventKind::FollowUp => {
                    self.arrivals.on_follow_up(event.index(), event.number());
                    limit = now;
                }
                Some((now, event)) => {
                    self.now = now;
                    self.handle_event(event);
                    self.complete_tasks();
                }
                None if self.next_server_timer <= limit => self.fire_server_timers(),
                None => break,
            }
        }
        self.now = limit;
        self.overrun.map_or(Ok(limit), Err)
    }

    /// Starts a call of a group, now.
    #[inline(always)]
    fn start_call(&mut self, new: NewCall) -> Handle {
        if self.agenda.is_due_a_purge() {
            self.purge_agenda();
        }
        let call = self.open_call(new);
        self.begin(call);
        self.complete_tasks();
        call
    }

    /// Starts a call that comes from outside the model, now. It counts as one of the workload's.
    #[cfg(feature = "serve")]
    pub fn start_outside_call(&mut self, number: u32, who: Identity, cost: Cost) -> Handle {
        self.start_call(self.arrivals.outside_call(number, who, cost))
    }

    /// The caller of a call from [`Self::start_outside_call`] has gone away.
    #[cfg(feature = "serve")]
    pub fn hang_up(&mut self, call: Handle) {
        self.end_call(call, Some(Response::TIMEOUT), Some(Stop::Cancelled));
        self.complete_tasks();
    }

    /// Nothing happens before this.
    #[cfg(feature = "serve")]
    pub fn quiet_until(&self) -> Nanos {
        self.agenda.quiet_until().min(self.next_server_timer)
    }

    /// Counts what the horizon cut off, and appends the trial's values.
    pub(super) fn finish(mut self, values: &mut Vec<f64>) -> Storage {
        let horizon = self.model.horizon;
        for attempt in self.attempts.values() {
            if attempt.is_awaited() {
                let layer = self.clients[attempt.layer()].layer;
                self.ledger
                    .note(horizon, || attempt_note(layer, attempt, None, None));
            }
            if attempt.is_at_server() {
                self.last_activity = horizon;
            }
        }
        for call in self.calls.values() {
            let layer = self.clients[call.layer()].layer;
            if layer.is_outermost() {
                self.last_activity = horizon;
                self.ledger
                    .call_ended(horizon, layer, ended(call, Ending::Unfinished, None));
            }
        }
        let totals = self
            .servers
            .iter()
            .map(|server| server.totals(self.last_activity, horizon));
        self.ledger.finish(totals, values);
        self.calls.clear();
        self.attempts.clear();
        Storage {
            queue: self.agenda.into_queue(),
            calls: self.calls,
            attempts: self.attempts,
        }
    }

    #[inline(always)]
    fn handle_event(&mut self, event: Event) {
        match event.kind() {
            EventKind::Served => self.on_served(event.handle()),
            EventKind::Answer => self.on_answer(event.handle()),
            EventKind::Read => self.on_read(event.handle()),
            EventKind::Arrive => self.on_arrival(event.handle()),
            EventKind::Resume => self.on_resume(event.handle()),
            EventKind::Shed => self.on_shed_timer(event.handle()),
            EventKind::Timeout => self.on_timeout(event.index()),
            EventKind::Deadline => self.end_call(
                event.handle(),
                Some(Response::TIMEOUT),
                Some(Stop::Deadline),
            ),
            EventKind::Retry => {
                self.prefetch_calls();
                self.on_ready(event.handle());
            }
            EventKind::Hedge => self.on_hedge_timer(event.handle()),
            EventKind::Alarm => self.on_alarm(event.index(), LineId(event.number())),
            EventKind::FollowUp => unreachable!("the loop hands these to the arrivals"),
        }
    }

    #[inline(always)]
    fn complete_tasks(&mut self) {
        while let Some(task) = self.tasks.pop() {
            self.perform(task);
        }
    }

    fn perform(&mut self, task: Task) {
        match task {
            Task::StartDeadline(call) => self.start_deadline(call),
            Task::StartTimers(attempt) => self.start_timers(attempt),
            Task::DrainLine(layer, line) => self.drain_line(layer, line),
            Task::RearmTimeouts(layer) => self.rearm_timeouts(layer),
            Task::StartInnerCall(attempt) => self.start_inner_call(attempt),
            Task::CallDependency(attempt, index) => self.call_dependency(attempt, index),
            Task::FinishService(attempt, succeeded) => self.finish_service(attempt, succeeded),
            Task::Release(attempt) => self.release(attempt, false),
            Task::CancelJob(attempt) => self.cancel_job(attempt),
            Task::Discard(attempt) => self.attempts.remove(attempt),
            Task::Abandon { attempt, timed_out } => self.abandon(attempt, timed_out),
            Task::EndCall(call, response, stop) => self.end_call(call, response, stop),
            Task::RecordEnd(call) => self.record_end(call),
            Task::ReportToParent(parent, response) => self.on_child_ended(parent, response),
        }
    }

    // Calls start.

    fn start_inner_call(&mut self, handle: Handle) {
        let attempt = &self.attempts[handle];
        let new = self.clients[attempt.layer()].inner_call(handle, attempt);
        let call = self.open_call(new);
        self.attempts[handle].state = State::Wrapping(call);
        self.begin(call);
    }

    fn call_dependency(&mut self, handle: Handle, index: u8) {
        // An earlier dependency may have failed the attempt on the spot.
        let Some(attempt) = self
            .attempts
            .get_mut(handle)
            .filter(|attempt| attempt.is_at_server())
        else {
            return;
        };
        let node = attempt.target();
        if let Some(next) = self.servers[node].next_in_parallel(index) {
            self.tasks.push(Task::CallDependency(handle, next));
        }
        let new = self.servers[node].dependency_call(handle, attempt, index);
        let call = self.open_call(new);
        self.servers[node].on_dependency_called(handle, call);
        self.begin(call);
    }

    #[inline(always)]
    fn open_call(&mut self, new: NewCall) -> Handle {
        let target = self.clients[usize::from(new.layer)].layer.node as u8;
        self.calls.insert(|| Call::new(new, target, self.now))
    }

    #[inline(always)]
    fn begin(&mut self, handle: Handle) {
        let call = &mut self.calls[handle];
        let clients = &mut self.clients[call.layer()];
        if clients.layer.is_outermost() {
            self.ledger.tally(clients.layer).call_started(self.now);
        }
        clients.on_start(self.now, call);
        if clients.deadline(call) != Nanos::NEVER {
            self.tasks.push(Task::StartDeadline(handle));
        }
        self.on_ready(handle);
    }

    // Attempts are sent.

    fn on_hedge_timer(&mut self, slow: Handle) {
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

    fn on_alarm(&mut self, layer: usize, line: LineId) {
        if self.clients[layer].on_alarm(self.now, line) {
            self.drain_line(layer, line);
        }
    }

    fn drain_line(&mut self, layer: usize, line: LineId) {
        let clients = &mut self.clients[layer];
        let is_open = |call| self.calls.contains(call);
        let Some((call, passage)) = clients.next_from_line(self.now, line, is_open) else {
            schedule_alarms(&mut self.clients[layer], layer, &mut self.agenda);
            return;
        };
        self.tasks.push(Task::DrainLine(layer, line));
        let departure = clients.on_passage(&mut self.calls[call], passage);
        self.depart(call, layer, departure);
    }

    /// A call has an attempt to send, if it is still open.
    #[inline(always)]
    fn on_ready(&mut self, handle: Handle) {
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
            Departure::Send => self.send(call),
            Departure::WaitInLine => {
                if let Err(overrun) = self
                    .guard
                    .room(self.now, self.clients[layer].waiting_in_line())
                {
                    self.overrun.get_or_insert(overrun);
                }
                schedule_alarms(&mut self.clients[layer], layer, &mut self.agenda);
            }
            Departure::GiveUp => self.end_call(call, Some(Response::REFUSED), Some(Stop::Refused)),
            Departure::Skip => {}
        }
    }

    fn send(&mut self, owner: Handle) {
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
            .insert(|| clients.new_attempt(now, owner, call));
        call.newest_attempt = Some(handle.slot());

        let mut arrives = clients.departure_time(now, call.who);
        let mut starts_with_a_read = false;
        if !clients.layer.wraps_next {
            self.ledger.tally(clients.layer).sent(now);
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

    // Servers work.

    fn on_read(&mut self, handle: Handle) {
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

    fn on_arrival(&mut self, handle: Handle) {
        if self.attempts.contains(handle) {
            self.arrive(handle);
        }
    }

    #[inline(always)]
    fn arrive(&mut self, handle: Handle) {
        let attempt = &mut self.attempts[handle];
        let layer = self.clients[attempt.layer()].layer;
        if layer.wraps_next {
            self.tasks.push(Task::StartInnerCall(handle));
            return;
        }
        if !attempt.is_awaited() {
            self.tasks.push(Task::Release(handle));
        }
        self.ledger
            .tally(layer)
            .arrived(self.now, attempt.is_retry());
        let wants_hints = layer.wants_hints || self.ledger.is_observed();
        let node = attempt.target();
        let step = self.servers[node].on_arrival(self.now, handle, attempt, wants_hints);
        self.on_server_step(node, handle, step);
    }

    fn on_resume(&mut self, handle: Handle) {
        let Some(attempt) = self.attempts.get_mut(handle) else {
            return;
        };
        let node = attempt.target();
        let step = self.servers[node].on_resume(self.now, handle, attempt);
        self.on_server_step(node, handle, step);
    }

    /// Carries out what a server has decided about an attempt that holds no worker yet.
    #[inline(always)]
    fn on_server_step(&mut self, node: usize, handle: Handle, step: Step) {
        match step {
            Step::Answer(response) => self.reply(node, handle, response),
            Step::HoldUntil(time) => self.agenda.schedule(time, EventKind::Resume, handle),
            Step::ServeUntil(time) if time == self.now => self.on_served(handle),
            Step::ServeUntil(time) => self.agenda.schedule(time, EventKind::Served, handle),
            Step::QueueUntil(time) => {
                self.agenda.schedule(time, EventKind::Shed, handle);
                self.note_queue(node);
            }
            Step::Drop if self.attempts[handle].is_awaited() => {
                self.attempts[handle].state = State::Over
            }
            Step::Drop => self.attempts.remove(handle),
        }
    }

    fn on_shed_timer(&mut self, handle: Handle) {
        let Some(attempt) = self.attempts.get_mut(handle) else {
            return;
        };
        let node = attempt.target();
        if let Some(response) = self.servers[node].on_shed_timer(self.now, attempt) {
            self.note_queue(node);
            self.reply(node, handle, response);
        }
    }

    #[inline(always)]
    fn on_served(&mut self, handle: Handle) {
        let Some(attempt) = self.attempts.get_mut(handle) else {
            return;
        };
        match self.servers[attempt.target()].on_served(attempt) {
            AfterService::Finish => self.finish_service(handle, true),
            AfterService::CallDependencies => self.tasks.push(Task::CallDependency(handle, 0)),
        }
    }

    fn on_child_ended(&mut self, parent: Handle, response: Response) {
        let attempt = &self.attempts[parent];
        if let State::Wrapping(_) = attempt.state {
            self.deliver(parent, response);
            return;
        }
        let node = attempt.target();
        match self.servers[node].on_dependency_ended(parent, response.succeeded()) {
            AfterDependency::Finish { succeeded } => {
                self.tasks.push(Task::FinishService(parent, succeeded));
                self.cancel_dependency_calls(node, parent);
            }
            AfterDependency::CallNext(index) => {
                self.drop_stale_tasks();
                self.tasks.push(Task::CallDependency(parent, index));
            }
            AfterDependency::WaitForOthers => {}
        }
    }

    fn finish_service(&mut self, handle: Handle, dependencies_succeeded: bool) {
        let attempt = &mut self.attempts[handle];
        let node = attempt.target();
        let response = self.servers[node].finish(self.now, attempt, dependencies_succeeded);
        let context = &attempt.envelope.context;
        if let Some(write) = &context.write
            && response.succeeded()
            && write.apply()
        {
            self.ledger.count_duplicate(context.class.0.into());
        }
        let replica = attempt.job().0.replica();
        self.start_queued(node, replica);
        self.reply(node, handle, response);
    }

    fn cancel_job(&mut self, handle: Handle) {
        let attempt = &mut self.attempts[handle];
        let node = attempt.target();
        self.servers[node].cancel(self.now, attempt);
        let replica = attempt.job().0.replica();
        self.discard_unheard(handle);
        self.note_queue(node);
        self.start_queued(node, replica);
    }

    /// Gives a replica's free workers their next jobs. Each ends in an event of its own.
    #[inline(always)]
    fn start_queued(&mut self, node: usize, replica: u16) {
        while let Some(next) = self.servers[node].next_in_line(self.now, replica) {
            self.note_queue(node);
            match self.servers[node].start(self.now, &mut self.attempts[next]) {
                Step::ServeUntil(time) => self.agenda.schedule(time, EventKind::Served, next),
                Step::Answer(response) => {
                    let delay = self.servers[node].draw_hop();
                    self.post(next, response, delay);
                }
                other => unreachable!("a worker serves or answers, but got {other:?}"),
            }
        }
    }

    // Answers come back.

    #[inline(always)]
    fn reply(&mut self, node: usize, handle: Handle, response: Response) {
        self.last_activity = self.now;
        let delay = self.servers[node].draw_hop();
        if delay.is_zero() {
            self.deliver(handle, response);
        } else {
            self.post(handle, response, delay);
        }
    }

    /// Sends an answer on its way, to arrive in an event of its own.
    #[inline(always)]
    fn post(&mut self, handle: Handle, response: Response, delay: Nanos) {
        let attempt = &mut self.attempts[handle];
        if attempt.is_awaited() {
            attempt.state = State::Returning {
                response,
                worked: attempt.worked(),
            };
            self.agenda
                .schedule(self.now + delay, EventKind::Answer, handle);
        } else {
            self.discard_unheard(handle);
        }
    }

    #[inline(always)]
    fn on_answer(&mut self, handle: Handle) {
        let Some(attempt) = self.attempts.get_mut(handle) else {
            return;
        };
        let State::Returning { response, .. } = mem::replace(&mut attempt.state, State::Over)
        else {
            unreachable!("only a returning attempt has an answer on its way");
        };
        self.settle(handle, response);
    }

    /// An answer reaches the client's side with no delay.
    #[inline(always)]
    fn deliver(&mut self, handle: Handle, response: Response) {
        let attempt = &mut self.attempts[handle];
        if attempt.is_awaited() {
            attempt.state = State::Over;
            self.settle(handle, response);
        } else {
            self.discard_unheard(handle);
        }
    }

    /// One attempt at a time, since its end can free capacity that answers the next at this same instant.
    fn on_timeout(&mut self, layer: usize) {
        let due = self.clients[layer].timeouts.take_due(self.now);
        match due.filter(|attempt| is_awaited(&self.attempts, *attempt)) {
            Some(attempt) => {
                self.tasks.push(Task::RearmTimeouts(layer));
                self.settle(attempt, Response::TIMEOUT);
            }
            None => self.rearm_timeouts(layer),
        }
    }

    /// The client hears how an attempt that it waits for has ended, and acts on that.
    #[inline(never)]
    fn settle(&mut self, handle: Handle, response: Response) {
        let now = self.now;
        let owner = self.attempts[handle].call.expect("the attempt is awaited");
        let call = &mut self.calls[owner];
        if call.newest_attempt != Some(handle.slot()) {
            unlink_earlier(call, handle, &mut self.attempts);
        }
        let attempt = &mut self.attempts[handle];
        if call.newest_attempt == Some(handle.slot()) {
            call.newest_attempt = attempt.earlier;
        }
        let is_over = matches!(attempt.state, State::Over);

        let clients = &mut self.clients[call.layer()];
        let (reaction, next) = clients.on_response(now, call, attempt.ordinal, &response);
        if let Reaction::RetryAfter(wait) = reaction {
            if wait.is_zero()
                && let Err(overrun) = self.guard.immediate_retry(now)
            {
                self.overrun.get_or_insert(overrun);
            }
            self.agenda.schedule(now + wait, EventKind::Retry, owner);
        }
        stop_waiting(
            now,
            attempt,
            Some(&response),
            next,
            clients,
            &mut self.ledger,
        );
        schedule_alarms(clients, call.layer(), &mut self.agenda);

        let stop = match reaction {
            Reaction::GiveUp(stop) => Some(stop),
            _ => None,
        };
        let ends_the_call = stop.is_some() || reaction == Reaction::Succeed;
        if is_over {
            self.attempts.remove(handle);
            if ends_the_call {
                self.end_call(owner, Some(response), stop);
            }
        } else {
            // It has timed out on its way, and letting go of it may cancel other work first.
            if ends_the_call {
                self.tasks.push(Task::EndCall(owner, Some(response), stop));
            }
            self.release(handle, true);
        }
    }

    // Calls and attempts end.

    /// Ends a call, if it is still open. It has succeeded unless there is a reason to `stop`.
    ///
    /// `response` is its last answer; there is none if its parent has simply called it off.
    fn end_call(&mut self, handle: Handle, response: Option<Response>, stop: Option<Stop>) {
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
                self.tasks.push(Task::ReportToParent(parent, response));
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
        self.calls.remove(handle);
    }

    #[inline(always)]
    fn record_end(&mut self, call: EndedCall) {
        let layer = self.clients[usize::from(call.id.layer)].layer;
        if !layer.is_outermost() {
            return;
        }
        self.last_activity = self.now;
        self.ledger.call_ended(self.now, layer, call);
        if let Section::Group(group) = layer.section
            && let Some((number, think)) = self.arrivals.follow_up(group, call.id.number)
        {
            self.agenda
                .schedule_numbered(self.now + think, EventKind::FollowUp, group, number);
        }
    }

    fn abandon(&mut self, handle: Handle, timed_out: bool) {
        let attempt = &mut self.attempts[handle];
        let clients = &mut self.clients[attempt.layer()];
        let response = timed_out.then_some(Response::TIMEOUT);
        stop_waiting(
            self.now,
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
    fn release(&mut self, handle: Handle, timed_out: bool) {
        let Some(attempt) = self.attempts.get(handle) else {
            return;
        };
        let node = attempt.target();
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
            State::Outbound { .. } | State::Returning { .. } | State::Over => {
                self.discard_unheard(handle)
            }
        }
    }

    fn cancel_dependency_calls(&mut self, node: usize, parent: Handle) {
        for call in self.servers[node].take_dependency_calls(parent) {
            if self.calls.contains(call) {
                self.tasks
                    .push(Task::EndCall(call, None, Some(Stop::Cancelled)));
            }
        }
    }

    fn discard_unheard(&mut self, handle: Handle) {
        let attempt = &self.attempts[handle];
        self.servers[attempt.target()].on_unheard(attempt);
        self.attempts.remove(handle);
    }

    // Timers are set.

    fn start_deadline(&mut self, handle: Handle) {
        let Some(call) = self.calls.get(handle) else {
            return;
        };
        let deadline = self.clients[call.layer()].deadline(call);
        self.agenda
            .schedule(deadline.max(self.now), EventKind::Deadline, handle);
    }

    #[inline(always)]
    fn start_timers(&mut self, handle: Handle) {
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

    fn rearm_timeouts(&mut self, layer: usize) {
        if let Some(due) = self.clients[layer]
            .timeouts
            .rearm(|attempt| is_awaited(&self.attempts, attempt))
        {
            self.agenda
                .schedule_numbered(due, EventKind::Timeout, layer, 0);
        }
    }

    #[cold]
    fn fire_server_timers(&mut self) {
        self.now = self.next_server_timer;
        for server in &mut self.servers {
            if server.next_timer() == self.now {
                server.on_timer(self.now);
            }
        }
        self.next_server_timer = next_timer(&self.servers);
    }

    // Housekeeping.

    #[inline(always)]
    fn note_queue(&mut self, node: usize) {
        self.ledger.note(self.now, || Note::Queue {
            node,
            depth: self.servers[node].queue_depth(),
        });
    }

    /// A long sequence of instant dependencies would otherwise leave tasks for every call that it made.
    fn drop_stale_tasks(&mut self) {
        let is_stale = |task: &mut Task| match *task {
            Task::StartDeadline(call) => !self.calls.contains(call),
            Task::StartTimers(attempt) => !self.attempts.contains(attempt),
            _ => false,
        };
        while self.tasks.pop_if(is_stale).is_some() {}
    }

    #[cold]
    fn purge_agenda(&mut self) {
        self.agenda.purge(|event| match event.kind() {
            EventKind::Deadline | EventKind::Retry => self.calls.contains(event.handle()),
            EventKind::Timeout | EventKind::Alarm | EventKind::FollowUp => true,
            EventKind::Served
            | EventKind::Answer
            | EventKind::Read
            | EventKind::Arrive
            | EventKind::Resume
            | EventKind::Shed
            | EventKind::Hedge => self.attempts.contains(event.handle()),
        });
    }

    /// Reads the next few calls that will retry, so that their cache misses overlap and do not add up.
    #[inline(always)]
    fn prefetch_calls(&mut self) {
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
}

/// Does the client's bookkeeping for an attempt. With no `response`, it was called off.
#[inline(always)]
fn stop_waiting(
    now: Nanos,
    attempt: &mut Attempt,
    response: Option<&Response>,
    next: Option<Next>,
    clients: &mut ClientSide,
    ledger: &mut Ledger,
) {
    attempt.call = None;
    if !clients.layer.wraps_next {
        ledger.tally(clients.layer).answered(response);
    }
    ledger.note(now, || attempt_note(clients.layer, attempt, response, next));
    clients.on_attempt_over(now, attempt, response, next);
}

#[inline(always)]
fn schedule_alarms(clients: &mut ClientSide, layer: usize, agenda: &mut Agenda) {
    while let Some((at, line)) = clients.take_alarm() {
        agenda.schedule_numbered(at, EventKind::Alarm, layer, line.0);
    }
}

fn next_timer(servers: &[ServerSide]) -> Nanos {
    servers
        .iter()
        .map(ServerSide::next_timer)
        .fold(Nanos::NEVER, Nanos::min)
}

#[inline(always)]
fn is_awaited(attempts: &Slab<Attempt>, handle: Handle) -> bool {
    attempts.get(handle).is_some_and(Attempt::is_awaited)
}

/// The attempts that `call` waits for, newest first.
fn attempts_of(call: &Call, attempts: &Slab<Attempt>) -> impl Iterator<Item = Handle> {
    let newest = call.newest_attempt.map(|slot| attempts.handle_at(slot));
    std::iter::successors(newest, |handle| {
        attempts[*handle]
            .earlier
            .map(|slot| attempts.handle_at(slot))
    })
}

/// Takes an attempt that is not the newest out of its call's chain.
#[cold]
fn unlink_earlier(call: &Call, handle: Handle, attempts: &mut Slab<Attempt>) {
    let is_next = |other: &Handle| attempts[*other].earlier == Some(handle.slot());
    let next = attempts_of(call, attempts)
        .find(is_next)
        .expect("a call links to every awaited attempt");
    attempts[next].earlier = attempts[handle].earlier;
}

#[inline(always)]
fn ended(call: &Call, ending: Ending, stop: Option<Stop>) -> EndedCall {
    EndedCall {
        id: call.id(),
        client: call.who.client,
        started: call.start,
        ending,
        stop,
    }
}

fn attempt_note<'r>(
    layer: &Layer,
    attempt: &Attempt,
    response: Option<&'r Response>,
    next: Option<Next>,
) -> Note<'r> {
    Note::Attempt {
        call: attempt.call_id(),
        client: layer.known_to_clients(attempt.envelope.who).client,
        ordinal: attempt.ordinal,
        sent: attempt.sent,
        response,
        next,
    }
}
