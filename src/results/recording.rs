//! The trials that stand as examples of each row, run again and recorded over time.

use std::ops::Range;

use rayon::prelude::*;

use super::rerun::Rerun;
use super::row_choice::RowChoice;
use super::saved::Results;
use crate::error::Result;
use crate::judge::{Fate, Row};
use crate::metrics::Metric;
use crate::record::{Recorder, Timeline};
use crate::run::Runner;
use crate::units::Nanos;

/// The recordings run this much past the last call, so that it does not fall on the edge.
const MARGIN: f64 = 1.02;
/// A row that takes less than this share of the longest is recorded over its own time, or it would not show.
const BRIEF: f64 = 0.05;

/// What the charts of a result show over time.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recordings {
    /// Up to 24 rows, and then what was observed, if anything was.
    pub rows: Vec<RecordedRow>,
    /// The rows that were wanted but did not fit, since others lead them.
    pub left_out: Vec<Row>,
    /// Whether the sweep was too large for every point to be recorded, and none was asked for.
    pub are_points_picked: bool,
    /// The logs that the rows replay, and that can no longer be read.
    pub missing_logs: Vec<String>,
}

/// One row, with a trial or two in detail.
#[derive(Debug)]
#[non_exhaustive]
pub struct RecordedRow {
    /// The row itself.
    pub row: Row,
    /// The commoner fate first. There are none if its log is gone, or its Rust policy is not here.
    pub recordings: Vec<Recording>,
    /// The name of each fault and of each phase that is a trigger, and when it lasts, in seconds.
    pub disturbances: Vec<(String, Range<f64>)>,
    /// The attempts per second that the server can keep admitting, if anything bounds them.
    pub sustained_rate: Option<f64>,
}

/// One trial, or one log.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recording {
    /// What the trial is an example of, and its number; `None` for a log.
    pub example: Option<(Fate, u64)>,
    /// What happened when.
    pub timeline: Timeline,
    /// Whether it ended when the result says that it did. If not, a log has changed or a figure was corrected.
    pub is_as_saved: bool,
}

impl Results {
    /// Runs the example trials of the chosen rows again, and records them over time.
    pub fn recordings(&self, choice: &RowChoice, runner: &Runner) -> Result<Recordings> {
        let setup = self.setup()?;
        choice.check(
            &setup.document().compare,
            self.by_point().map(|rows| &rows[0].point),
        )?;
        let mut chosen = choice.rows(self, setup);
        chosen.rows.retain(|row| !row.is_observed());
        let plan = self.plan()?;
        let reruns = chosen.rows.iter().map(|row| Rerun::new(plan, row));
        let reruns: Vec<Rerun> = reruns.collect::<Result<_>>()?;
        let observed = self
            .observed
            .as_ref()
            .and_then(|observed| observed.timeline.as_ref());
        let longest = reruns
            .iter()
            .map(|rerun| rerun.seconds())
            .chain(observed.map(Timeline::span_seconds))
            .fold(0.0, f64::max);
        let mut rows: Vec<RecordedRow> = runner.install(Rerun::footprint(&reruns), || {
            reruns
                .par_iter()
                .map(|rerun| rerun.record(longest, runner))
                .collect()
        })?;
        rows.extend(self.observed.iter().map(|log| RecordedRow {
            row: log.row(),
            recordings: Vec::from_iter(observed.map(|timeline| Recording {
                example: None,
                timeline: timeline.clone(),
                is_as_saved: true,
            })),
            disturbances: Vec::new(),
            sustained_rate: setup.model.sustained_rate(),
        }));
        let mut missing_logs: Vec<String> = reruns
            .into_iter()
            .filter_map(|rerun| rerun.missing_log)
            .collect();
        missing_logs.dedup();
        Ok(Recordings {
            rows,
            left_out: chosen.left_out.into_iter().cloned().collect(),
            are_points_picked: chosen.are_picked,
            missing_logs,
        })
    }

    /// Records what was observed, over the time that the rows beside it take. The result then needs no log.
    pub(super) fn record_observed(&mut self) {
        let examples = self.rows.iter().flat_map(|row| row.examples.values());
        let longest = examples
            .map(|example| example.completion_s * MARGIN)
            .fold(0.0, f64::max);
        if let Some(observed) = &mut self.observed {
            let own = observed.row().mean(Metric::Completion) * MARGIN;
            observed.record(span_for(own, longest.max(own)));
        }
    }
}

impl Rerun<'_> {
    /// How long its recordings need to be.
    fn seconds(&self) -> f64 {
        let duration = self
            .model
            .as_ref()
            .and_then(|model| model.workload().pattern.duration());
        match duration {
            Some(duration) if self.row.get(Metric::Collapsed).is_some() => duration.as_secs(),
            _ => self
                .row
                .examples
                .values()
                .map(|example| example.completion_s * MARGIN)
                .fold(0.0, f64::max),
        }
    }

    /// `longest` is the most seconds that any row needs.
    fn record(&self, longest: f64, runner: &Runner) -> Result<RecordedRow> {
        let mut recorded = RecordedRow {
            row: self.row.clone(),
            recordings: Vec::new(),
            disturbances: Vec::new(),
            sustained_rate: None,
        };
        let Some(model) = &self.model else {
            return Ok(recorded);
        };
        let span = span_for(self.seconds(), longest);
        for (fate, example) in &self.row.examples {
            let mut recorder = Recorder::of_model(span, model);
            let values = self.run(
                runner
                    .trial(model, example.trial)
                    .observed_by(&mut recorder),
            )?;
            let completion = model.place(Metric::Completion).map(|place| values[place]);
            recorded.recordings.push(Recording {
                example: Some((*fate, example.trial)),
                timeline: recorder.finish(),
                is_as_saved: completion == Some(example.completion_s),
            });
        }
        if self
            .row
            .get(Metric::Collapsed)
            .is_some_and(|collapsed| collapsed.mean < 0.5)
        {
            recorded.recordings.reverse();
        }
        for disturbance in model.disturbances() {
            let time = disturbance.time;
            if time.start < span {
                recorded
                    .disturbances
                    .push((disturbance.name, time.start.as_secs()..time.end.as_secs()));
            }
        }
        recorded.sustained_rate = model.sustained_rate();
        Ok(recorded)
    }
}

/// The time over which to record something that takes `own` seconds, beside what takes the `longest`.
fn span_for(own: f64, longest: f64) -> Nanos {
    let is_brief = own > 0.0 && own < BRIEF * longest;
    match Nanos::from_secs_f64(if is_brief { own } else { longest }) {
        Nanos::ZERO => Nanos::SECOND,
        span => span.min(Nanos::LONGEST),
    }
}
