//! What the compared policies do to background traffic, in plain words.

use indexmap::IndexMap;

use super::figures::name_of;
use crate::judge::{HARMFUL_SLOWDOWN, Row};
use crate::metrics::Metric;

/// A background group's mean under one row.
#[derive(Clone, Copy)]
struct HarmFigure<'a> {
    row: &'a Row,
    mean: f64,
}

/// The extremes among the rows of one incident.
struct Extremes<'a> {
    worst: HarmFigure<'a>,
    gentlest: HarmFigure<'a>,
}

/// A sentence for each background group that suffers under some row. `incidents` has each row's incident.
pub(super) fn to_background(rows: &[Row], incidents: &[usize]) -> Vec<String> {
    let mut names: Vec<&String> = rows.iter().flat_map(|row| row.background.keys()).collect();
    names.sort();
    names.dedup();
    names
        .into_iter()
        .filter_map(|name| to_group(name, rows, incidents))
        .collect()
}

fn to_group(name: &str, rows: &[Row], incidents: &[usize]) -> Option<String> {
    let mut harms = Vec::new();
    for (metric, singular, plural) in [
        (Metric::Lost, "call lost", "calls lost"),
        (Metric::Rejected, "429", "429s"),
        (Metric::LatencyP99, "p99 latency", "p99 latency"),
    ] {
        let Some(Extremes { worst, gentlest }) = greatest_harm(name, metric, rows, incidents)
        else {
            continue;
        };
        let most = metric.unit().show(worst.mean);
        let least = metric.unit().show(gentlest.mean);
        let mut harm = format!("{most} {}", if most == "1" { singular } else { plural });
        if most != least {
            harm += &format!(
                " under {}, against {least} under {}",
                name_of(worst.row),
                name_of(gentlest.row)
            );
        } else if incidents.iter().any(|incident| *incident != incidents[0]) {
            harm += &format!(" under {}", name_of(worst.row));
        }
        harms.push(harm);
    }
    (!harms.is_empty()).then(|| format!("Background `{name}` is harmed: {}.", harms.join("; ")))
}

/// Rows are compared only within an incident, or the incident's own harm would be laid on a policy.
fn greatest_harm<'a>(
    name: &str,
    metric: Metric,
    rows: &'a [Row],
    incidents: &[usize],
) -> Option<Extremes<'a>> {
    let mut by_incident: IndexMap<usize, Extremes> = IndexMap::new();
    for (row, incident) in rows.iter().zip(incidents) {
        let Some(summary) = row.background.get(name).and_then(|part| part.get(metric)) else {
            continue;
        };
        let figure = HarmFigure {
            row,
            mean: summary.mean,
        };
        let extremes = by_incident.entry(*incident).or_insert(Extremes {
            worst: figure,
            gentlest: figure,
        });
        if figure.mean >= extremes.worst.mean {
            extremes.worst = figure;
        }
        if figure.mean < extremes.gentlest.mean {
            extremes.gentlest = figure;
        }
    }
    let is_harm = |extremes: &Extremes| match metric {
        Metric::LatencyP99 => extremes.worst.mean > HARMFUL_SLOWDOWN * extremes.gentlest.mean,
        _ => extremes.worst.mean > 0.0,
    };
    by_incident
        .into_values()
        .filter(is_harm)
        .max_by(|a, b| a.worst.mean.total_cmp(&b.worst.mean))
}
