//! The verdict, in plain words.

use indexmap::IndexMap;

use super::context::{Context, JudgedPoint};
use super::figures::{listed, listed_places, name_of, place, settings_of, sizes_of_last_key};
use super::harm;
use crate::judge::{Criteria, Finding, Row, Verdict};
use crate::metrics::{Metric, MetricUnit};
use crate::scenario::Point;

const MOST_STRETCHES: usize = 12;
/// With more incidents than this, the designs within each are not ranked either.
const MOST_INCIDENTS: usize = 4;
const AMONG: &str = ", among those that lose the fewest";

pub(super) fn verdict(context: &Context) -> Vec<String> {
    let points = context.points();
    let mut lines = match &points[..] {
        [] => return Vec::new(),
        [only] => at_one_point(only.rows, only.verdict),
        [first, ..] if first.rows.len() == 1 => across_points(context),
        _ => along_the_sweep(&points),
    };
    lines.extend(runaways(&context.results.rows));
    lines.extend(harm::to_background(
        &context.results.rows,
        &context.setup.incidents,
    ));
    lines
}

fn runaways(rows: &[Row]) -> Option<String> {
    let how = rows.iter().find_map(Row::runaway)?;
    let names: Vec<_> = rows
        .iter()
        .filter(|row| row.runaway.is_some())
        .map(name_of)
        .collect();
    Some(format!(
        "No figures for {}, which ran away: {how}.",
        listed_places(&names)
    ))
}

fn at_one_point(rows: &[Row], verdict: &Verdict) -> Vec<String> {
    let finished: Vec<&Row> = rows.iter().filter(|row| row.runaway.is_none()).collect();
    match finished[..] {
        [] => return Vec::new(),
        [only] => return vec![outcome(only)],
        [first, ..] if first.get(Metric::Lost).is_some_and(|lost| lost.n == 1) => {
            return vec![
                "One trial cannot tell a difference from chance, so there is no verdict.".into(),
            ];
        }
        _ => {}
    }
    let passing: Vec<&Row> = rows.iter().filter(|row| row.meets_requirements()).collect();
    if let [only] = passing[..] {
        return vec![format!(
            "{} is best, since it alone meets the requirements.",
            only.policy
        )];
    }
    let judged = if passing.is_empty() {
        &finished
    } else {
        &passing
    };
    let any_lost = judged.iter().any(|row| row.mean(Metric::Lost) > 0.0);
    let mut headline = headline(judged, verdict);
    if passing.is_empty() {
        headline.insert_str(0, "No policy meets the requirements. Apart from that: ");
    } else if passing.len() < finished.len() {
        headline.insert_str(0, "Of those that meet the requirements: ");
    }
    if !any_lost {
        headline += if judged.len() == rows.len() {
            " No policy loses a call."
        } else {
            " None of these loses a call."
        };
    }
    let mut among = "";
    let mut lines = vec![headline];
    for finding in &verdict.findings {
        let is_settled = finding.leaders.len() == 1 && finding.next.is_none();
        if (any_lost || finding.metric != Metric::Lost) && !is_settled {
            lines.push(sentence(finding, rows, among));
        }
        if finding.metric == Metric::Lost && finding.next.is_some() {
            among = AMONG;
        }
    }
    lines
}

