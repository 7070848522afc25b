//! An attempt's journey: out to a server or an inner policy, through dependencies, and back.

use smallvec::SmallVec;

use super::calls::{Call, Write};
use super::world::{Event, World};
use super::{CallId, Note, Target};
use crate::engine::Handle;
use crate::policy::{Next, Stop};
use crate::protocol::{Request, Response};
use crate::server::{FanOut, Job, Settings, Step};
use crate::units::{Identity, Nanos};

/// It lives for as long as either its client or its server has it.
pub(super) struct Attempt {
    /// `None` once the client has stopped waiting.
    pub call: Option<Handle>,
    id: CallId,
    pub who: Identity,
    pub ordinal: u32,
    pub sent: Nanos,
    pub job: Job,
    is_retry: bool,
    /// It is on its way to the server, or inside it.
    outbound: bool,
    /// The answer, while that travels back.
    answer: Option<Response>,
    /// Calls that it waits for, and how many dependencies have answered.
    children: SmallVec<[Handle; 1]>,
    dependencies_done: u8,
    write: Option<Write>,
}

impl Attempt {
    pub fn layer(&self) -> usize {
        self.id.layer.into()
    }

    pub fn note<'r>(&self, response: Option<&'r Response>, next: Option<Next>) -> Note<'r> {
        Note::Attempt {
            call: self.id,
            client: self.who.client,
            ordinal: self.ordinal,
            sent: self.sent,
            response,
            next,
        }
    }
}

impl<'a> World<'a> {
    pub(super) fn launch(&mut self, owner: Handle) {
        let in_flight = (self.calls.len() + self.attempts.len()) as u64;
        if let Err(overrun) = self.guard.attempt(self.now, in_flight) {
            self.overrun.get_or_insert(overrun);
            return;
        }
        let now = self.now;
        let call = &mut self.calls[owner];
        let layer = &self.model.layers[call.layer()];
        call.progress.attempts += 1;
        let ordinal = call.progress.attempts;
        let timeout = layer
            .policy
            .timeout
            .map_or(Nanos::NEVER, |timeout| now + timeout.0);
        let who = Identity {
            client: layer.first.client + call.who.client,
            key: layer.first.key + call.who.key,
        };
        let request = Request {
            who,
            cost: call.cost,
            expires: timeout.min(call.deadline).min(call.caller_expires),
        };
        let handle = self.attempts.insert(|| Attempt {
            call: Some(owner),
            id: call.id,
            who: call.who,
            ordinal,
            sent: now,
            job: Job::new(request, layer.wants_hints || self.observer.is_some()),
            is_retry: call.is_retry || ordinal > 1,
            outbound: false,
            answer: None,
            children: SmallVec::new(),
            dependencies_done: 0,
            write: None,
        });
        if call.write.is_some() {
            self.attempts[handle].write.clone_from(&call.write);
        }
        call.flying.push(handle);
        self.dispatch(handle);
        if self
            .attempts
            .get(handle)
            .is_some_and(|attempt| attempt.call.is_some())
        {
            if timeout != Nanos::NEVER {
                let layer = self.attempts[handle].layer();
                self.clients[layer].timeouts.push_back((timeout, handle));
                self.watch_timeouts(layer);
            }
            if let Some(hedge) = &layer.policy.hedge {
                self.schedule(now + hedge.after, Event::Hedge(handle));
            }
        }
    }

