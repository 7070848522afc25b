//! Checking every point of a sweep before any trial runs, and refusing a run that would be too large.

use rayon::prelude::*;

use crate::error::{Error, ErrorKind, Result};
use crate::judge::{Criteria, MetricNames, most_comparisons};
use crate::lint::{Diagnostic, Linter};
use crate::metrics::Metric;
use crate::scenario::{LARGEST_RESULT, Plan, Point};
use crate::trial::Model;

const POINTS_PER_BATCH: usize = 128;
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
    pub diagnostics: Vec<Diagnostic>,
    /// The trials of all the rows at each point.
    pub trials_by_point: Vec<u64>,
}

struct PointSurvey {
    metrics: MetricNames,
    footprint: u64,
    diagnostics: Vec<Diagnostic>,
    result_bytes: u64,
    trials: u64,
}

/// Compiles every row.
pub(super) fn survey(plan: &Plan, points: &[Point]) -> Result<Survey> {
    let mut linter = Linter::new(plan, points.len());
    let mut survey = Survey::default();
    let mut result_bytes = 0;
    for batch in [&points[..1]]
        .into_iter()
        .chain(points[1..].chunks(POINTS_PER_BATCH))
    {
        let surveys: Vec<_> = batch
            .par_iter()
            .map(|point| survey_point(plan, point, &linter))
            .collect();
        for point in surveys {
            let point = point?;
            linter.add_point(point.diagnostics);
            survey.metrics.extend(point.metrics);
            survey.footprint = survey.footprint.max(point.footprint);
            survey.trials_by_point.push(point.trials);
            result_bytes += point.result_bytes;
        }
        // The points are nearly always alike in size, and this spares compiling them all only to refuse.
        check_result_size(
            result_bytes / survey.trials_by_point.len() as u64 * points.len() as u64,
        )?;
    }
    survey.diagnostics = linter.finish();
    Ok(survey)
}

fn survey_point(plan: &Plan, point: &Point, linter: &Linter) -> Result<PointSurvey> {
    let document = plan.at(point)?;
    let mut metrics = MetricNames::new();
    let mut footprint = 0;
    let mut diagnostics = Vec::new();
    let mut compared_metrics = 0;
    for policy in &document.compare {
        let model = plan.model(&document, point, policy)?;
        if metrics.is_empty() {
            metrics.extend(metric_names(&model));
            compared_metrics = Criteria::of(&model).compared().len();
        }
        footprint = footprint.max(model.footprint());
        diagnostics.extend(linter.check_row(&document, point, policy, &model));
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
        diagnostics,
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
