//! OTLP's JSON, as the collector's file exporter, Tempo and Jaeger's third API write it.

use serde::Deserialize;

use super::attributes::{Attributes, Text};
use super::span::{Span, SpanKind, SpanWithNames, Spans, id_of};
use crate::units::Nanos;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ResourceSpans {
    resource: Resource,
    #[serde(alias = "scope_spans", alias = "instrumentationLibrarySpans")]
    scope_spans: Vec<ScopeSpans>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    attributes: Attributes,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ScopeSpans {
    spans: Vec<ParsedSpan>,
}

#[derive(Deserialize)]
#[serde(try_from = "OtelSpan")]
struct ParsedSpan(SpanWithNames);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OtelSpan {
    #[serde(alias = "trace_id")]
    trace_id: Text,
    #[serde(alias = "span_id")]
    span_id: Text,
    #[serde(alias = "parent_span_id")]
    parent_span_id: Text,
    name: Text,
    kind: Text,
    #[serde(alias = "start_time_unix_nano")]
    start_time_unix_nano: Text,
    #[serde(alias = "end_time_unix_nano")]
    end_time_unix_nano: Text,
    attributes: Attributes,
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: Text,
}

impl TryFrom<OtelSpan> for ParsedSpan {
    type Error = &'static str;

    fn try_from(own: OtelSpan) -> Result<Self, Self::Error> {
        let time = |text: &Text| {
            let nanos = text.0.parse().ok().filter(|nanos| *nanos > 0);
            nanos
                .map(Nanos)
                .ok_or("a span needs whole numbers in `startTimeUnixNano` and `endTimeUnixNano`")
        };
        let span = Span {
            trace: id_of(&own.trace_id.0).ok_or("a span has no `traceId`")?,
            id: id_of(&own.span_id.0).ok_or("a span has no `spanId`")?,
            parent: id_of(&own.parent_span_id.0),
            start: time(&own.start_time_unix_nano)?,
            end: time(&own.end_time_unix_nano)?,
            kind: match own.kind.0.as_str() {
                "2" | "SPAN_KIND_SERVER" => SpanKind::Server,
                "3" | "SPAN_KIND_CLIENT" => SpanKind::Client,
                "4" | "5" | "SPAN_KIND_PRODUCER" | "SPAN_KIND_CONSUMER" => SpanKind::Detached,
                _ => SpanKind::Internal,
            },
            failed: own
                .status
                .is_some_and(|status| matches!(status.code.0.as_str(), "2" | "STATUS_CODE_ERROR")),
            ..Span::default()
        };
        Ok(Self(own.attributes.complete(span, &own.name.0)))
    }
}

impl ResourceSpans {
    pub fn add_to(self, spans: &mut Spans) {
        let process = self.resource.attributes.process();
        for ParsedSpan(span) in self.scope_spans.into_iter().flat_map(|scope| scope.spans) {
            spans.add(&process, span);
        }
    }
}
