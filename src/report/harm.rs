//! What the compared policies do to background traffic, in plain words.

use super::figures::name_of;
use crate::study::{Part, Row};
use crate::trial::Metric;

/// A p99 that is this many times the least of any row counts as harm.
const SLOWER: f64 = 1.5;

/// A sentence for each background group that suffers under some row.
pub(super) fn to_background(rows: &[Row]) -> Vec<String> {
    let mut names: Vec<&String> = rows.iter().flat_map(|row| row.background.keys()).collect();
    names.sort();
    names.dedup();
    names
        .into_iter()
        .filter_map(|name| to_group(name, rows))
        .collect()
}

fn to_group(name: &str, rows: &[Row]) -> Option<String> {
    let parts: Vec<(&Row, &Part)> = rows
        .iter()
        .filter_map(|row| Some((row, row.background.get(name)?)))
        .collect();
    let mut harms = Vec::new();
    for (metric, noun) in [
        (Metric::Lost, "calls lost"),
        (Metric::Rejected, "429s"),
        (Metric::LatencyP99, "p99 latency"),
    ] {
        let means = || {
            parts
                .iter()
                .filter_map(|(row, part)| Some((*row, part.get(metric)?.mean)))
        };
        let by_mean = |a: &(&Row, f64), b: &(&Row, f64)| a.1.total_cmp(&b.1);
        let (Some((worst, most)), Some((gentlest, least))) =
            (means().max_by(by_mean), means().min_by(by_mean))
        else {
            continue;
        };
        let harmless = if metric == Metric::LatencyP99 {
            SLOWER * least
        } else {
            0.0
        };
        if most <= harmless {
            continue;
        }
        let unit = metric.unit();
        let mut harm = format!("{} {noun}", unit.show(most));
        if unit.show(most) != unit.show(least) {
            harm += &format!(
                " under {}, against {} under {}",
                name_of(worst),
                unit.show(least),
                name_of(gentlest)
            );
        }
        harms.push(harm);
    }
    (!harms.is_empty()).then(|| format!("Background `{name}` is harmed: {}.", harms.join("; ")))
}
