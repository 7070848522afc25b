//! How the rows stand against the requirements, in plain words.

use super::context::{Context, JudgedPoint};
use super::figures::{listed, listed_places, name_of, place, sizes_of_last_key};
use crate::judge::{
    Aggregate, Check, FEW_TRIALS, HiddenFailure, Relation, Requirement, Row, Statistic,
};
use crate::metrics::{Metric, MetricUnit};
use crate::results::Results;
use crate::scenario::RequireAt;

const MOST_LISTED: usize = 12;
/// With fewer trials, the interval of a p5 or a p95 is too wide even if every trial is within the bound.
const TRIALS_FOR_A_TAIL: u64 = 75;
/// Past this share of calls lost, a latency no longer speaks for the calls as a whole.
const NOTABLE_LOSS: f64 = 0.01;

impl Results {
    /// A sentence for each of the first few failed checks, if the requirements as a whole are not met.
    pub fn failures(&self) -> Vec<String> {
        if self.meets_requirements() {
            return Vec::new();
        }
        let checks = self
            .rows
            .iter()
            .flat_map(|row| row.requirements.iter().map(move |check| (row, check)));
        let failed: Vec<_> = checks.filter(|(_, check)| !check.met).collect();
        let mut lines: Vec<_> = failed
            .iter()
            .take(MOST_LISTED)
            .map(|(row, check)| failure(row, check))
            .collect();
        if failed.len() > MOST_LISTED {
            lines.push(format!("{} more checks fail.", failed.len() - MOST_LISTED));
        }
        lines
    }
}

pub(super) fn standing(context: &Context) -> Vec<String> {
    let results = context.results;
    let checks = &results.rows[0].requirements;
    if checks.is_empty() {
        return Vec::new();
    }
    let conditions = conditions(checks);
    let points = context.points();
    let mut lines = if points.len() > 1 {
        let mut lines = safe_ranges(&conditions, &points);
        lines.extend(failing_points(results.require_at(), &points));
        lines
    } else if results.meets_requirements() {
        vec![format!("Every policy meets {conditions}.")]
    } else {
        results.failures()
    };
    let rows: Vec<&Row> = results.rows.iter().collect();
    let requirements = &context.setup.requirements;
    let ignoring_losses = requirements
        .iter()
        .filter(|requirement| !requirement.counts_unfinished);
    lines.extend(ignoring_losses.filter_map(|requirement| {
        only_successes(&requirement.text, &requirement.statistic, &rows)
    }));
    lines.extend(too_few_trials(requirements, &results.rows));
    lines
}

/// Such as "`lost == 0` and `rejected < 100`".
pub(super) fn conditions(checks: &[Check]) -> String {
    let quoted: Vec<_> = checks
        .iter()
        .map(|check| format!("`{}`", check.condition))
        .collect();
    listed(&quoted)
}

/// Such as "p95 of completion under 10 s".
pub(super) fn in_words(requirement: &Requirement) -> String {
    let relation = match requirement.relation {
        Relation::Under => "under",
        Relation::AtMost => "at most",
        Relation::Equal => "exactly",
        Relation::Unequal => "other than",
        Relation::AtLeast => "at least",
        Relation::Over => "over",
    };
    let bound = requirement.statistic.metric.unit().show(requirement.bound);
    format!(
        "{} {relation} {bound}",
        statistic_in_words(&requirement.statistic)
    )
}

/// Such as "p95 of completion", or "services.db attempts".
pub(super) fn statistic_in_words(statistic: &Statistic) -> String {
    let metric = match statistic.metric {
        Metric::Status(code) => format!("answers of {code}"),
        other => other.label().to_owned(),
    };
    let owner = statistic.prefix().trim_end_matches('.');
    let name = format!("{owner} {metric}");
    match statistic.aggregate {
        Aggregate::Mean => name.trim_start().to_owned(),
        other => format!("{} of {}", other.name(), name.trim_start()),
    }
}

