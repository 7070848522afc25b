//! What really happened, from a log, in the terms of a trial.

use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize, Serializer, ser};

use crate::fit::{Agreement, FittedAttempts, ObservedLog};
use crate::judge::{Row, Summary};
use crate::metrics::Metric;
use crate::record::{Recorder, Timeline};
use crate::scenario::{Plan, Point};
use crate::trial::{CallId, Ending, Note, Observer, Tally};

use crate::error::Result;
use crate::logs::{Log, LoggedAttempt, Reading};
use crate::migration::absent_from_early_results;
use crate::protocol::{Reason, Response, Status};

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
    #[serde(default = "absent_from_early_results")]
    pub reading: Reading,
    /// For each point of the sweep: how well its limits predict the log, attempt by attempt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub agreement: Vec<Agreement>,
    /// `None` until it is recorded.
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

    pub fn new(
        ObservedLog {
            name, columns, log, ..
        }: ObservedLog,
        plan: &Plan,
    ) -> Self {
        let server = &plan.document.server;
        let limits = server
            .limit
            .values()
            .map(|limit| limit.status())
            .chain(server.ban.as_ref().map(|ban| ban.status));
        let has_calls = log.has_calls;
        let resolution_s = log.resolution.as_secs();
        let mut observed = Self {
            source: name,
            alone: false,
            resolution_s,
            metrics: IndexMap::new(),
            columns,
            reading: log.reading.clone(),
            agreement: Vec::new(),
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
        for (sent, entry) in log.spread_evenly() {
            self.play_attempt(entry, sent, &mut calls[entry.call as usize], observer);
        }
    }

    /// Finds how well the limits at each of these `points` predict the log.
    pub fn judge(&mut self, plan: &Plan, points: &[Point]) -> Result {
        let Some(log) = &self.log else { return Ok(()) };
        let attempts = FittedAttempts::of(log, &self.rejections);
        let judge = |point: &Point| {
            Ok(Agreement::of(
                point,
                &plan.outline(&plan.at(point)?, point)?,
                &attempts,
            ))
        };
        let by_point: Vec<_> = points.par_iter().map(judge).collect::<Result<_>>()?;
        self.agreement = by_point.into_iter().flatten().collect();
        Ok(())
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
            _ => {}
        }
    }
}
