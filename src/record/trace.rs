//! One trial, attempt by attempt.

use std::io;

use serde::Serialize;

use super::timeline::Outcome;
use crate::engine::Handle;
use crate::error::{Error, Result};
use crate::metrics::{Metric, Section};
use crate::policy::{Next, Stop};
use crate::protocol::{Response, Wire};
use crate::run::Runner;
use crate::scenario::{Plan, Scenario};
use crate::trial::{
    AttemptDetail, CallId, ConnectionProgress, ConnectionUse, Ending, Model, Note, Observer,
    Workspace, stopped,
};
use crate::units::{Keyed, Nanos, Unit};

/// What has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Traced {
    /// A request.
    Attempt,
    /// An attempt that was a whole call of an inner policy.
    Wrapped,
    /// A call.
    Call,
}

/// The end of one attempt or call.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TraceEvent {
    /// When it ended.
    pub time_s: f64,
    /// What has ended.
    pub event: Traced,
    /// Whose it is: `workload`, `background.NAME`, or a server and the service that it calls.
    pub caller: String,
    /// How many policies wrap this one.
    pub layer: u8,
    /// The number of the group's call that it is, or serves.
    pub call: u32,
    /// The client that made it.
    pub client: u32,
    /// For an attempt: its number within its call, from 1.
    pub attempt: Option<u32>,
    /// When the attempt was sent, or the call began.
    pub start_s: f64,
    /// An attempt's status, or how a call ended.
    pub answer: String,
    /// Why the server answered so.
    pub reason: &'static str,
    /// The headers and body fields that speak of waiting.
    pub hints: String,
    /// How long the call now waits, if it retries.
    pub wait_s: Option<f64>,
    /// Where that wait comes from, or why the call gives up.
    pub why: String,
    /// The limit that rejected the attempt.
    pub limit: Option<String>,
    /// The key that an attempt used, numbered within its group.
    pub key: Option<u32>,
    /// An attempt's cost in each unit but `requests`, such as `tokens=1200`.
    pub cost: String,
    /// How long an attempt waited before it was sent, for its policy's pacers, semaphore and the like.
    pub in_line_s: Option<f64>,
    /// How long an attempt was in the server's queue, while its client waited.
    pub queued_s: Option<f64>,
    /// For an attempt that needs a connection: `new` or `reused`; or if it got none, `waiting` in its pool's line or `connecting`.
    pub connection: Option<&'static str>,
    /// How long it waited for that connection.
    pub connection_wait_s: Option<f64>,
    /// The replica that the connection leads to.
    pub replica: Option<u16>,
    /// Whether a server made it, to a service that it depends on.
    #[serde(skip)]
    pub(crate) is_from_a_server: bool,
    /// How an attempt ended.
    #[serde(skip)]
    pub(crate) outcome: Option<Outcome>,
    #[serde(skip)]
    pub(crate) has_several_keys: bool,
    /// Whether the workload made it to the server, which needs no label.
    #[serde(skip)]
    pub(crate) is_workload: bool,
}

/// The figures of a traced trial.
#[derive(Debug)]
pub struct TracedTrial {
    pub(crate) number: u64,
    model: Model,
    values: Vec<f64>,
}

impl TracedTrial {
    /// One of the workload's metrics; `None` if this trial does not have it.
    pub fn get(&self, metric: Metric) -> Option<f64> {
        Some(self.values[self.model.place(metric)?]).filter(|value| !value.is_nan())
    }
}

