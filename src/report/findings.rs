//! The verdict and the requirements, in plain words.

use super::digest::Context;
use super::figures::{Measure, listed, place, quantities};
use crate::study::{Check, Finding, Results, Row, Verdict};

const MOST_STRETCHES: usize = 12;
const AMONG: &str = ", among those that lose the fewest";

pub(super) fn verdict(context: &Context) -> Vec<String> {
    let results = context.results;
    let points: Vec<_> = results.by_point().zip(&results.verdicts).collect();
    match points[..] {
        [] => Vec::new(),
        [(rows, verdict)] => at_one_point(rows, verdict),
        [(rows, _), ..] if rows.len() == 1 => across_points(context),
        _ => {
            let stretches: Vec<_> = points.chunk_by(|a, b| a.1.best == b.1.best).collect();
            let line = |stretch: &&[(&[Row], &Verdict)]| {
                let first = &stretch[0].0[0];
                let last = &stretch[stretch.len() - 1].0[0];
                let best = stretch[0]
                    .1
                    .best
                    .as_ref()
                    .map_or("No policy is clearly best".into(), |best| {
                        format!("{best} is best")
                    });
                if stretch.len() == points.len() {
                    format!(
                        "{best} at {} point.",
                        if stretch[0].1.best.is_some() {
                            "every"
                        } else {
                            "any"
                        }
                    )
                } else {
                    format!("{best} {}.", extent(first, last))
                }
            };
            if stretches.len() > MOST_STRETCHES || (!is_one_range(results) && stretches.len() > 1) {
                return points[0]
                    .0
                    .iter()
                    .filter_map(|row| wins(&row.policy, &points))
                    .collect();
            }
            stretches.iter().map(line).collect()
        }
    }
}

fn wins(policy: &str, points: &[(&[Row], &Verdict)]) -> Option<String> {
    let won = points
        .iter()
        .filter(|(_, verdict)| verdict.best.as_deref() == Some(policy));
    let won: Vec<_> = won.map(|(rows, _)| place(&rows[0])).collect();
    match won.len() {
        0 => None,
        1..=3 => Some(format!("{policy} is best at {}.", won.join(" and at "))),
        count => Some(format!(
            "{policy} is best at {count} of {} points.",
            points.len()
        )),
    }
}

/// With one policy, it is the points that compete. Their trials are gone, so only means can be ranked.
fn across_points(context: &Context) -> Vec<String> {
    let mean = |row: &Row, metric: &str| {
        row.metric(metric)
            .map_or(f64::INFINITY, |summary| summary.mean)
    };
    let rows = &context.results.rows;
    let fewest = rows
        .iter()
        .map(|row| mean(row, "lost"))
        .fold(f64::INFINITY, f64::min);
    let eligible: Vec<&Row> = rows
        .iter()
        .filter(|row| mean(row, "lost") == fewest)
        .collect();
    let among = if eligible.len() < rows.len() {
        AMONG
    } else {
        ""
    };
    let lowest = |metric: &str| {
        let least = eligible
            .iter()
            .map(|row| mean(row, metric))
            .fold(f64::INFINITY, f64::min);
        let leaders: Vec<_> = eligible
            .iter()
            .filter(|row| mean(row, metric) == least)
            .map(|row| place(row))
            .collect();
        let value = Measure::of(metric).show(least);
        least
            .is_finite()
            .then(|| format!("{}: {} ({value}).", label(metric, among), listed(&leaders)))
    };
    let lost = (eligible.len() < rows.len()).then_some("lost");
    let others = [context.time_metric(), context.load_metric()]
        .into_iter()
        .filter(|_| eligible.len() > 1);
    let lines = lost.into_iter().chain(others).filter_map(lowest);
    ["With one policy, the points are ranked by their means alone.".to_owned()]
        .into_iter()
        .chain(lines)
        .collect()
}

