//! Offered load, goodput and queue depth over time, with a collapsed and a recovered trial side by side.

use plotters::prelude::*;

use super::area::Area;
use super::attempts::{busiest_seconds, draw_peaks, peak_entry};
use super::axis::Axis;
use super::canvas::Canvas;
use super::chart::Chart;
use super::colours::{BACKGROUND, INK, MUTED, OFFERED};
use super::legend::{LegendEntry, Sign};
use super::panel::Panel;
use super::scales::{Scale, scales};
use super::series::{
    ChartData, NamedTimeline, Series, below_names, every_change, name_disturbances, over_time,
    shade_disturbances,
};
use super::style::Style;
use crate::metrics::{Metric, MetricUnit};
use crate::record::{Outcome, Timeline};
use crate::units::Nanos;

/// With this many times more load than goodput, only a logarithmic scale shows both.
const DWARFING: f64 = 15.0;
const RATE: &str = "per second";
const NEW_CALLS: RGBColor = INK;

/// What one recording shows, for each step.
struct Load<'a> {
    series: &'a Series<'a>,
    recording: &'a NamedTimeline<'a>,
    offered: Vec<f64>,
    background: Vec<f64>,
    started: Vec<f64>,
    goodput: Vec<f64>,
    peaks: Vec<f64>,
    queue: Vec<f64>,
    capacity: Option<f64>,
}

fn greatest(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}

impl<'a> Load<'a> {
    fn of(series: &'a Series, recording: &'a NamedTimeline) -> Self {
        let timeline = recording.timeline;
        let background = timeline.rates(timeline.background_attempts());
        let mut offered = background.clone();
        for outcome in Outcome::ALL {
            for (total, rate) in offered
                .iter_mut()
                .zip(timeline.rates(timeline.attempts(outcome)))
            {
                *total += rate;
            }
        }
        Self {
            series,
            recording,
            capacity: series
                .recorded
                .sustained_rate
                .filter(|rate| *rate < 5.0 * greatest(&offered)),
            offered,
            background,
            started: timeline.rates(timeline.calls_started()),
            goodput: timeline.rates(timeline.goodput()),
            peaks: busiest_seconds(timeline),
            queue: Timeline::greatest_in_windows(
                timeline.queue_depths().iter().map(|depth| *depth as f64),
            ),
        }
    }

    fn rates(&self) -> Vec<f64> {
        [
            &self.offered[..],
            &self.goodput,
            &self.peaks,
            self.capacity.as_slice(),
        ]
        .concat()
    }

    /// Whether only a logarithmic scale can show both its load and its goodput.
    fn needs_logarithms(&self) -> bool {
        let goodput = greatest(&self.goodput);
        goodput > 0.0 && greatest(&self.rates()) > DWARFING * goodput
    }

    /// `shared`, unless that would flatten the goodput.
    fn rate_scale(&self, shared: Scale) -> Scale {
        let goodput = greatest(&self.goodput);
        if goodput == 0.0 || shared.axis.high() < DWARFING * goodput {
            return shared;
        }
        Scale {
            axis: Axis::of_values(RATE, MetricUnit::Count, self.rates()),
            is_own: true,
        }
    }

