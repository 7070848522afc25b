//! What really happened, from a log, in the terms of a trial.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize, Serializer, ser};
use serde_json::Value;

use super::recorder::Recorder;
use super::row::Row;
use super::statistics::Summary;
use super::timeline::Timeline;
use crate::error::{Error, Result};
use crate::logs::{Log, LogSource, LoggedAttempt};
use crate::protocol::{Reason, Response, Status};
use crate::scenario::{Plan, with_advice_on_columns};
use crate::settings::read;
use crate::trial::{CallId, Ending, Metric, Note, Observer, Tally};
use crate::units::{Identity, Nanos};

const WITHOUT_CALL_IDS: [Metric; 7] = [
    Metric::Succeeded,
    Metric::Attempts,
    Metric::Rejected,
    Metric::Errors,
    Metric::Timeouts,
    Metric::Completion,
    Metric::PeakRate,
];
const WITH_CALL_IDS: [Metric; 9] = [
    Metric::Calls,
    Metric::GaveUp,
    Metric::Lost,
    Metric::SuccessRate,
    Metric::AttemptsPerCall,
    Metric::LatencyMean,
    Metric::LatencyP50,
    Metric::LatencyP99,
    Metric::PeakRetryRate,
];

/// A log of real attempts, to set beside a prediction: CSV, JSON Lines or an access log.
#[derive(Debug)]
pub struct ObservedLog {
    pub(crate) name: String,
    pub(crate) columns: IndexMap<String, String>,
    pub(crate) log: Log,
}

impl ObservedLog {
    /// Reads a file. Each of `columns` is a role, such as `call`, and the name of its column.
    pub fn load(path: impl AsRef<Path>, columns: &[(&str, &str)]) -> Result<Self> {
        let path = path.as_ref();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Self::read(&name, &LogSource::File(path.to_owned()), columns)
    }

    /// The same for a log in memory.
    pub fn from_bytes(
        name: &str,
        bytes: impl Into<Arc<[u8]>>,
        columns: &[(&str, &str)],
    ) -> Result<Self> {
        let source = LogSource::Memory {
            name: name.to_owned(),
            bytes: bytes.into(),
        };
        Self::read(name, &source, columns)
    }

    fn read(name: &str, source: &LogSource, columns: &[(&str, &str)]) -> Result<Self> {
        let given = columns
            .iter()
            .map(|(role, name)| ((*role).into(), (*name).into()))
            .collect();
        let table: Value = columns.iter().copied().collect();
        let columns = read(&table).map_err(|problem| {
            Error::new(format!("--column {}", with_advice_on_columns(problem)))
        })?;
        let log = source.read(&columns, &[]).map_err(Error::new)?;
        if !log.has_statuses {
            return Err(Error::new(format!(
                "{} has no column of statuses; name it with --column status=NAME",
                source.label()
            )));
        }
        Ok(Self {
            name: name.to_owned(),
            columns: given,
            log,
        })
    }
}

/// What has been seen so far of one logged call.
#[derive(Clone, Default)]
struct LoggedCall {
    started: Option<Nanos>,
    attempts_seen: u32,
    attempts: u32,
    first_success: Option<Nanos>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Observed {
    /// The log's name.
    pub source: String,
    /// Whether it is all that there is to report, with no prediction beside it.
    pub alone: bool,
    /// How far a time may be off because of the log's stamps.
    pub resolution_s: f64,
    pub metrics: IndexMap<Metric, f64>,
    /// Each role that the user gave a column, and that column's name.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub columns: IndexMap<String, String>,
    /// The first release saved none.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        serialize_with = "on_one_line"
    )]
    pub timeline: Option<Timeline>,
    #[serde(skip)]
    log: Option<Arc<Log>>,
    /// The statuses that the scenario's limits answer with.
    #[serde(skip)]
    rejections: Vec<Status>,
}

impl Observed {
    pub const NAME: &str = "observed";

