//! The paired differences between the policies, in words.

use super::context::Context;
use super::figures::listed;
use crate::judge::{Finding, Owner, Row};
use crate::metrics::{Metric, MetricUnit};

/// A sweep with more points than this has too many findings to read.
const MOST_POINTS: usize = 4;

/// A sentence for each measure in which the policies at one point were ranked.
pub(super) fn sentences(context: &Context) -> Vec<String> {
    let results = context.results;
    if results.verdicts.len() > MOST_POINTS
        || context.document().compare.len() == 1
        || context.setup.trials == 1
    {
        return Vec::new();
    }
    let mut lines = Vec::new();
    for (rows, verdict) in results.by_point().zip(&results.verdicts) {
        let place = if results.is_sweep() {
            format!("{}: ", context.place(&rows[0]))
        } else {
            String::new()
        };
        let any_lost = rows.iter().any(|row| row.failed_calls() > 0.0);
        let mut narrowed_by = None;
        for finding in &verdict.findings {
            let is_settled = finding.leaders.len() < 2 && finding.next.is_none();
            let is_about_loss = finding.background.is_none() && finding.metric.measures_loss();
            if (any_lost || !is_about_loss || finding.next.is_some()) && !is_settled {
                lines.push(format!(
                    "{place}{}",
                    sentence(finding, rows, narrowed_by.as_ref())
                ));
            }
            if finding.is_about_failure() && finding.next.is_some() {
                narrowed_by = Some((finding.metric, owner_of(finding)));
            }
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
        (Metric::LostOrLate, Owner::Class(name)) => format!("Fewest `{name}` calls lost or late"),
        (Metric::LostOrLate, _) => "Fewest calls lost or late".into(),
        (Metric::Goodput, _) => "Highest goodput".into(),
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
        Some((
            Metric::Lost | Metric::LostOrLate | Metric::SuccessRate,
            Owner::Workload | Owner::Class(_),
        )) => ", among those that lose the fewest",
        Some((Metric::Succeeded | Metric::Goodput, _)) => ", among those that get most done",
        Some(_) => ", among those that do least harm",
    }
}