/// See [`Scenario::trace`].
pub(crate) fn trace(
    scenario: &Scenario,
    trial: u64,
    call: Option<u32>,
    runner: &Runner,
    mut on_event: impl FnMut(&TraceEvent) -> io::Result<()>,
) -> Result<TracedTrial> {
    let plan = Plan::new(scenario)?;
    let point = plan.points()?.swap_remove(0);
    let document = plan.at(&point)?;
    let policy = &document.compare[0];
    let model = plan.model(&document, &point, policy)?;
    let calls = call.map_or(TracedCalls::All, TracedCalls::Only);
    let mut tracer = Tracer::new(&model, calls, &mut on_event);
    let mut values = Vec::new();
    let outcome = Workspace::default().run(
        runner.trial(&model, trial).observed_by(&mut tracer),
        &mut values,
    );
    if let Some(error) = tracer.failure {
        return Err(Error::output(error));
    }
    outcome.map_err(|overrun| stopped(&format!("policy `{policy}`"), overrun))?;
    let has_events = tracer.has_events;
    let traced = TracedTrial {
        number: trial,
        model,
        values,
    };
    if let Some(call) = call.filter(|_| !has_events) {
        let calls = traced.get(Metric::Calls).unwrap_or_default();
        return Err(Error::new(format!(
            "call {call} never starts; this trial has {calls} calls, numbered from 0"
        )));
    }
    Ok(traced)
}

/// An attempt's time in a server's queue.
#[derive(Clone, Copy)]
struct QueueStay {
    attempt: Handle,
    joined: Nanos,
    left: Option<Nanos>,
}

#[derive(Clone, Copy)]
pub(super) enum TracedCalls {
    All,
    /// The workload's call of this number.
    Only(u32),
    /// The workload's calls whose numbers are multiples of this.
    Every(u32),
}

pub(super) struct Tracer<'a> {
    model: &'a Model,
    /// One for each node.
    wires: Vec<Wire>,
    calls: TracedCalls,
    on_event: &'a mut dyn FnMut(&TraceEvent) -> io::Result<()>,
    /// By the index of an attempt's handle.
    stays: Keyed<Option<QueueStay>>,
    /// Of the attempt whose note comes next.
    connection: Option<ConnectionUse>,
    has_events: bool,
    failure: Option<io::Error>,
}

impl<'a> Tracer<'a> {
    pub fn new(
        model: &'a Model,
        calls: TracedCalls,
        on_event: &'a mut dyn FnMut(&TraceEvent) -> io::Result<()>,
    ) -> Self {
        Self {
            model,
            wires: model.nodes.iter().map(|node| node.rules.wire()).collect(),
            calls,
            on_event,
            stays: Keyed::default(),
            connection: None,
            has_events: false,
            failure: None,
        }
    }

    fn wants(&self, call: CallId) -> bool {
        let is_traced = match self.calls {
            TracedCalls::All => true,
            TracedCalls::Only(number) => call.group == 0 && call.number == number,
            TracedCalls::Every(stride) => call.group == 0 && call.number.is_multiple_of(stride),
        };
        is_traced && self.failure.is_none()
    }

    /// The event of a call, with nothing yet said of how it ended.
    fn event(&self, now: Nanos, call: CallId, client: u32, start: Nanos) -> TraceEvent {
        let layer = &self.model.layers[usize::from(call.layer)];
        TraceEvent {
            time_s: now.as_secs(),
            event: Traced::Call,
            caller: layer.caller.clone(),
            layer: layer.depth,
            call: call.number,
            client,
            attempt: None,
            start_s: start.as_secs(),
            answer: String::new(),
            reason: "",
            hints: String::new(),
            wait_s: None,
            why: String::new(),
            limit: None,
            key: None,
            cost: String::new(),
            in_line_s: None,
            queued_s: None,
            connection: None,
            connection_wait_s: None,
            replica: None,
            outcome: None,
            is_from_a_server: layer.calling_node.is_some(),
            has_several_keys: matches!(layer.section, Section::Group(group) if self.model.groups[group].workload.keys.0 > 1),
            is_workload: layer.section == Section::MAIN
                && layer.node == 0
                && layer.member.is_none(),
        }
    }

    fn describe_attempt(
        &self,
        event: &mut TraceEvent,
        call: CallId,
        response: Option<&Response>,
        next: Option<Next>,
    ) {
        let layer = &self.model.layers[usize::from(call.layer)];
        event.event = if layer.wraps_next {
            Traced::Wrapped
        } else {
            Traced::Attempt
        };
        event.answer = "none".into();
        event.outcome = Some(Outcome::of(response));
        if let Some(response) = response {
            event.answer = response.status().to_string();
            event.reason = response.reason().name();
            let origin = response.head.origin();
            event.hints = hints(&self.wires[origin], response);
            event.limit = response
                .head
                .limit()
                .map(|limit| self.model.limit_name(origin, limit).to_owned());
        }
        match next {
            Some(Next::Wait(wait, why)) => {
                event.wait_s = Some(wait.as_secs());
                event.why = why.describe();
            }
            Some(Next::GiveUp(stop)) => event.why = stop.describe().into(),
            None => {}
        }
    }