/// A caution about `subject`, if its `statistic` is a latency and any of the rows loses many calls.
pub(super) fn only_successes(
    subject: &str,
    statistic: &Statistic,
    rows: &[&Row],
) -> Option<String> {
    if !statistic.metric.counts_only_successes() {
        return None;
    }
    let losses = notable_losses(statistic.prefix(), rows)?;
    Some(format!(
        "`{subject}` counts only the calls that succeed, and {losses}."
    ))
}

/// Such as "paced loses 12% of its calls", for the section with this `prefix`.
pub(super) fn notable_losses(prefix: &str, rows: &[&Row]) -> Option<String> {
    let name = format!("{prefix}{}", Metric::SuccessRate);
    let lost = |row: &Row| row.metric(&name).map_or(0.0, |rate| 1.0 - rate.mean);
    let mut lossy = rows.to_vec();
    lossy.retain(|row| lost(row) > NOTABLE_LOSS + 1e-12);
    let most = MetricUnit::Share.show(lossy.iter().map(|row| lost(row)).reduce(f64::max)?);
    let names: Vec<_> = lossy.into_iter().map(name_of).collect();
    Some(match &names[..] {
        [only] => format!("{only} loses {most} of the calls"),
        several => format!("{} lose up to {most} of the calls", listed_places(several)),
    })
}

fn too_few_trials(requirements: &[Requirement], rows: &[Row]) -> Option<String> {
    let mut names = Vec::new();
    let mut need = String::new();
    for row in rows {
        let checks = requirements.iter().zip(&row.requirements);
        let doubtful: Vec<_> = checks.filter(|(_, check)| check.too_few_trials).collect();
        if !doubtful.is_empty() {
            names.push(name_of(row));
        }
        for (requirement, _) in doubtful {
            let statistic = &requirement.statistic;
            let trials = row.metric(&statistic.column).map_or(0, |summary| summary.n);
            if matches!(statistic.aggregate, Aggregate::P5 | Aggregate::P95)
                && trials < TRIALS_FOR_A_TAIL
            {
                need = format!(
                    " (a {} needs at least {TRIALS_FOR_A_TAIL})",
                    statistic.aggregate.name()
                );
            } else if trials < FEW_TRIALS && need.is_empty() {
                need = format!(" (to at least {FEW_TRIALS})");
            }
        }
    }
    (!names.is_empty()).then(|| {
        format!(
            "The trials are too few to tell for {}; raise --trials{need}.",
            listed_places(&names)
        )
    })
}

fn failure(row: &Row, check: &Check) -> String {
    let value = match check.value {
        _ if let Some(failure) = check.failed_by => why_it_fails(row, check, failure),
        Some(value) => format!("the value is {}", (value * 1e6).round() / 1e6),
        None if row.runaway.is_some() => "it ran away".into(),
        None if row.mean(Metric::Unfinished) > 0.0 => {
            "calls were still open at the horizon, so its value is not known".into()
        }
        None if check.condition.contains(&Metric::Recovery.to_string()) => {
            "no trial recovers".into()
        }
        None => "no trial has that metric, as when no call succeeds".into(),
    };
    format!("{} fails `{}`: {value}.", name_of(row), check.condition)
}

