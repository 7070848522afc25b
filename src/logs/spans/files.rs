//! A file of traces: one JSON document, or one on each line.

use std::io::BufReader;

use serde::Deserialize;

use super::span::Spans;
use super::{jaeger, otel};
use crate::logs::reader::{Source, text_of};

const MOST_SPANS: usize = 50_000_000;

/// It has the keys of both formats, so that a file is read only once.
#[derive(Default, Deserialize)]
#[serde(
    default,
    rename_all = "camelCase",
    expecting = "a JSON object with `resourceSpans` or `data`"
)]
struct Document {
    #[serde(alias = "resource_spans", alias = "batches")]
    resource_spans: Vec<otel::ResourceSpans>,
    #[serde(alias = "trace")]
    result: Option<Box<Document>>,
    data: Option<Vec<jaeger::Trace>>,
    spans: Vec<jaeger::ParsedSpan>,
    processes: jaeger::Processes,
}

impl Document {
    fn add_to(self, spans: &mut Spans) {
        for resource in self.resource_spans {
            resource.add_to(spans);
        }
        let lone = jaeger::Trace {
            spans: self.spans,
            processes: self.processes,
        };
        for trace in self.data.into_iter().flatten().chain([lone]) {
            trace.add_to(spans);
        }
        if let Some(inner) = self.result {
            inner.add_to(spans);
        }
    }
}

impl Spans {
    /// Adds the spans of one file.
    pub fn read(&mut self, source: &Source) -> Result<(), String> {
        let label = source.label();
        let text = source.open().and_then(text_of);
        let text = text.map_err(|error| format!("cannot read {label}: {error}"))?;
        let documents =
            serde_json::Deserializer::from_reader(BufReader::with_capacity(1 << 16, text));
        for document in documents.into_iter::<Document>() {
            let document = document.map_err(|error| {
                if error.is_eof() {
                    format!("{label} is cut short, in line {}; remove that line if it is the last of many", error.line())
                } else {
                    format!("{label} is not OpenTelemetry's JSON or Jaeger's: {error}")
                }
            })?;
            document.add_to(self);
            if self.all.len() > MOST_SPANS {
                return Err(format!("{label} is past the limit of {MOST_SPANS} spans"));
            }
        }
        Ok(())
    }
}
