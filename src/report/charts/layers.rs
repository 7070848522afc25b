//! How many attempts reach each service for every call.

use super::axis::Axis;
use super::chart::Chart;
use super::legend::LegendEntry;
use super::panel::Panel;
use super::series::{ChartData, Series};
use super::style::Style;
use crate::metrics::{Metric, MetricUnit};

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
    let services: Vec<&String> = data.all.first()?.row.services.keys().collect();
    if services.is_empty() {
        return None;
    }
    let curves: Vec<_> = data
        .all
        .iter()
        .map(|series| (series, curve(series, &services)))
        .collect();
    let subtitle = "Attempts that reach each service, per call of the workload. Bands span the 5th to 95th percentile of trials.";
    let mut canvas = data.canvas(style, "layers", "Amplification per layer", subtitle);
    let entry = |series: &Series| {
        LegendEntry::of_policy(
            series.policy,
            series.pen,
            format!("{}{}", series.label, series.losses()),
        )
    };
    canvas.legend(data.all.iter().map(entry));
    let names = [data.context.document().title_of("").to_owned()]
        .into_iter()
        .chain(services.into_iter().cloned())
        .collect();
    let heights = curves
        .iter()
        .flat_map(|(_, curve)| curve)
        .flat_map(|(_, [_, mean, high])| [*mean, *high]);
    let y = Axis::of_metric(Metric::AttemptsPerCall, heights);
    let area = canvas.take_plot(360.0);
    let panel = Panel::new(&mut canvas, area, &Axis::of_names("layer", names), &y);
    for (series, curve) in &curves {
        canvas.group(series.policy, &series.label, |canvas| {
            panel.band(canvas, &series.label, curve, series.pen);
            for (place, [_, mean, _]) in curve {
                let tip = format!(
                    "{}: {} attempts per call",
                    series.label,
                    MetricUnit::Ratio.show(*mean)
                );
                canvas.group(None, &tip, |canvas| {
                    panel.dots(canvas, &[(*place, *mean)], 4.0, series.colour())
                });
            }
        });
    }
    Some(data.finish(canvas))
}

/// The place of the server and of each service, with its p5, mean and p95.
fn curve(series: &Series, services: &[&String]) -> Vec<(f64, [f64; 3])> {
    let row = series.row;
    let at_services = services
        .iter()
        .map(|name| row.services.get(*name)?.get(Metric::Amplification));
    let summaries = [row.get(Metric::AttemptsPerCall)]
        .into_iter()
        .chain(at_services);
    let placed = (0..).map(f64::from).zip(summaries);
    placed
        .filter_map(|(place, summary)| {
            Some((
                place,
                summary.map(|summary| [summary.p5, summary.mean, summary.p95])?,
            ))
        })
        .collect()
}