fn headline(rows: &[&Row], verdict: &Verdict) -> String {
    let is_even = verdict
        .findings
        .iter()
        .all(|finding| finding.next.is_none());
    match &verdict.best {
        _ if rows.iter().all(|row| row.fails_outright()) => {
            "Every policy loses every call, or collapses in every trial.".into()
        }
        Some(best) => format!("{best} is best."),
        None if is_even => {
            "There is no clear difference between the policies in calls lost, time or load.".into()
        }
        None => "No policy is clearly best.".into(),
    }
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
    let mean_of = |policy: Option<&String>| {
        let row = rows.iter().find(|row| Some(&row.policy) == policy);
        let summary = match &finding.class {
            Some(class) => row.and_then(|row| row.classes.get(class)?.get(finding.metric)),
            None => row.and_then(|row| row.get(finding.metric)),
        };
        unit.show(summary.map_or(0.0, |summary| summary.mean))
    };
    let least = mean_of(finding.leaders.first());
    let most = mean_of(finding.leaders.last());
    let mut text = match &finding.class {
        Some(class) => format!("Fewest `{class}` calls lost{among}: "),
        None if finding.metric == Metric::Lost && !among.is_empty() => {
            "Fewest calls lost in all, among those: ".into()
        }
        None => format!("{}: ", label(finding.metric, among)),
    };
    text += &match &finding.leaders[..] {
        [only] => format!("{only} ({least})"),
        several if least == most => {
            format!("no clear difference between {} ({least})", listed(several))
        }
        several => format!(
            "no clear difference between {} ({least} to {most})",
            listed(several)
        ),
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
    let mut by_incident: IndexMap<usize, Vec<&Row>> = IndexMap::new();
    for (row, incident) in context.results.rows.iter().zip(&context.setup.incidents) {
        by_incident.entry(*incident).or_default().push(row);
    }
    if by_incident.len() == 1 {
        return ranking(context, &by_incident[0]);
    }
    let mut lines = vec![
        "Points that differ in faults, phases or background traffic are incidents, and are not ranked against each other.".to_owned(),
    ];
    if by_incident.values().all(|rows| rows.len() == 1) {
        lines.extend(worst_incident(&context.results.rows));
    } else if by_incident.len() <= MOST_INCIDENTS {
        for rows in by_incident.values().filter(|rows| rows.len() > 1) {
            let incident = settings_of(&shared_settings(rows));
            let ranks = ranking(context, rows).into_iter().skip(1);
            lines.extend(ranks.map(|line| format!("Under {incident}: {line}")));
        }
    }
    lines
}

/// The varied keys on which all these rows agree; or else the first row's.
fn shared_settings(rows: &[&Row]) -> Point {
    let mut shared = rows[0].point.clone();
    shared.retain(|key, value| rows.iter().all(|row| row.point.get(key) == Some(value)));
    if shared.is_empty() {
        rows[0].point.clone()
    } else {
        shared
    }
}

fn worst_incident(rows: &[Row]) -> Option<String> {
    let worst = rows
        .iter()
        .max_by(|a, b| a.mean(Metric::Lost).total_cmp(&b.mean(Metric::Lost)))?;
    (worst.mean(Metric::Lost) > 0.0).then(|| {
        format!(
            "The most calls are lost at {}: {}",
            place(worst),
            outcome(worst)
        )
    })
}

/// Keeps the rows that lose the fewest calls of this `class`, and says so if that leaves any out.
fn narrow_to_fewest_lost(rows: &mut Vec<&Row>, class: &str) -> Option<String> {
    let lost = |row: &Row| {
        row.metric(&format!("classes.{class}.lost"))
            .map_or(0.0, |lost| lost.mean)
    };
    let least = rows.iter().map(|row| lost(row)).reduce(f64::min)?;
    let count = rows.len();
    rows.retain(|row| lost(row) == least);
    let places: Vec<_> = rows.iter().map(|row| place(row)).collect();
    (rows.len() < count).then(|| {
        format!(
            "Fewest `{class}` calls lost: {} ({}).",
            listed_places(&places),
            MetricUnit::Count.show(least)
        )
    })
}

/// A line on the method, and then the points that lead in each metric.
fn ranking(context: &Context, rows: &[&Row]) -> Vec<String> {
    let mut rows = rows.to_vec();
    rows.retain(|row| row.meets_requirements());
    let which = if context.setup.requirements.is_empty() {
        ""
    } else {
        " that meet the requirements"
    };
    if rows.is_empty() {
        return vec![format!("There are no points{which} to rank.")];
    }
    if let [only] = rows[..] {
        return vec![
            "With one policy, it is the points that compete.".into(),
            format!("Only {} is left to choose: {}", place(only), outcome(only)),
        ];
    }
    let mut lines = vec![format!(
        "With one policy, the points{which} are ranked by their means alone."
    )];
    for class in Criteria::favoured_classes(context.model()) {
        lines.extend(narrow_to_fewest_lost(
            &mut rows,
            &context.model().class_names[class],
        ));
    }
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
    for metric in metrics {
        let (least, leaders) = lowest(&eligible, metric);
        if least.is_finite() {
            let places: Vec<_> = leaders.into_iter().map(place).collect();
            lines.push(format!(
                "{}: {} ({}).",
                label(metric, among),
                listed_places(&places),
                metric.unit().show(least)
            ));
        }
    }
    lines
}

/// The lowest mean, which is infinite if no row has the metric, and the rows that have it.
fn lowest<'r>(rows: &[&'r Row], metric: Metric) -> (f64, Vec<&'r Row>) {
    let mean = |row: &Row| row.mean_or_worst(metric);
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
fn along_the_sweep(points: &[JudgedPoint]) -> Vec<String> {
    let stretches: Vec<_> = points
        .chunk_by(|a, b| a.verdict.best == b.verdict.best)
        .collect();
    if stretches.len() == 1 {
        return vec![match &points[0].verdict.best {
            Some(best) => format!("{best} is best at every point."),
            None => "No policy is clearly best at any point.".into(),
        }];
    }
    let firsts: Vec<&Row> = points.iter().map(|point| &point.rows[0]).collect();
    let is_one_range = firsts[0].point.len() == 1 && sizes_of_last_key(&firsts).is_some();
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
