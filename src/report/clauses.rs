//! A row's figures as parts of a sentence, such as "1,375 calls fail (1.3%)".

use crate::judge::{Concern, Measure, Owner, Row};
use crate::metrics::{Metric, MetricUnit};
use crate::protocol::Status;
use crate::trial::Model;

/// A figure in words, and the measure that it is of.
pub(super) struct Clause {
    pub measure: Measure,
    pub text: String,
}

/// What happens to a row: each kind of failure that it has, or else that it has none and how long it takes.
pub(super) fn outcome(row: &Row, model: &Model) -> Vec<Clause> {
    if row.runaway.is_some() {
        return vec![clause(row, &Measure::of_concern(Concern::RanAway))];
    }
    let is_healthy = row.collapses() == 0 && row.failed_calls() == 0.0;
    let is_worth_saying = |measure: &Measure| match measure.concern {
        Concern::Loss => true,
        Concern::PriorityLoss => !is_healthy,
        Concern::Collapse | Concern::Harm => {
            measure.counts_failures() && mean(row, measure) > Some(0.0)
        }
        Concern::Time => is_healthy,
        _ => false,
    };
    let mut measures = Measure::all_of(row, model);
    measures.retain(is_worth_saying);
    measures.truncate(3);
    // Give the total of failed calls before the figure for a priority class.
    measures.sort_by_key(|measure| {
        (
            measure.concern > Concern::Loss,
            measure.concern == Concern::PriorityLoss,
        )
    });
    measures
        .iter()
        .map(|measure| clause(row, measure))
        .collect()
}

pub(super) fn texts(clauses: &[Clause]) -> Vec<String> {
    clauses.iter().map(|clause| clause.text.clone()).collect()
}

/// The metric that gives a measure in words. A count of attempts means little without the number of calls.
fn shown_metric(row: &Row, measure: &Measure) -> Option<Metric> {
    Some(match (measure.metric_in(row)?, &measure.owner) {
        (Metric::Attempts, Owner::Service(_)) => Metric::Amplification,
        (Metric::Attempts, _) => Metric::AttemptsPerCall,
        (metric, _) => metric,
    })
}

fn mean(row: &Row, measure: &Measure) -> Option<f64> {
    let name = format!("{}{}", measure.owner.prefix(), shown_metric(row, measure)?);
    Some(row.metric(&name)?.mean)
}

/// Whether some of its rejections have another status than 429. A log's row has no counts by status.
pub(super) fn has_other_rejections(row: &Row, owner: &Owner) -> bool {
    let mean = |metric: Metric| {
        row.metric(&format!("{}{metric}", owner.prefix()))
            .map_or(0.0, |summary| summary.mean)
    };
    !row.is_observed() && mean(Metric::Rejected) > mean(Metric::Status(Status::TOO_MANY.0))
}

/// How many times `other`'s figure the row's is. A small number is added to both, so that zero does not make it infinite.
pub(super) fn ratio(row: &Row, other: &Row, measure: &Measure) -> f64 {
    let least = if measure.metric == Some(Metric::Rejected) {
        1.0
    } else {
        1e-9
    };
    let [own, theirs] = [row, other].map(|row| mean(row, measure).unwrap_or(0.0) + least);
    own / theirs
}

/// The figure alone, such as "1,375" or "3 of 10".
pub(super) fn figure(row: &Row, measure: &Measure) -> String {
    let shown = shown_metric(row, measure).and_then(|metric| {
        let summary = row.metric(&format!("{}{metric}", measure.owner.prefix()))?;
        Some(metric.unit().show_mean(summary))
    });
    shown.unwrap_or("none".into())
}

/// What the figure is of, such as "the number of failed calls".
pub(super) fn subject(row: &Row, measure: &Measure) -> String {
    let what = match shown_metric(row, measure) {
        Some(Metric::Lost) => "the number of failed calls".into(),
        Some(Metric::LostOrLate) => "the number of failed or late calls".into(),
        Some(Metric::Rejected) => "the number of 429s".into(),
        Some(Metric::AttemptsPerCall | Metric::Amplification) => {
            "the number of attempts per call".into()
        }
        Some(Metric::Succeeded) => "the number of successes".into(),
        Some(Metric::Goodput) => "the goodput per second".into(),
        Some(metric @ (Metric::Collapsed | Metric::Banned | Metric::Duplicates)) => {
            format!("the number of {}", metric.label())
        }
        Some(metric) => format!("the {}", metric.label()),
        None => "the outcome".into(),
    };
    match &measure.owner {
        Owner::Workload => what,
        Owner::Service(name) => format!("{what} at {name}"),
        Owner::Class(name) | Owner::Background(name) => format!("{what} of `{name}`"),
    }
}

