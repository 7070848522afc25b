//! Every attempt as a dot, on a line for each call.

use super::canvas::{Canvas, RULE};
use super::chart::Chart;
use super::panel::{Axis, Panel};
use super::subjects::Subjects;
use crate::study::CallTrack;
use crate::trial::MetricUnit;

/// As a share of the time axis, the shortest line that can be told from a dot.
const SHORTEST_LINE: f64 = 0.02;

pub fn draw(subjects: &Subjects) -> Option<Chart> {
    let recorded = subjects.recorded();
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
        (line.dots[line.dots.len() - 1].0 - line.dots[0].0).as_secs()
            > subjects.span * SHORTEST_LINE
    };
    // Steady arrivals whose calls are all brief would draw nothing but a diagonal.
    if subjects.context.is_open_loop() {
        lines().flatten().find(|line| is_long(line))?;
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
    canvas.legend(subjects.outcomes());
    let most = lines().map(Vec::len).max()? as f64;
    let x = Axis::time(subjects.span);
    let y = Axis::new("calls shown", MetricUnit::Count, most + 1.0);
    let (across, height) = if recorded.len() == 1 {
        (1, 460.0)
    } else {
        (2, 290.0)
    };
    for (area, (subject, recording)) in canvas
        .take_grid(recorded.len(), across, height)
        .into_iter()
        .zip(&recorded)
    {
        let mut lines: Vec<_> = recording
            .timeline
            .lines
            .iter()
            .map(|line| &line.dots)
            .collect();
        lines.sort_by_key(|dots| dots[dots.len() - 1].0);
        canvas.group(subject.policy, "", |canvas| {
            let panel = Panel::titled(
                canvas,
                area,
                subject.policy,
                [&subject.label, &recording.name],
                [&x, &y],
            );
            subject.shade_trouble(canvas, &panel);
            let spots = |place: u32, dots: &[(crate::units::Nanos, _)]| {
                panel.path(dots.iter().map(|(sent, _)| (sent.as_secs(), place.into())))
            };
            for (place, dots) in (1..).zip(&lines).filter(|(_, dots)| dots.len() > 1) {
                canvas.line(&spots(place, &[dots[0], dots[dots.len() - 1]]), RULE, 0.75);
            }
            for (place, dots) in (1..).zip(&lines) {
                for (spot, (_, outcome)) in spots(place, dots).into_iter().zip(*dots) {
                    canvas.dot(spot, 1.75, subject.colour_of(*outcome));
                }
            }
        });
    }
    Some(canvas.finish(&subjects.context.footer()))
}
