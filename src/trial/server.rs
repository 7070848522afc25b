//! The server's side of a trial: what becomes of an attempt, from its arrival to its answer.

use std::mem;

use super::attempt::{Attempt, State};
use super::call::{CallContext, NewCall, SpareContexts};
use super::model::{Model, Node};
use crate::engine::{Handle, Random, Seed};
use crate::protocol::{Head, Reason, Response, Status};
use crate::server::{FanOut, FleetChange, Gauges, Job, JobKind, Lookup, Server, Step, Totals};
use crate::units::{Identity, Keyed, Nanos};

/// What an attempt does when its own service time is over.
pub(super) enum AfterService {
    Finish,
    CallDependencies,
    /// Another attempt is fetching the same key for the cache.
    WaitForFetch,
}

/// What an attempt does when one of its calls to a dependency has ended.
pub(super) enum AfterDependency {
    /// Cancel its other calls, and answer.
    Finish {
        succeeded: bool,
    },
    CallNext,
    WaitForOthers,
}

/// One attempt's calls to its server's dependencies.
#[derive(Default)]
struct Dependents {
    /// Oldest first. Some may have ended.
    calls: Vec<Handle>,
    /// A bit for each dependency that it is still to call.
    uncalled: u128,
    /// How many have not ended, called or not.
    open: u32,
    /// It must tell the cache how they went.
    is_fetching: bool,
    /// An optional dependency has failed, here or further down.
    is_degraded: bool,
    /// For a gateway to pass on.
    last_answer: Option<Response>,
}

/// One node: its server, the network in front of it, and the calls that it makes in turn.
pub(super) struct ServerSide<'a> {
    node: &'a Node,
    server: Server<'a>,
    network: Random,
    /// Decides which attempts call a dependency that has a `share`.
    shares: Random,
    /// By the index of the attempt's handle.
    dependents: Keyed<Dependents>,
    /// Worker time spent on answers that no one heard.
    wasted: Nanos,
    may_degrade: bool,
    /// Whether an attempt needs no job, since it is answered as it arrives.
    pub answers_at_once: bool,
}

impl<'a> ServerSide<'a> {
    /// `epoch` is the wall-clock time at time zero.
    pub fn new(model: &Model, node: &'a Node, seed: Seed, epoch: Nanos) -> Self {
        Self {
            node,
            server: node.start(model, seed, epoch),
            network: node.network(seed),
            shares: node.seed(seed).part("shares").stream(0),
            dependents: Keyed::default(),
            wasted: Nanos::ZERO,
            may_degrade: !node.hops.is_empty() && model.has_optional_dependencies(),
            answers_at_once: node.rules.answers_on_arrival() && !node.rules.work.respect_deadline,
        }
    }

    /// The time that one trip to or from this server takes.
    #[inline(always)]
    pub fn draw_hop(&mut self) -> Nanos {
        self.server.rules().latency.sample(&mut self.network)
    }

    /// Whether an attempt reads in one round trip and writes in a second.
    #[inline(always)]
    pub fn needs_a_read(&self) -> bool {
        self.server.rules().work.conflict
    }

    /// Whether it stops work on an attempt whose client has stopped waiting.
    #[inline(always)]
    pub fn cancels(&self) -> bool {
        self.server.rules().work.cancel
    }

    #[inline(always)]
    pub fn queue_depth(&self) -> u64 {
        self.server.queue_depth()
    }

