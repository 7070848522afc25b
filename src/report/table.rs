//! The one table of a report: a line for each row, and the columns in which the rows differ.

use super::context::Context;
use super::figures::{listed, short_key};
use super::key_metrics::{KeyMetrics, heading};
use super::page::{Cell, Grid, GridRow};
use crate::judge::{Aggregate, Row, Statistic};
use crate::metrics::{Metric, MetricUnit};
use crate::scenario::Scale;

/// Longer tables are for `summary.csv`.
pub(super) const MOST_LINES: usize = 400;
const MOST_COLUMNS: usize = 6;
/// A terminal's 100 columns, and the gap that is counted before the first.
const WIDEST: usize = 102;

pub(super) fn table(context: &Context) -> Grid {
    let rows = &context.rows;
    let key_metrics = KeyMetrics::of(context, rows);
    let mut columns = key_metrics.leading(rows);
    let deciding = columns.len();
    columns.extend(key_metrics.explaining.iter().cloned());
    columns.truncate(MOST_COLUMNS);
    // Narrowing it drops no requirement's column, even if the table then has to wrap.
    let fewest = deciding.min(context.setup.requirements.len().max(3));
    while columns.len() > fewest && grid(context, &columns, 0).width() > WIDEST {
        columns.pop();
    }
    let fits = |spreads: &usize| grid(context, &columns, *spreads).width() <= WIDEST;
    let spreads = (1..=columns.len().min(2)).rev().find(fits).unwrap_or(0);
    let mut table = grid(context, &columns, spreads);
    let mut caption = Vec::new();
    if context.setup.trials > 1 && !context.is_live() {
        let has_brackets = table
            .lines
            .iter()
            .flat_map(|line| &line.cells[table.labels..])
            .any(|cell| cell.text.ends_with(')'));
        let brackets = if has_brackets {
            ", with the 5th to 95th percentile of trials in brackets"
        } else {
            ""
        };
        caption.push(format!(
            "Means of {} trials{brackets}.",
            context.setup.trials
        ));
    }
    let recovers_sometimes = |row: &&Row| (1..row.trial_count()).contains(&row.collapses());
    if columns.iter().any(|own| own.metric == Metric::Recovery)
        && rows.iter().any(recovers_sometimes)
    {
        caption.push("Recovery is over the trials that recovered.".into());
    }
    let constant = key_metrics
        .constant
        .iter()
        .filter(|statistic| !columns.contains(statistic));
    let constant: Vec<_> = constant
        .filter_map(|statistic| in_every_row(statistic, rows))
        .collect();
    if !constant.is_empty() {
        let scope = if rows.len() > 1 {
            "In every row"
        } else {
            "Also"
        };
        caption.push(format!("{scope}: {}.", listed(&constant)));
    }
    if rows.len() > MOST_LINES {
        caption.push(format!(
            "These are the first {MOST_LINES} of {} rows; CSV and JSON have them all.",
            rows.len()
        ));
    }
    table.caption = caption.join(" ");
    table
}

/// Such as "lost 0", or "completion about 8.0 s".
fn in_every_row(statistic: &Statistic, rows: &[&Row]) -> Option<String> {
    let mut texts = rows
        .iter()
        .filter(|row| row.statistic(statistic).is_some())
        .map(|row| cell(row, statistic, false).text);
    let first = texts.next()?;
    let about = if texts.all(|text| text == first) {
        ""
    } else {
        "about "
    };
    Some(format!("{} {about}{first}", heading(statistic)))
}

/// The first `spreads` of the `columns` also give the spread between trials.
fn grid(context: &Context, columns: &[Statistic], spreads: usize) -> Grid {
    let has_requirements = !context.setup.requirements.is_empty() && !context.is_live();
    let mut grid = labelled_grid(context);
    grid.headers.extend(has_requirements.then(|| "pass".into()));
    grid.headers.extend(columns.iter().map(heading));
    for row in context.rows.iter().take(MOST_LINES) {
        let mut line = labelled_line(context, row);
        if has_requirements {
            line.cells.push(
                if row.meets_requirements() {
                    "yes"
                } else {
                    "no"
                }
                .into(),
            );
        }
        for (place, statistic) in columns.iter().enumerate() {
            line.cells.push(match &row.runaway {
                Some(how) if place == 0 => Cell {
                    detail: Some(how.clone()),
                    .."ran away".into()
                },
                _ => cell(row, statistic, place < spreads),
            });
        }
        grid.lines.push(line);
    }
    grid
}

/// With one policy and several points, the points alone say which row a line is about.
fn has_policy_column(context: &Context) -> bool {
    context.document().compare.len() > 1 || context.rows.len() == 1
}

/// A table with only the headers of [`labelled_line`].
pub(super) fn labelled_grid(context: &Context) -> Grid {
    let point = &context.results.rows[0].point;
    let mut headers = Vec::from_iter(has_policy_column(context).then(|| "policy".to_owned()));
    headers.extend(point.keys().map(|key| short_key(key, point)));
    Grid {
        labels: headers.len(),
        headers,
        ..Grid::default()
    }
}

/// The cells that say which row a line is about.
pub(super) fn labelled_line(context: &Context, row: &Row) -> GridRow {
    let has_policy = has_policy_column(context);
    let mut cells = Vec::from_iter(has_policy.then(|| Cell::from(&row.policy)));
    for (key, value) in &row.point {
        cells.push(if context.setup.layout.affects(key, &row.policy) {
            Cell {
                value: Scale::number(value),
                ..context.value(key, value).into()
            }
        } else {
            "–".into()
        });
    }
    GridRow {
        policy: context.policy_index(row).filter(|_| has_policy),
        cells,
    }
}

/// Whether the horizon came first in some trial, so that the figure is only a lower bound.
pub(super) fn is_cut_off(row: &Row, statistic: &Statistic) -> bool {
    let unfinished = || row.metric(&format!("{}{}", statistic.prefix(), Metric::Unfinished));
    statistic.metric == Metric::Completion
        && unfinished().is_some_and(|unfinished| unfinished.max > 0.0)
}

pub(super) fn cell(row: &Row, statistic: &Statistic, with_spread: bool) -> Cell {
    let Some(summary) = row.metric(&statistic.column) else {
        return row.statistic(statistic).map_or("–", |_| "0").into();
    };
    let unit = statistic.metric.unit();
    let value = statistic.aggregate.of(summary);
    let text = match statistic.aggregate {
        Aggregate::Mean if with_spread && unit != MetricUnit::Probability => {
            unit.with_spread(summary)
        }
        Aggregate::Mean => unit.show_mean(summary),
        _ => unit.show(value),
    };
    let interval = match summary.ci95 {
        Some([low, high]) => format!(" (95%: {} to {})", unit.show(low), unit.show(high)),
        None => String::new(),
    };
    let detail = format!(
        "mean {}{interval}; least {}, median {}, greatest {}; {} trials",
        unit.show(summary.mean),
        unit.show(summary.min),
        unit.show(summary.p50),
        unit.show(summary.max),
        summary.n
    );
    Cell {
        text: if is_cut_off(row, statistic) {
            format!("at least {text}")
        } else {
            text
        },
        value: Some(value),
        detail: Some(detail),
    }
}
