//! The server's side of a trial: what becomes of an attempt, from its arrival to its answer.

use std::rc::Rc;

use super::attempt::{Attempt, State};
use super::call::{CallContext, NewCall};
use super::model::{Model, Node};
use crate::engine::{Handle, Random, Seed};
use crate::protocol::Response;
use crate::server::{FanOut, Gauges, Job, Server, Settings, Step, Totals};
use crate::units::{Identity, Keyed, Nanos};

/// What an attempt does when its own service time is over.
pub(super) enum AfterService {
    Finish,
    CallDependencies,
}

/// What an attempt does when one of its calls to a dependency has ended.
pub(super) enum AfterDependency {
    /// Cancel its other calls, and answer.
    Finish {
        succeeded: bool,
    },
    /// Call the dependency with this index.
    CallNext(u8),
    WaitForOthers,
}

/// One attempt's calls to its server's dependencies.
#[derive(Default)]
struct Dependents {
    /// Oldest first. Some may have ended.
    calls: Vec<Handle>,
    ended: u8,
}

/// One node: its server, the network in front of it, and the calls that it makes in turn.
pub(super) struct ServerSide<'a> {
    node: &'a Node,
    settings: &'a Settings,
    server: Server<'a>,
    network: Random,
    /// By the index of the attempt's handle.
    dependents: Keyed<Dependents>,
    /// Worker time spent on answers that no one heard.
    wasted: Nanos,
}

impl<'a> ServerSide<'a> {
    /// `epoch` is the wall-clock time at time zero.
    pub fn new(model: &Model, node: &'a Node, seed: Seed, epoch: Nanos) -> Self {
        Self {
            node,
            settings: &node.settings,
            server: node.start(model, seed, epoch),
            network: node.network(seed),
            dependents: Keyed::default(),
            wasted: Nanos::ZERO,
        }
    }

    /// The time that one trip to or from this server takes.
    #[inline(always)]
    pub fn draw_hop(&mut self) -> Nanos {
        self.settings.latency.sample(&mut self.network)
    }

    /// Whether an attempt reads in one round trip and writes in a second.
    #[inline(always)]
    pub fn needs_a_read(&self) -> bool {
        self.settings.conflict
    }

    /// Whether it stops work on an attempt whose client has stopped waiting.
    #[inline(always)]
    pub fn cancels(&self) -> bool {
        self.settings.cancel
    }

    #[inline(always)]
    pub fn queue_depth(&self) -> u64 {
        self.server.queue_depth()
    }

    pub fn gauges(&mut self) -> &mut dyn Gauges {
        &mut self.server
    }

    pub fn next_timer(&self) -> Nanos {
        self.server.next_timer()
    }

    pub fn on_timer(&mut self, now: Nanos) {
        self.server.on_timer(now);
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
    pub fn on_served(&mut self, attempt: &mut Attempt) -> AfterService {
        let (job, _) = attempt.job();
        if self.server.needs_dependencies(job) {
            AfterService::CallDependencies
        } else {
            AfterService::Finish
        }
    }

    /// The call that `attempt`, whose handle is `parent`, makes to the dependency with this index.
    pub fn dependency_call(
        &self,
        parent: Handle,
        attempt: &mut Attempt,
        dependency: u8,
    ) -> NewCall {
        let number = attempt.envelope.number;
        let write = attempt.envelope.context.write.as_ref();
        let write = write.map(|write| write.for_dependency(dependency.into()));
        let (job, request) = attempt.job();
        let mut context = CallContext::new(request.class, *request.cost);
        context.parent = Some(parent);
        context.write = write;
        if self.settings.respect_deadline {
            context.deadline = request.expires;
        }
        NewCall {
            layer: self.node.dependency_layers[usize::from(dependency)] as u16,
            number,
            // Each replica is one client of the service.
            who: Identity {
                client: job.replica().into(),
                key: 0,
            },
            context: Rc::new(context),
        }
    }

    /// The dependency to call without waiting for this one, if any.
    pub fn next_in_parallel(&self, dependency: u8) -> Option<u8> {
        let next = dependency + 1;
        let exists = usize::from(next) < self.settings.depends_on.len();
        (exists && self.settings.fan_out == FanOut::Parallel).then_some(next)
    }

    pub fn on_dependency_called(&mut self, parent: Handle, call: Handle) {
        self.dependents
            .get(parent.index(), Dependents::default)
            .calls
            .push(call);
    }

    pub fn on_dependency_ended(&mut self, parent: Handle, succeeded: bool) -> AfterDependency {
        let dependents = self.dependents.get(parent.index(), Dependents::default);
        dependents.ended += 1;
        if !succeeded || usize::from(dependents.ended) == self.settings.depends_on.len() {
            AfterDependency::Finish { succeeded }
        } else if self.settings.fan_out == FanOut::Sequence {
            AfterDependency::CallNext(dependents.ended)
        } else {
            AfterDependency::WaitForOthers
        }
    }

    /// Forgets the calls that `parent` has made to dependencies, and returns them, oldest first.
    pub fn take_dependency_calls(&mut self, parent: Handle) -> impl Iterator<Item = Handle> {
        let dependents = self.dependents.get(parent.index(), Dependents::default);
        dependents.ended = 0;
        dependents.calls.drain(..)
    }

    /// Frees the attempt's worker and decides its answer.
    #[inline(always)]
    pub fn finish(
        &mut self,
        now: Nanos,
        attempt: &mut Attempt,
        dependencies_succeeded: bool,
    ) -> Response {
        let (job, request) = attempt.job();
        self.server
            .finish(now, job, &request, dependencies_succeeded)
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
