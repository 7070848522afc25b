//! The general trial loop. It passes events to the client's and the server's side, and carries out the
//! actions that they return. It alone creates and frees calls and attempts.
//!
//! A hop of no length happens within the event that caused it, so one event can set off any number of
//! steps. Nothing here recurses, though. The stages are [`sending`], [`serving`], [`answering`], [`ending`]
//! and [`timers`]. Each calls only those after it, and a step that would lead back goes on a stack of
//! [`Task`]s. The stack is emptied, last in and first out, before the next event. So a method that has
//! more to do *after* such a step pushes that rest first.
//!
//! Attempts that need a connection also pass through [`pooling`], [`connecting`] and [`closing`], which lead on only by
//! events and tasks. [`handshakes_and_probes`] has the jobs that belong to no call.
//!
//! Whatever runs a trial does so through the methods in [`stepping`].

mod answering;
mod closing;
mod connecting;
mod ending;
mod handshakes_and_probes;
mod pooling;
mod records;
mod sending;
mod serving;
mod stepping;
mod task;
mod timers;

use records::{attempt_note, ended, next_timer};
use stepping::DrivenCall;
use task::Task;

use std::collections::HashMap;

use super::agenda::{Agenda, Event, EventKind};
use super::arrivals::Arrivals;
use super::attempt::Attempt;
use super::call::{Call, NewCall, SpareContexts};
use super::client::ClientSide;
use super::guard::{Guard, Overrun};
use super::ledger::Ledger;
use super::model::{Model, Trial};
use super::network::Network;
use super::observer::{Ending, Note};
use super::script::TrialEvent;
use super::server::ServerSide;
use crate::engine::{Queue, Slab};
use crate::policy::{LineId, Stop};
use crate::protocol::Response;
use crate::units::Nanos;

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
    contexts: SpareContexts,
    /// One for each layer.
    clients: Vec<ClientSide<'a>>,
    /// One for each node.
    servers: Vec<ServerSide<'a>>,
    network: Network,
    next_server_timer: Nanos,
    ledger: Ledger<'a>,
    guard: Guard<'a>,
    overrun: Option<Overrun>,

    retries_until_prefetch: usize,
    connects_until_prefetch: usize,
    /// When work last ended. Stale timers can run the clock on past it.
    last_activity: Nanos,
    /// How many layers carry the calls of a program outside; none in most trials.
    driven_layers: usize,
    /// The program's open calls, by number.
    driven_calls: HashMap<u32, DrivenCall>,
    for_program: Vec<TrialEvent>,
    /// Whether the program wants [`TrialEvent::Serving`].
    tells_of_service: bool,
}

impl<'a> Dispatcher<'a> {
    /// `epoch` is the wall-clock time at time zero.
    pub fn new(trial: Trial<'a>, epoch: Nanos, storage: Storage) -> Self {
        let model = trial.model;
        let seed = trial.seed();
        let servers: Vec<_> = model
            .nodes
            .iter()
            .map(|node| ServerSide::new(model, node, seed, epoch))
            .collect();
        let guard = Guard::new(&trial);
        let ledger = Ledger::new(model, trial.observer);
        let mut dispatcher = Self {
            model,
            network: Network::new(model, seed),
            now: Nanos::ZERO,
            arrivals: Arrivals::new(model, seed),
            agenda: Agenda::new(storage.queue, model.horizon),
            tasks: Vec::new(),
            contexts: SpareContexts::default(),
            calls: storage.calls,
            attempts: storage.attempts,
            clients: model
                .layers
                .iter()
                .map(|layer| ClientSide::new(model, layer, seed))
                .collect(),
            next_server_timer: next_timer(&servers, &ledger),
            servers,
            guard,
            ledger,
            overrun: None,

            retries_until_prefetch: 0,
            connects_until_prefetch: 0,
            last_activity: Nanos::ZERO,
            driven_layers: model.driven_layers,
            driven_calls: HashMap::new(),
            for_program: Vec::new(),
            tells_of_service: model.has_outside_calls
                && !model.server().work.time_per_unit.is_empty(),
        };
        dispatcher.open_first_connections();
        dispatcher.start_probes(seed);
        dispatcher
    }

    /// Handles every event up to and at `limit`, and returns the time that the clock then shows.
    ///
    /// That is `limit`, or an earlier instant at which a batch worker starts a call or a program has an event.
    #[inline(always)]
    fn run_until(&mut self, mut limit: Nanos) -> Result<Nanos, Overrun> {
        while self.overrun.is_none() {
            let end = self.next_server_timer.min(Nanos(limit.0 + 1));
            match self.agenda.pop_before(end) {
                Some((now, event))
                    if matches!(event.kind(), EventKind::FollowUp | EventKind::TrialEvent) =>
                {
                    if event.kind() == EventKind::FollowUp {
                        self.arrivals.on_follow_up(event.index(), event.number());
                    }
                    limit = now;
                }
                Some((now, event)) => {
                    self.now = now;
                    self.handle_event(event);
                    self.complete_tasks();
                }
                None if self.next_server_timer <= limit => {
                    self.fire_server_timers();
                    self.complete_tasks();
                }
                None => break,
            }
        }
        self.now = limit;
        self.overrun.map_or(Ok(limit), Err)
    }

