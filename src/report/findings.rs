//! The verdict, in plain words.

use indexmap::IndexMap;

use super::context::{Context, JudgedPoint};
use super::figures::{listed, listed_places, name_of, place, settings_of, sizes_of_last_key};
use super::harm;
use crate::judge::{Finding, Measure, Owner, Row, Score, Verdict, leads};
use crate::metrics::{Metric, MetricUnit};
use crate::results::Results;
use crate::scenario::Point;

const MOST_STRETCHES: usize = 12;
/// With more incidents than this, the designs within each are not ranked either.
const MOST_INCIDENTS: usize = 4;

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
        headline += if !judged[0].background.is_empty() && judged.len() == rows.len() {
            " No policy loses a call of its own."
        } else if judged.len() == rows.len() {
            " No policy loses a call."
        } else {
            " None of these loses a call."
        };
    }
    let mut narrowed_by = None;
    let mut lines = vec![headline];
    for finding in &verdict.findings {
        let is_settled = finding.leaders.len() == 1 && finding.next.is_none();
        let is_about_loss = finding.background.is_none()
            && matches!(finding.metric, Metric::Lost | Metric::SuccessRate);
        if (any_lost || !is_about_loss) && !is_settled {
            lines.push(sentence(finding, rows, narrowed_by.as_ref()));
        }
        let is_time_or_load = finding.background.is_none()
            && matches!(
                finding.metric,
                Metric::Completion | Metric::LatencyP99 | Metric::Rejected | Metric::Attempts
            );
        if !is_time_or_load && finding.next.is_some() {
            narrowed_by = Some((finding.metric, owner_of(finding)));
        }
    }
    lines
}

fn owner_of(finding: &Finding) -> Owner {
    match (&finding.class, &finding.background) {
        (Some(class), _) => Owner::Class(class.clone()),
        (_, Some(group)) => Owner::Background(group.clone()),
        _ => Owner::Workload,
    }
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

fn sentence(finding: &Finding, rows: &[Row], narrowed_by: Option<&(Metric, Owner)>) -> String {
    let unit = finding.metric.unit();
    let owner = owner_of(finding);
    let mean_of = |policy: Option<&String>| {
        let row = rows.iter().find(|row| Some(&row.policy) == policy);
        row.map_or(String::new(), |row| shown_mean(row, finding.metric, &owner))
    };
    let least = mean_of(finding.leaders.first());
    let most = mean_of(finding.leaders.last());
    let mut text = format!("{}: ", label(finding.metric, &owner, narrowed_by));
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
    if let (Some((name, _)), MetricUnit::Share | MetricUnit::Probability) = (&finding.next, unit) {
        // "50% more" could be read as a ratio.
        text += &format!(". Next is {name} ({})", mean_of(Some(name)));
    } else if let Some((name, gap)) = &finding.next {
        let (sign, way) = if gap.mean < 0.0 {
            (-1.0, "fewer")
        } else {
            (1.0, "more")
        };
        text += &format!(". Next is {name}, with {} {way}", unit.show(gap.mean.abs()));
        if let Some(mut ends) = gap.ci95.map(|ends| ends.map(|end| sign * end))
            && unit.show(ends[0]) != unit.show(ends[1])
        {
            ends.sort_by(f64::total_cmp);
            text += &format!(" (95%: {})", unit.range(gap.mean.abs(), ends));
        }
    }
    text + "."
}

fn shown_mean(row: &Row, metric: Metric, owner: &Owner) -> String {
    let summary = row.metric(&format!("{}{metric}", owner.prefix()));
    metric
        .unit()
        .show(summary.map_or(0.0, |summary| summary.mean))
}

/// Such as "Soonest done, among those that lose the fewest". `narrowed_by` is the last finding that left rows out.
fn label(metric: Metric, owner: &Owner, narrowed_by: Option<&(Metric, Owner)>) -> String {
    let what = match (metric, owner) {
        (Metric::Lost, Owner::Class(name)) => format!("Fewest `{name}` calls lost"),
        (Metric::Lost, Owner::Background(name)) => {
            format!("Fewest calls lost by background `{name}`")
        }
        (_, Owner::Background(name)) => {
            format!("Lowest {} for background `{name}`", metric.heading())
        }
        (Metric::Lost, _) => "Fewest calls lost".into(),
        (Metric::Collapsed, _) => "Least likely to collapse".into(),
        (Metric::Banned, _) => "Least likely to be banned".into(),
        (Metric::SuccessRate, _) => "Highest success rate".into(),
        (Metric::Succeeded, _) => "Most successful calls".into(),
        (Metric::Completion, _) => "Soonest done".into(),
        _ if metric.unit() == MetricUnit::Count => format!("Fewest {}", metric.heading()),
        _ => format!("Lowest {}", metric.heading()),
    };
    what + match narrowed_by {
        None => "",
        Some((_, Owner::Class(_))) if metric == Metric::Lost && *owner == Owner::Workload => {
            " in all, among those"
        }
        Some((Metric::Collapsed, _)) => ", among those that collapse least",
        Some((Metric::Lost | Metric::SuccessRate, Owner::Workload | Owner::Class(_))) => {
            ", among those that lose the fewest"
        }
        Some((Metric::Succeeded, _)) => ", among those that get most done",
        Some(_) => ", among those that do least harm",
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
        lines.extend(worst_incident(context.results));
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

fn worst_incident(results: &Results) -> Option<String> {
    let worst = results.row_in_most_trouble()?;
    Some(format!(
        "The worst incident is {}: {}",
        place(worst),
        outcome(worst)
    ))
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
    let scores: Vec<Score> = rows.iter().map(|row| context.setup.score(row)).collect();
    let mut narrowed_by = None;
    for lead in leads(&Vec::from_iter(&scores), context.criteria.load) {
        let Measure {
            concern,
            owner,
            metric: Some(metric),
        } = lead.measure
        else {
            continue;
        };
        if concern.is_a_failure() && lead.next.is_none() {
            continue;
        }
        let places: Vec<_> = lead
            .leaders
            .iter()
            .map(|index| place(rows[*index]))
            .collect();
        lines.push(format!(
            "{}: {} ({}).",
            label(metric, &owner, narrowed_by.as_ref()),
            listed_places(&places),
            shown_mean(rows[lead.leaders[0]], metric, &owner)
        ));
        if concern.is_a_failure() {
            narrowed_by = Some((metric, owner));
        }
    }
    lines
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
