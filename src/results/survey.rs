//! Checking every point of a sweep before any trial runs, and refusing a run that would be too large.

use std::mem::{Discriminant, discriminant};

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use crate::analysis::SAMPLES;
use crate::error::{Error, ErrorKind, Result};
use crate::judge::{Criteria, MetricNames, full_name, most_comparisons};
use crate::lint::{Pitfall, Warning, against_server, inspect, of_policy};
use crate::metrics::Metric;
use crate::scenario::{LARGEST_RESULT, Plan, Point};
use crate::trial::Model;

const POINTS_PER_BATCH: usize = 128;
/// Past this many points, random waits are sampled less, or checking could take longer than running.
const FEW_POINTS: usize = 20;
const SAMPLES_IN_A_LARGE_SWEEP: u32 = 100;
const GIB: u64 = 1 << 30;
/// The most memory for the values of one point's trials.
const MOST_TRIAL_BYTES: u64 = 4 * GIB;
/// At most this much of `result.json` goes to one metric's summary, and to one pair of policies.
const BYTES_PER_SUMMARY: u64 = 420;
const BYTES_PER_COMPARISON: u64 = 1_500;

#[derive(Default)]
pub(super) struct Survey {
    /// Every metric that any point has.
    pub metrics: MetricNames,
    /// The most memory that one trial needs.
    pub footprint: u64,
    pub warnings: Vec<String>,
    /// The trials of all the rows at each point.
    pub trials_by_point: Vec<u64>,
}

struct PointSurvey {
    metrics: MetricNames,
    footprint: u64,
    warnings: IndexSet<Warning>,
    /// Each with its policy's name.
    pitfalls: Vec<(String, Pitfall)>,
    result_bytes: u64,
    trials: u64,
}

/// A warning for each kind of pitfall of each policy, from the first point that has it.
#[derive(Default)]
struct PitfallWarnings(IndexMap<(String, Discriminant<Pitfall>, usize), RowPitfall>);

struct RowPitfall {
    row_name: String,
    pitfall: String,
}

impl PitfallWarnings {
    fn add(&mut self, point: &Point, pitfalls: Vec<(String, Pitfall)>) {
        for (index, (policy, pitfall)) in pitfalls.iter().enumerate() {
            let kind = discriminant(pitfall);
            // A policy may have several of a kind, such as one for each limit.
            let is_alike = |(other, its_pitfall): &&(String, Pitfall)| {
                other == policy && discriminant(its_pitfall) == kind
            };
            let earlier = pitfalls[..index].iter().filter(is_alike).count();
            let first_seen = || RowPitfall {
                row_name: full_name(policy, point),
                pitfall: pitfall.to_string(),
            };
            self.0
                .entry((policy.clone(), kind, earlier))
                .or_insert_with(first_seen);
        }
    }

    /// Policies with the very same pitfall share a warning.
    fn sentences(self) -> impl Iterator<Item = String> {
        let mut rows_by_pitfall: IndexMap<String, Vec<String>> = IndexMap::new();
        for found in self.0.into_values() {
            rows_by_pitfall
                .entry(found.pitfall)
                .or_default()
                .push(found.row_name);
        }
        rows_by_pitfall
            .into_iter()
            .map(|(pitfall, rows)| match &rows[..] {
                [first, _, _, ..] => {
                    format!("{first} and {} other rows: {pitfall}", rows.len() - 1)
                }
                _ => format!("{}: {pitfall}", rows.join(" and ")),
            })
    }
}

