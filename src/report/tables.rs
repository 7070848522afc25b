//! Choosing the columns that matter for a scenario, and filling them in.

use indexmap::IndexMap;

use super::context::Context;
use super::figures::short_key;
use super::page::{Cell, Grid, GridRow};
use crate::judge::{Metrics, Part, Row};
use crate::metrics::Metric;
use crate::scenario::Scale;

/// Longer tables are for `summary.csv`.
const MOST_LINES: usize = 400;
const MOST_FURTHER_COLUMNS: usize = 8;
/// A terminal's 100 columns, and the gap that is counted before the first.
const WIDEST: usize = 102;
/// Where the spreads do not all fit, they are dropped in this order.
const LEAST_TELLING_SPREADS: [Metric; 5] = [
    Metric::AttemptsPerCall,
    Metric::LatencyP99,
    Metric::Recovery,
    Metric::SuccessRate,
    Metric::Lost,
];

/// The main table, one for further figures, and one each for limits, classes, periods, background groups, providers and
/// services.
pub(super) fn grids(context: &Context) -> [Grid; 8] {
    let load = context.criteria.load;
    let of_class = [
        Metric::Calls,
        Metric::Lost,
        Metric::SuccessRate,
        Metric::AttemptsPerCall,
        Metric::LatencyP99,
    ];
    let mut of_background = vec![
        load,
        Metric::AttemptsPerCall,
        Metric::Lost,
        Metric::LatencyP99,
    ];
    let groups = &context.model().groups[1..];
    if groups.iter().any(|group| !group.workload.is_open_loop()) {
        of_background.push(Metric::Completion);
    }
    [
        main_grid(context),
        workload_grid(context, &further_metrics(context), &[]),
        limits_grid(context),
        parts_grid(context, "class", &of_class, |row| &row.classes),
        periods_grid(context),
        parts_grid(context, "background", &of_background, |row| &row.background),
        providers_grid(context),
        services_grid(context),
    ]
}

fn periods_grid(context: &Context) -> Grid {
    let metrics = [
        Metric::Calls,
        context.criteria.load,
        Metric::SuccessRate,
        Metric::LatencyP99,
        Metric::PeakRate,
    ];
    let mut grid = parts_grid(context, "period", &metrics, |row| &row.periods);
    let what_is_counted =
        "Of the calls that start in the period. The peak also counts retries of earlier calls.";
    grid.caption = match grid.caption.as_str() {
        "" => what_is_counted.into(),
        what_is_cut => format!("{what_is_counted} {what_is_cut}"),
    };
    grid
}

/// With a fallback: the calls, 429s and cost of each provider.
fn providers_grid(context: &Context) -> Grid {
    let metrics = [
        Metric::Calls,
        Metric::Succeeded,
        Metric::Attempts,
        Metric::Rejected,
    ];
    let units = &context.model().units[1..];
    let mut grid = empty_grid(context, Some("provider"), &metrics);
    grid.headers.extend(units.iter().cloned());
    for row in &context.results.rows {
        let Some(server) = &row.server else { continue };
        let services = row
            .services
            .iter()
            .map(|(name, service)| (name.as_str(), service));
        for (name, provider) in [("server", server)].into_iter().chain(services) {
            let spent = |unit: &String| {
                provider.cost.get(unit).map_or("–".into(), |cost| {
                    cell(&cost.metrics, Metric::Spent, false)
                })
            };
            let mut line = labelled_line(context, row);
            line.cells.push(name.to_owned().into());
            line.cells
                .extend(metrics.map(|metric| cell(&provider.metrics, metric, false)));
            line.cells.extend(units.iter().map(spent));
            grid.lines.push(line);
        }
    }
    grid.caption =
        "What each provider got from all callers. A call that falls back counts at both.".into();
    if grid.lines.len() > MOST_LINES {
        grid.lines.truncate(MOST_LINES);
        grid.caption +=
            &format!(" These are the first {MOST_LINES} lines; CSV and JSON have them all.");
    }
    grid
}

fn services_grid(context: &Context) -> Grid {
    let model = context.model();
    let has_dependencies = model.nodes.iter().any(|node| !node.hops.is_empty());
    if model.has_fallbacks() && !has_dependencies {
        return Grid::default();
    }
    parts_grid(context, "service", &service_metrics(context), |row| {
        &row.services
    })
}

