//! A call's life in the short loop, whichever driver moves its attempts.

use crate::engine::{Random, Wheel};
use crate::policy::{Next, RetryNoise, RetryRule, RetryState, Stop};
use crate::protocol::{Request, Response};
use crate::server::Server;
use crate::trial::guard::{Guard, Overrun};
use crate::trial::observer::{AttemptDetail, CallId, Ending, Note, Observer};
use crate::trial::tally::Tally;
use crate::units::Nanos;
use crate::workload::CallSource;

/// Two words, so that it travels in registers.
#[derive(Clone, Copy)]
pub(super) struct WaitingCall {
    start: Nanos,
    /// Attempts in the high 32 bits, the call's number in the low 32.
    counts: u64,
}

impl WaitingCall {
    fn number(self) -> u32 {
        self.counts as u32
    }

    pub fn attempts(self) -> u32 {
        (self.counts >> 32) as u32
    }

    fn count_attempt(&mut self) {
        self.counts += 1 << 32;
    }

    fn id(self) -> CallId {
        CallId {
            group: 0,
            layer: 0,
            number: self.number(),
        }
    }
}

pub(super) struct ShortLoop<'a, 'b> {
    pub rule: &'a RetryRule,
    pub horizon: Nanos,
    /// Keyed by time alone, since every event is a retry.
    pub wheel: &'b mut Wheel<WaitingCall>,
    pub source: CallSource<'a>,
    pub server: Server<'a>,
    pub request: Request<'a>,
    pub random: Random,
    pub retry_noise: RetryNoise,
    pub tally: &'b mut Tally,
    pub observer: Option<&'b mut (dyn Observer + 'a)>,
    pub guard: Guard<'a>,
    pub open_calls: u64,
    pub needs_owner: bool,
    pub wants_hints: bool,
}

impl ShortLoop<'_, '_> {
    #[inline(always)]
    pub fn start_call(&mut self, now: Nanos) -> WaitingCall {
        self.open_calls += 1;
        self.tally.call_started(now);
        WaitingCall {
            start: now,
            counts: self.source.take().into(),
        }
    }

    #[inline(always)]
    pub fn send(
        &mut self,
        now: Nanos,
        call: &mut WaitingCall,
        in_flight: usize,
    ) -> Result<(), Overrun> {
        call.count_attempt();
        self.tally.sent(now);
        self.guard.attempt(now, self.open_calls + in_flight as u64)
    }

    #[inline(always)]
    pub fn answer_at_once(&mut self, now: Nanos, call: WaitingCall) -> Response {
        self.tally.arrived(now, call.attempts() > 1);
        self.identify(call);
        self.server
            .answer_at_once(now, &self.request, self.wants_hints)
    }

    /// Makes the request this call's, if anything tells clients apart.
    #[inline(always)]
    pub fn identify(&mut self, call: WaitingCall) {
        if self.needs_owner {
            self.request.who = self.source.owner(call.number());
        }
    }

    #[inline(always)]
    pub fn on_response(
        &mut self,
        now: Nanos,
        call: WaitingCall,
        response: &Response,
    ) -> Result<(), Overrun> {
        self.tally.answered(Some(response));
        let next = if response.succeeded() {
            None
        } else {
            let mut retries = RetryState {
                attempts: call.attempts(),
                steps: call.attempts() - 1,
                memory: 0.0,
            };
            Some(
                self.rule
                    .decide(now, call.start, response, &mut retries, &mut self.random),
            )
        };
        // An observer is here only without latency, so the attempt was sent just now.
        if let Some(observer) = &mut self.observer {
            let note = Note::Attempt {
                call: call.id(),
                client: self.request.who.client,
                ordinal: call.attempts(),
                sent: now,
                response: Some(response),
                next,
                detail: Some(AttemptDetail {
                    handle: None,
                    key: self.request.who.key,
                    cost: self.request.cost,
                    in_line: Nanos::ZERO,
                }),
            };
            observer.note(now, note);
        }
        match next {
            Some(Next::Wait(wait, why)) => {
                let due = now + self.retry_noise.applied_to(wait, why);
                if wait.is_zero() {
                    self.guard.immediate_retry(now)?;
                }
                if due <= self.horizon {
                    self.wheel.push(due.0, call);
                } else {
                    self.end(self.horizon, call, Ending::Unfinished, None);
                }
            }
            Some(Next::GiveUp(Stop::BadWait(bad))) => {
                return Err(Overrun::BadWait(bad, call.attempts()));
            }
            Some(Next::GiveUp(stop)) => self.end(now, call, Ending::GaveUp, Some(stop)),
            None => self.end(now, call, Ending::Succeeded, None),
        }
        Ok(())
    }

    #[inline]
    fn end(&mut self, now: Nanos, call: WaitingCall, ending: Ending, stop: Option<Stop>) {
        let client = self.request.who.client;
        self.open_calls -= 1;
        self.tally.call_ended(now, call.start, client, ending);
        if let Some(observer) = &mut self.observer {
            observer.note(
                now,
                Note::Call {
                    call: call.id(),
                    client,
                    started: call.start,
                    ending,
                    stop,
                },
            );
        }
    }
}