/// Compiles every row.
pub(super) fn survey(plan: &Plan, points: &[Point]) -> Result<Survey> {
    let samples = if points.len() > FEW_POINTS {
        SAMPLES_IN_A_LARGE_SWEEP
    } else {
        SAMPLES
    };
    let first = survey_point(plan, &points[0], samples)?;
    // The points are nearly always alike in size, and this spares compiling them all only to refuse.
    check_result_size(first.result_bytes * points.len() as u64)?;
    let mut survey = Survey::default();
    let mut result_bytes = 0;
    let mut points_warned: IndexMap<Warning, usize> = IndexMap::new();
    let mut pitfalls = PitfallWarnings::default();
    let mut add = |point: PointSurvey| {
        pitfalls.add(&points[survey.trials_by_point.len()], point.pitfalls);
        survey.metrics.extend(point.metrics);
        survey.footprint = survey.footprint.max(point.footprint);
        result_bytes += point.result_bytes;
        survey.trials_by_point.push(point.trials);
        for warning in point.warnings {
            *points_warned.entry(warning).or_default() += 1;
        }
    };
    add(first);
    for batch in points[1..].chunks(POINTS_PER_BATCH) {
        let surveys: Vec<_> = batch
            .par_iter()
            .map(|point| survey_point(plan, point, samples))
            .collect();
        for point in surveys {
            add(point?);
        }
    }
    check_result_size(result_bytes)?;
    points_warned.retain(|warning, count| !warning.has_no_effect || *count == points.len());
    survey.warnings = points_warned
        .into_keys()
        .map(|warning| warning.text)
        .chain(pitfalls.sentences())
        .collect();
    Ok(survey)
}

fn survey_point(plan: &Plan, point: &Point, samples: u32) -> Result<PointSurvey> {
    let document = plan.at(point)?;
    let mut metrics = MetricNames::new();
    let mut footprint = 0;
    let mut warnings = IndexSet::new();
    let mut pitfalls = Vec::new();
    let mut compared_metrics = 0;
    for policy in &document.compare {
        let model = plan.model(&document, point, policy)?;
        if metrics.is_empty() {
            metrics.extend(metric_names(&model));
            compared_metrics = Criteria::of(&model).compared().len();
        }
        footprint = footprint.max(model.footprint());
        warnings.extend(inspect(plan, &document, policy, &model));
        let mut own = [of_policy(&model, samples), against_server(&model, samples)].concat();
        own.retain(|pitfall| pitfall.is_worth_a_warning(plan, policy));
        pitfalls.extend(own.into_iter().map(|pitfall| (policy.clone(), pitfall)));
    }
    let policies = document.compare.len();
    // One row's metrics are held at once, and those of the others in which they are compared.
    check_trial_size(
        document.trials.0,
        metrics.len() + compared_metrics * (policies - 1),
    )?;
    let result_bytes = (policies * metrics.len()) as u64 * BYTES_PER_SUMMARY
        + most_comparisons(policies) as u64 * BYTES_PER_COMPARISON;
    Ok(PointSurvey {
        metrics,
        footprint,
        warnings,
        pitfalls,
        result_bytes,
        trials: document.trials.0 * policies as u64,
    })
}

fn check_trial_size(trials: u64, values_per_trial: usize) -> Result {
    let bytes = trials * (values_per_trial * size_of::<f64>()) as u64;
    if bytes <= MOST_TRIAL_BYTES {
        return Ok(());
    }
    let message = format!(
        "{trials} trials of {values_per_trial} values each could need {} GiB of memory, past the limit of {} GiB; lower `trials`",
        bytes.div_ceil(GIB),
        MOST_TRIAL_BYTES / GIB
    );
    Err(Error::of_kind(ErrorKind::TooLarge, message).at_key("trials"))
}

fn check_result_size(bytes: u64) -> Result {
    if bytes <= LARGEST_RESULT {
        return Ok(());
    }
    let message = format!(
        "the result could take {} GiB, past the limit of {} GiB that can be read back; sweep fewer points, or compare fewer policies",
        bytes.div_ceil(GIB),
        LARGEST_RESULT / GIB
    );
    Err(Error::of_kind(ErrorKind::TooLarge, message).at_key("vary"))
}

pub(crate) fn metric_names(model: &Model) -> impl Iterator<Item = (String, Metric)> {
    model
        .reported_columns()
        .iter()
        .map(|column| (model.column_name(*column), column.metric))
}