/// A column for each limit that rejects anything, unless the 429s already say it all.
fn limits_grid(context: &Context) -> Grid {
    let rows = &context.results.rows;
    let mut columns = IndexMap::new();
    for row in rows {
        let of_services = row
            .services
            .iter()
            .map(|(name, service)| (format!("services.{name}."), &service.limits));
        for (owner, limits) in [(String::new(), &row.limits)]
            .into_iter()
            .chain(of_services)
        {
            for (name, limit) in limits {
                if limit
                    .get(Metric::Rejected)
                    .is_some_and(|rejected| rejected.max > 0.0)
                {
                    columns.insert(
                        format!("{owner}limits.{name}."),
                        format!("by {owner}{name}"),
                    );
                }
            }
        }
    }
    let tells_nothing_new = |row: &Row| {
        let mut limits = row.limits.values();
        limits.len() <= 1
            && row
                .services
                .values()
                .all(|service| service.limits.is_empty())
            && limits.all(|limit| limit.get(Metric::Rejected) == row.get(Metric::Rejected))
    };
    let mut grid = empty_grid(context, None, &[]);
    if columns.is_empty() || rows.iter().all(tells_nothing_new) {
        return grid;
    }
    grid.headers.extend(columns.values().cloned());
    grid.caption = "Attempts that each limit rejected, as the server counts them.".into();
    for row in rows.iter().take(MOST_LINES) {
        let mut line = labelled_line(context, row);
        let rejected = |prefix: &String| {
            row.section(prefix).map_or("–".into(), |metrics| {
                cell(metrics, Metric::Rejected, false)
            })
        };
        line.cells.extend(columns.keys().map(rejected));
        grid.lines.push(line);
    }
    grid
}

fn main_metrics(context: &Context) -> Vec<Metric> {
    if context.judges_collapse() {
        return vec![
            Metric::Collapsed,
            Metric::Recovery,
            Metric::Lost,
            Metric::AttemptsPerCall,
        ];
    }
    let outcome = if context.is_open_loop() {
        Metric::SuccessRate
    } else {
        Metric::Completion
    };
    vec![
        context.criteria.load,
        Metric::AttemptsPerCall,
        Metric::Lost,
        outcome,
        Metric::LatencyP99,
    ]
}

/// Those that suit the scenario, and are not zero throughout.
fn further_metrics(context: &Context) -> Vec<Metric> {
    let workload = context.model().workload();
    let is_storm = context.judges_collapse();
    let is_limited = context.criteria.load == Metric::Rejected;
    let is_spread_out = !workload.pattern.last_start().is_zero();
    let is_unfair = context.any_row(Metric::Fairness, |summary| summary.mean < 0.95);
    let mut metrics = vec![
        Metric::Banned,
        Metric::BannedTime,
        Metric::TooLarge,
        Metric::Duplicates,
        Metric::ReplicasMax,
        Metric::Ejections,
        Metric::HitRate,
    ];
    if is_storm {
        metrics.extend([Metric::Goodput, Metric::Rejected]);
    }
    if is_limited || context.happens(Metric::Timeouts) {
        metrics.push(Metric::Errors);
    }
    metrics.push(Metric::Timeouts);
    if is_storm {
        metrics.push(Metric::PeakAmplification);
    }
    if is_spread_out && !context.happens(Metric::QueueMax) {
        metrics.push(Metric::PeakRate);
    }
    if context.model().trigger().is_some() && !is_storm {
        metrics.push(Metric::PeakRetryRate);
    }
    metrics.extend([Metric::Wasted, Metric::QueueMax, Metric::Utilization]);
    if is_storm {
        metrics.push(Metric::LatencyP99);
    }
    if !context.is_open_loop() && context.results.rows.len() <= 12 {
        metrics.push(Metric::GiveUpTime);
    }
    if is_unfair && !workload.is_one_call_each() {
        metrics.push(Metric::Fairness);
    }
    metrics.retain(|metric| context.happens(*metric));
    metrics.truncate(MOST_FURTHER_COLUMNS);
    metrics
}

fn service_metrics(context: &Context) -> Vec<Metric> {
    let happens = |metric: &Metric| {
        let mut services = context
            .results
            .rows
            .iter()
            .flat_map(|row| row.services.values());
        services.any(|service| {
            service
                .get(*metric)
                .is_some_and(|summary| summary.max > 0.0)
        })
    };
    let mut metrics = vec![Metric::Calls, Metric::Attempts, Metric::Amplification];
    metrics.extend([Metric::PeakAmplification].into_iter().filter(happens));
    metrics.push(Metric::Lost);
    metrics.extend(
        [
            Metric::Timeouts,
            Metric::Duplicates,
            Metric::QueueMax,
            Metric::Wasted,
            Metric::Utilization,
            Metric::ReplicasMax,
            Metric::Ejections,
            Metric::HitRate,
        ]
        .into_iter()
        .filter(happens),
    );
    metrics
}