    /// Starts a call of a group, now.
    #[inline(always)]
    fn start_call(&mut self, new: NewCall) {
        if self.agenda.is_due_a_purge() {
            self.purge_agenda();
        }
        let call = self.open_call(new);
        self.begin(call);
        self.complete_tasks();
    }

    /// Counts what the horizon cut off, and appends the trial's values.
    pub(super) fn finish(mut self, values: &mut Vec<f64>) -> Storage {
        let horizon = self.model.horizon;
        for (handle, attempt) in self.attempts.iter() {
            if attempt.is_awaited() {
                let layer = self.clients[attempt.layer()].layer;
                if let Some(request) = self.network.request_of(handle) {
                    self.ledger
                        .note(horizon, || Note::Connection(request.usage(horizon)));
                }
                self.ledger
                    .note(horizon, || attempt_note(layer, handle, attempt, None, None));
            }
            if attempt.is_at_server() && !attempt.is_handshake_or_probe() {
                self.last_activity = horizon;
            }
        }
        for call in self.calls.values() {
            let layer = self.clients[call.layer()].layer;
            self.last_activity = horizon;
            self.ledger
                .call_ended(horizon, layer, ended(call, Ending::Unfinished, None));
        }
        let totals = self
            .servers
            .iter()
            .map(|server| server.totals(self.last_activity, horizon));
        debug_assert!(
            self.network.is_conserved(
                self.model,
                totals.clone().map(|(own, _)| own.connections.open).sum(),
                self.attempts.len() == 0
            ),
            "a connection has leaked"
        );
        let had_timing_noise = self.arrivals.had_timing_noise()
            || (self.clients.iter()).any(|clients| clients.retry_noise.noise.has_delayed());
        self.ledger.finish(totals, had_timing_noise, values);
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
            EventKind::LineTimer => self.on_line_timer(event.handle()),
            EventKind::Retry => {
                self.prefetch_calls();
                self.on_ready(event.handle());
            }
            EventKind::Hedge => self.on_hedge_timer(event.handle()),
            EventKind::Alarm => self.on_alarm(event.index(), LineId(event.number())),
            EventKind::FollowUp | EventKind::TrialEvent => unreachable!("the loop stops for these"),
            _ => self.handle_connection_event(event),
        }
    }

    /// Out of line, so that it does not weigh on the trials that have no connections or probes.
    #[inline(never)]
    fn handle_connection_event(&mut self, event: Event) {
        match event.kind() {
            EventKind::AskForConnection => self.ask_for_connection(event.handle()),
            EventKind::PoolWait => self.on_pool_wait_timer(event.handle()),
            EventKind::ConnectArrives => {
                self.prefetch_connections();
                self.on_connect_arrival(event.handle());
            }
            EventKind::ConnectEnds => self.on_connect_ended(event.handle()),
            EventKind::ConnectionTimer => self.on_connection_timer(event.handle()),
            EventKind::Refill => self.on_refill_timer(event.index(), event.number()),
            EventKind::Probe => self.on_probe_tick(event.index(), event.number() as u16),
            EventKind::ProbeTimeout => self.on_probe_timeout(event.index(), event.number() as u16),
            other => unreachable!("{other:?} is not about a connection or a probe"),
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
            Task::ServePool(layer, client) => self.serve_pool(layer, client),
            Task::RearmTimeouts(layer) => self.rearm_timeouts(layer),
            Task::StartInnerCall(attempt) => self.start_inner_call(attempt),
            Task::CallDependency(attempt) => self.call_dependency(attempt),
            Task::EndWait(attempt, succeeded, answer) => self.end_wait(attempt, succeeded, answer),
            Task::Kill(attempt) => self.kill(attempt),
            Task::Abort(attempt) => self.abort(attempt),
            Task::ResetDropped(attempt) => self.reset_dropped(attempt),
            Task::Shed(attempt) => self.on_shed_timer(attempt),
            Task::StartQueued(node, replica) => self.start_queued(node, replica),
            Task::FinishService(attempt, succeeded) => self.finish_service(attempt, succeeded),
            Task::Release(attempt) => self.release(attempt, false),
            Task::CancelJob(attempt) => self.cancel_job(attempt),
            Task::Discard(attempt) => self.attempts.remove(attempt),
            Task::Abandon { attempt, timed_out } => self.abandon(attempt, timed_out),
            Task::EndCall(call, response, stop) => self.end_call(call, response, stop),
            Task::RecordEnd(call) => self.record_end(call),
            Task::ReportToParent {
                parent,
                response,
                is_optional,
                stop,
            } => self.on_child_ended(parent, response, is_optional, stop),
        }
    }
}
