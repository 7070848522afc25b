//! Connections over time: how many clients are connected, and what each server has open and accepts.

use super::area::{Area, Coord};
use super::axis::Axis;
use super::canvas::Canvas;
use super::chart::Chart;
use super::series::{ChartData, over_time};
use super::style::Style;
use crate::metrics::MetricUnit;
use crate::record::{NodeTimeline, Timeline};

/// For a workload whose clients stay connected.
pub fn draw_reconnected(data: &ChartData, style: &Style) -> Option<Chart> {
    let workload = data.context.model().workload();
    // Another point of a sweep may have another number of clients.
    let workload = data
        .at_their_point
        .map_or(workload, |base| base.model.workload());
    workload.connected_until()?;
    data.recorded().first()?;
    let subtitle = format!(
        "The clients that are connected, of {}, in {}.",
        MetricUnit::Count.show(workload.client_count() as f64),
        data.shared_trial()
    );
    let mut canvas = data.canvas(style, "reconnected", "How many clients are back", &subtitle);
    canvas.legend(
        data.lines_legend()
            .into_iter()
            .chain(data.disturbance_entry()),
    );
    let area = canvas.take_plot(380.0);
    let clients = workload.client_count() as f64;
    let connected = |timeline: &Timeline| {
        let steps = timeline
            .calls_started()
            .by_step()
            .zip(timeline.calls_succeeded().by_step());
        let mut offline = 0.0;
        Vec::from_iter(steps.map(|(lost, back)| {
            offline += lost as f64 - back as f64;
            (clients - offline).max(0.0)
        }))
    };
    plot(
        &mut canvas,
        data,
        area,
        ["", ""],
        "clients connected",
        connected,
    );
    Some(data.finish(canvas))
}

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
    let mut names: Vec<&String> = Vec::new();
    for node in data
        .recorded()
        .iter()
        .flat_map(|(_, recording)| recording.timeline.nodes())
    {
        if !names.contains(&&node.name) && !node.connections.is_empty() {
            names.push(&node.name);
        }
    }
    names.first()?;
    let subtitle = format!(
        "Over all replicas, in {}. A connection counts from when it is accepted.",
        data.shared_trial()
    );
    let mut canvas = data.canvas(style, "connections", "Connections over time", &subtitle);
    canvas.legend(
        data.lines_legend()
            .into_iter()
            .chain(data.disturbance_entry()),
    );
    for name in names {
        let title = data.context.document().title_of(name);
        let of_node = |timeline: &Timeline, values: &dyn Fn(&NodeTimeline) -> Vec<f64>| {
            let node = timeline.nodes().iter().find(|node| node.name == *name);
            node.map(values).unwrap_or_default()
        };
        let areas = canvas.take_grid(2, style.across(2), 240.0);
        plot(
            &mut canvas,
            data,
            areas[0],
            [title, "open"],
            "connections",
            |timeline| of_node(timeline, &|node| node.connections.clone()),
        );
        plot(
            &mut canvas,
            data,
            areas[1],
            [title, "new"],
            "connections/s",
            |timeline| of_node(timeline, &|node| timeline.rates(&node.connections_opened)),
        );
    }
    Some(data.finish(canvas))
}

/// A curve for each row, of its `values` for each step.
fn plot(
    canvas: &mut Canvas,
    data: &ChartData,
    area: Area,
    heading: [&str; 2],
    axis: &str,
    values: impl Fn(&Timeline) -> Vec<f64>,
) {
    let recorded = data.recorded();
    let curves = recorded.iter().map(|(series, recording)| {
        (
            *series,
            over_time(recording.timeline, &values(recording.timeline)),
        )
    });
    let curves: Vec<(_, Vec<Coord>)> = curves.filter(|(_, points)| !points.is_empty()).collect();
    let heights = curves
        .iter()
        .flat_map(|(_, points)| points)
        .map(|(_, value)| *value);
    let y = Axis::of_values(axis, MetricUnit::Count, heights);
    super::services::plot(canvas, data, area, heading, &y, curves);
}
