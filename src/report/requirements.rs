//! How the rows stand against the requirements, in plain words.

use super::context::Context;
use super::figures::{listed, listed_places, name_of, short_key};
use super::page::Grid;
use super::table::{labelled_grid, labelled_line};
use crate::judge::{
    Aggregate, Check, FEW_TRIALS, HiddenFailure, Relation, Requirement, Row, Statistic,
};
use crate::metrics::{Metric, MetricUnit};
use crate::protocol::Status;
use crate::results::Results;
use crate::scenario::RequireAt;

const MOST_LISTED: usize = 12;
/// With fewer trials, the interval of a p5 or a p95 is too wide even if every trial is within the bound.
const TRIALS_FOR_A_TAIL: u64 = 75;
/// Past this share of calls lost, a latency no longer speaks for the calls as a whole.
pub(super) const NOTABLE_LOSS: f64 = 0.01;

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
            .map(|(row, check)| failure(&name_of(row), row, check))
            .collect();
        if failed.len() > MOST_LISTED {
            lines.push(format!("{} more checks fail.", failed.len() - MOST_LISTED));
        }
        lines
    }
}

/// What the headline has no room for: why a figure within its bound still fails, and what limits the verdict.
pub(super) fn notes(context: &Context) -> Vec<String> {
    let results = context.results;
    let requirements = &context.setup.requirements;
    if requirements.is_empty() || context.is_live() {
        return Vec::new();
    }
    let names = context.names();
    let mut lines = Vec::new();
    let mut explained = Vec::new();
    for row in &context.rows {
        // The table shows why any other check fails.
        let is_puzzling =
            |check: &&Check| !check.met && (check.failed_by.is_some() || check.value.is_none());
        for check in row.requirements.iter().filter(is_puzzling) {
            if !explained.contains(&check.failed_by) && row.runaway.is_none() {
                explained.push(check.failed_by);
                lines.push(failure(&names.of(row), row, check));
            }
        }
    }
    let passes = |rows: &[Row]| rows.iter().all(Row::meets_requirements);
    let is_a_search = context.setup.layout.scale.is_some() && results.by_point().any(passes);
    if is_a_search && !results.meets_requirements() && results.require_at() == RequireAt::Every {
        lines.push("Every point of a sweep has to pass. To search for a safe value instead, set `require_at` to \"any\".".into());
    }
    let ignoring_losses = requirements
        .iter()
        .filter(|requirement| !requirement.counts_unfinished);
    lines.extend(ignoring_losses.filter_map(|requirement| {
        only_successes(&requirement.text, &requirement.statistic, &context.rows)
    }));
    lines.extend(too_few_trials(context));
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

/// Such as "p95 of completion", or "db attempts".
pub(super) fn statistic_in_words(statistic: &Statistic) -> String {
    let metric = match statistic.metric {
        Metric::Status(code) => format!("answers of {}", Status(code)),
        Metric::Amplification => "attempts per call".into(),
        other => other.label().to_owned(),
    };
    let owner = statistic.owner();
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
fn notable_losses(prefix: &str, rows: &[&Row]) -> Option<String> {
    let name = format!("{prefix}{}", Metric::SuccessRate);
    let lost = |row: &Row| row.metric(&name).map_or(0.0, |rate| 1.0 - rate.mean);
    let mut lossy = rows.to_vec();
    lossy.retain(|row| lost(row) > NOTABLE_LOSS + 1e-12);
    let most = MetricUnit::Share.show(lossy.iter().map(|row| lost(row)).reduce(f64::max)?);
    let names: Vec<_> = lossy.into_iter().map(name_of).collect();
    let calls = if prefix.is_empty() {
        "the calls"
    } else {
        "those calls"
    };
    Some(match &names[..] {
        [only] => format!("{only} loses {most} of {calls}"),
        several => format!("{} lose up to {most} of {calls}", listed_places(several)),
    })
}

fn too_few_trials(context: &Context) -> Option<String> {
    let requirements = &context.setup.requirements;
    let mut in_doubt = Vec::new();
    let mut need = String::new();
    for row in &context.rows {
        let checks = requirements.iter().zip(&row.requirements);
        let doubtful: Vec<_> = checks.filter(|(_, check)| check.too_few_trials).collect();
        if !doubtful.is_empty() {
            in_doubt.push(*row);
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
    (!in_doubt.is_empty()).then(|| {
        format!(
            "The trials are too few to tell for {}; raise `trials`{need}.",
            context.names().list(&in_doubt)
        )
    })
}

fn failure(name: &str, row: &Row, check: &Check) -> String {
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
    format!("{name} fails `{}`: {value}.", check.condition)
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

/// For a sweep with several lines along its last quantity: the values that pass in each line.
pub(super) fn safe_ranges(context: &Context) -> Grid {
    const MOST_LINES: usize = 24;
    let layout = &context.setup.layout;
    let (Some(scale), [_, ..]) = (&layout.scale, &context.setup.requirements[..]) else {
        return Grid::default();
    };
    let lines = layout.lines(&context.results.rows, &scale.key);
    if lines.len() < 2 {
        return Grid::default();
    }
    let point = &context.results.rows[0].point;
    let mut grid = labelled_grid(context);
    let column = grid.labels - point.len() + point.get_index_of(&scale.key).unwrap_or(0);
    grid.headers.remove(column);
    grid.headers.push(format!(
        "values of {} that pass",
        short_key(&scale.key, point)
    ));
    for line in lines.iter().take(MOST_LINES) {
        let value = |row: &Row| context.value(&scale.key, &row.point[&scale.key]);
        let runs = line.chunk_by(|a, b| a.meets_requirements() == b.meets_requirements());
        let stretches: Vec<_> = (runs.filter(|run| run[0].meets_requirements()))
            .map(|run| match run {
                [first, .., last] => format!("{} to {}", value(first), value(last)),
                _ => value(run[0]),
            })
            .collect();
        let mut cells = labelled_line(context, line[0]);
        cells.cells.remove(column);
        cells.cells.push(if stretches.is_empty() {
            "none".into()
        } else {
            listed(&stretches).into()
        });
        grid.lines.push(cells);
    }
    grid.caption = format!(
        "The safe range for {}.",
        conditions(&context.rows[0].requirements)
    );
    if lines.len() > MOST_LINES {
        grid.caption += &format!(
            " These are the first {MOST_LINES} of {} lines.",
            lines.len()
        );
    }
    grid
}

/// Such as "fails `lost == 0` (calls lost: 64)".
pub(super) fn first_failure(row: &Row, requirements: &[Requirement]) -> String {
    let mut failed = requirements
        .iter()
        .zip(&row.requirements)
        .filter(|(_, check)| !check.met);
    let Some((requirement, check)) = failed.next().filter(|_| row.runaway.is_none()) else {
        return "never stops retrying".into();
    };
    let statistic = &requirement.statistic;
    let value = match check.value {
        Some(value) => format!(
            "{}: {}{}",
            statistic_in_words(statistic),
            statistic.metric.unit().show(value),
            check.hidden_cause()
        ),
        None => "it has no such figure".into(),
    };
    let others: Vec<_> = failed
        .map(|(_, check)| format!("`{}`", check.condition))
        .collect();
    let mut text = format!("fails `{}` ({value})", check.condition);
    if !others.is_empty() {
        text += &format!(", and also {}", listed(&others));
    }
    text
}
