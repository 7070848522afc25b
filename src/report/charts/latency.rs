//! The distribution of latency.

use super::axis::Axis;
use super::chart::Chart;
use super::panel::Panel;
use super::series::ChartData;
use super::style::Style;
use crate::metrics::MetricUnit;

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
    let context = data.context;
    let mut curves = data.recorded();
    curves.retain(|(_, recording)| !recording.timeline.latency_curve().is_empty());
    // In a herd every call starts at once, so this would repeat the chart of completed calls.
    let is_herd = !context.is_open_loop() && !context.model().workload().is_closed_loop();
    if is_herd || curves.is_empty() || !data.has_one_point() {
        return None;
    }
    let subtitle = &format!(
        "The share of all calls that succeed within a time, in {}. A curve that stops short of 100% has lost the rest.",
        data.shared_trial()
    );
    let mut canvas = data.canvas(style, "latency", "Distribution of latency", subtitle);
    canvas.legend(data.lines_legend());
    let points = curves
        .iter()
        .flat_map(|(_, recording)| recording.timeline.latency_curve());
    let x = Axis::of_values(
        "latency",
        MetricUnit::Seconds,
        points.map(|(seconds, _)| *seconds),
    )
    .logarithmic_past(30.0);
    let area = canvas.take_plot(360.0);
    let panel = Panel::new(
        &mut canvas,
        area,
        &x,
        &Axis::fixed("calls", MetricUnit::Share, 0.0, 1.0),
    );
    for (series, recording) in curves {
        let curve = recording.timeline.latency_curve();
        let (slowest, share) = curve[curve.len() - 1];
        let tip = format!(
            "{}: {} succeed, within {}",
            series.label,
            MetricUnit::Share.show(share),
            MetricUnit::Seconds.show(slowest)
        );
        canvas.group(series.policy, &tip, |canvas| {
            panel.curve(canvas, &series.label, curve, series.colour());
            panel.dots(canvas, &[(slowest, share)], 3.5, series.colour());
        });
    }
    Some(data.finish(canvas))
}
