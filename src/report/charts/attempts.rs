//! Attempts over time, stacked by outcome, a panel for each policy.

use super::area::Area;
use super::canvas::{Canvas, LegendKey};
use super::chart::Chart;
use super::panel::{Axis, Panel};
use super::series::{ChartData, Series};
use crate::study::{Outcome, Timeline};
use crate::trial::MetricUnit;

/// Panels share a scale unless most of them would fill less of it than this.
const FLATTEST: f64 = 0.07;

/// What sets the height of one panel or several, in attempts per second.
#[derive(Clone, Copy)]
struct Heights {
    first_bar: f64,
    later_bars: f64,
    limit: Option<f64>,
}

impl Heights {
    fn of(series: &Series, timeline: &Timeline) -> Self {
        let rate = |counts: &[u64; 4]| counts.iter().sum::<u64>() as f64 / timeline.bin.as_secs();
        Self {
            first_bar: rate(&timeline.attempts[0]),
            later_bars: timeline.attempts[1..].iter().map(rate).fold(0.0, f64::max),
            limit: series.recorded.sustained_rate,
        }
    }

    fn tallest(&self) -> f64 {
        self.first_bar.max(self.later_bars)
    }
}

/// The top of a scale for `panels`. An opening wave that would flatten all that follows is cut off.
fn top(panels: &[Heights]) -> f64 {
    let tallest = panels.iter().map(Heights::tallest).fold(0.0, f64::max);
    let later = panels
        .iter()
        .map(|panel| panel.later_bars)
        .fold(0.0, f64::max);
    let bars = if later > 0.0 && tallest > 3.0 * later {
        1.3 * later
    } else {
        tallest
    };
    let limits = panels
        .iter()
        .filter_map(|panel| panel.limit)
        .filter(|limit| *limit < 3.0 * tallest);
    limits.fold(bars, f64::max) * 1.05
}

pub fn draw(data: &ChartData) -> Option<Chart> {
    let recorded = data.recorded();
    let bin = recorded.first()?.1.timeline.bin;
    let heights: Vec<_> = recorded
        .iter()
        .map(|(series, recording)| Heights::of(series, recording.timeline))
        .collect();
    let shared = top(&heights);
    let flat = heights
        .iter()
        .filter(|panel| panel.tallest() < FLATTEST * shared)
        .count();
    let is_shared = 2 * flat <= heights.len();
    let top_of = |panel: &Heights| if is_shared { shared } else { top(&[*panel]) };
    let limit_of = |panel: &Heights| panel.limit.filter(|limit| *limit <= top_of(panel));
    let cut = heights
        .iter()
        .filter(|panel| panel.first_bar > top_of(panel))
        .map(|panel| panel.first_bar);
    let cut_note = cut.reduce(f64::max).map_or(String::new(), |tallest| {
        format!(
            " First bars of up to {}/s are cut off.",
            MetricUnit::Count.show(tallest)
        )
    });
    let scales = if is_shared {
        ""
    } else {
        " Each panel has its own scale."
    };
    let mut canvas = Canvas::new(
        "attempts",
        "Attempts over time",
        &format!(
            "One trial each, since averaging erases the waves. Each bar covers {bin}.{scales}{cut_note}"
        ),
    );
    let has_limit = heights.iter().any(|panel| limit_of(panel).is_some());
    let mut legend = data.outcomes();
    if has_limit {
        legend.push((LegendKey::Dashes, "what the server sustains"));
    }
    canvas.legend(legend);
    let x = Axis::time(data.span);
    let across = if recorded.len() > 6 { 2 } else { 1 };
    let height = if recorded.len() == 1 { 300.0 } else { 150.0 };
    let areas = canvas.take_grid(recorded.len(), across, height);
    let last_row = (recorded.len() - 1) / across;
    for (index, (series, recording)) in recorded.iter().enumerate() {
        let mut area = areas[index];
        let mut x = x.clone();
        // Only the last row has a label under its time axis.
        if index / across == last_row {
            area.bottom += 20.0;
        } else {
            x = x.bare();
        }
        let y = Axis::new("attempts/s", MetricUnit::Count, top_of(&heights[index]));
        canvas.group(series.policy, "", |canvas| {
            let panel = series.panel(canvas, recording, area, [&x, &y]);
            for (number, counts) in (0..).zip(&recording.timeline.attempts) {
                if counts.iter().any(|count| *count > 0) {
                    let edges = [number, number + 1].map(|edge| bin.times(edge).as_secs());
                    bar(canvas, &panel, series, edges, counts);
                }
            }
            if let Some(limit) = limit_of(&heights[index]) {
                panel.level(canvas, limit);
            }
        });
    }
    canvas.take(20.0);
    Some(canvas.finish(&data.context.footer()))
}

fn bar(
    canvas: &mut Canvas,
    panel: &Panel,
    series: &Series,
    [from, to]: [f64; 2],
    counts: &[u64; 4],
) {
    let parts = || {
        Outcome::ALL
            .into_iter()
            .zip(counts)
            .filter(|(_, count)| **count > 0)
    };
    let tip: Vec<_> = parts()
        .map(|(outcome, count)| format!("{count} {}", outcome.name()))
        .collect();
    canvas.group(
        None,
        &format!("from {from} s: {}", tip.join(", ")),
        |canvas| {
            let mut base = 0.0;
            for (outcome, count) in parts() {
                let height = *count as f64 / (to - from);
                let (left, top) = panel.at(from, base + height);
                let (right, bottom) = panel.at(to, base);
                canvas.block(
                    Area {
                        left,
                        top,
                        right: (right - 0.5).max(left),
                        bottom,
                    },
                    series.colour_of(outcome),
                );
                base += height;
            }
        },
    );
}
