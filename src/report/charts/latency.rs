//! The distribution of latency.

use super::canvas::{Canvas, LegendKey};
use super::chart::Chart;
use super::panel::{Axis, Panel};
use super::series::ChartData;
use crate::trial::MetricUnit;

pub fn draw(data: &ChartData) -> Option<Chart> {
    let context = data.context;
    let recorded = data.recorded();
    let curves: Vec<_> = recorded
        .iter()
        .filter(|(_, recording)| !recording.timeline.latency_curve.is_empty())
        .collect();
    // In a herd every call starts at once, so this would repeat the chart of completed calls.
    let is_herd = !context.is_open_loop() && context.model().workload().pattern.think().is_none();
    if is_herd || curves.is_empty() || !data.have_own_colours() {
        return None;
    }
    let subtitle = "The share of all calls that succeed within a time, in one trial. A curve that stops short of 100% has lost the rest.";
    let mut canvas = Canvas::new("latency", "Distribution of latency", subtitle);
    canvas.legend(curves.iter().map(|(series, recording)| {
        (
            LegendKey::Line(series.colour()),
            format!("{} ({})", series.label, recording.name),
        )
    }));
    let times = || {
        curves
            .iter()
            .flat_map(|(_, recording)| &recording.timeline.latency_curve)
            .map(|(seconds, _)| *seconds)
    };
    let least = times()
        .filter(|time| *time > 0.0)
        .fold(f64::INFINITY, f64::min);
    let most = times().fold(0.0, f64::max);
    let x = if most > 30.0 * least {
        Axis::new("latency", MetricUnit::Seconds, most.min(100.0)).between(
            least.max(most / 1e5) / 1.2,
            most * 1.2,
            true,
        )
    } else {
        Axis::new("latency", MetricUnit::Seconds, most * 1.05)
    };
    let area = canvas.take(360.0);
    let panel = Panel::new(
        &mut canvas,
        area,
        &x,
        &Axis::new("calls", MetricUnit::Share, 1.0),
    );
    for (series, recording) in curves {
        let curve = &recording.timeline.latency_curve;
        let (slowest, share) = curve[curve.len() - 1];
        let tip = format!(
            "{}: {} succeed, within {}",
            series.label,
            MetricUnit::Share.show(share),
            MetricUnit::Seconds.show(slowest)
        );
        canvas.group(series.policy, &tip, |canvas| {
            canvas.curve(panel.path(curve.iter().copied()), series.colour());
            canvas.dot(panel.at(slowest, share), 3.5, series.colour());
        });
    }
    Some(canvas.finish(&context.footer()))
}
