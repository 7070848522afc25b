//! The client's side: a call from its start, through its attempts, to its end.

use std::cell::Cell;
use std::rc::Rc;

use smallvec::SmallVec;

use super::attempts::Attempt;
use super::world::{Clients, Event, Pair, World};
use super::{CallId, Ending, Note, Target};
use crate::engine::Handle;
use crate::policy::{Account, Feedback, LineId, Next, Passage, RetryState, Stop, Waiter};
use crate::protocol::{Response, Status};
use crate::units::{Cost, Identity, Nanos};

/// What the server has done with one write. It outlives the call, as late attempts do.
#[derive(Clone, Default)]
pub(super) struct Write {
    pub applied: Rc<Cell<u32>>,
    /// Whether the server has seen this idempotency key succeed.
    pub key: Option<Rc<Cell<bool>>>,
}

pub(super) struct Call {
    pub id: CallId,
    pub who: Identity,
    pub cost: Cost,
    start: Nanos,
    /// When the call is cut short.
    pub deadline: Nanos,
    /// When a wrapping attempt is cut short.
    pub caller_expires: Nanos,
    pub progress: RetryState,
    /// The attempt that this call carries out: one of a wrapping policy, or one that needs a dependency.
    parent: Option<Handle>,
    pub flying: SmallVec<[Handle; 1]>,
    /// An attempt is waiting to be sent.
    pending: bool,
    /// A wrapping policy is already retrying.
    pub is_retry: bool,
    /// Retries paid for that have not ended, and the answer after which the last was paid.
    paid: u8,
    last_paid: Option<Status>,
    pub write: Option<Write>,
}

impl Call {
    #[inline(always)]
    pub fn new(
        id: CallId,
        who: Identity,
        cost: Cost,
        start: Nanos,
        parent: Option<Handle>,
    ) -> Self {
        Self {
            id,
            who,
            cost,
            start,
            deadline: Nanos::NEVER,
            caller_expires: Nanos::NEVER,
            progress: RetryState::default(),
            parent,
            flying: SmallVec::new(),
            pending: false,
            is_retry: false,
            paid: 0,
            last_paid: None,
            write: None,
        }
    }

    pub fn layer(&self) -> usize {
        self.id.layer.into()
    }
}

impl<'a> Clients<'a> {
    fn account(&mut self, who: Identity) -> Option<&mut (dyn Account + 'a)> {
        let budget = self.layer.policy.budget.as_ref()?;
        Some(
            &mut **self
                .accounts
                .get(budget.scope.index(who), || budget.rule.open()),
        )
    }

    fn pay(&mut self, now: Nanos, call: &mut Call, status: Status) -> bool {
        let Some(account) = self.account(call.who) else {
            return true;
        };
        let paid = account.pay(now, status);
        if paid {
            (call.paid, call.last_paid) = (call.paid + 1, Some(status));
        }
        paid
    }

    fn custom(&mut self, who: Identity) -> Option<&mut (dyn crate::policy::RetryPolicy + 'static)> {
        let factory = self.layer.factory.as_ref()?;
        Some(&mut **self.custom.get(who.client as usize, || factory.0()))
    }

    /// What `call` does after a failed attempt; `None` if its next attempt is already on its way.
    fn decide(&mut self, now: Nanos, call: &mut Call, response: &Response) -> Option<Next> {
        let policy = &self.layer.policy;
        if let Some(account) = self
            .account(call.who)
            .filter(|_| policy.counts_as_failure(response))
        {
            account.attempt_failed();
        }
        let next = match &self.layer.factory {
            None => policy.decide(
                now,
                call.start,
                response,
                &mut call.progress,
                &mut self.random,
            ),
            Some(factory) => {
                let custom = self.custom.get(call.who.client as usize, || factory.0());
                custom.decide(
                    now,
                    call.start,
                    response,
                    &mut call.progress,
                    &mut self.random,
                )
            }
        };
        Some(match next {
            Next::GiveUp(stop) if stop.is_fatal() => next,
            _ if call.pending => return None,
            Next::GiveUp(_) => next,
            _ if !self.may_repeat(call) => Next::GiveUp(Stop::Write),
            _ if !self.pay(now, call, response.status()) => Next::GiveUp(Stop::Budget),
            _ => next,
        })
    }

    fn may_repeat(&self, call: &Call) -> bool {
        !self.layer.policy.never_retry_writes
            || call.write.as_ref().is_none_or(|write| write.key.is_some())
    }
}

