//! Every attempt as a dot, on a line for each call.

use super::area::Coord;
use super::axis::Axis;
use super::canvas::Canvas;
use super::chart::Chart;
use super::colours::RULE;
use super::panel::Panel;
use super::series::{ChartData, Series, below_names, name_disturbances, shade_disturbances};
use super::style::Style;
use crate::metrics::MetricUnit;
use crate::record::{CallTrack, Outcome, Timeline};

/// As a share of the time axis, the shortest line that can be told from a dot.
const SHORTEST_LINE: f64 = 0.02;

fn ends(line: &CallTrack) -> [f64; 2] {
    [line.dots[0].0, line.dots[line.dots.len() - 1].0]
}

fn has_a_long_line(timeline: &Timeline) -> bool {
    let mut all_ends = timeline.lines.iter().map(ends);
    all_ends.any(|[first, last]| last - first > timeline.span_seconds() * SHORTEST_LINE)
}

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
    let recorded = data.recorded();
    let timelines = || recorded.iter().map(|(_, recording)| recording.timeline);
    let stride = timelines().map(|timeline| timeline.stride).max()?;
    let workload = data.context.model().workload();
    // Calls that start one after another, and are all brief, would draw nothing but a diagonal.
    let start_in_turn = data.context.is_open_loop() || workload.is_closed_loop();
    if start_in_turn && !timelines().any(has_a_long_line) {
        return None;
    }
    let mut subtitle = "A line for each call, in order of their last attempts.".to_owned();
    if stride > 1 {
        subtitle += &format!(" One call in {stride} is shown.");
    }
    if timelines()
        .flat_map(|timeline| &timeline.lines)
        .any(|line| line.is_thinned)
    {
        subtitle += " Dots that would overlap are thinned.";
    }
    let mut canvas = data.canvas(style, "calls", "Every attempt of every call", &subtitle);
    canvas.legend(data.outcomes().into_iter().chain(data.disturbance_entry()));
    let most = timelines().map(|timeline| timeline.lines.len()).max()? as f64;
    let y = Axis::fixed("calls shown", MetricUnit::Count, 0.0, most + 1.0);
    let height = if recorded.len() == 1 { 460.0 } else { 300.0 };
    let policies: Vec<_> = recorded.iter().map(|(series, _)| series.policy).collect();
    canvas.cells(
        &policies,
        style.across(recorded.len()),
        height,
        |canvas, index, area| {
            let (series, recording) = recorded[index];
            let area = below_names(series.heading(canvas, area, &recording.name), &[series]);
            let panel = Panel::new(canvas, area, &data.time_axis_of(recording.timeline), &y);
            shade_disturbances(canvas, &panel, &[series]);
            draw_lines(canvas, &panel, series, recording.timeline);
            name_disturbances(canvas, &panel, &[series]);
        },
    );
    Some(data.finish(canvas))
}

fn draw_lines(canvas: &mut Canvas, panel: &Panel, series: &Series, timeline: &Timeline) {
    let mut lines: Vec<&CallTrack> = timeline.lines.iter().collect();
    lines.sort_by(|a, b| ends(a)[1].total_cmp(&ends(b)[1]));
    let placed = || (1..).map(f64::from).zip(&lines);
    for (place, line) in placed().filter(|(_, line)| line.dots.len() > 1) {
        panel.line(canvas, &ends(line).map(|sent| (sent, place)), RULE, 0.75);
    }
    // Successes go on last, so that no failure hides one.
    for outcome in Outcome::ALL.into_iter().rev() {
        let mut dots: Vec<Coord> = Vec::new();
        for (place, line) in placed() {
            dots.extend(
                line.dots
                    .iter()
                    .filter(|(_, own)| *own == outcome)
                    .map(|(sent, _)| (*sent, place)),
            );
        }
        if !dots.is_empty() {
            panel.dots(canvas, &dots, 1.75, series.colour_of(outcome));
        }
    }
}
