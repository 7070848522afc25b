//! The client's side of a trial: what a call does next.

use std::rc::Rc;

use super::attempt::{Attempt, Envelope, State};
use super::call::{Call, CallContext, NewCall};
use super::model::{Layer, Model};
use super::router::Router;
use super::timeouts::Timeouts;
use crate::engine::{Handle, Random, Seed};
use crate::policy::{
    Account, ClientRules, Feedback, Gates, LineId, Next, Passage, RetryNoise, RetryPolicy, Stop,
    Waiter,
};
use crate::protocol::{Response, Status};
use crate::units::{Identity, Keyed, Nanos};

/// What becomes of a call that is ready to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Departure {
    Send {
        in_line: Nanos,
    },
    /// It has joined a line of its gates. If it is still there at this time, it has waited too long.
    WaitInLine {
        too_late: Nanos,
    },
    /// Its own policy will not send it, and it has no attempt in flight to hope for.
    GiveUp(Stop),
    /// This attempt was refused, but the call still waits for an earlier one.
    Skip,
}

/// What a call does once it has heard an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reaction {
    Succeed,
    RetryAfter(Nanos),
    GiveUp(Stop),
    /// Another of its attempts is in flight, or waiting to be sent.
    KeepWaiting,
}

/// The clients of one layer, with what they keep between calls.
pub(super) struct ClientSide<'a> {
    pub layer: &'a Layer,
    pub timeouts: Timeouts,
    rules: &'a ClientRules,
    router: Option<Router<'a>>,
    gates: Option<Gates<'a>>,
    /// With a `max_wait`: when each call that is in line has waited too long, by the index of its handle.
    too_late: Keyed<Nanos>,
    accounts: Keyed<Box<dyn Account + 'a>>,
    custom_policies: Keyed<Box<dyn RetryPolicy>>,
    /// When each client is done preparing its last attempt.
    busy_until: Keyed<Nanos>,
    /// For a mix: why the call that has just ended gave up.
    members_stop: Option<Stop>,
    random: Random,
    pub retry_noise: RetryNoise,
}

impl<'a> ClientSide<'a> {
    pub fn new(model: &Model, layer: &'a Layer, seed: Seed) -> Self {
        let rules = &layer.rules;
        Self {
            layer,
            timeouts: Timeouts::default(),
            rules,
            router: layer.route.as_ref().map(Router::new),
            gates: Gates::new(
                &rules.stateful.controls,
                layer.seed(seed).numbered(layer.depth.into()),
            ),
            too_late: Keyed::default(),
            accounts: Keyed::default(),
            custom_policies: Keyed::default(),
            busy_until: Keyed::default(),
            members_stop: None,
            random: layer.random(seed),
            retry_noise: model.retry_noise(layer, seed),
        }
    }

    #[inline(always)]
    pub fn on_start(&mut self, now: Nanos, call: &mut Call) {
        if self.layer.is_outermost() && self.layer.counts_by_start() {
            Rc::make_mut(&mut call.context).began = now;
        }
        if let Some(account) = self.account(call.who) {
            account.call_started(now);
        }
        if let Some(router) = &mut self.router {
            router.on_start(now, call);
        }
        if self.rules.stateful.retry_elsewhere && call.context.tried.is_none() {
            Rc::make_mut(&mut call.context).tried = Some(Rc::default());
        }
        if self.rules.writes.sends_idempotency_key
            && call.context.write.is_some()
            && let Some(write) = &mut Rc::make_mut(&mut call.context).write
        {
            write.ensure_key();
        }
    }

    /// How long a new call waits before its first attempt, if its policy has a `start_delay`.
    #[inline(always)]
    pub fn draw_start_delay(&mut self) -> Option<Nanos> {
        let draw = self.rules.stateful.start_delay.as_ref()?;
        let mut delay = draw.sample(&mut self.random);
        if draw.is_constant() {
            delay += self.retry_noise.noise.delay(delay);
        }
        Some(delay)
    }

    /// When `call` is cut short; [`Nanos::NEVER`] if it is not.
    #[inline(always)]
    pub fn deadline(&self, call: &Call) -> Nanos {
        call.context
            .deadline
            .min(call.start + self.rules.timers.hard_deadline)
    }

    /// When an attempt that is sent `now` times out; [`Nanos::NEVER`] if it does not.
    #[inline(always)]
    pub fn timeout(&self, now: Nanos) -> Nanos {
        now + self.rules.timers.timeout
    }

