//! Calls completed over time, against the best that the limits allow.

use super::canvas::{Canvas, LegendKey};
use super::chart::Chart;
use super::colours::INK;
use super::panel::{Axis, Panel};
use super::series::ChartData;
use crate::scenario::Floor;
use crate::trial::{Metric, MetricUnit};

const IDEAL_STEPS: u32 = 300;

pub fn draw(data: &ChartData) -> Option<Chart> {
    let context = data.context;
    let recorded = data.recorded();
    if !data.have_own_colours() || context.judges_collapse() || !context.happens(Metric::Succeeded)
    {
        return None;
    }
    let started = recorded
        .iter()
        .map(|(_, recording)| recording.timeline.started.iter().sum::<u64>())
        .max()? as f64;
    let calls = if context.is_open_loop() || context.is_live() {
        started
    } else {
        context.model().workload().calls().max(started)
    };
    let ideal: Vec<_> = match Floor::of(context.model()).filter(|_| !context.is_live()) {
        Some(_) => {
            let done = (0..=IDEAL_STEPS)
                .map(|step| (calls * f64::from(step) / f64::from(IDEAL_STEPS)).ceil());
            let soonest = |done: f64| Floor::bounds(context.model(), done)[0].seconds;
            done.map(|done| (soonest(done), done))
                .filter(|(time, _)| *time <= data.span)
                .collect()
        }
        None => Vec::new(),
    };
    let mut canvas = Canvas::new(
        "completed",
        "Calls completed over time",
        "Successes so far, in one typical trial of each policy.",
    );
    let keys = recorded.iter().map(|(series, _)| {
        (
            LegendKey::Line(series.colour()),
            format!("{}{}", series.label, series.losses()),
        )
    });
    let marks = (!ideal.is_empty())
        .then_some((LegendKey::Dashes, "ideal"))
        .into_iter()
        .chain(data.disturbance_key());
    canvas.legend(keys.chain(marks.map(|(key, name)| (key, name.to_owned()))));
    let area = canvas.take(380.0);
    let panel = Panel::new(
        &mut canvas,
        area,
        &Axis::time(data.span),
        &Axis::new("calls succeeded", MetricUnit::Count, calls * 1.03),
    );
    recorded[0].0.shade_disturbances(&mut canvas, &panel);
    for (series, recording) in &recorded {
        let timeline = &recording.timeline;
        let mut steps = vec![(0.0, 0.0)];
        for (index, done) in (0..).zip(&timeline.completed) {
            let time = timeline.fine_bin.times(index).as_secs();
            let before = steps[steps.len() - 1].1;
            if *done as f64 > before {
                steps.extend([(time, before), (time, *done as f64)]);
            }
        }
        // A policy that is stuck, or slow to give up, runs on flat.
        let (last_success, done) = steps[steps.len() - 1];
        let end = last_success.max(timeline.last_end.as_secs());
        steps.push((end, done));
        let tip = format!(
            "{}, {}: {done} calls by {}",
            series.label,
            recording.name,
            MetricUnit::Seconds.show(end)
        );
        canvas.group(series.policy, &tip, |canvas| {
            canvas.curve(panel.path(steps), series.colour());
            canvas.dot(panel.at(end, done), 3.5, series.colour());
        });
    }
    canvas.dashes(&panel.path(ideal), INK);
    Some(canvas.finish(&context.footer()))
}
