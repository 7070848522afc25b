//! Which figures tell the rows of a result apart. The table and the charts lead with these.

use indexmap::IndexSet;

use super::context::Context;
use crate::judge::{Aggregate, Criteria, NEGLIGIBLE, Row, Statistic};
use crate::metrics::{Metric, MetricUnit};
use crate::protocol::Status;

/// A figure that only explains the others has to differ by this share to be worth a column.
const NOTABLE: f64 = 0.2;

/// The figures that a report may show, each with the most important first.
pub(super) struct KeyMetrics {
    /// Those that are required or that rows are compared by, and that differ between the rows.
    pub deciding: Vec<Statistic>,
    /// Those that differ too, and help to explain why.
    pub explaining: Vec<Statistic>,
    /// Those that would decide, but are about the same in every row.
    pub constant: Vec<Statistic>,
}

impl KeyMetrics {
    pub fn of(context: &Context, rows: &[&Row]) -> Self {
        let exists = |statistic: &Statistic| {
            let is_required = context
                .setup
                .requirements
                .iter()
                .any(|own| own.statistic == *statistic);
            is_required
                || rows
                    .iter()
                    .any(|row| row.metric(&statistic.column).is_some())
        };
        let mut deciding = deciding(context, rows);
        deciding.retain(exists);
        let mut explaining = explaining(rows);
        explaining.retain(|statistic| {
            exists(statistic)
                && differs(statistic, rows, NOTABLE)
                && deciding
                    .iter()
                    .all(|other| other.column != statistic.column)
        });
        let (deciding, constant) = deciding
            .into_iter()
            .partition(|statistic| differs(statistic, rows, NEGLIGIBLE));
        Self {
            deciding,
            explaining,
            constant,
        }
    }

    /// The deciding figures; or, if none differs, those that are not zero.
    pub fn leading(&self, rows: &[&Row]) -> Vec<Statistic> {
        if !self.deciding.is_empty() {
            return self.deciding.clone();
        }
        let mut figures = self.constant.clone();
        figures.retain(|statistic| rows.iter().any(|row| row.statistic(statistic) > Some(0.0)));
        figures
    }
}

/// The start of the metrics' names of each part of one `kind`, such as `services.db.`.
fn prefixes<'r>(kind: &str, names: impl Iterator<Item = &'r String>) -> Vec<String> {
    let names: IndexSet<_> = names.collect();
    names.iter().map(|name| format!("{kind}.{name}.")).collect()
}

/// In the order in which rows are compared.
fn deciding(context: &Context, rows: &[&Row]) -> Vec<Statistic> {
    let requirements = context.setup.requirements.iter();
    let mut figures: Vec<_> = requirements
        .map(|requirement| requirement.statistic.clone())
        .collect();
    let loss = |prefix: &str| {
        let metrics = rows.iter().map(|row| row.loss_metric(prefix));
        Statistic::mean_of(
            prefix,
            metrics
                .max_by_key(|metric| *metric == Metric::LostOrLate)
                .unwrap_or(Metric::Lost),
        )
    };
    let own = |metric: Metric| Statistic::mean_of("", metric);
    figures.extend([own(Metric::Collapsed), loss("")]);
    if context.model().workload().is_polling() {
        figures.extend([own(Metric::SuccessRate), own(Metric::Succeeded)]);
    }
    let classes = prefixes("classes", rows.iter().flat_map(|row| row.classes.keys()));
    let favoured = Criteria::favoured_classes(context.model());
    figures.extend(
        favoured
            .iter()
            .filter_map(|class| classes.get(*class))
            .map(|prefix| loss(prefix)),
    );
    figures.extend([own(Metric::Banned), own(Metric::Duplicates)]);
    let background = prefixes(
        "background",
        rows.iter().flat_map(|row| row.background.keys()),
    );
    figures.extend(background.iter().map(|prefix| loss(prefix)));
    if rows.iter().any(|row| row.mean(Metric::Recovery) > 0.0) {
        figures.push(own(Metric::Recovery));
    }
    figures.push(own(context.criteria.time));
    if context.criteria.load == Metric::Rejected {
        figures.push(own(Metric::Rejected));
    }
    let has_calls = rows.iter().any(|row| row.get(Metric::Calls).is_some());
    figures.push(own(if has_calls {
        Metric::AttemptsPerCall
    } else {
        Metric::Attempts
    }));
    let services = prefixes("services", rows.iter().flat_map(|row| row.services.keys()));
    // The deepest service feels the retries of every layer above it.
    figures.extend(
        services
            .last()
            .map(|prefix| Statistic::mean_of(prefix, Metric::Amplification)),
    );
    figures.extend(
        background
            .iter()
            .map(|prefix| Statistic::mean_of(prefix, Metric::LatencyP99)),
    );
    let mut distinct: Vec<Statistic> = Vec::new();
    for figure in figures {
        if distinct.iter().all(|other| other.column != figure.column) {
            distinct.push(figure);
        }
    }
    distinct
}

fn explaining(rows: &[&Row]) -> Vec<Statistic> {
    let own = |metric: Metric| Statistic::mean_of("", metric);
    let mut figures = vec![own(Metric::Late), own(Metric::Degraded)];
    for prefix in prefixes("periods", rows.iter().flat_map(|row| row.periods.keys())) {
        figures.push(Statistic::mean_of(&prefix, Metric::Lost));
    }
    let services = prefixes("services", rows.iter().flat_map(|row| row.services.keys()));
    for metric in [
        Metric::Restarts,
        Metric::ConnectionsOpened,
        Metric::ConnectionsRefused,
        Metric::Wasted,
        Metric::ReplicasMax,
        Metric::HitRate,
    ] {
        figures.push(own(metric));
        figures.extend(
            services
                .iter()
                .map(|prefix| Statistic::mean_of(prefix, metric)),
        );
    }
    figures.push(own(Metric::PeakRetryRate));
    figures
}

/// Whether its values differ by more than this `share`, and by enough to show.
fn differs(statistic: &Statistic, rows: &[&Row], share: f64) -> bool {
    let mut values = rows
        .iter()
        .filter(|row| row.runaway.is_none())
        .map(|row| row.statistic(statistic));
    let least = values.clone().flatten().fold(f64::INFINITY, f64::min);
    let most = values.clone().flatten().fold(0.0, f64::max);
    let unit = statistic.metric.unit();
    // Between success rates of 99% and 99.9%, the failures differ tenfold.
    let size = if unit == MetricUnit::Share && least > 0.5 {
        1.0 - least
    } else {
        most
    };
    let is_missing_in_some = most > 0.0 && values.any(|value| value.is_none());
    is_missing_in_some || (most - least > share * size && unit.show(least) != unit.show(most))
}

/// Such as `lost`, `db attempts/call` or `completion (p95 of trials)`.
pub(super) fn heading(statistic: &Statistic) -> String {
    let owner = statistic.owner();
    let metric = match statistic.metric {
        Metric::Status(code @ 100..600) => format!("{code}s"),
        Metric::Status(code) => format!("{} errors", Status(code)),
        Metric::Amplification => "attempts/call".into(),
        metric => metric.heading().into(),
    };
    let aggregate = match statistic.aggregate {
        Aggregate::Mean => String::new(),
        other => format!(" ({} of trials)", other.name()),
    };
    format!("{owner} {metric}{aggregate}")
        .trim_start()
        .to_owned()
}
