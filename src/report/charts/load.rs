//! Offered load, goodput and queue depth over time, with a collapsed and a recovered trial side by side.

use plotters::prelude::*;

use super::area::Area;
use super::canvas::{Canvas, LegendKey};
use super::chart::Chart;
use super::colours::{INK, MUTED};
use super::panel::{Axis, Panel};
use super::series::ChartData;
use crate::study::Timeline;
use crate::trial::{Metric, MetricUnit};

const OFFERED: RGBColor = RGBColor(0x9a, 0xa3, 0xad);

/// A value for each whole bin, at its middle.
fn per_bin(timeline: &Timeline, span: f64, value: impl Fn(usize) -> f64) -> Vec<(f64, f64)> {
    let bin = timeline.bin.as_secs();
    (0..timeline.started.len())
        .filter(|index| (index + 1) as f64 * bin <= span * 1.0001)
        .map(|index| ((index as f64 + 0.5) * bin, value(index)))
        .collect()
}

pub fn draw(data: &ChartData) -> Option<Chart> {
    let context = data.context;
    let recorded = data.recorded();
    let span = data.span;
    let has_load = context.is_open_loop() || context.happens(Metric::QueueMax);
    if recorded.is_empty() || !has_load {
        return None;
    }
    let timelines = || {
        recorded
            .iter()
            .flat_map(|(series, _)| &series.recordings)
            .map(|recording| recording.timeline)
    };
    let highest = timelines().flat_map(|timeline| {
        timeline
            .attempts
            .iter()
            .zip(&timeline.succeeded)
            .map(|(counts, done)| {
                counts.iter().sum::<u64>().max(*done) as f64 / timeline.bin.as_secs()
            })
    });
    let deepest = timelines()
        .flat_map(|timeline| &timeline.queue)
        .max()
        .copied()
        .unwrap_or(0) as f64;
    let subtitle = "Offered load is every attempt sent. Goodput is the calls that succeed.";
    let has_queue = deepest > 0.0;
    let title = if has_queue {
        "Load, goodput and queue over time"
    } else {
        "Load and goodput over time"
    };
    let mut canvas = Canvas::new("load", title, subtitle);
    let keys = [
        (LegendKey::Line(OFFERED), "offered load"),
        (LegendKey::Dashes, "new calls"),
        (
            LegendKey::Line(recorded[0].0.colour()),
            "goodput (the policy's colour)",
        ),
    ];
    canvas.legend(keys.into_iter().chain(data.disturbance_key()));
    let x = Axis::time(span);
    let rates = Axis::new(
        "per second",
        MetricUnit::Count,
        highest.fold(0.0, f64::max) * 1.05,
    );
    let depths = Axis::new("queued", MetricUnit::Count, deepest * 1.05);
    // A pair of fates keeps to one row.
    let mut cells = Vec::new();
    for (series, _) in &recorded {
        if series.recordings.len() == 2 && cells.len() % 2 == 1 {
            cells.push(None);
        }
        cells.extend(
            series
                .recordings
                .iter()
                .map(|recording| Some((*series, recording))),
        );
    }
    let height = if has_queue { 280.0 } else { 220.0 };
    let areas = canvas.take_grid(cells.len(), cells.len().min(2), height);
    for (area, cell) in areas.into_iter().zip(cells) {
        let Some((series, recording)) = cell else {
            continue;
        };
        let timeline = recording.timeline;
        let rate = |count: &dyn Fn(usize) -> u64| {
            per_bin(timeline, span, |index| {
                count(index) as f64 / timeline.bin.as_secs()
            })
        };
        let mut upper = area;
        let mut upper_x = x.clone();
        if has_queue {
            upper.bottom -= 110.0;
            upper_x = x.bare();
        }
        canvas.group(series.policy, "", |canvas| {
            let panel = series.panel(canvas, recording, upper, [&upper_x, &rates]);
            let curves = [
                (
                    "offered load",
                    rate(&|index| timeline.attempts[index].iter().sum()),
                    OFFERED,
                ),
                (
                    "goodput",
                    rate(&|index| timeline.succeeded[index]),
                    series.colour(),
                ),
            ];
            canvas.dashes(&panel.path(rate(&|index| timeline.started[index])), INK);
            for (name, curve, colour) in curves {
                let peak = MetricUnit::Count
                    .show(curve.iter().fold(0.0, |peak, (_, rate)| rate.max(peak)));
                canvas.group(None, &format!("{name}: at most {peak}/s"), |canvas| {
                    canvas.line(&panel.path(curve), colour, 2.0)
                });
            }
            if has_queue {
                let lower = Area {
                    top: upper.bottom,
                    ..area
                };
                let panel = Panel::new(canvas, lower, &x, &depths);
                series.shade_disturbances(canvas, &panel);
                queue_depth(canvas, &panel, timeline, span);
            }
        });
    }
    Some(canvas.finish(&context.footer()))
}

fn queue_depth(canvas: &mut Canvas, panel: &Panel, timeline: &Timeline, span: f64) {
    let mut outline = per_bin(timeline, span, |index| timeline.queue[index] as f64);
    if let (Some(&(first, _)), Some(&(last, _))) = (outline.first(), outline.last()) {
        outline.extend([(last, 0.0), (first, 0.0)]);
    }
    let deepest = timeline.queue.iter().max().unwrap_or(&0);
    canvas.group(None, &format!("at most {deepest} queued"), |canvas| {
        canvas.shape(&panel.path(outline), MUTED.mix(0.6))
    });
}