impl World<'_> {
    /// Starts a call of the group with this index, now.
    pub fn start_call(&mut self, index: usize, number: u32, who: Identity, cost: Cost) -> Handle {
        let group = &self.model.groups[index];
        let id = CallId {
            group: index as u16,
            layer: group.layer as u16,
            number,
        };
        let call = self
            .calls
            .insert(|| Call::new(id, who, cost, self.now, None));
        if group.workload.write {
            self.calls[call].write = Some(Write::default());
        }
        self.begin(call);
        call
    }

    /// The caller of a call from [`Self::start_call`] has gone away.
    #[cfg(feature = "serve")]
    pub fn hang_up(&mut self, call: Handle) {
        self.end_call(call, Some(Response::TIMEOUT), Some(Stop::Cancelled));
    }

    pub(super) fn begin(&mut self, handle: Handle) {
        let now = self.now;
        let call = &mut self.calls[handle];
        let clients = &mut self.clients[call.layer()];
        let policy = &clients.layer.policy;
        if clients.layer.depth == 0 {
            self.tallies[clients.tally].call_started(now);
        }
        if let Some(account) = clients.account(call.who) {
            account.call_started(now);
        }
        if let Some(write) = call.write.as_mut().filter(|_| policy.idempotency_key) {
            write.key.get_or_insert_default();
        }
        call.deadline = call.deadline.min(
            policy
                .hard_deadline()
                .map_or(Nanos::NEVER, |deadline| now + deadline),
        );
        let deadline = call.deadline;
        self.send(handle);
        if deadline != Nanos::NEVER && self.calls.get(handle).is_some() {
            self.schedule(deadline.max(now), Event::Deadline(handle));
        }
    }

    /// Sends the call's next attempt, as soon as its gate allows.
    pub(super) fn send(&mut self, handle: Handle) {
        let Some(call) = self.calls.get_mut(handle) else {
            return;
        };
        let layer = call.layer();
        let Clients {
            gate: Some(gate),
            random,
            ..
        } = &mut self.clients[layer]
        else {
            call.pending = false;
            return self.launch(handle);
        };
        call.pending = true;
        let waiter = Waiter {
            call: handle,
            who: call.who,
            cost: call.cost,
            is_retry: call.progress.attempts > 0,
        };
        match gate.enter(self.now, waiter, random) {
            Some(passage) => self.leave_gate(handle, passage),
            None => {
                self.overrun = self
                    .overrun
                    .or(self.guard.room(self.now, gate.waiting as u64).err());
                self.set_alarms(layer);
            }
        }
    }

    pub(super) fn on_alarm(&mut self, layer: usize, line: LineId) {
        if !self.clients[layer]
            .gate
            .as_mut()
            .is_some_and(|gate| gate.on_alarm(self.now, line))
        {
            return;
        }
        while let Clients {
            gate: Some(gate),
            random,
            ..
        } = &mut self.clients[layer]
            && let Some((call, passage)) = gate.next(
                self.now,
                line,
                |call| self.calls.get(call).is_some(),
                random,
            )
        {
            self.leave_gate(call, passage);
        }
        self.set_alarms(layer);
    }

    fn set_alarms(&mut self, layer: usize) {
        while let Some((at, line)) = self.clients[layer]
            .gate
            .as_mut()
            .and_then(|gate| gate.alarms.pop_front())
        {
            self.schedule(at, Event::Alarm(Pair::new(layer, line.0)));
        }
    }

    fn leave_gate(&mut self, handle: Handle, passage: Passage) {
        let call = &mut self.calls[handle];
        call.pending = false;
        match passage {
            Passage::Sent => self.launch(handle),
            Passage::Refused if call.flying.is_empty() => {
                self.end_call(handle, Some(Response::REFUSED), Some(Stop::Refused))
            }
            Passage::Refused => Self::release_retry(&mut self.clients[call.layer()], call),
        }
    }

    fn release_retry(clients: &mut Clients, call: &mut Call) {
        if let Some(account) = clients.account(call.who).filter(|_| call.paid > 0) {
            call.paid -= 1;
            account.retry_ended();
        }
    }

    /// Sends another copy of a `slow` attempt, unless its call has moved on.
    pub(super) fn hedge(&mut self, slow: Handle) {
        let Some(&Attempt {
            call: Some(handle),
            ordinal: after,
            ..
        }) = self.attempts.get(slow)
        else {
            return;
        };
        let call = &mut self.calls[handle];
        let clients = &mut self.clients[call.layer()];
        let policy = &clients.layer.policy;
        let room = policy
            .hedge
            .as_ref()
            .is_some_and(|hedge| (call.flying.len() as u64) < hedge.in_flight.0);
        let wanted = call.progress.attempts == after && after < policy.attempts.0 && !call.pending;
        if room
            && wanted
            && clients.may_repeat(call)
            && clients.pay(self.now, call, Status::TIMEOUT)
        {
            self.send(handle);
        }
    }

    pub(super) fn reach_deadline(&mut self, call: Handle) {
        self.end_call(call, Some(Response::TIMEOUT), Some(Stop::Deadline));
    }

    /// The client hears how `attempt` ended, and acts on it.
    pub(super) fn settle(&mut self, handle: Handle, attempt: Handle, response: Response) {
        let now = self.now;
        let call = &mut self.calls[handle];
        let clients = &mut self.clients[call.layer()];
        call.flying.retain(|flying| *flying != attempt);
        if self.attempts[attempt].ordinal > 1 {
            Self::release_retry(clients, call);
        }
        let next = if response.succeeded() {
            None
        } else {
            clients.decide(now, call, &response)
        };
        let has_hope = call.pending || !call.flying.is_empty();
        if let Some(Next::Wait(wait, _)) = next {
            call.pending = true;
            if wait.is_zero() {
                self.overrun = self.overrun.or(self.guard.immediate_retry(now).err());
            }
            self.schedule(now + wait, Event::Retry(handle));
        }
        self.close_attempt(attempt, Some(&response), next);
        match next {
            Some(Next::GiveUp(stop)) if stop.is_fatal() || !has_hope => {
                self.end_call(handle, Some(response), Some(stop))
            }
            None if response.succeeded() => self.end_call(handle, Some(response), None),
            _ => {}
        }
    }

    /// Does the client's bookkeeping for an attempt that it no longer waits for, and lets go of it.
    fn close_attempt(&mut self, handle: Handle, response: Option<&Response>, next: Option<Next>) {
        let (now, attempt): (_, &mut Attempt) = (self.now, &mut self.attempts[handle]);
        let layer = attempt.layer();
        let clients = &mut self.clients[layer];
        attempt.call = None;
        if let Target::Node(_) = clients.layer.target {
            self.tallies[clients.tally].answered(response);
        }
        if let Some(observer) = &mut self.observer {
            observer.note(now, attempt.note(response, next));
        }
        if let Some(gate) = &mut clients.gate {
            let policy = &clients.layer.policy;
            let wait = match next {
                Some(Next::Wait(wait, _)) => Some(wait),
                _ => policy
                    .hint
                    .as_ref()
                    .zip(response)
                    .and_then(|(hint, response)| hint.wait_in(now, response)),
            };
            let failed = response.is_some_and(|response| policy.counts_as_failure(response));
            let sent = attempt.sent;
            let cost = &attempt.job.request.cost;
            gate.on_response(
                now,
                attempt.who,
                &Feedback {
                    response,
                    failed,
                    sent,
                    cost,
                    wait: wait.unwrap_or_default(),
                },
            );
            self.set_alarms(layer);
        }
        self.let_go(
            handle,
            response.is_some_and(|response| response.status() == Status::TIMEOUT),
        );
    }

    /// Ends a call, if it is still open. With no `response`, its parent has ended it and hears nothing.
    pub(super) fn end_call(
        &mut self,
        handle: Handle,
        response: Option<Response>,
        stop: Option<Stop>,
    ) {
        let Some(mut call) = self.calls.remove(handle) else {
            return;
        };
        let now = self.now;
        let succeeded = stop.is_none();
        let timed_out = matches!(stop, Some(Stop::Deadline | Stop::Cancelled))
            && response
                .as_ref()
                .is_some_and(|last| last.status() == Status::TIMEOUT);
        for attempt in std::mem::take(&mut call.flying) {
            self.close_attempt(attempt, timed_out.then_some(&Response::TIMEOUT), None);
        }
        let clients = &mut self.clients[call.layer()];
        if let Some(account) = clients.account(call.who) {
            (0..call.paid).for_each(|_| account.retry_ended());
            account.call_ended(now, succeeded, call.last_paid);
        }
        if let Some(custom) = clients.custom(call.who).filter(|_| succeeded) {
            custom.after_success();
        }
        self.count_ending(
            &call,
            if succeeded {
                Ending::Succeeded
            } else {
                Ending::GaveUp
            },
            stop,
        );
        match (call.parent, response) {
            (Some(parent), Some(response)) if stop != Some(Stop::Cancelled) => {
                self.child_ended(parent, response)
            }
            (Some(_), _) => {}
            (None, _) => {
                let group = call.id.group;
                if let Some((number, think)) =
                    self.sources[usize::from(group)].follow_up(call.id.number)
                {
                    self.schedule(
                        now + think,
                        Event::FollowUp(Pair::new(group.into(), number)),
                    );
                }
            }
        }
    }

    pub(super) fn count_ending(&mut self, call: &Call, ending: Ending, stop: Option<Stop>) {
        let clients = &self.clients[call.layer()];
        let client = call.who.client;
        if clients.layer.depth == 0 {
            self.last_activity = self.now;
            self.tallies[clients.tally].call_ended(self.now, call.start, client, ending);
            self.note(Note::Call {
                call: call.id,
                client,
                started: call.start,
                ending,
                stop,
            });
        }
    }
}
