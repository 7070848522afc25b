//! The trials that stand as examples of each row, run again and recorded over time.

use std::ops::Range;

use rayon::prelude::*;

use super::results::Results;
use super::row::{Fate, Row};
use super::runner::{Runner, stopped};
use super::timeline::Timeline;
use crate::error::Result;
use crate::scenario::Plan;
use crate::trial::{Metric, Model};
use crate::units::Nanos;

/// In a sweep with more rows than this, none is recorded.
const MOST_IN_A_SWEEP: usize = 12;
const MOST_ROWS: usize = 24;
const MOST_BINS: f64 = 80.0;
/// The recordings run this much past the last call, so that it does not fall on the edge.
const MARGIN: f64 = 1.02;

/// What the charts of a result show over time.
#[non_exhaustive]
pub struct Recordings {
    /// The seconds that every recording covers.
    pub span_seconds: f64,
    /// The first 24 rows, or none in a sweep of more than 12; then what was observed, if anything was.
    pub rows: Vec<RecordedRow>,
}

/// One row, with a trial or two in detail.
#[non_exhaustive]
pub struct RecordedRow {
    /// The row itself.
    pub row: Row,
    /// The commoner fate first. There are none for a Rust policy or a log in a result that was read back.
    pub recordings: Vec<Recording>,
    /// When each fault and phase lasts, in seconds.
    pub disturbances: Vec<Range<f64>>,
    /// The attempts per second that the server can keep admitting, if anything bounds them.
    pub sustained_rate: Option<f64>,
}

/// One trial, or one log.
#[non_exhaustive]
pub struct Recording {
    /// What the trial is an example of, and its number; `None` for a log.
    pub example: Option<(Fate, u64)>,
    /// What happened when.
    pub timeline: Timeline,
}

/// A row, and its model if it can be run again.
struct Rerun {
    row: Row,
    model: Option<Model>,
}

impl Results {
    /// Runs each row's example trials again, and records them over time.
    pub fn recordings(&self, runner: &Runner) -> Result<Recordings> {
        let reruns = self.reruns()?;
        let judges_collapse = self.judges_collapse();
        let longest = reruns
            .iter()
            .map(|rerun| rerun.seconds(judges_collapse))
            .fold(0.0, f64::max);
        let span_seconds = if longest > 0.0 {
            longest.min(Nanos::LONGEST.as_secs())
        } else {
            1.0
        };
        let footprint = reruns
            .iter()
            .flat_map(|rerun| &rerun.model)
            .map(Model::footprint)
            .max();
        let usual_rate = self.setup()?.model.sustained_rate();
        let record = |rerun: Rerun| {
            Ok(RecordedRow {
                recordings: self.record(&rerun, span_seconds, runner)?,
                disturbances: rerun.disturbances(),
                sustained_rate: rerun
                    .model
                    .as_ref()
                    .map_or(usual_rate, Model::sustained_rate),
                row: rerun.row,
            })
        };
        let rows = runner.install(footprint.unwrap_or(0), || {
            reruns.into_par_iter().map(record).collect()
        })?;
        Ok(Recordings { span_seconds, rows })
    }

    fn reruns(&self) -> Result<Vec<Rerun>> {
        if self.is_sweep() && self.rows.len() > MOST_IN_A_SWEEP {
            return Ok(Vec::new());
        }
        let mut reruns = Vec::new();
        for row in self.rows.iter().take(MOST_ROWS) {
            let model = model_of(self.plan()?, row)?;
            reruns.push(Rerun {
                row: row.clone(),
                model,
            });
        }
        if let Some(observed) = self.observed.as_ref().filter(|observed| !observed.alone) {
            reruns.push(Rerun {
                row: observed.row(),
                model: None,
            });
        }
        Ok(reruns)
    }

    fn record(&self, rerun: &Rerun, span_seconds: f64, runner: &Runner) -> Result<Vec<Recording>> {
        let span = Nanos::from_secs_f64(span_seconds);
        let bin = bin_for(span_seconds);
        let row = &rerun.row;
        let mut recordings = Vec::new();
        if let Some(observed) = self.observed.as_ref().filter(|_| row.is_observed()) {
            recordings.extend(observed.timeline(span, bin).map(|timeline| Recording {
                example: None,
                timeline,
            }));
        }
        let Some(model) = &rerun.model else {
            return Ok(recordings);
        };
        for (fate, example) in &row.examples {
            let timeline = Timeline::record(runner.trial(model, example.trial), span, bin);
            let timeline = timeline
                .map_err(|overrun| stopped(&format!("policy `{}`", row.policy), overrun))?;
            recordings.push(Recording {
                example: Some((*fate, example.trial)),
                timeline,
            });
        }
        if row
            .get(Metric::Collapsed)
            .is_some_and(|collapsed| collapsed.mean < 0.5)
        {
            recordings.reverse();
        }
        Ok(recordings)
    }
}

impl Rerun {
    /// How long its recordings need to be.
    fn seconds(&self, judges_collapse: bool) -> f64 {
        let duration = self
            .model
            .as_ref()
            .and_then(|model| model.workload().pattern.duration());
        match duration {
            Some(duration) if judges_collapse => duration.as_secs(),
            _ if self.row.is_observed() => self.row.mean(Metric::Completion) * MARGIN,
            _ => self
                .row
                .examples
                .values()
                .map(|example| example.completion_s * MARGIN)
                .fold(0.0, f64::max),
        }
    }

    fn disturbances(&self) -> Vec<Range<f64>> {
        let times = self.model.iter().flat_map(Model::disturbances);
        times
            .map(|band| band.time.start.as_secs()..band.time.end.as_secs())
            .collect()
    }
}

/// `None` for a row that cannot be run again: what was observed, or a Rust policy whose code is not here.
fn model_of(plan: &Plan, row: &Row) -> Result<Option<Model>> {
    if row.is_observed() {
        return Ok(None);
    }
    let document = plan.at(&row.point)?;
    let lacks_code = |name: &String| {
        document.policy[name].custom && !plan.attachments().policies.contains_key(name)
    };
    match plan.model(&document, &row.point, &row.policy) {
        Err(_) if document.policy.keys().any(lacks_code) => Ok(None),
        compiled => compiled.map(Some),
    }
}

/// The shortest round length that fits `span` seconds into few enough bins.
fn bin_for(span: f64) -> Nanos {
    let mut lengths =
        (6..19).flat_map(|power| [1, 2, 5].map(|step| Nanos(step * 10u64.pow(power))));
    lengths
        .find(|bin| span / bin.as_secs() <= MOST_BINS)
        .unwrap_or(Nanos::LONGEST)
}