    fn draw(
        &self,
        canvas: &mut Canvas,
        data: &ChartData,
        area: Area,
        rates: &Scale,
        depths: Option<&Scale>,
    ) {
        let timeline = self.recording.timeline;
        let series = [self.series];
        let mut note = self.recording.name.clone();
        if rates.is_own || depths.is_some_and(|scale| scale.is_own) {
            note += "; own scale";
        }
        let area = below_names(self.series.heading(canvas, area, &note), &series);
        let x = data.time_axis_of(timeline);
        let panel = match depths {
            None => Panel::new(canvas, area, &x, &rates.axis),
            Some(depths) => {
                let (upper, lower) = area.split(0.58);
                let queue = Panel::new(canvas, lower, &x, &depths.axis);
                shade_disturbances(canvas, &queue, &series);
                queue.fill(
                    canvas,
                    "queued",
                    &over_time(timeline, &self.queue),
                    MUTED.mix(0.6),
                    false,
                );
                Panel::above_another(canvas, upper, &x, &rates.axis)
            }
        };
        shade_disturbances(canvas, &panel, &series);
        draw_peaks(canvas, &panel, timeline, &self.peaks);
        if greatest(&self.background) > 0.0 {
            panel.fill(
                canvas,
                "background",
                &over_time(timeline, &self.background),
                BACKGROUND.mix(0.6),
                false,
            );
        }
        panel.plain_curve(
            canvas,
            "offered load",
            &over_time(timeline, &self.offered),
            OFFERED,
            2.0,
        );
        panel.plain_curve(
            canvas,
            "new calls",
            &over_time(timeline, &self.started),
            NEW_CALLS,
            0.75,
        );
        panel.plain_curve(
            canvas,
            "goodput",
            &every_change(timeline, &self.goodput),
            self.series.colour(),
            2.0,
        );
        if let Some(capacity) = self.capacity {
            panel.level(canvas, capacity);
        }
        name_disturbances(canvas, &panel, &series);
    }
}

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
    let context = data.context;
    let recordings = data.all.iter().flat_map(|series| {
        series
            .recordings
            .iter()
            .map(move |recording| (series, recording))
    });
    let loads: Vec<Load> = recordings
        .map(|(series, recording)| Load::of(series, recording))
        .collect();
    let has_load = context.is_open_loop() || context.happens(Metric::QueueMax);
    if loads.is_empty() || !has_load {
        return None;
    }
    let rates = rate_scales(&loads);
    let depths = scales(
        "queued",
        &loads
            .iter()
            .map(|load| load.queue.clone())
            .collect::<Vec<_>>(),
    );
    let has_queue = loads.iter().any(|load| greatest(&load.queue) > 0.0);
    let title = if has_queue {
        "Load, goodput and queue over time"
    } else {
        "Load and goodput over time"
    };
    let subtitle = format!(
        "Offered load is every attempt sent. Goodput is the workload's calls that succeed{}. Rates are over the last {}.",
        if context.model().workload().latency_slo.is_some() {
            " in time"
        } else {
            ""
        },
        Nanos::from_secs_f64(data.window())
    );
    let mut canvas = data.canvas(style, "load", title, &subtitle);
    canvas.legend(legend(data, &loads));

    // A pair of fates shares a cell, where there is room for both side by side.
    let indices: Vec<usize> = (0..loads.len()).collect();
    let is_pair = |a: &usize, b: &usize| {
        !style.is_narrow() && std::ptr::eq(loads[*a].series, loads[*b].series)
    };
    let cells: Vec<&[usize]> = indices.chunk_by(is_pair).collect();
    let across = if cells.len() < loads.len() {
        1
    } else {
        style.across(cells.len())
    };
    let policies: Vec<_> = cells
        .iter()
        .map(|cell| loads[cell[0]].series.policy)
        .collect();
    let height = if has_queue { 340.0 } else { 260.0 };
    canvas.cells(&policies, across, height, |canvas, cell, area| {
        for (index, area) in cells[cell].iter().zip(area.columns(cells[cell].len())) {
            let load = &loads[*index];
            load.draw(
                canvas,
                data,
                area,
                &rates[*index],
                has_queue.then(|| &depths[*index]),
            );
        }
    });
    Some(data.finish(canvas))
}

/// If one panel needs a logarithmic scale, all share it.
fn rate_scales(loads: &[Load]) -> Vec<Scale> {
    let values: Vec<_> = loads.iter().map(Load::rates).collect();
    if !loads.iter().any(Load::needs_logarithms) {
        let shared = scales(RATE, &values).into_iter();
        return loads
            .iter()
            .zip(shared)
            .map(|(load, shared)| load.rate_scale(shared))
            .collect();
    }
    let goodputs = loads
        .iter()
        .map(|load| greatest(&load.goodput))
        .filter(|goodput| *goodput > 0.0);
    let axis = Axis::of_values(RATE, MetricUnit::Count, values.concat());
    let (low, high) = (
        goodputs.fold(f64::INFINITY, f64::min) / 30.0,
        1.25 * axis.high(),
    );
    let scale = |_| Scale {
        axis: axis.clone().logarithmic_between(low, high),
        is_own: false,
    };
    loads.iter().map(scale).collect()
}

fn legend(data: &ChartData, loads: &[Load]) -> Vec<LegendEntry> {
    let mut legend = vec![
        LegendEntry::new(Sign::Line(OFFERED.into()), "offered load"),
        LegendEntry::new(Sign::Hairline(NEW_CALLS), "new calls"),
        data.own_colours("goodput"),
    ];
    if loads.iter().any(|load| greatest(&load.background) > 0.0) {
        legend.push(LegendEntry::new(
            Sign::Block(BACKGROUND.mix(0.6)),
            "background traffic",
        ));
    }
    if loads.iter().any(|load| !load.peaks.is_empty()) {
        legend.push(peak_entry());
    }
    if loads.iter().any(|load| load.capacity.is_some()) {
        legend.push(LegendEntry::dashes("capacity"));
    }
    legend.extend(data.disturbance_entry());
    legend
}
