//! Calls completed over time, against the best that the limits allow.

use super::area::Coord;
use super::axis::Axis;
use super::chart::Chart;
use super::colours::INK;
use super::legend::LegendEntry;
use super::panel::Panel;
use super::series::{ChartData, below_names, name_disturbances, shade_disturbances};
use super::style::Style;
use crate::analysis::Floor;
use crate::metrics::{Metric, MetricUnit};
use crate::record::Timeline;

const IDEAL_STEPS: u32 = 300;

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
    let context = data.context;
    let recorded = data.recorded();
    let stays_connected = context.model().workload().connected_until().is_some();
    if stays_connected
        || !data.has_one_point()
        || context.judges_collapse()
        || !context.happens(Metric::Succeeded)
    {
        return None;
    }
    let started = recorded
        .iter()
        .map(|(_, recording)| recording.timeline.calls_started().total())
        .max()? as f64;
    let calls = if context.is_open_loop() {
        started
    } else {
        recorded[0].0.row.mean(Metric::Calls).max(started)
    };
    let ideal = ideal(data, calls);
    let subtitle = &format!("Successes so far, in {}.", data.shared_trial());
    let mut canvas = data.canvas(style, "completed", "Calls completed over time", subtitle);
    let entries = recorded.iter().map(|(series, _)| {
        LegendEntry::of_policy(
            series.policy,
            series.colour(),
            format!("{}{}", series.label, series.losses()),
        )
    });
    let ideal_entry = (!ideal.is_empty()).then(|| LegendEntry::dashes("ideal"));
    canvas.legend(entries.chain(ideal_entry).chain(data.disturbance_entry()));
    let area = below_names(canvas.take_plot(380.0), &[recorded[0].0]);
    let y = Axis::of_values("calls succeeded", MetricUnit::Count, [1.0, calls]);
    let panel = Panel::new(&mut canvas, area, &data.shared_time_axis(), &y);
    shade_disturbances(&mut canvas, &panel, &[recorded[0].0]);
    name_disturbances(&mut canvas, &panel, &[recorded[0].0]);
    for (series, recording) in &recorded {
        let steps = successes_so_far(recording.timeline);
        let (end, done) = steps[steps.len() - 1];
        let tip = format!(
            "{}, {}: {done} calls by {}",
            series.label,
            recording.name,
            MetricUnit::Seconds.show(end)
        );
        canvas.group(series.policy, &tip, |canvas| {
            panel.curve(canvas, &series.label, &steps, series.colour());
            panel.dots(canvas, &[(end, done)], 3.5, series.colour());
        });
    }
    if !ideal.is_empty() {
        panel.dashed_curve(&mut canvas, "ideal", &ideal, INK);
    }
    Some(data.finish(canvas))
}

/// The floor for each number of calls. Only the first point's is known.
fn ideal(data: &ChartData, calls: f64) -> Vec<Coord> {
    let context = data.context;
    let is_first_point = data.all[0].row.point == context.results.rows[0].point;
    if context.setup.floor.is_none() || context.is_live() || !is_first_point {
        return Vec::new();
    }
    let counts =
        (0..=IDEAL_STEPS).map(|step| (calls * f64::from(step) / f64::from(IDEAL_STEPS)).ceil());
    let points = counts.map(|done| (Floor::bounds(context.model(), done)[0].seconds, done));
    points.filter(|(time, _)| *time <= data.span).collect()
}

fn successes_so_far(timeline: &Timeline) -> Vec<Coord> {
    let mut steps = vec![(0.0, 0.0)];
    let mut done = 0.0;
    for (index, count) in timeline
        .calls_succeeded()
        .by_step()
        .enumerate()
        .filter(|(_, count)| *count > 0)
    {
        let time = index as f64 * timeline.step_seconds();
        steps.push((time, done));
        done += count as f64;
        steps.push((time, done));
    }
    // A policy that is stuck, or slow to give up, runs on flat.
    steps.push((timeline.last_end_s, done));
    steps
}
