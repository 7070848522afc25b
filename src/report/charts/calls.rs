//! Every attempt as a dot, on a line for each call.

use super::canvas::Canvas;
use super::chart::Chart;
use super::colours::RULE;
use super::panel::Axis;
use super::series::ChartData;
use crate::study::CallTrack;
use crate::trial::MetricUnit;

/// As a share of the time axis, the shortest line that can be told from a dot.
const SHORTEST_LINE: f64 = 0.02;

pub fn draw(data: &ChartData) -> Option<Chart> {
    let recorded = data.recorded();
    let stride = recorded
        .iter()
        .map(|(_, recording)| recording.timeline.stride)
        .max()?;
    let lines = || {
        recorded
            .iter()
            .map(|(_, recording)| &recording.timeline.lines)
    };
    let is_long = |line: &CallTrack| {
        let (first_sent, _) = line.dots[0];
        let (last_sent, _) = line.dots[line.dots.len() - 1];
        (last_sent - first_sent).as_secs() > data.span * SHORTEST_LINE
    };
    // Steady arrivals whose calls are all brief would draw nothing but a diagonal.
    if data.context.is_open_loop() && !lines().flatten().any(is_long) {
        return None;
    }
    let sampled = if stride > 1 {
        format!(" One call in {stride} is shown.")
    } else {
        String::new()
    };
    let thinned = if lines().flatten().any(|line| line.is_thinned) {
        " Dots that would overlap are thinned."
    } else {
        ""
    };
    let mut canvas = Canvas::new(
        "calls",
        "Every attempt of every call",
        &format!("A line for each call, in order of their last attempts.{sampled}{thinned}"),
    );
    canvas.legend(data.outcomes());
    let most = lines().map(Vec::len).max()? as f64;
    let x = Axis::time(data.span);
    let y = Axis::new("calls shown", MetricUnit::Count, most + 1.0);
    let is_alone = recorded.len() == 1;
    let across = if is_alone { 1 } else { 2 };
    let height = if is_alone { 460.0 } else { 290.0 };
    let areas = canvas.take_grid(recorded.len(), across, height);
    for (area, (series, recording)) in areas.into_iter().zip(&recorded) {
        let mut lines: Vec<_> = recording
            .timeline
            .lines
            .iter()
            .map(|line| &line.dots)
            .collect();
        lines.sort_by_key(|dots| dots[dots.len() - 1].0);
        canvas.group(series.policy, "", |canvas| {
            let panel = series.panel(canvas, recording, area, [&x, &y]);
            let coords = |place: u32, dots: &[(crate::units::Nanos, _)]| {
                panel.path(dots.iter().map(|(sent, _)| (sent.as_secs(), place.into())))
            };
            for (place, dots) in (1..).zip(&lines).filter(|(_, dots)| dots.len() > 1) {
                canvas.line(&coords(place, &[dots[0], dots[dots.len() - 1]]), RULE, 0.75);
            }
            for (place, dots) in (1..).zip(&lines) {
                for (coord, (_, outcome)) in coords(place, dots).into_iter().zip(*dots) {
                    canvas.dot(coord, 1.75, series.colour_of(*outcome));
                }
            }
        });
    }
    Some(canvas.finish(&data.context.footer()))
}