pub(super) fn clause(row: &Row, measure: &Measure) -> Clause {
    let figure = figure(row, measure);
    let is_zero = mean(row, measure).is_none_or(|mean| mean == 0.0);
    let text = match (shown_metric(row, measure), &measure.owner) {
        (None, _) if row.runaway.is_some() => {
            "the retries run away, and the simulation is stopped".into()
        }
        (None, _) if measure.concern == Concern::RanAway => "the retries end".into(),
        (None, _) if row.meets_requirements() => "the requirements are met".into(),
        (None, _) => "the requirements are not met".into(),
        (Some(Metric::Collapsed), _) if is_zero => "no trial collapses".into(),
        (Some(Metric::Collapsed), _) => format!("the system collapses in {figure} trials"),
        (Some(Metric::Lost | Metric::LostOrLate), Owner::Workload)
            if row.mean(Metric::Degraded) >= 1.0 =>
        {
            format!(
                "{}, but {} succeed only without an optional dependency",
                failed_calls(row, &Owner::Workload),
                MetricUnit::Count.show(row.mean(Metric::Degraded))
            )
        }
        (Some(Metric::Lost | Metric::LostOrLate), owner) => failed_calls(row, owner),
        (Some(Metric::SuccessRate), _) => format!("{figure} of calls succeed"),
        (Some(Metric::Succeeded), _) => format!("{figure} calls succeed"),
        (Some(Metric::Banned), _) if is_zero => "no one is banned".into(),
        (Some(Metric::Banned), _) => format!("the clients are banned in {figure} trials"),
        (Some(Metric::Duplicates), _) if is_zero => "no write is applied twice".into(),
        (Some(Metric::Duplicates), _) if figure == "1" => "1 write is applied twice".into(),
        (Some(Metric::Duplicates), _) => format!("{figure} writes are applied twice"),
        (Some(Metric::Completion), _) if row.mean(Metric::Unfinished) > 0.0 => {
            format!("calls are still open after {figure}")
        }
        (Some(Metric::Completion), _) => format!("the last call ends after {figure}"),
        (Some(Metric::ReconnectedP99), _) if mean(row, measure).is_none() => {
            "fewer than 99% get back".into()
        }
        (Some(Metric::ReconnectedP99), _) => format!("99% are back after {figure}"),
        (Some(Metric::LatencyP99), _) if mean(row, measure).is_none() => "no call succeeds".into(),
        (Some(Metric::Rejected), _) if is_zero => "no attempt gets a 429".into(),
        (Some(Metric::Rejected), owner) if has_other_rejections(row, owner) => {
            format!(
                "{figure} of the attempts {} rejected",
                if figure == "1" { "is" } else { "are" }
            )
        }
        (Some(Metric::Rejected), _) if figure == "1" => "1 attempt gets a 429".into(),
        (Some(Metric::Rejected), _) => format!("{figure} attempts get a 429"),
        (Some(Metric::AttemptsPerCall), _) => format!("a call makes {figure} attempts"),
        (Some(Metric::Amplification), Owner::Service(name)) => {
            format!("{name} gets {figure} attempts per call")
        }
        _ => format!("{} is {figure}", subject(row, measure)),
    };
    Clause {
        measure: measure.clone(),
        text,
    }
}

/// Such as "12.3k of 108k calls fail (11.4%)".
pub(super) fn failed_calls(row: &Row, owner: &Owner) -> String {
    let prefix = owner.prefix();
    let metric = row.loss_metric(&prefix);
    let [failed, calls] = [metric, Metric::Calls].map(|metric| {
        row.metric(&format!("{prefix}{metric}"))
            .map_or(0.0, |summary| summary.mean)
    });
    let call = match owner {
        Owner::Workload if row.metrics.contains_key(&Metric::ReconnectedP99) => "reconnect".into(),
        Owner::Class(name) => format!("`{name}` call"),
        Owner::Background(name) => format!("background `{name}` call"),
        Owner::Workload | Owner::Service(_) => "call".into(),
    };
    let (fails, fail) = match metric {
        Metric::LostOrLate => ("fails or is late", "fail or are late"),
        _ => ("fails", "fail"),
    };
    if failed == 0.0 {
        return format!("no {call} {fails}");
    }
    let [count, all] = [failed, calls].map(|count| MetricUnit::Count.show(count));
    let verb = if count == "1" { fails } else { fail };
    if failed < 1.0 {
        format!("an average of {count} of {all} {call}s {verb}")
    } else if calls == 100.0 || failed == calls {
        format!("{count} of {all} {call}s {verb}")
    } else {
        format!(
            "{count} of {all} {call}s {verb} ({})",
            MetricUnit::Share.show(failed / calls)
        )
    }
}