/// For a check whose own figure is within the bound.
fn why_it_fails(row: &Row, check: &Check, failure: HiddenFailure) -> String {
    let figure = |metric: Metric| {
        let of_these_calls = row.sections().into_iter().rfind(|(prefix, metrics)| {
            check.condition.starts_with(prefix) && metrics.get(&metric).is_some_and(Option::is_some)
        });
        of_these_calls.and_then(|(_, metrics)| metrics[&metric])
    };
    let shown = |metric: Metric| {
        metric
            .unit()
            .show(figure(metric).map_or(0.0, |summary| summary.mean))
    };
    match failure {
        HiddenFailure::LostCalls => format!(
            "it loses {} of {} calls, and a lost call never finishes. To accept some loss, also require \
             a `success_rate`",
            shown(Metric::Lost),
            shown(Metric::Calls)
        ),
        HiddenFailure::GrowingBacklog => format!(
            "calls arrive faster than they end, by {} at the end of `duration`, so the backlog clears only \
             because the traffic stops. To accept a wait, also put a bound on `latency_p99_s`",
            shown(Metric::BacklogGrowth)
        ),
        HiddenFailure::NoRecovery => "in some trials, health never comes back to stay".into(),
        HiddenFailure::Collapse => format!(
            "it collapses in {} of trials, so under half the usual share of calls succeed when the traffic stops. \
 To accept some risk, also put a bound on `collapsed`",
            shown(Metric::Collapsed)
        ),
    }
}

/// Where some points pass and others fail, which of the two decides.
fn failing_points(require_at: RequireAt, points: &[JudgedPoint]) -> Option<String> {
    let failing = points.iter().filter(|point| !point.passes());
    let places: Vec<_> = failing.map(|point| place(&point.rows[0])).collect();
    if places.is_empty() || places.len() == points.len() {
        return None;
    }
    let ran_away = |point: &JudgedPoint| point.rows.iter().any(|row| row.runaway.is_some());
    let rule = match require_at {
        _ if points.iter().any(ran_away) => "The run fails in any case, since a row ran away",
        RequireAt::Any => "The run passes, since `require_at` is \"any\"",
        RequireAt::Every => {
            "So the run fails. To search for a safe value instead, pass `--require-at any`"
        }
    };
    Some(format!(
        "The requirements fail at {}. {rule}.",
        listed_places(&places)
    ))
}

/// For all policies together, and then for each alone.
fn safe_ranges(conditions: &str, points: &[JudgedPoint]) -> Vec<String> {
    let together = safe_range(points, |point| point.passes());
    let mut lines = vec![format!("Safe range for {conditions}: {together}.")];
    let policies = points[0].rows;
    if policies.len() > 1 {
        for (index, row) in policies.iter().enumerate().take(MOST_LISTED) {
            let alone = safe_range(points, |point| point.rows[index].meets_requirements());
            lines.push(format!("For {} alone: {alone}.", row.policy));
        }
    }
    if policies.len() > MOST_LISTED {
        lines.push(format!(
            "For the other {} policies, see the `pass` column.",
            policies.len() - MOST_LISTED
        ));
    }
    lines
}

/// Runs of safe points along the last varied key.
fn safe_range(points: &[JudgedPoint], is_safe: impl Fn(&JudgedPoint) -> bool) -> String {
    let is_scale = |point: &JudgedPoint| sizes_of_last_key(&[&point.rows[0]]).is_some();
    if points.iter().all(&is_safe) && !points.iter().all(is_scale) {
        return "every point".into();
    }
    let runs = points.chunk_by(|a, b| is_safe(a) == is_safe(b) && a.differs_only_in_last_key(b));
    let runs: Vec<_> = runs
        .filter(|run| is_safe(&run[0]))
        .map(describe_run)
        .collect();
    match runs.len() {
        0 => "no point".into(),
        count if count > MOST_LISTED => format!(
            "{}; and {} more",
            runs[..MOST_LISTED].join("; "),
            count - MOST_LISTED
        ),
        _ => runs.join("; "),
    }
}

fn describe_run(run: &[JudgedPoint]) -> String {
    let rows: Vec<&Row> = run.iter().map(|point| &point.rows[0]).collect();
    let last_value = |row: &Row| {
        row.point()
            .last()
            .map(|(_, value)| value)
            .unwrap_or_default()
    };
    let rest: String = match rows[..] {
        [_, .., end] if sizes_of_last_key(&rows).is_some() => format!(" to {}", last_value(end)),
        _ => rows[1..]
            .iter()
            .map(|row| format!(" or {}", last_value(row)))
            .collect(),
    };
    format!("{}{rest}", place(rows[0]))
}