    /// Whether its attempts time out, or are hedged.
    #[inline(always)]
    pub fn has_timers(&self) -> bool {
        self.rules.timers.timeout != Nanos::NEVER || self.rules.timers.hedge.is_some()
    }

    #[inline(always)]
    pub fn hedge_after(&self) -> Option<Nanos> {
        self.rules.timers.hedge.as_ref().map(|hedge| hedge.after)
    }

    /// The call has an attempt to send.
    #[inline(always)]
    pub fn on_ready(&mut self, now: Nanos, handle: Handle, call: &mut Call) -> Departure {
        let Some(gates) = &mut self.gates else {
            call.is_waiting_to_send = false;
            return Departure::Send {
                in_line: Nanos::ZERO,
            };
        };
        call.is_waiting_to_send = true;
        let is_retry = call.retries.attempts > 0;
        let until = now + gates.max_wait(is_retry);
        let waiter = Waiter {
            call: handle,
            who: call.who,
            cost: self.layer.expected_cost(&call.context.cost),
            is_retry,
            since: now,
            until,
        };
        match gates.enter(now, waiter, &mut self.random) {
            Some(passage) => self.on_passage(handle, call, passage),
            None if until == Nanos::NEVER => Departure::WaitInLine {
                too_late: Nanos::NEVER,
            },
            None => {
                // A wait of exactly `max_wait` is allowed.
                let too_late = until + Nanos(1);
                *self.too_late.get(handle.index(), || too_late) = too_late;
                Departure::WaitInLine { too_late }
            }
        }
    }

    /// A time from [`Departure::WaitInLine`] has come. `None` if the call has left that line since.
    pub fn on_line_timer(
        &mut self,
        now: Nanos,
        handle: Handle,
        call: &mut Call,
    ) -> Option<Departure> {
        let is_due = *self.too_late.get(handle.index(), || Nanos::NEVER) == now;
        (is_due && call.is_waiting_to_send).then(|| self.turn_back(call, Stop::MaxWait))
    }

    /// The call has come out of the gate.
    pub fn on_passage(&mut self, handle: Handle, call: &mut Call, passage: Passage) -> Departure {
        if self
            .gates
            .as_ref()
            .is_some_and(|gates| gates.max_wait(true) != Nanos::NEVER)
        {
            *self.too_late.get(handle.index(), || Nanos::NEVER) = Nanos::NEVER;
        }
        match passage {
            Passage::Sent { in_line } => {
                call.is_waiting_to_send = false;
                Departure::Send { in_line }
            }
            Passage::Refused => self.turn_back(call, Stop::Refused),
        }
    }

    /// The attempt that `call` was to send will not go.
    fn turn_back(&mut self, call: &mut Call, why: Stop) -> Departure {
        call.is_waiting_to_send = false;
        if call.newest_attempt.is_none() {
            return Departure::GiveUp(why);
        }
        self.release_retry(call);
        Departure::Skip
    }

    /// Whether this alarm of the gate still stands. If so, drain its line with [`Self::next_from_line`].
    pub fn on_alarm(&mut self, now: Nanos, line: LineId) -> bool {
        self.gates
            .as_mut()
            .is_some_and(|gates| gates.on_alarm(now, line))
    }

    pub fn next_from_line(
        &mut self,
        now: Nanos,
        line: LineId,
        is_open: impl Fn(Handle) -> bool,
    ) -> Option<(Handle, Passage)> {
        self.gates
            .as_mut()?
            .next(now, line, is_open, &mut self.random)
    }

    /// The next alarm that the gate has asked for.
    #[inline(always)]
    pub fn take_alarm(&mut self) -> Option<(Nanos, LineId)> {
        self.gates.as_mut()?.take_alarm()
    }

    pub fn waiting_in_line(&self) -> u64 {
        self.gates
            .as_ref()
            .map_or(0, |gates| gates.waiting() as u64)
    }

    /// Makes the next attempt of `call`, whose handle is `owner`. The caller links the call to it.
    #[inline(always)]
    pub fn new_attempt(
        &mut self,
        now: Nanos,
        owner: Handle,
        call: &mut Call,
        in_line: Nanos,
    ) -> Attempt {
        call.retries.attempts += 1;
        if let Some(account) = self.account(call.who) {
            account.attempt_sent();
        }
        let expires = self
            .timeout(now)
            .min(self.deadline(call))
            .min(call.context.caller_expires);
        Attempt {
            state: State::Outbound { version: 0 },
            call: Some(owner),
            earlier: call.newest_attempt,
            ordinal: call.retries.attempts,
            sent: now,
            in_line,
            envelope: Envelope {
                context: call.context.clone(),
                number: call.number,
                layer: call.layer,
                target: call.target,
                who: self.layer.known_to_servers(call.who),
                expires,
            },
        }
    }

