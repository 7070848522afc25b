//! Offered load, goodput and queue depth over time, with a collapsed and a recovered trial side by side.

use plotters::prelude::*;

use super::canvas::{Area, Canvas, INK, Key, MUTED};
use super::chart::Chart;
use super::panel::{Axis, Panel};
use super::subjects::Subjects;
use crate::study::Timeline;
use crate::trial::{Metric, MetricUnit};

const OFFERED: RGBColor = RGBColor(0x9a, 0xa3, 0xad);

/// A value for each whole bin, at its middle.
fn series(timeline: &Timeline, span: f64, value: impl Fn(usize) -> f64) -> Vec<(f64, f64)> {
    let bin = timeline.bin.as_secs();
    (0..timeline.started.len())
        .filter(|index| (index + 1) as f64 * bin <= span * 1.0001)
        .map(|index| ((index as f64 + 0.5) * bin, value(index)))
        .collect()
}

pub fn draw(subjects: &Subjects) -> Option<Chart> {
    let context = subjects.context;
    let recorded = subjects.recorded();
    let span = subjects.span;
    recorded
        .first()
        .filter(|_| context.is_open_loop() || context.happens(Metric::QueueMax))?;
    let timelines = || {
        recorded
            .iter()
            .flat_map(|(subject, _)| &subject.recordings)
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
    let mut canvas = Canvas::new(
        "load",
        if deepest > 0.0 {
            "Load, goodput and queue over time"
        } else {
            "Load and goodput over time"
        },
        subtitle,
    );
    let keys = [
        (Key::Line(OFFERED), "offered load"),
        (Key::Dashes, "new calls"),
        (
            Key::Line(recorded[0].0.colour()),
            "goodput (the policy's colour)",
        ),
    ];
    canvas.legend(keys.into_iter().chain(subjects.trouble()));
    let x = Axis::time(span);
    let rates = Axis::new(
        "per second",
        MetricUnit::Count,
        highest.fold(0.0, f64::max) * 1.05,
    );
    let depths = Axis::new("queued", MetricUnit::Count, deepest * 1.05);
    // A pair of fates keeps to one row.
    let mut cells = Vec::new();
    for (subject, _) in &recorded {
        if subject.recordings.len() == 2 && cells.len() % 2 == 1 {
            cells.push(None);
        }
        cells.extend(
            subject
                .recordings
                .iter()
                .map(|recording| Some((*subject, recording))),
        );
    }
    let areas = canvas.take_grid(
        cells.len(),
        cells.len().min(2),
        if deepest > 0.0 { 280.0 } else { 220.0 },
    );
    for (area, (subject, recording)) in areas
        .into_iter()
        .zip(cells)
        .filter_map(|(area, cell)| Some((area, cell?)))
    {
        let timeline = recording.timeline;
        let rate = |count: &dyn Fn(usize) -> u64| {
            series(timeline, span, |index| {
                count(index) as f64 / timeline.bin.as_secs()
            })
        };
        let (upper, upper_x) = if deepest > 0.0 {
            (
                Area {
                    bottom: area.bottom - 110.0,
                    ..area
                },
                x.bare(),
            )
        } else {
            (area, x.clone())
        };
        canvas.group(subject.policy, "", |canvas| {
            let panel = Panel::titled(
                canvas,
                upper,
                subject.policy,
                [&subject.label, &recording.name],
                [&upper_x, &rates],
            );
            subject.shade_trouble(canvas, &panel);
            let curves = [
                (
                    "offered load",
                    rate(&|index| timeline.attempts[index].iter().sum()),
                    OFFERED,
                ),
                (
                    "goodput",
                    rate(&|index| timeline.succeeded[index]),
                    subject.colour(),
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
            if deepest > 0.0 {
                let panel = Panel::new(
                    canvas,
                    Area {
                        top: upper.bottom,
                        ..area
                    },
                    &x,
                    &depths,
                );
                subject.shade_trouble(canvas, &panel);
                let depth = series(timeline, span, |index| timeline.queue[index] as f64);
                let ends = [depth.last(), depth.first()]
                    .into_iter()
                    .flatten()
                    .map(|(time, _)| (*time, 0.0));
                let tip = format!(
                    "at most {} queued",
                    timeline.queue.iter().max().unwrap_or(&0)
                );
                canvas.group(None, &tip, |canvas| {
                    canvas.shape(
                        &panel.path(depth.iter().copied().chain(ends)),
                        MUTED.mix(0.6),
                    )
                });
            }
        });
    }
    Some(canvas.finish(&context.footer()))
}