    pub fn new(ObservedLog { name, columns, log }: ObservedLog, plan: &Plan) -> Self {
        let server = &plan.document.server;
        let limits = server
            .limit
            .values()
            .map(|limit| limit.status)
            .chain(server.ban.as_ref().map(|ban| ban.status));
        let has_calls = log.has_calls;
        let resolution_s = log.resolution.as_secs();
        let mut observed = Self {
            source: name,
            alone: false,
            resolution_s,
            metrics: IndexMap::new(),
            columns,
            timeline: None,
            log: Some(Arc::new(log)),
            rejections: limits.chain([Status::TOO_MANY]).collect(),
        };
        let mut tally = Tally::default();
        observed.play(&mut tally);
        let known = |metric: &&Metric| {
            WITHOUT_CALL_IDS.contains(metric) || (has_calls && WITH_CALL_IDS.contains(metric))
        };
        let values = Metric::NAMED
            .iter()
            .filter(known)
            .map(|metric| (*metric, tally.value(*metric)));
        observed.metrics = values.filter(|(_, value)| value.is_finite()).collect();
        observed
    }

    pub fn has_calls(&self) -> bool {
        self.metrics.contains_key(&Metric::Calls)
    }

    /// A row of one trial.
    pub fn row(&self) -> Row {
        let metrics = self
            .metrics
            .iter()
            .map(|(name, value)| (*name, Summary::of([*value].into_iter(), false)));
        Row {
            policy: Self::NAME.into(),
            metrics: metrics.collect(),
            ..Row::default()
        }
    }

    /// Makes its timeline, and lets go of the log.
    pub fn record(&mut self, span: Nanos) {
        let Some(log) = &self.log else { return };
        let mut recorder = Recorder::new(span, log.call_count().into());
        self.play(&mut recorder);
        self.timeline = Some(recorder.finish());
        self.log = None;
    }

    /// Tells `observer` of each attempt in order, and of each call when its last attempt ends.
    fn play(&self, observer: &mut impl Observer) {
        let Some(log) = &self.log else { return };
        let mut calls = vec![LoggedCall::default(); log.call_count() as usize];
        for entry in &log.entries {
            calls[entry.call as usize].attempts += 1;
        }
        for together in log.entries.chunk_by(|a, b| a.at == b.at) {
            for (place, entry) in (0..).zip(together) {
                // Attempts that share a coarse stamp are spread evenly over it.
                let sent = entry.at + Nanos(log.resolution.0 * place / together.len() as u64);
                self.play_attempt(entry, sent, &mut calls[entry.call as usize], observer);
            }
        }
    }

    fn play_attempt(
        &self,
        entry: &LoggedAttempt,
        sent: Nanos,
        seen: &mut LoggedCall,
        observer: &mut impl Observer,
    ) {
        let started = *seen.started.get_or_insert(sent);
        seen.attempts_seen += 1;
        let reason = if self.rejections.contains(&entry.status) {
            Reason::Limit
        } else {
            Reason::Served
        };
        let response = Response::bare(entry.status, reason);
        let now = sent + entry.elapsed;
        let call = CallId {
            group: 0,
            layer: 0,
            number: entry.call,
        };
        let client = entry.client;
        observer.note(
            now,
            Note::Attempt {
                call,
                client,
                ordinal: seen.attempts_seen,
                sent,
                response: Some(&response),
                next: None,
                detail: None,
            },
        );
        observer.note(
            sent,
            Note::Arrival {
                node: 0,
                who: Identity::default(),
                server: None,
            },
        );
        if response.succeeded() {
            seen.first_success.get_or_insert(now);
        }
        if seen.attempts_seen == seen.attempts {
            let ending = if seen.first_success.is_some() {
                Ending::Succeeded
            } else {
                Ending::GaveUp
            };
            observer.note(
                seen.first_success.unwrap_or(now),
                Note::Call {
                    call,
                    client,
                    started,
                    ending,
                    stop: None,
                },
            );
        }
    }
}

/// Thousands of numbers would otherwise each take a line of `result.json`.
fn on_one_line<S: Serializer>(
    value: &impl Serialize,
    to: S,
) -> std::result::Result<S::Ok, S::Error> {
    serde_json::value::to_raw_value(value)
        .map_err(ser::Error::custom)?
        .serialize(to)
}

impl Observer for Tally {
    fn note(&mut self, now: Nanos, note: Note) {
        match note {
            Note::Attempt {
                ordinal,
                sent,
                response,
                ..
            } => {
                self.sent(sent);
                self.arrived(sent, ordinal > 1);
                self.answered(response);
            }
            Note::Call {
                started,
                client,
                ending,
                ..
            } => {
                self.call_started(started);
                self.call_ended(now, started, client, ending);
            }
            Note::Arrival { .. } | Note::Sample { .. } | Note::Queue { .. } => {}
        }
    }
}
