//! One trial, attempt by attempt, written as it runs.

use std::io::{self, Write};

use serde::Serialize;

use super::csv::{as_text, io_error};
use super::figures::plain;
use crate::error::{Error, Result};
use crate::policy::Next;
use crate::protocol::{Response, Wire};
use crate::trial::{CallId, Ending, Metric, Model, Note, Observer, Trial, Workspace};
use crate::units::Nanos;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    Text,
    Csv,
    JsonLines,
}

#[derive(Default, Serialize)]
struct Event {
    time_s: f64,
    /// `attempt` for a request, `wrapped` for an attempt that was a whole call of an inner policy, or `call`.
    event: &'static str,
    caller: String,
    /// How many policies wrap this one.
    layer: u8,
    call: u32,
    client: u32,
    attempt: Option<u32>,
    /// When the attempt was sent, or the call began.
    start_s: f64,
    answer: String,
    reason: &'static str,
    hints: String,
    wait_s: Option<f64>,
    why: String,
}

struct Tracer<'a, W: Write> {
    model: &'a Model,
    wires: Vec<Wire>,
    only: Option<u32>,
    style: Style,
    out: &'a mut W,
    lines: u64,
    failure: Option<io::Error>,
}

/// Traces `trial`, or only the workload's call numbered `only`.
pub(crate) fn write(
    model: &Model,
    trial: u64,
    only: Option<u32>,
    style: Style,
    out: &mut impl Write,
) -> Result {
    let wires = model
        .nodes
        .iter()
        .map(|node| node.settings.wire())
        .collect();
    let mut tracer = Tracer {
        model,
        wires,
        only,
        style,
        out,
        lines: 0,
        failure: None,
    };
    let mut values = Vec::new();
    let outcome = Workspace::default().run(
        Trial::new(model, trial).observed_by(&mut tracer),
        &mut values,
    );
    tracer.failure.map_or(Ok(()), Err).map_err(Error::output)?;
    outcome.map_err(|overrun| Error::new(overrun.to_string()))?;
    let value = |metric| values[model.place(metric).expect("every model has it")];
    if let Some(call) = only.filter(|_| tracer.lines == 0) {
        return Err(Error::new(format!(
            "call {call} never starts; this trial has {} calls, numbered from 0",
            value(Metric::Calls)
        )));
    }
    if style == Style::Text {
        let totals = [
            Metric::Calls,
            Metric::Attempts,
            Metric::Rejected,
            Metric::Lost,
            Metric::Completion,
        ]
        .map(|metric| format!("{metric} {}", value(metric)));
        writeln!(out, "trial {trial}: {}", totals.join(", ")).map_err(Error::output)?;
    }
    Ok(())
}

impl<W: Write> Tracer<'_, W> {
    fn event(&self, now: Nanos, call: CallId, client: u32, start: Nanos) -> Event {
        let layer = &self.model.layers[usize::from(call.layer)];
        let caller = layer.caller.clone();
        let call = call.number;
        Event {
            time_s: now.as_secs(),
            caller,
            layer: layer.depth,
            call,
            client,
            start_s: start.as_secs(),
            ..Event::default()
        }
    }

    fn hints(&self, layer: usize, response: &Response) -> String {
        let node = self.model.layers[layer].node;
        let headers = self.wires[node]
            .headers(response)
            .into_iter()
            .map(|(name, value)| format!("{name}: {value}"));
        let body = self.wires[node]
            .body_fields(response)
            .into_iter()
            .map(|(name, value)| format!("body {name}: {value}"));
        headers.chain(body).collect::<Vec<_>>().join("; ")
    }

    fn emit(&mut self, event: Event) -> io::Result<()> {
        self.lines += 1;
        match self.style {
            Style::JsonLines => writeln!(self.out, "{}", serde_json::to_string(&event)?),
            Style::Csv => {
                let mut line = csv::WriterBuilder::new()
                    .has_headers(self.lines == 1)
                    .buffer_capacity(256)
                    .from_writer(Vec::new());
                line.serialize(Event {
                    caller: as_text(&event.caller),
                    ..event
                })
                .map_err(io_error)?;
                self.out
                    .write_all(&line.into_inner().map_err(csv::IntoInnerError::into_error)?)
            }
            Style::Text => writeln!(self.out, "{}", plain(&text(&event))),
        }
    }
}

fn text(event: &Event) -> String {
    let Event {
        time_s,
        caller,
        call,
        answer,
        hints,
        why,
        ..
    } = event;
    let part = |before: &str, text: &str, after: &str| {
        if text.is_empty() {
            String::new()
        } else {
            format!("{before}{text}{after}")
        }
    };
    let whose = if caller == "workload" {
        String::new()
    } else {
        format!("[{caller}] ")
    };
    let start = format!(
        "{time_s:10.3} s  call {call:<4} {}{whose}",
        "  ".repeat(event.layer.into())
    );
    let Some(attempt) = event.attempt else {
        return format!(
            "{start}{answer} after {:.3} s{}",
            time_s - event.start_s,
            part(": ", why, "")
        );
    };
    let next = event.wait_s.map_or_else(
        || part(" → stop: ", why, ""),
        |wait| format!(" → wait {wait:.3} s ({why})"),
    );
    let outer = if event.event == "wrapped" {
        "outer "
    } else {
        ""
    };
    format!(
        "{start}{outer}attempt {attempt}: {answer}{}{next}",
        part(" [", hints, "]")
    )
}

impl<W: Write> Observer for Tracer<'_, W> {
    fn note(&mut self, now: Nanos, note: Note) {
        let wanted = |call: CallId| {
            self.failure.is_none()
                && self
                    .only
                    .is_none_or(|only| call.group == 0 && call.number == only)
        };
        let event = match note {
            Note::Attempt {
                call,
                client,
                ordinal,
                sent,
                response,
                next,
            } if wanted(call) => {
                let layer = usize::from(call.layer);
                let (wait_s, why) = match next {
                    Some(Next::Wait(wait, why)) => (Some(wait.as_secs()), why.describe()),
                    Some(Next::GiveUp(stop)) => (None, stop.describe().to_owned()),
                    None => (None, String::new()),
                };
                Event {
                    event: if !self.model.layers[layer].wraps_next {
                        "attempt"
                    } else {
                        "wrapped"
                    },
                    attempt: Some(ordinal),
                    answer: response
                        .map_or("none".into(), |response| response.status().to_string()),
                    reason: response.map_or("", |response| response.reason().name()),
                    hints: response.map_or(String::new(), |response| self.hints(layer, response)),
                    wait_s,
                    why,
                    ..self.event(now, call, client, sent)
                }
            }
            Note::Call {
                call,
                client,
                started,
                ending,
                stop,
            } if wanted(call) => {
                let answer = match ending {
                    Ending::Succeeded => "succeeded",
                    Ending::GaveUp => "gave up",
                    Ending::Unfinished => "unfinished",
                };
                let why = stop.map_or("", |stop| stop.describe()).to_owned();
                Event {
                    event: "call",
                    answer: answer.into(),
                    why,
                    ..self.event(now, call, client, started)
                }
            }
            _ => return,
        };
        self.failure = self.emit(event).err();
    }
}
