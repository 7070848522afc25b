//! The further tables that a reader may ask for: the workload's figures, and those of each part of the system.

use indexmap::IndexMap;

use super::context::Context;
use super::page::{Cell, Grid};
use super::table::{self, MOST_LINES, labelled_grid, labelled_line};
use crate::judge::{Part, Row, Statistic};
use crate::metrics::Metric;

const MOST_FURTHER_COLUMNS: usize = 8;

/// Two tables for the workload, and one each for limits, classes, periods, background groups, providers,
/// services and connections.
pub(super) fn grids(context: &Context) -> [Grid; 9] {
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
        workload_grid(context, &further_metrics(context), false),
        limits_grid(context),
        parts_grid(context, ["class", "classes"], &of_class, |row| &row.classes),
        periods_grid(context),
        parts_grid(context, ["background"; 2], &of_background, |row| {
            &row.background
        }),
        providers_grid(context),
        services_grid(context),
        connections_grid(context),
    ]
}

/// For each row that is a mix, a line for each of its policies. It belongs beside the main table.
pub(super) fn mix_grid(context: &Context) -> Grid {
    let mut metrics = vec![
        Metric::Calls,
        Metric::Lost,
        Metric::LatencyP99,
        Metric::AttemptsPerCall,
    ];
    metrics.extend(
        [Metric::Rejected]
            .into_iter()
            .filter(|metric| context.happens(*metric)),
    );
    parts_grid(context, ["clients of", "mix"], &metrics, |row| &row.mix)
}

fn periods_grid(context: &Context) -> Grid {
    let metrics = [
        Metric::Calls,
        context.criteria.load,
        Metric::SuccessRate,
        Metric::LatencyP99,
        Metric::PeakRate,
    ];
    let mut grid = parts_grid(context, ["period", "periods"], &metrics, |row| &row.periods);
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
    for row in context.rows.iter().filter(|row| row.server.is_some()) {
        let services = row
            .services
            .keys()
            .map(|name| (name.as_str(), format!("services.{name}.")));
        for (name, prefix) in [("", "server.".into())].into_iter().chain(services) {
            let spent = |unit: &String| cell(row, &format!("{prefix}cost.{unit}."), Metric::Spent);
            let mut line = labelled_line(context, row);
            line.cells.push(context.document().title_of(name).into());
            line.cells
                .extend(metrics.map(|metric| cell(row, &prefix, metric)));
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
    parts_grid(
        context,
        ["service", "services"],
        &service_metrics(context),
        |row| &row.services,
    )
}

/// A line for each server that has connections.
fn connections_grid(context: &Context) -> Grid {
    let metrics = [
        Metric::ConnectionsOpened,
        Metric::ConnectionsMax,
        Metric::ConnectionsRefused,
        Metric::ConnectionsDropped,
        Metric::PoolWaitP99,
    ];
    let mut grid = empty_grid(context, Some("connections to"), &metrics);
    for row in &context.rows {
        let services = row
            .services
            .keys()
            .map(|name| (name.as_str(), format!("services.{name}.")));
        for (name, prefix) in [("", String::new())].into_iter().chain(services) {
            let most = row.metric(&format!("{prefix}{}", Metric::ConnectionsMax));
            if most.is_some_and(|most| most.max > 0.0) && grid.lines.len() < MOST_LINES {
                let mut line = labelled_line(context, row);
                line.cells.push(context.document().title_of(name).into());
                line.cells
                    .extend(metrics.map(|metric| cell(row, &prefix, metric)));
                grid.lines.push(line);
            }
        }
    }
    grid
}

/// A column for each limit that rejects anything, unless the 429s already say it all.
fn limits_grid(context: &Context) -> Grid {
    let rows = &context.rows;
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
    let tells_nothing_new = |row: &&Row| {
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
        let rejected = |prefix: &String| cell(row, prefix, Metric::Rejected);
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
        Metric::Late,
        Metric::Degraded,
        Metric::Banned,
        Metric::BannedTime,
        Metric::TooLarge,
        Metric::Duplicates,
        Metric::ReplicasMax,
        Metric::Ejections,
        Metric::Restarts,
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
            Metric::Restarts,
            Metric::HitRate,
        ]
        .into_iter()
        .filter(happens),
    );
    metrics
}

fn main_grid(context: &Context) -> Grid {
    let mut grid = workload_grid(context, &main_metrics(context), true);
    if context.setup.trials > 1 && !context.is_live() {
        grid.caption = "Means, with the 5th to 95th percentile of trials in brackets.".into();
    }
    if context.judges_collapse() {
        grid.caption += " Recovery is over the trials that recovered.";
    }
    grid
}

/// A line for each row.
fn workload_grid(context: &Context, metrics: &[Metric], with_spread: bool) -> Grid {
    let mut grid = empty_grid(context, None, metrics);
    if metrics.is_empty() {
        return grid;
    }
    for row in context.rows.iter().take(MOST_LINES) {
        let mut line = labelled_line(context, row);
        let cell =
            |metric: &Metric| table::cell(row, &Statistic::mean_of("", *metric), with_spread);
        line.cells.extend(metrics.iter().map(cell));
        grid.lines.push(line);
    }
    grid
}

/// A line for each part of each row, such as each service. `kind` is how the names of their metrics begin.
fn parts_grid(
    context: &Context,
    [header, kind]: [&str; 2],
    metrics: &[Metric],
    parts: impl Fn(&Row) -> &IndexMap<String, Part>,
) -> Grid {
    let mut grid = empty_grid(context, Some(header), metrics);
    let all = (context.rows.iter()).flat_map(|row| parts(row).keys().map(move |name| (row, name)));
    let all: Vec<_> = all.collect();
    if all.len() > MOST_LINES {
        grid.caption = format!(
            "These are the first {MOST_LINES} of {} lines; CSV and JSON have them all.",
            all.len()
        );
    }
    for (row, name) in all.into_iter().take(MOST_LINES) {
        let mut line = labelled_line(context, row);
        line.cells.push(name.into());
        let prefix = format!("{kind}.{name}.");
        line.cells
            .extend(metrics.iter().map(|metric| cell(row, &prefix, *metric)));
        grid.lines.push(line);
    }
    grid
}

fn empty_grid(context: &Context, part_header: Option<&str>, metrics: &[Metric]) -> Grid {
    let mut grid = labelled_grid(context);
    grid.headers.extend(part_header.map(String::from));
    grid.labels = grid.headers.len();
    grid.headers
        .extend(metrics.iter().map(|metric| metric.heading().to_owned()));
    grid
}

fn cell(row: &Row, prefix: &str, metric: Metric) -> Cell {
    table::cell(row, &Statistic::mean_of(prefix, metric), false)
}
