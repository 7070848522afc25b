//! The verdict, in plain words.

use super::context::Context;
use super::figures::{is_ordered, listed, place};
use crate::study::{Finding, Results, Row, Verdict};
use crate::trial::{Metric, MetricUnit};

const MOST_STRETCHES: usize = 12;
const AMONG: &str = ", among those that lose the fewest";

/// The rows of one point, and how they rank.
struct JudgedPoint<'a> {
    rows: &'a [Row],
    verdict: &'a Verdict,
}

pub(super) fn verdict(context: &Context) -> Vec<String> {
    let results = context.results;
    let pairs = results.by_point().zip(&results.verdicts);
    let points: Vec<_> = pairs
        .map(|(rows, verdict)| JudgedPoint { rows, verdict })
        .collect();
    match &points[..] {
        [] => Vec::new(),
        [only] => at_one_point(only.rows, only.verdict),
        [first, ..] if first.rows.len() == 1 => across_points(context),
        _ => along_the_sweep(results, &points),
    }
}

fn at_one_point(rows: &[Row], verdict: &Verdict) -> Vec<String> {
    if let [only] = rows {
        return vec![outcome(only)];
    }
    if rows[0].get(Metric::Lost).is_some_and(|lost| lost.n == 1) {
        return vec![
            "One trial cannot tell a difference from chance, so there is no verdict.".into(),
        ];
    }
    let any_lost = rows.iter().any(|row| row.mean(Metric::Lost) > 0.0);
    let is_even = verdict
        .findings
        .iter()
        .all(|finding| finding.next.is_none());
    let mut headline = match &verdict.best {
        _ if rows.iter().all(Row::fails_outright) => {
            "Every policy loses every call, or collapses in every trial.".into()
        }
        Some(best) => format!("{best} is best."),
        None if is_even => "There is no clear difference between the policies.".into(),
        None => "No policy is clearly best.".into(),
    };
    if !any_lost {
        headline += " No policy loses a call.";
    }
    let losses_differ = rows
        .iter()
        .any(|row| row.mean(Metric::Lost) != rows[0].mean(Metric::Lost));
    let among = if losses_differ { AMONG } else { "" };
    let mut lines = vec![headline];
    for finding in &verdict.findings {
        if any_lost || finding.metric != Metric::Lost {
            lines.push(sentence(finding, rows, among));
        }
    }
    lines
}

fn outcome(row: &Row) -> String {
    let lost = row.mean(Metric::Lost);
    if lost == 0.0 {
        return format!("{} gets every call through.", row.policy);
    }
    let calls = MetricUnit::Count.show(row.mean(Metric::Calls));
    format!(
        "{} loses {} of {calls} calls.",
        row.policy,
        MetricUnit::Count.show(lost)
    )
}

fn sentence(finding: &Finding, rows: &[Row], among: &str) -> String {
    let unit = finding.metric.unit();
    let leader = rows
        .iter()
        .find(|row| Some(&row.policy) == finding.leaders.first());
    let summary = leader.and_then(|row| row.get(finding.metric));
    let value = summary.map_or(String::new(), |summary| unit.show(summary.mean));
    let mut text = format!("{}: ", label(finding.metric, among));
    text += &match &finding.leaders[..] {
        [only] => format!("{only} ({value})"),
        several => format!("no clear difference between {} ({value})", listed(several)),
    };
    if let Some((name, gap)) = &finding.next {
        text += &format!(". Next is {name}, with {} more", unit.show(gap.mean));
        if let Some([low, high]) = gap.ci95
            && unit.show(low) != unit.show(high)
        {
            text += &format!(" (95%: {})", unit.range(gap.mean, [low, high]));
        }
    }
    text + "."
}

fn label(metric: Metric, among: &str) -> String {
    match metric {
        Metric::Lost => "Fewest calls lost".into(),
        Metric::Completion => format!("Soonest done{among}"),
        _ if metric.unit() == MetricUnit::Count => format!("Fewest {}{among}", metric.heading()),
        _ => format!("Lowest {}{among}", metric.heading()),
    }
}

/// With one policy, it is the points that compete. Their trials are gone, so only means can be ranked.
fn across_points(context: &Context) -> Vec<String> {
    let rows: Vec<&Row> = context.results.rows.iter().collect();
    let (_, eligible) = lowest(&rows, Metric::Lost);
    let losses_differ = eligible.len() < rows.len();
    let among = if losses_differ { AMONG } else { "" };
    let mut metrics = Vec::new();
    if losses_differ {
        metrics.push(Metric::Lost);
    }
    if eligible.len() > 1 {
        metrics.extend([context.criteria.time, context.criteria.load]);
    }
    let mut lines = vec!["With one policy, the points are ranked by their means alone.".to_owned()];
    for metric in metrics {
        let (least, leaders) = lowest(&eligible, metric);
        if least.is_finite() {
            let places: Vec<_> = leaders.into_iter().map(place).collect();
            lines.push(format!(
                "{}: {} ({}).",
                label(metric, among),
                listed(&places),
                metric.unit().show(least)
            ));
        }
    }
    lines
}

/// The lowest mean, which is infinite if no row has the metric, and the rows that have it.
fn lowest<'r>(rows: &[&'r Row], metric: Metric) -> (f64, Vec<&'r Row>) {
    let mean = |row: &Row| {
        row.get(metric)
            .map_or(f64::INFINITY, |summary| summary.mean)
    };
    let least = rows
        .iter()
        .map(|row| mean(row))
        .fold(f64::INFINITY, f64::min);
    (
        least,
        rows.iter()
            .copied()
            .filter(|row| mean(row) == least)
            .collect(),
    )
}

/// Who is best over each stretch of points, or else how often each policy is.
fn along_the_sweep(results: &Results, points: &[JudgedPoint]) -> Vec<String> {
    let stretches: Vec<_> = points
        .chunk_by(|a, b| a.verdict.best == b.verdict.best)
        .collect();
    if stretches.len() == 1 {
        return vec![match &points[0].verdict.best {
            Some(best) => format!("{best} is best at every point."),
            None => "No policy is clearly best at any point.".into(),
        }];
    }
    let is_one_range =
        results.rows[0].point.len() == 1 && is_ordered(&results.rows.iter().collect::<Vec<_>>());
    if is_one_range && stretches.len() <= MOST_STRETCHES {
        return stretches.into_iter().map(best_of_stretch).collect();
    }
    points[0]
        .rows
        .iter()
        .filter_map(|row| wins(&row.policy, points))
        .collect()
}

fn best_of_stretch(stretch: &[JudgedPoint]) -> String {
    let best = match &stretch[0].verdict.best {
        Some(best) => format!("{best} is best"),
        None => "No policy is clearly best".into(),
    };
    let first = place(&stretch[0].rows[0]);
    match stretch {
        [_, .., last] => format!("{best} from {first} to {}.", place(&last.rows[0])),
        _ => format!("{best} at {first}."),
    }
}

fn wins(policy: &str, points: &[JudgedPoint]) -> Option<String> {
    let won = points
        .iter()
        .filter(|point| point.verdict.best.as_deref() == Some(policy));
    let places: Vec<_> = won.map(|point| place(&point.rows[0])).collect();
    match places.len() {
        0 => None,
        1..=3 => Some(format!("{policy} is best at {}.", places.join(" and at "))),
        count => Some(format!(
            "{policy} is best at {count} of {} points.",
            points.len()
        )),
    }
}
