//! The JSON that Jaeger's page downloads, and that `/api/traces` returns.

use std::collections::HashMap;

use serde::Deserialize;

use super::attributes::{Attributes, Text};
use super::span::{Process, Span, SpanKind, SpanWithNames, Spans, hash, id_of};
use crate::units::Nanos;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Trace {
    pub spans: Vec<ParsedSpan>,
    pub processes: Processes,
}

/// By the hashes of their ids.
#[derive(Default, Deserialize)]
#[serde(from = "HashMap<String, JaegerProcess>")]
pub(super) struct Processes(Vec<(u64, Process)>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JaegerProcess {
    service_name: Option<String>,
    tags: Attributes,
}

/// A span, and the hash of its process's id.
#[derive(Deserialize)]
#[serde(try_from = "JaegerSpan")]
pub(super) struct ParsedSpan(SpanWithNames, u64);

/// Times are in microseconds.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JaegerSpan {
    #[serde(rename = "traceID")]
    trace_id: Text,
    #[serde(rename = "spanID")]
    span_id: Text,
    #[serde(rename = "processID")]
    process_id: Text,
    start_time: u64,
    duration: u64,
    #[serde(default)]
    operation_name: Text,
    references: Option<Vec<Reference>>,
    #[serde(default)]
    tags: Attributes,
}

#[derive(Deserialize)]
struct Reference {
    #[serde(rename = "refType")]
    kind: Text,
    #[serde(rename = "spanID")]
    span_id: Text,
}

impl From<HashMap<String, JaegerProcess>> for Processes {
    fn from(all: HashMap<String, JaegerProcess>) -> Self {
        let trimmed = |(id, own): (String, JaegerProcess)| {
            (
                hash(id),
                Process {
                    service: own.service_name,
                    ..own.tags.process()
                },
            )
        };
        Self(all.into_iter().map(trimmed).collect())
    }
}

impl TryFrom<JaegerSpan> for ParsedSpan {
    type Error = &'static str;

    fn try_from(own: JaegerSpan) -> Result<Self, Self::Error> {
        let references = own.references.unwrap_or_default();
        let parent = references.iter().find(|own| own.kind.0 == "CHILD_OF");
        let start = Nanos(1000).times(own.start_time);
        let span = Span {
            trace: id_of(&own.trace_id.0).ok_or("a span has no `traceID`")?,
            id: id_of(&own.span_id.0).ok_or("a span has no `spanID`")?,
            parent: parent.and_then(|parent| id_of(&parent.span_id.0)),
            start,
            end: start + Nanos(1000).times(own.duration),
            kind: match own.tags.get(&["span.kind"]) {
                Some("server") => SpanKind::Server,
                Some("client") => SpanKind::Client,
                Some("producer" | "consumer") => SpanKind::Detached,
                // It only follows from another span.
                _ if parent.is_none() && !references.is_empty() => SpanKind::Detached,
                _ => SpanKind::Internal,
            },
            failed: matches!(
                own.tags.get(&["error", "otel.status_code"]),
                Some("true" | "ERROR")
            ),
            ..Span::default()
        };
        Ok(Self(
            own.tags.complete(span, &own.operation_name.0),
            hash(own.process_id.0),
        ))
    }
}

impl Trace {
    pub fn add_to(self, spans: &mut Spans) {
        let unknown = Process::default();
        for ParsedSpan(span, id) in self.spans {
            let process = self.processes.0.iter().find(|(own, _)| *own == id);
            spans.add(process.map_or(&unknown, |(_, process)| process), span);
        }
    }
}
