//! How many attempts reach each service for every call.

use super::canvas::{Canvas, LegendKey};
use super::chart::Chart;
use super::panel::{Axis, Panel};
use super::series::{ChartData, Series};
use crate::trial::{Metric, MetricUnit};

pub fn draw(data: &ChartData) -> Option<Chart> {
    let services: Vec<&String> = data.all.first()?.row.services.keys().collect();
    if services.is_empty() {
        return None;
    }
    let curve = |series: &Series| -> Vec<(f64, [f64; 3])> {
        let at_services = services
            .iter()
            .map(|name| series.row.services.get(*name)?.get(Metric::Amplification));
        let mut points = Vec::new();
        for (place, summary) in [series.row.get(Metric::AttemptsPerCall)]
            .into_iter()
            .chain(at_services)
            .enumerate()
        {
            if let Some(summary) = summary {
                points.push((place as f64, [summary.p5, summary.mean, summary.p95]));
            }
        }
        points
    };
    let curves: Vec<_> = data
        .all
        .iter()
        .map(|series| (series, curve(series)))
        .collect();
    let mut canvas = Canvas::new(
        "layers",
        "Amplification per layer",
        "Attempts that reach each service, per call of the workload. Bands span the 5th to 95th percentile of trials.",
    );
    // Rows of one policy share its colour, so in a sweep each row takes the next colour instead.
    let colour = |index: usize, series: &Series| {
        if data.have_own_colours() {
            series.colour()
        } else {
            super::colours::colour(Some(index))
        }
    };
    canvas.legend(data.all.iter().enumerate().map(|(index, series)| {
        (
            LegendKey::Line(colour(index, series)),
            format!("{}{}", series.label, series.losses()),
        )
    }));
    let names = ["server".to_owned()]
        .into_iter()
        .chain(services.iter().map(|name| (*name).clone()))
        .collect();
    let y = Axis::of_metric(
        Metric::AttemptsPerCall,
        curves
            .iter()
            .flat_map(|(_, curve)| curve.iter().flat_map(|(_, values)| [values[1], values[2]])),
    );
    let area = canvas.take(360.0);
    let panel = Panel::new(&mut canvas, area, &Axis::of_names("layer", names), &y);
    for (index, (series, curve)) in curves.iter().enumerate() {
        canvas.group(series.policy, &series.label, |canvas| {
            panel.band(canvas, curve, colour(index, series));
            for (place, [_, mean, _]) in curve {
                let tip = format!(
                    "{}: {} attempts per call",
                    series.label,
                    MetricUnit::Ratio.show(*mean)
                );
                canvas.group(None, &tip, |canvas| {
                    canvas.dot(panel.at(*place, *mean), 4.0, colour(index, series))
                });
            }
        });
    }
    Some(canvas.finish(&data.context.footer()))
}
