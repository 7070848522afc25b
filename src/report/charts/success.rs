//! Success rate and latency over time, by when calls start.

use super::area::Coord;
use super::axis::Axis;
use super::chart::Chart;
use super::series::ChartData;
use super::style::Style;
use crate::metrics::MetricUnit;
use crate::record::{Timeline, WindowOutcome};
use crate::units::Nanos;

struct Figure {
    title: &'static str,
    axis: &'static str,
    unit: MetricUnit,
    value: fn(&WindowOutcome) -> Option<f64>,
}

const FIGURES: [Figure; 3] = [
    Figure {
        title: "Success rate",
        axis: "calls",
        unit: MetricUnit::Share,
        value: |window| window.success_rate,
    },
    Figure {
        title: "Median latency",
        axis: "latency",
        unit: MetricUnit::Seconds,
        value: |window| window.latency_p50_s,
    },
    Figure {
        title: "p99 latency",
        axis: "latency",
        unit: MetricUnit::Seconds,
        value: |window| window.latency_p99_s,
    },
];

impl Figure {
    /// Each unbroken stretch of its curve. That breaks where calls start but none succeeds.
    fn stretches(&self, timeline: &Timeline) -> Vec<Vec<Coord>> {
        let mut stretches = vec![Vec::new()];
        for (index, window) in timeline.outcomes().iter().enumerate() {
            let time = (index as f64 + 0.5) * timeline.window_seconds();
            match ((self.value)(window), stretches.last_mut()) {
                (Some(value), Some(stretch)) => stretch.push((time, value)),
                _ if window.success_rate.is_some() => stretches.push(Vec::new()),
                _ => {}
            }
        }
        stretches.retain(|stretch| !stretch.is_empty());
        stretches
    }
}

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
    let recorded = data.recorded();
    // Calls that all start together have no course over time.
    let has_course = |timeline: &Timeline| {
        timeline
            .outcomes()
            .iter()
            .filter(|window| window.success_rate.is_some())
            .count()
            > 2
    };
    if !recorded
        .iter()
        .any(|(_, recording)| has_course(recording.timeline))
    {
        return None;
    }
    let subtitle = format!(
        "What became of the calls that started in each {}, in {}. Latency counts only those that succeed.",
        Nanos::from_secs_f64(data.window()),
        data.shared_trial()
    );
    let mut canvas = data.canvas(
        style,
        "success",
        "Success rate and latency over time",
        &subtitle,
    );
    canvas.legend(
        data.lines_legend()
            .into_iter()
            .chain(data.disturbance_entry()),
    );
    // The two latencies are read against each other, so they have the same kind of axis.
    let windows = recorded
        .iter()
        .flat_map(|(_, recording)| recording.timeline.outcomes());
    let latencies = windows
        .flat_map(|window| [window.latency_p50_s, window.latency_p99_s])
        .flatten();
    let of_latency = Axis::of_figures("latency", MetricUnit::Seconds, latencies);
    for figure in FIGURES {
        let curves: Vec<_> = recorded
            .iter()
            .map(|(series, recording)| (series, figure.stretches(recording.timeline)))
            .collect();
        let values: Vec<f64> = curves
            .iter()
            .flat_map(|(_, stretches)| stretches.iter().flatten())
            .map(|(_, value)| *value)
            .collect();
        if figure.unit == MetricUnit::Seconds && values.iter().all(|value| *value == 0.0) {
            continue;
        }
        let area = canvas.take_plot(215.0);
        let y = match figure.unit {
            MetricUnit::Seconds if of_latency.is_logarithmic() => of_latency.clone(),
            unit => Axis::of_values(figure.axis, unit, values),
        };
        let panel = data.shared_panel(&mut canvas, area, [figure.title, ""], &y);
        for (series, stretches) in curves {
            canvas.group(series.policy, "", |canvas| {
                for stretch in stretches {
                    if stretch.len() == 1 {
                        panel.dots(canvas, &stretch, 2.0, series.colour());
                    }
                    panel.curve(canvas, &series.label, &stretch, series.pen);
                }
            });
        }
    }
    Some(data.finish(canvas))
}
