//! The short loop, for a model whose server answers at once and whose calls share nothing.
//!
//! A call is then just an entry in the wheel or in a line, with no record elsewhere to look up. The loop
//! uses the same server, policy and ledger as the general one, and a test holds the two to equal results.

use std::collections::VecDeque;
use std::mem;

use super::guard::{Guard, Overrun};
use super::ledger::Ledger;
use super::model::Trial;
use super::observer::{CallId, Ending, Note, Observer};
use super::tally::Tally;
use crate::engine::{Random, Wheel};
use crate::policy::{Next, Policy, RetryState, Stop};
use crate::protocol::{Class, EPOCH, Request, Response};
use crate::server::Server;
use crate::units::{Identity, Nanos};
use crate::workload::CallSource;

/// Two words, so that it travels in registers.
#[derive(Clone, Copy)]
struct WaitingCall {
    start: Nanos,
    /// Attempts in the high 32 bits, the call's number in the low 32.
    counts: u64,
}

impl WaitingCall {
    fn number(self) -> u32 {
        self.counts as u32
    }

    fn attempts(self) -> u32 {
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

/// Memory that is kept from one trial to the next.
#[derive(Default)]
pub(super) struct Buffers {
    wheel: Wheel<WaitingCall>,
    starts: Vec<Nanos>,
    network: Network,
}

/// Attempts in flight, with the time at which each arrives. All hops take as long, so these are in order.
#[derive(Default)]
struct Network {
    outbound: VecDeque<(Nanos, WaitingCall)>,
    returning: VecDeque<(Nanos, WaitingCall, Response)>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum ShortRun {
    Finished,
    /// With latency, the horizon came before the last call's end. Only the general loop accounts for that.
    CutOff,
}

struct ShortLoop<'a, 'b> {
    policy: &'a Policy,
    horizon: Nanos,
    /// Keyed by time alone, since every event is a retry.
    wheel: &'b mut Wheel<WaitingCall>,
    source: CallSource<'a>,
    server: Server<'a>,
    request: Request<'a>,
    random: Random,
    tally: &'b mut Tally,
    observer: Option<&'b mut (dyn Observer + 'a)>,
    guard: Guard<'a>,
    open_calls: u64,
    needs_owner: bool,
    wants_hints: bool,
}

pub(super) fn run(
    trial: Trial,
    buffers: &mut Buffers,
    values: &mut Vec<f64>,
) -> Result<ShortRun, Overrun> {
    let model = trial.model;
    let seed = trial.seed();
    let group = &model.groups[0];
    let node = &model.nodes[0];
    let layer = &model.layers[0];
    let guard = Guard::new(&trial);
    let mut ledger = Ledger::new(model, trial.observer);
    let (tally, observer) = ledger.main_parts();
    buffers.wheel.reset();
    let mut state = ShortLoop {
        policy: &layer.policy,
        horizon: model.horizon,
        wheel: &mut buffers.wheel,
        source: model.call_source(group, seed, mem::take(&mut buffers.starts)),
        server: Server::new(&node.settings, node.seed(seed), EPOCH),
        request: Request {
            who: Identity::default(),
            class: Class::default(),
            cost: &group.cost,
            expires: Nanos::NEVER,
        },
        random: layer.random(seed),
        guard,
        open_calls: 0,
        needs_owner: observer.is_some()
            || tally.tells_clients_apart()
            || node.settings.tells_clients_apart(),
        wants_hints: observer.is_some() || layer.wants_hints,
        tally,
        observer,
    };
    let hop = node.settings.latency.least();
    if hop.is_zero() {
        state.run_without_latency()?;
    } else if let ShortRun::CutOff = state.run_with_latency(hop, &mut buffers.network)? {
        return Ok(ShortRun::CutOff);
    }
    let totals = state.server.totals(state.tally.completion(), model.horizon);
    buffers.starts = state.source.into_buffer();
    ledger.finish([(totals, Nanos::ZERO)], values);
    Ok(ShortRun::Finished)
}

impl ShortLoop<'_, '_> {
    fn run_without_latency(&mut self) -> Result<(), Overrun> {
        let mut last_start = Nanos::NEVER;
        loop {
            let start = self.source.next_start();
            // While calls are starting together, their immediate retries wait for the rest.
            let retry = if start == last_start {
                None
            } else {
                self.wheel.pop_before(start.min(self.horizon).0 + 1)
            };
            let (now, mut call) = match retry {
                Some(retry) => (Nanos(retry.key), retry.event),
                None if start <= self.horizon => {
                    last_start = start;
                    (start, self.start_call(start))
                }
                None => return Ok(()),
            };
            self.send(now, &mut call, 0)?;
            let response = self.arrive(now, call);
            self.on_response(now, call, &response)?;
        }
    }

    /// Within an instant, answers come first, then arrivals, then retries, then new calls.
    fn run_with_latency(&mut self, hop: Nanos, network: &mut Network) -> Result<ShortRun, Overrun> {
        let Network {
            outbound,
            returning,
        } = network;
        outbound.clear();
        returning.clear();
        let end = Nanos(self.horizon.0 + 1);
        loop {
            let next_answer = returning.front().map_or(end, |(time, ..)| *time);
            let next_arrival = outbound.front().map_or(end, |(time, _)| *time);
            let next_hop = next_answer.min(next_arrival).min(end);
            let start = self.source.next_start();
            let (now, mut call) =
                if let Some(retry) = self.wheel.pop_before(next_hop.min(start + Nanos(1)).0) {
                    (Nanos(retry.key), retry.event)
                } else if start < next_hop {
                    (start, self.start_call(start))
                } else if next_hop == end {
                    let is_cut_off = self.tally.has_unfinished();
                    return Ok(if is_cut_off {
                        ShortRun::CutOff
                    } else {
                        ShortRun::Finished
                    });
                } else if next_answer <= next_arrival
                    && let Some((now, call, response)) = returning.pop_front()
                {
                    self.identify(call);
                    self.on_response(now, call, &response)?;
                    continue;
                } else {
                    let (now, call) = outbound.pop_front().expect("it holds the next hop");
                    returning.push_back((now + hop, call, self.arrive(now, call)));
                    continue;
                };
            self.send(now, &mut call, outbound.len() + returning.len())?;
            outbound.push_back((now + hop, call));
        }
    }

    #[inline(always)]
    fn start_call(&mut self, now: Nanos) -> WaitingCall {
        self.open_calls += 1;
        self.tally.call_started(now);
        WaitingCall {
            start: now,
            counts: self.source.take().into(),
        }
    }

    #[inline(always)]
    fn send(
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
    fn arrive(&mut self, now: Nanos, call: WaitingCall) -> Response {
        self.tally.arrived(now, call.attempts() > 1);
        self.identify(call);
        self.server
            .answer_at_once(now, &self.request, self.wants_hints)
    }

    /// Makes the request this call's, if anything tells clients apart.
    #[inline(always)]
    fn identify(&mut self, call: WaitingCall) {
        if self.needs_owner {
            self.request.who = self.source.owner(call.number());
        }
    }

    #[inline(always)]
    fn on_response(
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
                self.policy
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
            };
            observer.note(now, note);
        }
        match next {
            Some(Next::Wait(wait, _)) if now + wait <= self.horizon => {
                if wait.is_zero() {
                    self.guard.immediate_retry(now)?;
                }
                self.wheel.push((now + wait).0, call);
            }
            Some(Next::Wait(..)) => self.end(self.horizon, call, Ending::Unfinished, None),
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