fn label(metric: &str, among: &str) -> String {
    let superlative = match metric {
        "lost" => return "Fewest calls lost".into(),
        "completion_s" => "Soonest done",
        "latency_p99_s" => "Lowest p99 latency",
        "rejected" => "Fewest 429s",
        _ => "Fewest attempts",
    };
    format!("{superlative}{among}")
}

/// Whether the points lie in order along one quantity.
fn is_one_range(results: &Results) -> bool {
    results.rows[0].point.len() == 1 && is_ordered(&results.rows.iter().collect::<Vec<_>>())
}

/// Whether the last varied key is a quantity in these rows.
fn is_ordered(rows: &[&Row]) -> bool {
    let values = rows.iter().filter_map(|row| row.point.values().last());
    rows[0]
        .point
        .keys()
        .last()
        .is_some_and(|key| quantities(key, values).is_some())
}

fn extent(first: &Row, last: &Row) -> String {
    if first.point == last.point {
        format!("at {}", place(first))
    } else {
        format!("from {} to {}", place(first), place(last))
    }
}

fn at_one_point(rows: &[Row], verdict: &Verdict) -> Vec<String> {
    let lost = |row: &Row| row.metric("lost").map_or(0.0, |lost| lost.mean);
    if let [only] = rows {
        let calls = Measure::Count.show(only.metric("calls").map_or(0.0, |calls| calls.mean));
        let outcome = if lost(only) == 0.0 {
            "gets every call through".into()
        } else {
            format!("loses {} of {calls} calls", Measure::Count.show(lost(only)))
        };
        return vec![format!("{} {outcome}.", only.policy)];
    }
    if rows[0].metric("lost").is_some_and(|lost| lost.n == 1) {
        return vec![
            "One trial cannot tell a difference from chance, so there is no verdict.".into(),
        ];
    }
    let any_lost = rows.iter().any(|row| lost(row) > 0.0);
    let is_even = verdict
        .findings
        .iter()
        .all(|finding| finding.next.is_none());
    let headline = match &verdict.best {
        _ if rows.iter().all(Row::fails_outright) => {
            "Every policy loses every call, or collapses in every trial.".into()
        }
        Some(best) => format!("{best} is best."),
        None if is_even => "There is no clear difference between the policies.".into(),
        None => "No policy is clearly best.".into(),
    };
    let among = if rows.iter().any(|row| lost(row) != lost(&rows[0])) {
        AMONG
    } else {
        ""
    };
    let findings = verdict
        .findings
        .iter()
        .filter(|finding| any_lost || finding.metric != "lost");
    let headline = if any_lost {
        headline
    } else {
        format!("{headline} No policy loses a call.")
    };
    [headline]
        .into_iter()
        .chain(findings.map(|finding| sentence(finding, rows, among)))
        .collect()
}

fn sentence(finding: &Finding, rows: &[Row], among: &str) -> String {
    let measure = Measure::of(&finding.metric);
    let leader = rows
        .iter()
        .find(|row| Some(&row.policy) == finding.leaders.first())
        .and_then(|row| row.metric(&finding.metric));
    let value = leader.map_or(String::new(), |summary| measure.show(summary.mean));
    let leaders = match &finding.leaders[..] {
        [only] => format!("{only} ({value})"),
        several => format!("no clear difference between {} ({value})", listed(several)),
    };
    let next = finding.next.as_ref().map_or(String::new(), |(name, gap)| {
        let interval = gap
            .ci95
            .filter(|[low, high]| measure.show(*low) != measure.show(*high));
        let interval = interval.map_or(String::new(), |interval| {
            format!(" (95%: {})", measure.range(gap.mean, interval))
        });
        format!(
            ". Next is {name}, with {} more{interval}",
            measure.show(gap.mean)
        )
    });
    format!("{}: {leaders}{next}.", label(&finding.metric, among))
}