fn main_grid(context: &Context) -> Grid {
    let rows = &context.results.rows;
    let metrics = main_metrics(context);
    let mut with_spread = metrics.clone();
    let mut grid = with_outcomes(context, &metrics, &with_spread);
    for metric in LEAST_TELLING_SPREADS {
        if grid.width() > WIDEST && metric != context.criteria.time {
            with_spread.retain(|other| *other != metric);
            grid = with_outcomes(context, &metrics, &with_spread);
        }
    }
    grid.caption = "Means, with the 5th to 95th percentile of trials in brackets.".into();
    if grid.width() > WIDEST {
        grid = with_outcomes(context, &metrics, &[]);
        grid.caption = "Means; summary.csv has the spread between trials.".into();
    } else if context.judges_collapse() {
        grid.caption += " For collapse they hold the 95% Wilson interval. Recovery is over the trials that recovered.";
    }
    if rows[0]
        .get(Metric::Attempts)
        .is_some_and(|summary| summary.n == 1)
    {
        grid.caption.clear();
    }
    if rows.len() > MOST_LINES {
        let count = rows.len();
        grid.caption += &format!(
            " These are the first {MOST_LINES} of {count} rows; CSV and JSON have them all."
        );
    }
    grid
}

/// The same as [`workload_grid`], and it says which rows pass and which ran away.
fn with_outcomes(context: &Context, metrics: &[Metric], with_spread: &[Metric]) -> Grid {
    let mut grid = workload_grid(context, metrics, with_spread);
    let rows = &context.results.rows;
    let has_requirements = !rows[0].requirements.is_empty();
    if has_requirements {
        grid.headers.push("pass".into());
    }
    for (line, row) in grid.lines.iter_mut().zip(rows) {
        if row.runaway.is_some() {
            line.cells[grid.labels] = Cell {
                detail: row.runaway.clone(),
                .."ran away".into()
            };
        }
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
    }
    grid
}

/// A line for each row.
fn workload_grid(context: &Context, metrics: &[Metric], with_spread: &[Metric]) -> Grid {
    let mut grid = empty_grid(context, None, metrics);
    if metrics.is_empty() {
        return grid;
    }
    for row in context.results.rows.iter().take(MOST_LINES) {
        let mut line = labelled_line(context, row);
        line.cells.extend(
            metrics
                .iter()
                .map(|metric| cell(&row.metrics, *metric, with_spread.contains(metric))),
        );
        grid.lines.push(line);
    }
    grid
}

/// A line for each background group or service of each row.
fn parts_grid(
    context: &Context,
    header: &str,
    metrics: &[Metric],
    parts: impl Fn(&Row) -> &IndexMap<String, Part>,
) -> Grid {
    let mut grid = empty_grid(context, Some(header), metrics);
    let all = context
        .results
        .rows
        .iter()
        .flat_map(|row| parts(row).iter().map(move |part| (row, part)));
    let all: Vec<_> = all.collect();
    if all.len() > MOST_LINES {
        grid.caption = format!(
            "These are the first {MOST_LINES} of {} lines; CSV and JSON have them all.",
            all.len()
        );
    }
    for (row, (name, part)) in all.into_iter().take(MOST_LINES) {
        let mut line = labelled_line(context, row);
        line.cells.push(name.into());
        line.cells.extend(
            metrics
                .iter()
                .map(|metric| cell(&part.metrics, *metric, false)),
        );
        grid.lines.push(line);
    }
    grid
}

fn empty_grid(context: &Context, part_header: Option<&str>, metrics: &[Metric]) -> Grid {
    let point = &context.results.rows[0].point;
    let mut headers = vec!["policy".to_owned()];
    headers.extend(point.keys().map(|key| short_key(key, point)));
    headers.extend(part_header.map(String::from));
    let labels = headers.len();
    headers.extend(metrics.iter().map(|metric| metric.heading().to_owned()));
    Grid {
        headers,
        labels,
        ..Grid::default()
    }
}

/// The cells that say which row a line is about.
fn labelled_line(context: &Context, row: &Row) -> GridRow {
    let mut cells = vec![Cell::from(&row.policy)];
    for ((_, text), value) in row.point().zip(row.point.values()) {
        cells.push(Cell {
            value: Scale::of(value).map(|(_, size)| size),
            ..text.into()
        });
    }
    GridRow {
        policy: context.policy_index(row),
        cells,
    }
}

/// Whether the horizon came first in some trial, so that the metric is only a lower bound.
pub(super) fn is_cut_off(metrics: &Metrics, metric: Metric) -> bool {
    let unfinished = metrics.get(&Metric::Unfinished).copied().flatten();
    metric == Metric::Completion && unfinished.is_some_and(|unfinished| unfinished.max > 0.0)
}

fn cell(metrics: &Metrics, metric: Metric, with_spread: bool) -> Cell {
    let Some(Some(summary)) = metrics.get(&metric) else {
        return "–".into();
    };
    let unit = metric.unit();
    let text = if with_spread {
        unit.with_spread(summary)
    } else {
        unit.show(summary.mean)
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
        text: if is_cut_off(metrics, metric) {
            format!("at least {text}")
        } else {
            text
        },
        value: Some(summary.mean),
        detail: Some(detail),
    }
}