    /// When an attempt that `who` sends `now` leaves, after the client's own overhead.
    #[inline(always)]
    pub fn departure_time(&mut self, now: Nanos, who: Identity) -> Nanos {
        let Some(overhead) = &self.rules.stateful.overhead else {
            return now;
        };
        let busy_until = self
            .busy_until
            .get(overhead.scope.index(who), Nanos::default);
        *busy_until = now.max(*busy_until) + overhead.time.sample(&mut self.random);
        *busy_until
    }

    /// The call of the inner policy that carries out `attempt`, whose handle is `parent`.
    pub fn inner_call(&self, parent: Handle, attempt: &Attempt) -> NewCall {
        let envelope = &attempt.envelope;
        let taken_route = self
            .layer
            .route
            .as_ref()
            .filter(|route| route.node == envelope.target);
        let write = envelope
            .context
            .write
            .as_ref()
            .map(|write| match taken_route {
                Some(route) => write.for_provider(route.node.into()),
                None => write.clone(),
            });
        let context = CallContext {
            write,
            parent: Some(parent),
            caller_expires: envelope.expires,
            is_retry: attempt.is_retry(),
            began: envelope.context.began,
            on_behalf_of: envelope.context.on_behalf_of,
            // Another provider has other replicas.
            tried: envelope
                .context
                .tried
                .clone()
                .filter(|_| taken_route.is_none()),
            ..CallContext::new(envelope.context.class, envelope.context.cost)
        };
        let who = self.layer.known_to_clients(envelope.who);
        let mut members = self.layer.members.iter();
        let member = members.find(|member| member.clients.contains(&who.client));
        let next = member.map_or(envelope.layer + 1, |member| member.layer);
        NewCall {
            layer: taken_route.map_or(next, |route| route.layer),
            number: envelope.number,
            who,
            context: Rc::new(context),
        }
    }

    /// A mix has no reasons of its own to give up, so it takes on those of its policies.
    pub fn on_inner_call_ended(&mut self, stop: Option<Stop>) {
        self.members_stop = stop.filter(|_| !self.layer.members.is_empty());
    }

    /// Whether to send another copy of the attempt numbered `slow`, while `in_flight` are awaited.
    pub fn on_hedge_timer(
        &mut self,
        now: Nanos,
        call: &mut Call,
        slow: u32,
        in_flight: u64,
    ) -> bool {
        let has_room = self
            .rules
            .timers
            .hedge
            .as_ref()
            .is_some_and(|hedge| in_flight < hedge.in_flight.0);
        let has_moved_on = call.retries.attempts != slow || call.is_waiting_to_send;
        let has_attempts_left = slow < self.rules.retry.attempts.get(Status::TIMEOUT).0;
        has_room
            && !has_moved_on
            && has_attempts_left
            && self.may_repeat(call)
            && self.pay(now, call, Status::TIMEOUT)
    }

    /// `call` hears the answer to its attempt numbered `ordinal`, which it no longer links to.
    ///
    /// Also returns what its policy decided after a failure.
    #[inline(always)]
    pub fn on_response(
        &mut self,
        now: Nanos,
        call: &mut Call,
        ordinal: u32,
        response: &Response,
    ) -> (Reaction, Option<Next>) {
        if ordinal > 1 {
            self.release_retry(call);
        }
        if response.succeeded() {
            return (Reaction::Succeed, None);
        }
        let next = self.decide(now, call, response);
        let has_hope = call.is_waiting_to_send || call.newest_attempt.is_some();
        let reaction = match next {
            Some(Next::Wait(wait, why)) => {
                call.is_waiting_to_send = true;
                self.rotate_key(call, response);
                Reaction::RetryAfter(self.retry_noise.applied_to(wait, why))
            }
            Some(Next::GiveUp(stop)) if stop.is_fatal() || !has_hope => Reaction::GiveUp(stop),
            Some(Next::GiveUp(_)) | None => Reaction::KeepWaiting,
        };
        (reaction, next)
    }

