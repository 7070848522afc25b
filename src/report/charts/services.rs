//! Load, utilisation, replicas and cache hits at the server and at each service, over time.

use super::area::{Area, Coord};
use super::axis::Axis;
use super::canvas::Canvas;
use super::chart::Chart;
use super::series::{ChartData, Series, over_time};
use super::style::Style;
use crate::metrics::MetricUnit;
use crate::record::{NodeTimeline, Timeline};
use crate::units::Nanos;

type Curves<'a> = Vec<(&'a Series<'a>, Vec<Coord>)>;

/// A panel that a service has only if it has the values.
struct Gauge {
    heading: &'static str,
    axis: &'static str,
    unit: MetricUnit,
    values: fn(&NodeTimeline) -> &[f64],
}

const GAUGES: [Gauge; 3] = [
    Gauge {
        heading: "utilisation",
        axis: "in use",
        unit: MetricUnit::Share,
        values: |node| &node.utilization,
    },
    Gauge {
        heading: "replicas",
        axis: "taking traffic",
        unit: MetricUnit::Count,
        values: |node| &node.replicas,
    },
    Gauge {
        heading: "cache",
        axis: "hit rate",
        unit: MetricUnit::Share,
        values: |node| &node.hit_rate,
    },
];

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
    let recorded = data.recorded();
    let mut names: Vec<&String> = Vec::new();
    for node in recorded
        .iter()
        .flat_map(|(_, recording)| recording.timeline.nodes())
    {
        if !names.contains(&&node.name) && node.arrivals.total() > 0 {
            names.push(&node.name);
        }
    }
    let curves_of = |name: &String,
                     values: &dyn Fn(&Timeline, &NodeTimeline) -> Vec<f64>|
     -> Curves {
        let mut curves = Vec::new();
        for (series, recording) in &recorded {
            let timeline = recording.timeline;
            let node = timeline.nodes().iter().find(|node| node.name == *name);
            curves.extend(node.map(|node| (*series, over_time(timeline, &values(timeline, node)))));
        }
        for (_, points) in &mut curves {
            points.retain(|(_, value)| !value.is_nan());
        }
        curves.retain(|(_, points)| !points.is_empty());
        curves
    };
    let loads: Vec<_> = names
        .iter()
        .map(|name| curves_of(name, &|timeline, node| timeline.rates(&node.arrivals)))
        .collect();
    let gauges_of = |name: &&String| -> Vec<(&Gauge, Curves)> {
        let all = GAUGES.iter().map(|gauge| {
            (
                gauge,
                curves_of(name, &|_, node| (gauge.values)(node).to_vec()),
            )
        });
        all.filter(|(_, curves)| !curves.is_empty()).collect()
    };
    let gauges: Vec<_> = names.iter().map(gauges_of).collect();
    if names.len() < 2 && gauges.iter().all(Vec::is_empty) {
        return None;
    }

    let subtitle = format!(
        "The attempts that arrive from every group, and the share of worker time in use, over the last {}, in {}. Each service has its own scale.",
        Nanos::from_secs_f64(data.window()),
        data.shared_trial()
    );
    let mut canvas = data.canvas(
        style,
        "services",
        "Load and utilisation of each service",
        &subtitle,
    );
    canvas.legend(
        data.lines_legend()
            .into_iter()
            .chain(data.disturbance_entry()),
    );
    for ((name, load), gauges) in names.into_iter().zip(loads).zip(gauges) {
        let title = data.context.document().title_of(name);
        let count = 1 + gauges.len();
        let areas = canvas.take_grid(count, style.across(count), 215.0);
        let rates = load
            .iter()
            .flat_map(|(_, points)| points)
            .map(|(_, rate)| *rate);
        let y = Axis::of_values("attempts/s", MetricUnit::Count, rates);
        plot(&mut canvas, data, areas[0], [title, "load"], &y, load);
        for (area, (gauge, curves)) in areas[1..].iter().zip(gauges) {
            let values = curves
                .iter()
                .flat_map(|(_, points)| points)
                .map(|(_, value)| *value);
            let y = match gauge.unit {
                MetricUnit::Share => Axis::fixed(gauge.axis, gauge.unit, 0.0, 1.0),
                unit => Axis::of_values(gauge.axis, unit, values),
            };
            plot(&mut canvas, data, *area, [title, gauge.heading], &y, curves);
        }
    }
    Some(data.finish(canvas))
}

pub fn plot(
    canvas: &mut Canvas,
    data: &ChartData,
    area: Area,
    heading: [&str; 2],
    y: &Axis,
    curves: Curves,
) {
    let panel = data.shared_panel(canvas, area, heading, y);
    for (series, points) in curves {
        canvas.group(series.policy, "", |canvas| {
            panel.curve(canvas, &series.label, &points, series.pen)
        });
    }
}
