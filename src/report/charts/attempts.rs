//! Attempts over time, stacked by outcome, a panel for each policy.

use plotters::prelude::*;

use super::canvas::Canvas;
use super::chart::Chart;
use super::colours::{BACKGROUND, MUTED};
use super::legend::{LegendEntry, Sign};
use super::panel::Panel;
use super::scales::{Scale, scales};
use super::series::{
    ChartData, NamedTimeline, Series, below_names, name_disturbances, over_time, shade_disturbances,
};
use super::style::Style;
use crate::metrics::MetricUnit;
use crate::record::{Outcome, Timeline};
use crate::units::Nanos;

/// An opening wave this many times all that follows is cut off.
const TOWERING: f64 = 3.0;
const PEAK_OPACITY: f64 = 0.2;

/// One kind of attempt, on top of those before it.
struct StackedSeries {
    name: &'static str,
    colour: RGBColor,
    /// For each step, in attempts per second.
    top: Vec<f64>,
}

/// What one panel shows.
struct Stack {
    /// From the bottom up.
    layers: Vec<StackedSeries>,
    /// For each step, the busiest second of its window. Empty where windows are no longer than that.
    peaks: Vec<f64>,
    capacity: Option<f64>,
    tallest: f64,
    /// The same, from when the first window is over.
    tallest_later: f64,
}

impl Stack {
    fn of(series: &Series, timeline: &Timeline) -> Self {
        let own = Outcome::ALL.map(|outcome| {
            (
                outcome.name(),
                series.colour_of(outcome),
                timeline.attempts(outcome),
            )
        });
        let background = ("background", BACKGROUND, timeline.background_attempts());
        let mut layers = Vec::new();
        let mut top = vec![0.0; timeline.peaks().len()];
        for (name, colour, counts) in own.into_iter().chain([background]) {
            if counts.total() > 0 {
                for (height, rate) in top.iter_mut().zip(timeline.rates(counts)) {
                    *height += rate;
                }
                layers.push(StackedSeries {
                    name,
                    colour,
                    top: top.clone(),
                });
            }
        }
        let peaks = busiest_seconds(timeline);
        let tallest_from = |step: usize| {
            let heights = top.iter().skip(step).chain(peaks.iter().skip(step));
            heights.copied().fold(0.0, f64::max)
        };
        let tallest = tallest_from(0);
        Self {
            layers,
            capacity: series
                .recorded
                .sustained_rate
                .filter(|rate| *rate < 5.0 * tallest),
            tallest,
            tallest_later: tallest_from(
                (timeline.window_seconds() / timeline.step_seconds()).round() as usize + 1,
            ),
            peaks,
        }
    }

    /// The values that its scale must hold, if nothing is drawn above `ceiling`.
    fn heights(&self, ceiling: f64) -> Vec<f64> {
        let tops = self
            .layers
            .iter()
            .flat_map(|layer| &layer.top)
            .chain(&self.peaks);
        tops.map(|height| height.min(ceiling))
            .chain(self.capacity)
            .collect()
    }
}

pub fn busiest_seconds(timeline: &Timeline) -> Vec<f64> {
    if timeline.window_seconds() <= 1.0 {
        return Vec::new();
    }
    Timeline::greatest_in_windows(timeline.peaks().iter().copied().map(f64::from))
}

pub fn peak_entry() -> LegendEntry {
    LegendEntry::new(Sign::Block(MUTED.mix(PEAK_OPACITY)), "busiest second")
}

pub fn draw_peaks(canvas: &mut Canvas, panel: &Panel, timeline: &Timeline, peaks: &[f64]) {
    panel.fill(
        canvas,
        "busiest second",
        &over_time(timeline, peaks),
        MUTED.mix(PEAK_OPACITY),
        false,
    );
}

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
    let recorded = data.recorded();
    let stacks: Vec<_> = recorded
        .iter()
        .map(|(series, recording)| Stack::of(series, recording.timeline))
        .collect();
    let tallest = stacks.iter().map(|stack| stack.tallest).reduce(f64::max)?;
    let later = stacks
        .iter()
        .map(|stack| stack.tallest_later)
        .fold(0.0, f64::max);
    let is_cut = later > 0.0 && tallest > TOWERING * later && !style.log_axis;
    let ceiling = if is_cut { 1.25 * later } else { f64::INFINITY };
    let heights: Vec<_> = stacks.iter().map(|stack| stack.heights(ceiling)).collect();
    let scales = scales("attempts/s", &heights);

    let window = Nanos::from_secs_f64(data.window());
    let subtitle = format!(
        "One trial each, since averaging erases the waves. Rates are over the last {window}."
    );
    let mut canvas = data.canvas(style, "attempts", "Attempts over time", &subtitle);
    canvas.legend(legend(data, &stacks));
    let across = if recorded.len() > 6 {
        style.across(2)
    } else {
        1
    };
    let has_room_for_notes = across == 1 && !style.is_narrow();
    let height = match recorded.len() {
        1 => 320.0,
        _ if has_room_for_notes => 190.0,
        _ => 205.0,
    };
    let policies: Vec<_> = recorded.iter().map(|(series, _)| series.policy).collect();
    canvas.cells(&policies, across, height, |canvas, index, area| {
        let (series, recording) = recorded[index];
        let timeline = recording.timeline;
        let stack = &stacks[index];
        let area = series.heading(canvas, area, &note(data, recording, stack, &scales[index]));
        let panel = Panel::new(
            canvas,
            below_names(area, &[series]),
            &data.time_axis_of(timeline),
            &scales[index].axis,
        );
        shade_disturbances(canvas, &panel, &[series]);
        draw_peaks(canvas, &panel, timeline, &stack.peaks);
        for layer in stack.layers.iter().rev() {
            panel.fill(
                canvas,
                layer.name,
                &over_time(timeline, &layer.top),
                layer.colour.into(),
                true,
            );
        }
        if let Some(capacity) = stack.capacity {
            panel.level(canvas, capacity);
        }
        name_disturbances(canvas, &panel, &[series]);
    });
    Some(data.finish(canvas))
}

fn legend(data: &ChartData, stacks: &[Stack]) -> Vec<LegendEntry> {
    let mut legend = data.outcomes();
    if stacks
        .iter()
        .flat_map(|stack| &stack.layers)
        .any(|layer| layer.colour == BACKGROUND)
    {
        legend.push(LegendEntry::new(
            Sign::Block(BACKGROUND.into()),
            "background traffic",
        ));
    }
    if stacks.iter().any(|stack| !stack.peaks.is_empty()) {
        legend.push(peak_entry());
    }
    if stacks.iter().any(|stack| stack.capacity.is_some()) {
        legend.push(LegendEntry::dashes("capacity"));
    }
    legend.extend(data.disturbance_entry());
    legend
}

fn note(data: &ChartData, recording: &NamedTimeline, stack: &Stack, scale: &Scale) -> String {
    let timeline = recording.timeline;
    let mut note = recording.name.clone();
    if stack.tallest > scale.axis.high() {
        note += &format!(
            "; first wave of {}/s cut off",
            MetricUnit::Count.show(stack.tallest)
        );
    } else if let Some(peak) = timeline
        .peaks()
        .iter()
        .max()
        .filter(|_| !stack.peaks.is_empty())
    {
        note += &format!("; peak {peak}/s");
    }
    if scale.is_own {
        note += "; own scale";
    }
    if timeline.window_seconds() != data.window() {
        note += &format!(
            "; over the last {}",
            Nanos::from_secs_f64(timeline.window_seconds())
        );
    }
    note
}