    fn add_detail(&mut self, now: Nanos, event: &mut TraceEvent, detail: &AttemptDetail) {
        let units = (0..).map(Unit).zip(&self.model.units).skip(1);
        let costs: Vec<_> = units
            .map(|(unit, name)| format!("{name}={}", detail.cost.of(unit)))
            .collect();
        let stay = detail
            .handle
            .and_then(|attempt| self.stay_of(attempt).copied());
        let queued = stay.map_or(Nanos::ZERO, |stay| stay.left.unwrap_or(now) - stay.joined);
        event.key = Some(detail.key);
        event.cost = costs.join("; ");
        event.in_line_s = Some(detail.in_line.as_secs());
        event.queued_s = Some(queued.as_secs());
    }

    fn stay_of(&mut self, attempt: Handle) -> Option<&mut QueueStay> {
        let stay = self.stays.get(attempt.index(), || None).as_mut();
        stay.filter(|stay| stay.attempt == attempt)
    }

    fn on_queue(&mut self, now: Nanos, attempt: Handle, has_joined: bool) {
        if has_joined {
            *self.stays.get(attempt.index(), || None) = Some(QueueStay {
                attempt,
                joined: now,
                left: None,
            });
        } else if let Some(stay) = self.stay_of(attempt) {
            stay.left.get_or_insert(now);
        }
    }
}

impl Observer for Tracer<'_> {
    fn note(&mut self, now: Nanos, note: Note) {
        let connection = self.connection.take();
        let event = match note {
            Note::Connection(usage) => {
                self.connection = Some(usage);
                return;
            }
            Note::Attempt {
                call,
                client,
                ordinal,
                sent,
                response,
                next,
                detail: Some(detail),
            } if self.wants(call) => {
                let mut event = self.event(now, call, client, sent);
                event.attempt = Some(ordinal);
                self.describe_attempt(&mut event, call, response, next);
                self.add_detail(now, &mut event, &detail);
                if let Some(usage) = connection {
                    add_connection(&mut event, usage);
                }
                event
            }
            Note::Call {
                call,
                client,
                started,
                ending,
                stop,
            } if self.wants(call) => {
                let answer = match ending {
                    Ending::Succeeded => "succeeded",
                    Ending::GaveUp => "gave up",
                    Ending::Unfinished => "unfinished",
                };
                TraceEvent {
                    answer: answer.into(),
                    why: stop.map_or("", Stop::describe).into(),
                    ..self.event(now, call, client, started)
                }
            }
            Note::Queue {
                attempt,
                has_joined,
                ..
            } => {
                self.on_queue(now, attempt, has_joined);
                return;
            }
            _ => return,
        };
        self.has_events = true;
        self.failure = (self.on_event)(&event).err();
    }
}

fn add_connection(event: &mut TraceEvent, usage: ConnectionUse) {
    event.connection_wait_s = Some(usage.waited.as_secs());
    event.connection = Some(match usage.progress {
        ConnectionProgress::InLine => "waiting",
        ConnectionProgress::Connecting => "connecting",
        ConnectionProgress::Sent { replica, is_new } => {
            event.replica = Some(replica);
            if is_new { "new" } else { "reused" }
        }
    });
}

fn hints(wire: &Wire, response: &Response) -> String {
    let headers = wire
        .headers(response)
        .into_iter()
        .map(|(name, value)| format!("{name}: {value}"));
    let body = wire
        .body_fields(response)
        .into_iter()
        .map(|(name, value)| format!("body {name}: {value}"));
    headers.chain(body).collect::<Vec<_>>().join("; ")
}