    /// For connections and probes, which need nothing of an attempt.
    pub fn inner(&mut self) -> &mut Server<'a> {
        &mut self.server
    }

    pub fn gauges(&mut self) -> &mut dyn Gauges {
        &mut self.server
    }

    pub fn next_timer(&self) -> Nanos {
        self.server.next_timer()
    }

    pub fn on_timer(&mut self, now: Nanos) -> FleetChange {
        self.server.on_timer(now)
    }

    /// The read arrives. Returns the time for its answer to go back and the write to come out.
    pub fn on_read(&mut self, attempt: &mut Attempt) -> Nanos {
        attempt.state = State::Outbound {
            version: self.server.read_version(),
        };
        let back = self.draw_hop();
        let out = self.draw_hop();
        back + out
    }

    #[inline(always)]
    pub fn on_arrival(
        &mut self,
        now: Nanos,
        handle: Handle,
        attempt: &mut Attempt,
        wants_hints: bool,
    ) -> Step {
        let State::Outbound { version } = attempt.state else {
            unreachable!("only an outbound attempt arrives");
        };
        attempt.state = State::AtServer(Job::new(version, wants_hints));
        let (job, request) = attempt.job();
        self.server.arrive(now, handle, job, &request)
    }

    /// The same for an attempt on a connection. With no `destination`, that has broken.
    #[inline(never)]
    pub fn on_arrival_by_connection(
        &mut self,
        now: Nanos,
        handle: Handle,
        attempt: &mut Attempt,
        destination: Option<(u16, JobKind)>,
        wants_hints: bool,
    ) -> Step {
        let (State::Outbound { version }, Some((replica, kind))) = (&attempt.state, destination)
        else {
            return Step::Answer(
                Head::new(Status::RESET, Reason::Down)
                    .given_by(self.node.index)
                    .into(),
            );
        };
        let job = Job::new(*version, wants_hints).for_replica(replica, kind);
        attempt.state = State::AtServer(job);
        let (job, request) = attempt.job();
        self.server.arrive_at_replica(now, handle, job, &request)
    }

    /// In place of [`Self::on_arrival`], if it [`Self::answers_at_once`].
    #[inline(always)]
    pub fn answer_at_once(&mut self, now: Nanos, attempt: &Attempt, wants_hints: bool) -> Response {
        let request = attempt.envelope.request(attempt.is_retry());
        self.server.answer_at_once(now, &request, wants_hints)
    }

    pub fn on_resume(&mut self, now: Nanos, handle: Handle, attempt: &mut Attempt) -> Step {
        let (job, request) = attempt.job();
        self.server.resume(now, handle, job, &request)
    }

    /// The answer to an attempt that has queued for too long; nothing if it has left the queue since.
    pub fn on_shed_timer(&mut self, now: Nanos, attempt: &mut Attempt) -> Option<Response> {
        if !attempt.is_at_server() {
            return None;
        }
        let (job, request) = attempt.job();
        self.server.shed(now, job, &request)
    }

    #[inline(always)]
    pub fn on_served(&mut self, now: Nanos, handle: Handle, attempt: &mut Attempt) -> AfterService {
        if self.node.hops.is_empty() {
            AfterService::Finish
        } else {
            self.choose_dependencies(now, handle, attempt)
        }
    }

    #[inline]
    fn choose_dependencies(
        &mut self,
        now: Nanos,
        handle: Handle,
        attempt: &mut Attempt,
    ) -> AfterService {
        let dependents = self.dependents.get(handle.index(), Dependents::default);
        dependents.last_answer = None;
        dependents.is_degraded = false;
        if !self.server.needs_dependencies(attempt.job().0) {
            return AfterService::Finish;
        }
        let context = &attempt.envelope.context;
        if let Some(cache) = self.server.cache() {
            // A write goes through the cache.
            let lookup = if context.write.is_some() {
                Lookup::Fetch
            } else {
                cache.look_up(now, call_of(attempt), handle)
            };
            match lookup {
                Lookup::Hit => return AfterService::Finish,
                Lookup::Wait => return AfterService::WaitForFetch,
                Lookup::Fetch => dependents.is_fetching = true,
            }
        }
        (dependents.uncalled, dependents.open) = (0, 0);
        for (index, hop) in self.node.hops.iter().enumerate() {
            if hop.is_for_class[usize::from(context.class.number)] && self.shares.chance(hop.share)
            {
                dependents.uncalled |= 1 << index;
                dependents.open += 1;
            }
        }
        if dependents.open == 0 {
            AfterService::Finish
        } else {
            AfterService::CallDependencies
        }
    }

    /// The next call that `attempt`, whose handle is `parent`, makes to a dependency, if it has one to make.
    #[inline]
    pub fn next_dependency_call(
        &mut self,
        parent: Handle,
        attempt: &mut Attempt,
        contexts: &mut SpareContexts,
    ) -> Option<NewCall> {
        let uncalled = &mut self
            .dependents
            .get(parent.index(), Dependents::default)
            .uncalled;
        let dependency = uncalled.trailing_zeros() as usize;
        let hop = self.node.hops.get(dependency)?;
        *uncalled &= !(1 << dependency);
        let rules = self.server.rules();
        let number = attempt.envelope.number;
        let write = attempt.envelope.context.write.as_ref();
        let write = write.map(|write| write.for_dependency(dependency));
        let (job, request) = attempt.job();
        let mut context = CallContext::new(request.class, *request.cost);
        context.parent = Some(parent);
        context.is_optional = hop.is_optional;
        context.write = write;
        if rules.work.respect_deadline {
            context.deadline = request.expires;
        }
        if rules.passes_through() {
            context.on_behalf_of = Some(request.who);
            context.is_retry = request.is_retry;
        }
        Some(NewCall {
            layer: hop.layers[self.server.changes_made()] as u16,
            number,
            // Each replica is one client of the service.
            who: Identity {
                client: job.replica().into(),
                key: 0,
            },
            context: contexts.reuse_for(context),
        })
    }

    #[inline]
    fn fan_out(&self) -> FanOut {
        let dependencies = self.node.rules.dependencies.as_ref();
        dependencies.map_or(FanOut::Sequence, |calls| calls.fan_out)
    }

    /// Whether `parent` calls another dependency without waiting for the last.
    #[inline]
    pub fn has_more_in_parallel(&mut self, parent: Handle) -> bool {
        self.fan_out() == FanOut::Parallel
            && self
                .dependents
                .get(parent.index(), Dependents::default)
                .uncalled
                != 0
    }

    #[inline]
    pub fn on_dependency_called(&mut self, parent: Handle, call: Handle) {
        self.dependents
            .get(parent.index(), Dependents::default)
            .calls
            .push(call);
    }

    #[inline]
    pub fn on_dependency_ended(
        &mut self,
        parent: Handle,
        response: Response,
        is_optional: bool,
    ) -> AfterDependency {
        let dependents = self.dependents.get(parent.index(), Dependents::default);
        let is_done_without = is_optional && !response.succeeded();
        let succeeded = response.succeeded() || is_optional;
        dependents.open -= 1;
        dependents.is_degraded |= is_done_without || response.head.is_degraded();
        if self.node.rules.passes_through() && !is_done_without {
            dependents.last_answer = Some(response);
        }
        if !succeeded || dependents.open == 0 {
            AfterDependency::Finish { succeeded }
        } else if self.fan_out() == FanOut::Sequence {
            AfterDependency::CallNext
        } else {
            AfterDependency::WaitForOthers
        }
    }

    #[inline(always)]
    pub fn has_cache(&self) -> bool {
        self.node.rules.cache().is_some()
    }

    /// `attempt` is done with its dependencies. Returns the attempts that waited for its fetch, each with
    /// the answer for [`Self::share_answer`].
    #[inline]
    pub fn end_fetch(
        &mut self,
        now: Nanos,
        handle: Handle,
        attempt: &Attempt,
        has_succeeded: bool,
    ) -> Vec<(Handle, Option<Response>)> {
        let dependents = self.dependents.get(handle.index(), Dependents::default);
        let was_fetching = mem::take(&mut dependents.is_fetching);
        let Some(cache) = self.server.cache().filter(|_| was_fetching) else {
            return Vec::new();
        };
        let followers = cache.on_fetched(now, call_of(attempt), handle, has_succeeded);
        followers
            .into_iter()
            .map(|follower| (follower, dependents.last_answer.clone()))
            .collect()
    }

    /// An attempt that has waited for another's fetch gets the answer that the other got.
    pub fn share_answer(&mut self, follower: Handle, last_answer: Option<Response>) {
        self.dependents
            .get(follower.index(), Dependents::default)
            .last_answer = last_answer;
    }

    /// Forgets the calls that `parent` has made to dependencies, and hands each to `take`, oldest first.
    #[inline]
    pub fn take_dependency_calls(&mut self, parent: Handle, take: impl FnMut(&Handle)) {
        let dependents = self.dependents.get(parent.index(), Dependents::default);
        dependents.uncalled = 0;
        dependents.calls.iter().for_each(take);
        dependents.calls.clear();
    }

    /// Frees the attempt's worker and decides its answer.
    #[inline(always)]
    pub fn finish(
        &mut self,
        now: Nanos,
        handle: Handle,
        attempt: &mut Attempt,
        dependencies_succeeded: bool,
    ) -> Response {
        let (job, request) = attempt.job();
        if self.node.rules.passes_through()
            && let Some(last) = self
                .dependents
                .get(handle.index(), Dependents::default)
                .last_answer
                .take()
        {
            return self.server.pass_on(now, job, &request, last);
        }
        self.server
            .finish(now, job, &request, dependencies_succeeded)
    }

    /// Marks the success of an attempt that has had to do without an optional dependency.
    #[inline(always)]
    pub fn mark_if_degraded(&mut self, handle: Handle, response: &mut Response) {
        if self.may_degrade
            && response.succeeded()
            && self
                .dependents
                .get(handle.index(), Dependents::default)
                .is_degraded
        {
            response.head = response.head.degraded();
        }
    }

    /// Frees the worker of an attempt that now waits for others, if the server does not block. Returns its replica if so.
    #[inline(always)]
    pub fn suspend(&mut self, now: Nanos, attempt: &mut Attempt) -> Option<u16> {
        if self.server.rules().is_blocking() {
            return None;
        }
        let (job, _) = attempt.job();
        self.server.suspend(now, job);
        Some(job.replica())
    }

    /// The answer to an attempt whose replica has gone down.
    pub fn abort(&mut self, now: Nanos, attempt: &mut Attempt) -> Response {
        let (job, request) = attempt.job();
        self.server.abort(now, job, &request)
    }

    /// The client has stopped waiting for an attempt that is here, or that was dropped here.
    #[inline]
    pub fn on_abandoned(&mut self, now: Nanos, attempt: &mut Attempt, timed_out: bool) {
        match &mut attempt.state {
            State::AtServer(job) => self.server.on_abandoned(now, job, timed_out),
            State::Dropped { replica } => {
                self.server.on_dropped_abandoned(now, *replica, timed_out)
            }
            _ => {}
        }
    }

    /// Stops work on an attempt, and frees whatever it holds.
    pub fn cancel(&mut self, now: Nanos, attempt: &mut Attempt) {
        let (job, request) = attempt.job();
        self.server.release(now, job, &request);
    }

    /// The attempt that a free worker of this replica takes next. Pass it to [`Self::start`].
    #[inline(always)]
    pub fn next_in_line(&mut self, now: Nanos, replica: u16) -> Option<Handle> {
        self.server.next_in_line(now, replica)
    }

    #[inline(always)]
    pub fn start(&mut self, now: Nanos, attempt: &mut Attempt) -> Step {
        let (job, request) = attempt.job();
        self.server.start(now, job, &request)
    }

    /// See [`Server::foreseen_success`].
    pub fn foreseen_success(&mut self, now: Nanos, attempt: &mut Attempt) -> Option<Response> {
        let (job, request) = attempt.job();
        self.server.foreseen_success(now, job, &request)
    }

    /// No one will hear the answer to `attempt`.
    #[inline]
    pub fn on_unheard(&mut self, attempt: &Attempt) {
        self.wasted += attempt.worked();
    }

    /// Its totals, and the worker time that was wasted. `end` is when the last work ended.
    pub fn totals(&self, end: Nanos, horizon: Nanos) -> (Totals, Nanos) {
        (self.server.totals(end, horizon), self.wasted)
    }
}

/// The group's call that an attempt serves, as one number.
fn call_of(attempt: &Attempt) -> u64 {
    u64::from(attempt.envelope.context.class.group) << 32 | u64::from(attempt.envelope.number)
}