    fn dispatch(&mut self, handle: Handle) {
        let attempt = &mut self.attempts[handle];
        let clients = &mut self.clients[attempt.layer()];
        let mut leaves = self.now;
        if let Some(overhead) = &clients.layer.policy.overhead {
            let busy_until = clients
                .busy_until
                .get(overhead.scope.index(attempt.who), Nanos::default);
            leaves = leaves.max(*busy_until) + overhead.time.sample(&mut clients.random);
            *busy_until = leaves;
        }
        let (arrives, event) = match clients.layer.target {
            Target::Layer(_) => (leaves, Event::Arrive(handle)),
            Target::Node(node) => {
                attempt.outbound = true;
                self.tallies[clients.tally].sent(self.now);
                let event = if self.settings(node).conflict {
                    Event::Read(handle)
                } else {
                    Event::Arrive(handle)
                };
                (leaves + self.hop(node), event)
            }
        };
        match event {
            _ if arrives > self.now => self.schedule(arrives, event),
            Event::Read(_) => self.read(handle),
            _ => self.arrive(handle),
        }
    }

    fn settings(&self, node: usize) -> &'a Settings {
        &self.model.nodes[node].settings
    }

    fn target(&self, handle: Handle) -> Option<Target> {
        self.attempts
            .get(handle)
            .map(|attempt| self.model.layers[attempt.layer()].target)
    }

    /// The node that an attempt goes to, if the attempt still exists.
    fn node(&self, handle: Handle) -> Option<usize> {
        match self.target(handle)? {
            Target::Node(node) => Some(node),
            Target::Layer(_) => None,
        }
    }

    #[inline]
    fn hop(&mut self, node: usize) -> Nanos {
        self.settings(node)
            .latency
            .sample(&mut self.sites[node].network)
    }

    /// The read of a `conflict` server; its answer goes back and the write comes out.
    pub(super) fn read(&mut self, handle: Handle) {
        let Some(node) = self.node(handle) else {
            return;
        };
        self.sites[node].server.read(&mut self.attempts[handle].job);
        match self.hop(node) + self.hop(node) {
            // A client that has given up never sends the write.
            _ if self.attempts[handle].call.is_none() => drop(self.attempts.remove(handle)),
            Nanos::ZERO => self.arrive(handle),
            round_trip => self.schedule(self.now + round_trip, Event::Arrive(handle)),
        }
    }

    pub(super) fn arrive(&mut self, handle: Handle) {
        let Some(target) = self.target(handle) else {
            return;
        };
        let now = self.now;
        let attempt = &mut self.attempts[handle];
        match target {
            Target::Layer(inner) => {
                let id = CallId {
                    layer: inner as u16,
                    ..attempt.id
                };
                let mut call =
                    Call::new(id, attempt.who, attempt.job.request.cost, now, Some(handle));
                (call.is_retry, call.write) = (attempt.is_retry, attempt.write.clone());
                call.caller_expires = attempt.job.request.expires;
                self.start_child(handle, call);
            }
            Target::Node(node) => {
                self.tallies[self.clients[attempt.layer()].tally].arrived(now, attempt.is_retry);
                let step = self.sites[node]
                    .server
                    .arrive(now, handle, &mut attempt.job);
                let abandoned = attempt.call.is_none();
                self.follow(node, handle, step);
                if abandoned && self.attempts.get(handle).is_some() {
                    self.let_go(handle, false);
                }
            }
        }
    }

    fn start_child(&mut self, parent: Handle, call: Call) {
        let child = self.calls.insert(|| call);
        self.attempts[parent].children.push(child);
        self.begin(child);
    }

    pub(super) fn resume(&mut self, handle: Handle) {
        let Some(node) = self.node(handle) else {
            return;
        };
        let step = self.sites[node]
            .server
            .resume(self.now, handle, &mut self.attempts[handle].job);
        self.follow(node, handle, step);
    }

    fn follow(&mut self, node: usize, handle: Handle, step: Step) {
        match step {
            Step::Answer(response) => self.send_back(node, handle, response),
            Step::HoldUntil(time) => self.schedule(time, Event::Resume(handle)),
            Step::ServeUntil(time) if time == self.now => self.served(handle),
            Step::ServeUntil(time) => self.schedule(time, Event::Served(handle)),
            Step::Queue(shed_at) => {
                self.schedule(shed_at.unwrap_or(Nanos::NEVER), Event::Shed(handle));
                self.note_queue(node);
            }
            Step::Drop if self.attempts[handle].call.is_some() => {
                self.attempts[handle].outbound = false
            }
            Step::Drop => drop(self.attempts.remove(handle)),
        }
    }

    fn note_queue(&mut self, node: usize) {
        let depth = self.sites[node].server.queue_depth();
        self.note(Note::Queue { node, depth });
    }

    pub(super) fn shed(&mut self, handle: Handle) {
        let Some(node) = self.node(handle) else {
            return;
        };
        if let Some(response) = self.sites[node]
            .server
            .shed(self.now, &mut self.attempts[handle].job)
        {
            self.note_queue(node);
            self.send_back(node, handle, response);
        }
    }

    /// Service time is over: call the dependencies, or answer.
    pub(super) fn served(&mut self, handle: Handle) {
        let Some(node) = self.node(handle) else {
            return;
        };
        if !self.sites[node]
            .server
            .needs_dependencies(&self.attempts[handle].job)
        {
            return self.finish_service(node, handle, true);
        }
        let settings = self.settings(node);
        for index in 0..if settings.fan_out == FanOut::Parallel {
            settings.depends_on.len()
        } else {
            1
        } {
            // An earlier dependency may have failed the attempt on the spot.
            if self
                .attempts
                .get(handle)
                .is_some_and(|attempt| attempt.job.is_inside())
            {
                self.call_dependency(node, handle, index);
            }
        }
    }

    fn call_dependency(&mut self, node: usize, handle: Handle, index: usize) {
        let attempt = &self.attempts[handle];
        let id = CallId {
            layer: self.model.nodes[node].hops[index] as u16,
            ..attempt.id
        };
        let who = Identity {
            client: attempt.job.replica().into(),
            key: 0,
        };
        let mut call = Call::new(id, who, attempt.job.request.cost, self.now, Some(handle));
        if self.settings(node).respect_deadline {
            call.deadline = attempt.job.request.expires;
        }
        self.start_child(handle, call);
    }

    pub(super) fn child_ended(&mut self, handle: Handle, response: Response) {
        let Some(node) = self.node(handle) else {
            return self.deliver(handle, response);
        };
        let settings = self.settings(node);
        let attempt = &mut self.attempts[handle];
        attempt.dependencies_done += 1;
        let done = usize::from(attempt.dependencies_done);
        if !response.succeeded() || done == settings.depends_on.len() {
            self.cancel_children(handle, false);
            self.finish_service(node, handle, response.succeeded());
        } else if settings.fan_out == FanOut::Sequence {
            self.call_dependency(node, handle, done);
        }
    }

    fn cancel_children(&mut self, handle: Handle, timed_out: bool) {
        while let Some(child) = self.attempts[handle].children.pop() {
            self.end_call(
                child,
                timed_out.then_some(Response::TIMEOUT),
                Some(Stop::Cancelled),
            );
        }
    }

    fn finish_service(&mut self, node: usize, handle: Handle, dependencies_succeeded: bool) {
        let attempt = &mut self.attempts[handle];
        let response =
            self.sites[node]
                .server
                .finish(self.now, &mut attempt.job, dependencies_succeeded);
        if let Some(write) = attempt.write.as_ref().filter(|_| response.succeeded())
            && !write.key.as_ref().is_some_and(|seen| seen.replace(true))
        {
            write.applied.update(|times| times + 1);
            self.tallies[usize::from(attempt.id.group)].duplicates +=
                u64::from(write.applied.get() == 2);
        }
        let replica = attempt.job.replica();
        self.hand_over(node, replica);
        self.send_back(node, handle, response);
    }

    /// Gives free workers their next jobs. Each ends in an event of its own, so a long queue cannot recurse.
    fn hand_over(&mut self, node: usize, replica: u16) {
        while let Some(next) = self.sites[node].server.next_in_line(self.now, replica) {
            self.note_queue(node);
            match self.sites[node]
                .server
                .start(self.now, &mut self.attempts[next].job)
            {
                Step::ServeUntil(time) => self.schedule(time, Event::Served(next)),
                Step::Answer(response) => {
                    let delay = self.hop(node);
                    self.post(next, response, delay);
                }
                other => unreachable!("a worker serves or answers, but got {other:?}"),
            }
        }
    }

    fn send_back(&mut self, node: usize, handle: Handle, response: Response) {
        self.last_activity = self.now;
        match self.hop(node) {
            Nanos::ZERO => self.deliver(handle, response),
            delay => self.post(handle, response, delay),
        }
    }

    fn post(&mut self, handle: Handle, response: Response, delay: Nanos) {
        let attempt = &mut self.attempts[handle];
        (attempt.outbound, attempt.answer) = (false, Some(response));
        if attempt.call.is_some() {
            self.schedule(self.now + delay, Event::Answer(handle));
        } else {
            self.discard(handle);
        }
    }

    pub(super) fn receive(&mut self, handle: Handle) {
        if let Some(response) = self
            .attempts
            .get_mut(handle)
            .and_then(|attempt| attempt.answer.take())
        {
            self.deliver(handle, response);
        }
    }

    fn deliver(&mut self, handle: Handle, response: Response) {
        let attempt = &mut self.attempts[handle];
        attempt.outbound = false;
        let Some(call) = attempt.call else {
            return self.discard(handle);
        };
        // Work whose answer is heard was not wasted.
        attempt.job.worked = Nanos::ZERO;
        self.settle(call, handle, response);
    }

    /// Forgets the oldest attempts that have been answered, and makes sure of an event for the next.
    fn watch_timeouts(&mut self, layer: usize) {
        let clients = &mut self.clients[layer];
        let attempts = &self.attempts;
        let is_over = |(_, handle): &mut (Nanos, Handle)| {
            attempts
                .get(*handle)
                .is_none_or(|attempt| attempt.call.is_none())
        };
        while clients.timeouts.pop_front_if(is_over).is_some() {}
        if let Some(&(due, _)) = clients
            .timeouts
            .front()
            .filter(|_| !clients.has_timeout_event)
        {
            clients.has_timeout_event = true;
            self.schedule(due, Event::Timeout(layer as u64));
        }
    }

    /// One attempt at a time, since its end can free capacity that answers the next at this same instant.
    pub(super) fn time_out(&mut self, layer: usize) {
        if let Some((_, handle)) = self.clients[layer]
            .timeouts
            .pop_front_if(|(due, _)| *due <= self.now)
            && let Some(call) = self.attempts.get(handle).and_then(|attempt| attempt.call)
        {
            self.settle(call, handle, Response::TIMEOUT);
        }
        self.clients[layer].has_timeout_event = false;
        self.watch_timeouts(layer);
    }

    /// The client is done with this attempt. The server goes on with it, unless it cancels.
    pub(super) fn let_go(&mut self, handle: Handle, timed_out: bool) {
        let Some(node) = self.node(handle) else {
            self.cancel_children(handle, timed_out);
            return self.discard(handle);
        };
        let attempt = &self.attempts[handle];
        if !attempt.outbound {
            self.discard(handle);
        } else if self.settings(node).cancel && attempt.job.is_inside() {
            self.cancel_children(handle, false);
            let job = &mut self.attempts[handle].job;
            self.sites[node].server.release(self.now, job);
            let replica = job.replica();
            self.discard(handle);
            self.note_queue(node);
            self.hand_over(node, replica);
        }
    }

    fn discard(&mut self, handle: Handle) {
        let worked = self.attempts[handle].job.worked;
        if let Some(node) = self.node(handle).filter(|_| !worked.is_zero()) {
            self.sites[node].wasted += worked;
        }
        self.attempts.discard(handle);
    }
}
