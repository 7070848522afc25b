//! What really happened, from a log, in the terms of a trial.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::row::Row;
use super::statistics::Summary;
use super::timeline::Timeline;
use crate::logs::Log;
use crate::protocol::{Reason, Response, Status};
use crate::scenario::Plan;
use crate::trial::{CallId, Ending, Metric, Note, Observer, Tally};
use crate::units::Nanos;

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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Observed {
    /// The log's name.
    pub source: String,
    /// Whether it is all that there is to report, with no prediction beside it.
    pub alone: bool,
    /// How far a time may be off because of the log's stamps.
    pub resolution_s: f64,
    pub metrics: IndexMap<Metric, f64>,
    #[serde(skip)]
    log: Option<Arc<Log>>,
    /// The statuses that the scenario's limits answer with.
    #[serde(skip)]
    rejections: Vec<Status>,
}

impl Observed {
    pub const NAME: &str = "observed";

    pub fn new(source: &str, log: Log, plan: &Plan) -> Self {
        let server = &plan.document.server;
        let limits = server
            .limit
            .values()
            .map(|limit| limit.status)
            .chain(server.ban.as_ref().map(|ban| ban.status));
        let has_calls = log.has_calls;
        let resolution_s = log.resolution.as_secs();
        let mut observed = Self {
            source: source.to_owned(),
            alone: false,
            resolution_s,
            metrics: IndexMap::new(),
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

    /// `None` in a result that was read back, which does not hold the log.
    pub fn timeline(&self, span: Nanos, bin: Nanos) -> Option<Timeline> {
        let calls = self.log.as_ref()?.call_count();
        let mut timeline = Timeline::new(span, bin, calls.into());
        self.play(&mut timeline);
        Some(timeline.closed())
    }

    /// Tells `observer` of each attempt in order, and of each call when its last attempt ends.
    fn play(&self, observer: &mut impl Observer) {
        let Some(log) = &self.log else { return };
        let mut calls = vec![(Nanos::NEVER, 0u32, 0u32, None); log.call_count() as usize];
        log.entries
            .iter()
            .for_each(|entry| calls[entry.call as usize].2 += 1);
        for together in log.entries.chunk_by(|a, b| a.at == b.at) {
            for (place, entry) in (0..).zip(together) {
                let sent = entry.at + Nanos(log.resolution.0 * place / together.len() as u64);
                let (started, ordinal, attempts, success) = &mut calls[entry.call as usize];
                (*started, *ordinal) = (sent.min(*started), *ordinal + 1);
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
                        ordinal: *ordinal,
                        sent,
                        response: Some(&response),
                        next: None,
                    },
                );
                *success = success.or(response.succeeded().then_some(now));
                if ordinal == attempts {
                    let ending = if success.is_some() {
                        Ending::Succeeded
                    } else {
                        Ending::GaveUp
                    };
                    observer.note(
                        success.unwrap_or(now),
                        Note::Call {
                            call,
                            client,
                            started: *started,
                            ending,
                            stop: None,
                        },
                    );
                }
            }
        }
    }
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
            Note::Queue { .. } => {}
        }
    }
}
