//! How the rows stand against the requirements, in plain words.

use super::figures::{is_ordered, listed, place};
use crate::study::{Check, Results, Row};

const MOST_LISTED: usize = 12;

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
        let failed = checks.filter(|(_, check)| !check.met);
        failed
            .take(MOST_LISTED)
            .map(|(row, check)| failure(row, check))
            .collect()
    }
}

pub(super) fn standing(results: &Results) -> Vec<String> {
    let checks = &results.rows[0].requirements;
    if checks.is_empty() {
        return Vec::new();
    }
    let conditions = conditions(checks);
    let points: Vec<&[Row]> = results.by_point().collect();
    let mut lines = if points.len() > 1 {
        safe_ranges(&conditions, &points)
    } else if results.meets_requirements() {
        vec![format!("Every policy meets {conditions}.")]
    } else {
        results.failures()
    };
    let is_doubtful = |row: &&Row| row.requirements.iter().any(|check| check.too_few_trials);
    let doubtful: Vec<_> = results
        .rows
        .iter()
        .filter(is_doubtful)
        .map(name_of)
        .collect();
    if !doubtful.is_empty() {
        lines.push(format!(
            "The trials are too few to tell for {}; raise --trials (a p95 needs at least 75).",
            listed(&doubtful)
        ));
    }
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

fn name_of(row: &Row) -> String {
    if row.point.is_empty() {
        row.policy.clone()
    } else {
        format!("{} at {}", row.policy, place(row))
    }
}

fn failure(row: &Row, check: &Check) -> String {
    let value = match check.value {
        Some(value) => format!("the value is {}", (value * 1e6).round() / 1e6),
        None => "it has no value, or only a lower bound".into(),
    };
    format!("{} fails `{}`: {value}.", name_of(row), check.condition)
}

/// For all policies together, and then for each alone.
fn safe_ranges(conditions: &str, points: &[&[Row]]) -> Vec<String> {
    let together = safe_range(points, |rows| rows.iter().all(Row::meets_requirements));
    let mut lines = vec![format!("Safe range for {conditions}: {together}.")];
    if points[0].len() > 1 {
        for (index, row) in points[0].iter().enumerate().take(MOST_LISTED) {
            let alone = safe_range(points, |rows| {
                rows.get(index).is_some_and(Row::meets_requirements)
            });
            lines.push(format!("For {} alone: {alone}.", row.policy));
        }
    }
    lines
}

/// Runs of safe points along the last varied key.
fn safe_range(points: &[&[Row]], is_safe: impl Fn(&[Row]) -> bool) -> String {
    let differ_only_in_last = |a: &Row, b: &Row| {
        a.point
            .values()
            .rev()
            .skip(1)
            .eq(b.point.values().rev().skip(1))
    };
    let runs =
        points.chunk_by(|a, b| is_safe(a) == is_safe(b) && differ_only_in_last(&a[0], &b[0]));
    let runs: Vec<_> = runs
        .filter(|run| is_safe(run[0]))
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

fn describe_run(run: &[&[Row]]) -> String {
    let rows: Vec<&Row> = run.iter().map(|rows| &rows[0]).collect();
    let last_value = |row: &Row| {
        row.point()
            .last()
            .map(|(_, value)| value)
            .unwrap_or_default()
    };
    let rest: String = match rows[..] {
        [_, .., end] if is_ordered(&rows) => format!(" to {}", last_value(end)),
        _ => rows[1..]
            .iter()
            .map(|row| format!(" or {}", last_value(row)))
            .collect(),
    };
    format!("{}{rest}", place(rows[0]))
}
