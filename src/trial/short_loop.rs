//! The short loop for a model in which every attempt is answered at once and calls share nothing.
//!
//! A waiting call is then just an entry in the queue, with no record elsewhere to look up. It uses
//! the same server, policy and tally as [`super::world`], and a test holds the two to equal results.

use super::guard::Guard;
use super::{CallId, Ending, Model, Note, Observer, Overrun, Section, Tally};
use crate::engine::{Queue, Random, Seed, Turn};
use crate::policy::{Next, Policy, RetryState, Stop};
use crate::protocol::{EPOCH, Request};
use crate::server::Server;
use crate::units::{Identity, Nanos};
use crate::workload::CallSource;

/// Two words, so that it travels in registers.
#[derive(Clone, Copy)]
struct Call {
    start: Nanos,
    /// Its attempts so far, above its number.
    counts: u64,
}

#[derive(Default)]
pub(super) struct Storage {
    queue: Queue<Call>,
    wave: Vec<Nanos>,
}

struct Loop<'a, 's> {
    policy: &'a Policy,
    horizon: Nanos,
    queue: &'s mut Queue<Call>,
    source: CallSource<'a>,
    server: Server<'a>,
    request: Request,
    random: Random,
    tally: Tally,
    guard: Guard,
    open: u64,
    needs_owner: bool,
    wants_hints: bool,
    observer: Option<Box<dyn Observer + 'a>>,
}

pub(super) fn run<'a>(
    model: &'a Model,
    trial: u64,
    storage: &mut Storage,
    observer: Option<Box<dyn Observer + 'a>>,
    values: &mut Vec<f64>,
) -> Result<(), Overrun> {
    let group = &model.groups[0];
    let node = &model.nodes[0];
    let layer = &model.layers[0];
    let seed = Seed::new(model.seed, trial);
    let tally = Tally::new(model, Section::MAIN);
    storage.queue.reset();
    let mut state = Loop {
        policy: &layer.policy,
        horizon: model.horizon,
        queue: &mut storage.queue,
        source: CallSource::new(
            &group.workload,
            group.seed(seed),
            std::mem::take(&mut storage.wave),
        ),
        server: Server::new(&node.settings, node.seed(seed), EPOCH),
        request: Request {
            who: Identity::default(),
            cost: group.cost,
            expires: Nanos::NEVER,
        },
        random: layer.seed(seed).stream(0),
        guard: Guard::new(model),
        open: 0,
        needs_owner: observer.is_some()
            || tally.tells_clients_apart()
            || node.settings.tells_clients_apart(),
        wants_hints: observer.is_some() || layer.wants_hints,
        tally,
        observer,
    };
    state.run()?;
    let Loop {
        mut tally,
        server,
        source,
        ..
    } = state;
    tally.server = server.totals(tally.completion(), model.horizon);
    tally.close();
    values.extend(
        model
            .columns
            .iter()
            .map(|column| tally.value(column.metric)),
    );
    storage.wave = source.into_buffer();
    Ok(())
}

impl Loop<'_, '_> {
    fn run(&mut self) -> Result<(), Overrun> {
        // While calls are starting together, their immediate retries wait for the rest.
        let mut starting = Nanos::NEVER;
        loop {
            let start = self.source.next_start();
            let retry = if start == starting {
                None
            } else {
                self.queue.pop_through(start.min(self.horizon), Turn::Last)
            };
            let (now, call) = match retry {
                Some(retry) => retry,
                None if start <= self.horizon => {
                    starting = start;
                    self.open += 1;
                    self.tally.call_started(start);
                    (
                        start,
                        Call {
                            start,
                            counts: self.source.take().into(),
                        },
                    )
                }
                None => return Ok(()),
            };
            self.attempt(now, call)?;
        }
    }

    #[inline(always)]
    fn attempt(&mut self, now: Nanos, mut call: Call) -> Result<(), Overrun> {
        self.guard.attempt(now, self.open)?;
        self.tally.sent(now);
        self.tally.arrived(now, call.attempts() > 0);
        if self.needs_owner {
            self.request.who = self.source.owner(call.number());
        }
        let response = self
            .server
            .answer_at_once(now, &self.request, self.wants_hints);
        self.tally.answered(Some(&response));
        let mut progress = RetryState {
            attempts: call.attempts() + 1,
            steps: call.attempts(),
            memory: 0.0,
        };
        call.counts += 1 << 32;
        let next = (!response.succeeded()).then(|| {
            self.policy
                .decide(now, call.start, &response, &mut progress, &mut self.random)
        });
        if let Some(observer) = &mut self.observer {
            let client = self.request.who.client;
            let ordinal = call.attempts();
            observer.note(
                now,
                Note::Attempt {
                    call: call.id(),
                    client,
                    ordinal,
                    sent: now,
                    response: Some(&response),
                    next,
                },
            );
        }
        match next {
            Some(Next::Wait(wait, _)) if now + wait <= self.horizon => {
                if wait.is_zero() {
                    self.guard.immediate_retry(now)?;
                }
                self.queue.push(now + wait, Turn::Last, call);
            }
            Some(Next::Wait(..)) => self.end(self.horizon, call, Ending::Unfinished, None),
            Some(Next::GiveUp(stop)) => self.end(now, call, Ending::GaveUp, Some(stop)),
            None => self.end(now, call, Ending::Succeeded, None),
        }
        Ok(())
    }

    #[inline]
    fn end(&mut self, now: Nanos, call: Call, ending: Ending, stop: Option<Stop>) {
        let client = self.request.who.client;
        self.open -= 1;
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

impl Call {
    fn number(self) -> u32 {
        self.counts as u32
    }

    fn attempts(self) -> u32 {
        (self.counts >> 32) as u32
    }

    fn id(self) -> CallId {
        CallId {
            group: 0,
            layer: 0,
            number: self.number(),
        }
    }
}
