//! The trials that stand as examples of each row, run again and recorded over time.

use std::ops::Range;

use rayon::prelude::*;

use super::rerun::Rerun;
use super::row_choice::RowChoice;
use super::saved::Results;
use super::setup::Base;
use crate::error::Result;
use crate::judge::{Fate, Row, Summary};
use crate::metrics::Metric;
use crate::record::{Recorder, Timeline};
use crate::run::Runner;
use crate::trial::Model;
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
    /// The scenario at the rows' point, if a sweep's rows are all at one.
    pub(crate) at_their_point: Option<Base>,
}

/// One row, with a trial or two in detail.
#[derive(Debug)]
#[non_exhaustive]
pub struct RecordedRow {
    /// The row itself.
    pub row: Row,
    /// First the trial that all the rows show, and then one of the other fate if it has both. There are none if its log is gone, or its Rust policy is not here.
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
    /// How the trial went, and its number; `None` for a log.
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
        let shared = shared_trial(&chosen.rows);
        let mut rows: Vec<RecordedRow> = runner.install(Rerun::footprint(&reruns), || {
            let trials: Vec<_> = reruns
                .par_iter()
                .map(|rerun| rerun.trials(shared, runner))
                .collect::<Result<_>>()?;
            let seconds = trials.iter().flatten().map(|trial| trial.seconds);
            let longest = seconds
                .chain(observed.map(Timeline::span_seconds))
                .fold(0.0, f64::max);
            let record =
                |(rerun, trials): (&Rerun, &Vec<ShownTrial>)| rerun.record(trials, longest, runner);
            reruns.par_iter().zip(&trials).map(record).collect()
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
        let first = chosen.rows.first().filter(|first| !first.point.is_empty());
        let only_point =
            first.filter(|first| chosen.rows.iter().all(|row| row.point == first.point));
        Ok(Recordings {
            rows,
            at_their_point: only_point
                .map(|row| Base::at(plan, row.point.clone()))
                .transpose()?,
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

/// The trial that every row shows, so that they meet the same traffic. It is an example of the first row's commoner
/// fate; or of the first row that has both fates, since any trial suits a row that has only one.
fn shared_trial(rows: &[&Row]) -> u64 {
    let row = rows
        .iter()
        .find(|row| row.examples.len() > 1)
        .or(rows.first());
    let example = row.and_then(|row| {
        let commoner = if row.mean(Metric::Collapsed) < 0.5 {
            Fate::Recovered
        } else {
            Fate::Collapsed
        };
        row.examples.get(&commoner).or(row.examples.values().next())
    });
    example.map_or(0, |example| example.trial)
}

/// A trial, and how long its recording needs to be.
struct ShownTrial {
    number: u64,
    seconds: f64,
}

impl Rerun<'_> {
    /// The `shared` trial if the row has it, and its examples if it has both fates.
    fn trials(&self, shared: u64, runner: &Runner) -> Result<Vec<ShownTrial>> {
        let Some(model) = &self.model else {
            return Ok(Vec::new());
        };
        let examples = self.row.examples.values();
        let mut numbers = Vec::from_iter((shared < self.row.trial_count()).then_some(shared));
        if numbers.is_empty() || examples.len() > 1 {
            numbers.extend(
                examples
                    .clone()
                    .map(|example| example.trial)
                    .filter(|trial| *trial != shared),
            );
        }
        let shown = |number: u64| {
            let example = examples.clone().find(|example| example.trial == number);
            let seconds = match (model.workload().pattern.duration(), example) {
                (Some(duration), _) if self.row.get(Metric::Collapsed).is_some() => {
                    duration.as_secs()
                }
                (_, Some(example)) => example.completion_s * MARGIN,
                _ => {
                    value_of(
                        Metric::Completion,
                        model,
                        &self.run(runner.trial(model, number))?,
                    ) * MARGIN
                }
            };
            Ok(ShownTrial { number, seconds })
        };
        numbers.into_iter().map(shown).collect()
    }

    /// `longest` is the most seconds that any row needs.
    fn record(&self, trials: &[ShownTrial], longest: f64, runner: &Runner) -> Result<RecordedRow> {
        let mut recorded = RecordedRow {
            row: self.row.clone(),
            recordings: Vec::new(),
            disturbances: Vec::new(),
            sustained_rate: None,
        };
        let Some(model) = &self.model else {
            return Ok(recorded);
        };
        let span = span_for(
            trials.iter().map(|trial| trial.seconds).fold(0.0, f64::max),
            longest,
        );
        let mut fates = Vec::new();
        for ShownTrial { number, .. } in trials {
            let example = self
                .row
                .examples
                .iter()
                .find(|(_, example)| example.trial == *number);
            if example.is_some_and(|(fate, _)| fates.contains(fate)) {
                continue;
            }
            let mut recorder = Recorder::of_model(span, model);
            let values = self.run(runner.trial(model, *number).observed_by(&mut recorder))?;
            let fate = match value_of(Metric::Collapsed, model, &values) {
                1.0 => Fate::Collapsed,
                0.0 => Fate::Recovered,
                _ => Fate::Typical,
            };
            fates.push(fate);
            let completion = value_of(Metric::Completion, model, &values);
            let is_within = |saved: &Summary| (saved.min..=saved.max).contains(&completion);
            recorded.recordings.push(Recording {
                example: Some((fate, *number)),
                timeline: recorder.finish(),
                is_as_saved: example.map_or(
                    self.row.get(Metric::Completion).is_some_and(is_within),
                    |(_, example)| example.completion_s == completion,
                ),
            });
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

/// NaN if the model has no such metric.
fn value_of(metric: Metric, model: &Model, values: &[f64]) -> f64 {
    model.place(metric).map_or(f64::NAN, |place| values[place])
}

/// The time over which to record something that takes `own` seconds, beside what takes the `longest`.
fn span_for(own: f64, longest: f64) -> Nanos {
    let is_brief = own > 0.0 && own < BRIEF * longest;
    match Nanos::from_secs_f64(if is_brief { own } else { longest }) {
        Nanos::ZERO => Nanos::SECOND,
        span => span.min(Nanos::LONGEST),
    }
}
