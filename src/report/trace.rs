//! A trace as lines of text.

use std::io::{self, Write};

use super::csv::{as_text, io_error};
use super::figures::plain;
use super::json::Escaping;
use crate::metrics::Metric;
use crate::record::{TraceEvent, Traced, TracedTrial};

const TOTALS: [Metric; 5] = [
    Metric::Calls,
    Metric::Attempts,
    Metric::Rejected,
    Metric::Lost,
    Metric::Completion,
];

/// A way to write a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TraceFormat {
    /// For people, with the trial's totals at the end.
    Text,
    /// A header, and a record for each event.
    Csv,
    /// An object for each event.
    JsonLines,
}

/// Writes the events of a trace as they come.
#[derive(Debug)]
pub struct TraceWriter<W> {
    out: W,
    format: TraceFormat,
    has_begun: bool,
}

impl<W: Write> TraceWriter<W> {
    /// It writes a line at a time, so `out` should be buffered.
    pub fn new(out: W, format: TraceFormat) -> Self {
        Self {
            out,
            format,
            has_begun: false,
        }
    }

    /// Writes one line.
    pub fn write(&mut self, event: &TraceEvent) -> io::Result<()> {
        let is_first = !self.has_begun;
        self.has_begun = true;
        match self.format {
            TraceFormat::Text => writeln!(self.out, "{}", plain(&text(event))),
            TraceFormat::Csv => self.out.write_all(&csv_record(event, is_first)?),
            TraceFormat::JsonLines => {
                serde_json::to_writer(Escaping(&mut self.out), event)?;
                writeln!(self.out)
            }
        }
    }

    /// Ends the trace.
    pub fn finish(mut self, trial: &TracedTrial) -> io::Result<()> {
        if self.format == TraceFormat::Text {
            let totals =
                TOTALS.map(|metric| format!("{metric} {}", trial.get(metric).unwrap_or(f64::NAN)));
            writeln!(self.out, "trial {}: {}", trial.number, totals.join(", "))?;
        }
        self.out.flush()
    }
}

fn csv_record(event: &TraceEvent, with_header: bool) -> io::Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new()
        .has_headers(with_header)
        .buffer_capacity(256)
        .from_writer(Vec::new());
    let mut event = event.clone();
    event.caller = as_text(&event.caller);
    event.cost = as_text(&event.cost);
    event.hints = as_text(&event.hints);
    event.limit = event.limit.as_deref().map(as_text);
    writer.serialize(event).map_err(io_error)?;
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}

fn text(event: &TraceEvent) -> String {
    let TraceEvent {
        time_s,
        call,
        answer,
        hints,
        why,
        ..
    } = event;
    let indent = "  ".repeat(event.layer.into());
    let mut line = format!("{time_s:10.3} s  call {call:<4} {indent}");
    if !event.is_workload {
        line += &format!("[{}] ", event.caller);
    }
    let Some(attempt) = event.attempt else {
        line += &format!("{answer} after {:.3} s", time_s - event.start_s);
        return if why.is_empty() {
            line
        } else {
            format!("{line}: {why}")
        };
    };
    if event.event == Traced::Wrapped {
        line += "outer ";
    }
    line += &format!("attempt {attempt}{}: {answer}", circumstances(event));
    if let Some(limit) = &event.limit {
        line += &format!(" from limit `{limit}`");
    }
    if !hints.is_empty() {
        line += &format!(" [{hints}]");
    }
    if let Some(wait) = event.wait_s {
        line += &format!(" → wait {wait:.3} s ({why})");
    } else if !why.is_empty() {
        line += &format!(" → stop: {why}");
    }
    line
}

/// Such as " (key 2, tokens=1200, 0.300 s in line)", with only what there is to tell.
fn circumstances(event: &TraceEvent) -> String {
    let mut parts = Vec::new();
    if let Some(key) = event.key.filter(|_| event.has_several_keys) {
        parts.push(format!("key {key}"));
    }
    if !event.cost.is_empty() {
        parts.push(event.cost.clone());
    }
    for (seconds, place) in [(event.in_line_s, "in line"), (event.queued_s, "queued")] {
        if let Some(seconds) = seconds.filter(|seconds| *seconds > 0.0) {
            parts.push(format!("{seconds:.3} s {place}"));
        }
    }
    if let (Some(connection), Some(waited)) = (event.connection, event.connection_wait_s) {
        parts.push(match event.replica {
            Some(replica) if waited > 0.0 => {
                format!("{connection} connection to replica {replica} after {waited:.3} s")
            }
            Some(replica) => format!("{connection} connection to replica {replica}"),
            None => format!("no connection after {waited:.3} s of {connection}"),
        });
    }
    if parts.is_empty() {
        String::new()
    } else {
        format!(" ({})", parts.join(", "))
    }
}