    /// The client no longer waits for `attempt`. With no `response`, it was called off.
    #[inline(always)]
    pub fn on_attempt_over(
        &mut self,
        now: Nanos,
        attempt: &Attempt,
        response: Option<&Response>,
        next: Option<Next>,
    ) {
        if let Some(account) = self.account(self.layer.known_to_clients(attempt.envelope.who)) {
            account.attempt_ended();
        }
        let Some(gates) = &mut self.gates else { return };
        let wait = match (next, &self.rules.retry.hint, response) {
            (Some(Next::Wait(wait, _)), _, _) => wait,
            (_, Some(hint), Some(response)) => hint.wait_in(now, response).unwrap_or_default(),
            _ => Nanos::ZERO,
        };
        let cost = &attempt.envelope.context.cost;
        let feedback = Feedback {
            response,
            failed: response.is_some_and(|response| self.rules.retry.counts_as_failure(response)),
            sent: attempt.sent,
            cost: &self.layer.expected_cost(cost),
            true_cost: response.is_some_and(Response::succeeded).then_some(cost),
            wait,
        };
        gates.on_response(
            now,
            self.layer.known_to_clients(attempt.envelope.who),
            attempt.ordinal > 1,
            &feedback,
        );
    }

    #[inline(always)]
    pub fn on_end(&mut self, now: Nanos, call: &Call, succeeded: bool) {
        if let Some(account) = self.account(call.who) {
            for _ in 0..call.paid_retries {
                account.retry_ended();
            }
            let last_paid_after = Some(call.last_paid_after).filter(|status| *status != Status::OK);
            account.call_ended(now, succeeded, last_paid_after);
        }
        if succeeded && let Some(factory) = &self.rules.stateful.custom {
            self.custom_policies
                .get(call.who.client as usize, || factory.make())
                .after_success();
        }
    }

    /// What `call` does after a failed attempt; `None` if its next attempt is already on its way.
    #[inline(always)]
    fn decide(&mut self, now: Nanos, call: &mut Call, response: &Response) -> Option<Next> {
        let rule = &self.rules.retry;
        if let Some(account) = self.account(call.who)
            && rule.counts_as_failure(response)
        {
            account.attempt_failed();
        }
        let next = match &self.rules.stateful.custom {
            None => rule.decide(
                now,
                call.start,
                response,
                &mut call.retries,
                &mut self.random,
            ),
            Some(factory) => {
                let custom = self
                    .custom_policies
                    .get(call.who.client as usize, || factory.make());
                custom.decide(
                    now,
                    call.start,
                    response,
                    &mut call.retries,
                    &mut self.random,
                )
            }
        };
        let next = match &mut self.router {
            Some(router) => router.on_failure(now, call, next, rule.counts_as_failure(response)),
            None => next,
        };
        match next {
            Next::GiveUp(_) if self.members_stop.is_some() => self.members_stop.map(Next::GiveUp),
            Next::GiveUp(stop) if stop.is_fatal() => Some(next),
            _ if call.is_waiting_to_send => None,
            Next::GiveUp(_) => Some(next),
            Next::Wait(..) if !self.may_repeat(call) && response.status() != Status::CONNECT => {
                Some(Next::GiveUp(Stop::Write))
            }
            Next::Wait(..) => {
                let is_paid = self.pay(now, call, response.status());
                Some(if is_paid {
                    next
                } else {
                    Next::GiveUp(Stop::Budget)
                })
            }
        }
    }

    #[inline(always)]
    fn rotate_key(&self, call: &mut Call, response: &Response) {
        if let Some(rotation) = &self.rules.stateful.rotate_keys
            && rotation.on.contains(response.status())
        {
            call.who.key = (call.who.key + 1) % self.layer.keys;
        }
    }

    #[inline(always)]
    fn may_repeat(&self, call: &Call) -> bool {
        !self.rules.writes.retries_only_with_a_key
            || call
                .context
                .write
                .as_ref()
                .is_none_or(|write| write.has_key())
    }

    #[inline(always)]
    fn account(&mut self, who: Identity) -> Option<&mut (dyn Account + 'a)> {
        let budget = self.rules.stateful.budget.as_ref()?;
        let account = self
            .accounts
            .get(budget.scope.index(who), || budget.rule.open());
        Some(account.as_mut())
    }

    /// Pays for a retry after `status`, if the budget can. Without a budget, retries are free.
    #[inline(always)]
    fn pay(&mut self, now: Nanos, call: &mut Call, status: Status) -> bool {
        let Some(account) = self.account(call.who) else {
            return true;
        };
        let is_paid = account.pay(now, status);
        if is_paid {
            call.paid_retries += 1;
            call.last_paid_after = status;
        }
        is_paid
    }

    #[inline(always)]
    fn release_retry(&mut self, call: &mut Call) {
        if call.paid_retries > 0
            && let Some(account) = self.account(call.who)
        {
            call.paid_retries -= 1;
            account.retry_ended();
        }
    }
}