fn failure(row: &Row, check: &Check) -> String {
    let place = if row.point.is_empty() {
        String::new()
    } else {
        format!(" at {}", place(row))
    };
    let value = check
        .value
        .map_or("it has no value, or only a lower bound".into(), |value| {
            format!("the value is {}", (value * 1e6).round() / 1e6)
        });
    format!(
        "{}{place} fails `{}`: {value}.",
        row.policy, check.condition
    )
}

/// The first few failed checks, if the requirements as a whole are not met.
pub(crate) fn failures(results: &Results) -> Vec<String> {
    let checks = results
        .rows
        .iter()
        .flat_map(|row| row.requirements.iter().map(move |check| (row, check)));
    checks
        .filter(|(_, check)| !check.met && !results.meets_requirements())
        .take(MOST_STRETCHES)
        .map(|(row, check)| failure(row, check))
        .collect()
}

pub(super) fn requirements(results: &Results) -> Vec<String> {
    let first = &results.rows[0];
    if first.requirements.is_empty() {
        return Vec::new();
    }
    let conditions = listed(
        &first
            .requirements
            .iter()
            .map(|check| format!("`{}`", check.condition))
            .collect::<Vec<_>>(),
    );
    let points: Vec<&[Row]> = results.by_point().collect();
    let mut lines = match (points.len(), results.meets_requirements()) {
        (1, true) => vec![format!("Every policy meets {conditions}.")],
        (1, false) => failures(results),
        _ => {
            let safe = |rows: &[Row]| rows.iter().all(Row::meets_requirements);
            let mut lines = vec![format!(
                "Safe range for {conditions}: {}.",
                safe_range(&points, safe)
            )];
            let of_policy = |(index, row): (usize, &Row)| {
                format!(
                    "For {} alone: {}.",
                    row.policy,
                    safe_range(&points, |rows| rows
                        .get(index)
                        .is_some_and(Row::meets_requirements))
                )
            };
            lines.extend(
                points[0]
                    .iter()
                    .enumerate()
                    .filter(|_| points[0].len() > 1)
                    .take(MOST_STRETCHES)
                    .map(of_policy),
            );
            lines
        }
    };
    let doubtful = results
        .rows
        .iter()
        .filter(|row| row.requirements.iter().any(|check| check.too_few_trials));
    let doubtful: Vec<_> = doubtful
        .map(|row| {
            if row.point.is_empty() {
                row.policy.clone()
            } else {
                format!("{} at {}", row.policy, place(row))
            }
        })
        .collect();
    if !doubtful.is_empty() {
        lines.push(format!(
            "The trials are too few to tell for {}; raise --trials (a p95 needs at least 75).",
            listed(&doubtful)
        ));
    }
    lines
}

/// Runs of safe points along the last varied key.
fn safe_range(points: &[&[Row]], safe: impl Fn(&[Row]) -> bool) -> String {
    let outer = |rows: &[Row]| {
        rows[0]
            .point
            .values()
            .rev()
            .skip(1)
            .cloned()
            .collect::<Vec<_>>()
    };
    let runs = points
        .chunk_by(|a, b| safe(a) == safe(b) && outer(a) == outer(b))
        .filter(|run| safe(run[0]));
    let describe = |run: &[&[Row]]| {
        let last = |rows: &&[Row]| {
            rows[0]
                .point()
                .last()
                .map(|(_, value)| value)
                .unwrap_or_default()
        };
        let is_ordered = is_ordered(&run.iter().map(|rows| &rows[0]).collect::<Vec<_>>());
        let rest: String = match run {
            [_, .., end] if is_ordered => format!(" to {}", last(end)),
            _ => run[1..]
                .iter()
                .map(|rows| format!(" or {}", last(rows)))
                .collect(),
        };
        format!("{}{rest}", place(&run[0][0]))
    };
    let runs: Vec<_> = runs.map(describe).collect();
    match runs.len() {
        0 => "no point".into(),
        count if count > MOST_STRETCHES => {
            format!(
                "{}; and {} more",
                runs[..MOST_STRETCHES].join("; "),
                count - MOST_STRETCHES
            )
        }
        _ => runs.join("; "),
    }
}
