//! Distributed traces, in OpenTelemetry's JSON or Jaeger's. Each span is cut down to a few numbers as it is read.

mod attributes;
mod files;
mod jaeger;
mod otel;
mod span;

pub(crate) use span::{Name, Span, SpanKind, Spans};
