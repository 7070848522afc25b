//! Load against time, a labelled point for each policy.

use super::area::Area;
use super::axis::Axis;
use super::chart::Chart;
use super::labels::label;
use super::legend::{LegendEntry, Sign};
use super::panel::Panel;
use super::series::{ChartData, Series};
use super::style::Style;
use crate::metrics::{Metric, MetricUnit};
use crate::report::figures::listed;

fn loses_calls(series: &Series) -> bool {
    series.row.mean(Metric::Lost) > 0.0
}

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
    let context = data.context;
    let load = context.criteria.load;
    let time = context.criteria.time;
    let points: Vec<_> = data
        .all
        .iter()
        .filter_map(|series| Some((series, series.row.get(time)?, series.row.get(load)?)))
        .collect();
    let floor = points
        .first()?
        .0
        .row
        .floor_s
        .filter(|floor| *floor > 0.0 && data.has_one_point());
    let mut title = format!("{} against {}", load.heading(), time.label());
    title[..1].make_ascii_uppercase();
    let any_loses = points.iter().any(|(series, ..)| loses_calls(series));
    let unless = if any_loses {
        ", unless calls are lost to get there"
    } else {
        ""
    };
    let mut subtitle = format!(
        "Lower and further left is better{unless}. Lines span the 5th to 95th percentile of trials."
    );
    let unplaced: Vec<String> = data
        .all
        .iter()
        .filter(|series| series.row.get(time).is_none())
        .map(|series| series.label.clone())
        .collect();
    if !unplaced.is_empty() {
        subtitle += &format!(" There is no {} for {}.", time.label(), listed(&unplaced));
    }
    let mut canvas = data.canvas(style, "tradeoff", &title, &subtitle);
    let rings = any_loses.then(|| LegendEntry::new(Sign::Ring, "loses calls"));
    canvas.legend(
        rings
            .into_iter()
            .chain(floor.map(|_| LegendEntry::dashes("floor"))),
    );
    let x = Axis::of_metric(
        time,
        points
            .iter()
            .flat_map(|(_, time, _)| [time.mean, time.p95 * 1.05])
            .chain(floor),
    );
    let y = Axis::of_metric(
        load,
        points
            .iter()
            .flat_map(|(.., load)| [load.mean, load.p95 * 1.05]),
    );
    let area = canvas.take_plot(420.0 + 14.0 * points.len().saturating_sub(10) as f64);
    let panel = Panel::new(&mut canvas, area, &x, &y);
    if let Some(floor) = floor {
        panel.upright(&mut canvas, floor);
    }
    let mut taken = Vec::new();
    for (series, time_of, load_of) in &points {
        let value = (time_of.mean, load_of.mean);
        let arms = [
            [(time_of.p5, load_of.mean), (time_of.p95, load_of.mean)],
            [(time_of.mean, load_of.p95), (time_of.mean, load_of.p5)],
        ];
        let tip = format!(
            "{}: {}, {} {}{}",
            series.label,
            MetricUnit::Seconds.show(time_of.mean),
            MetricUnit::Count.show(load_of.mean),
            load.heading(),
            series.losses()
        );
        canvas.group(series.policy, &tip, |canvas| {
            for arm in &arms {
                panel.line(canvas, arm, series.colour(), 1.5);
                let [(left, top), (right, bottom)] = arm.map(|(x, y)| panel.at(x, y));
                taken.push(Area {
                    left: left - 1.0,
                    top: top - 1.0,
                    right: right + 1.0,
                    bottom: bottom + 1.0,
                });
            }
            panel.pin(canvas, value, |canvas, at| {
                if loses_calls(series) {
                    canvas.ring(at, series.colour());
                } else {
                    canvas.dot(at, 5.5, series.colour());
                }
                taken.push(Area::around(at, 7.0, 7.0));
            });
        });
    }
    for (series, time_of, load_of) in &points {
        let text = format!("{}{}", series.label, series.losses());
        canvas.group(series.policy, "", |canvas| {
            label(
                canvas,
                &panel,
                (time_of.mean, load_of.mean),
                &text,
                series.colour(),
                &mut taken,
            )
        });
    }
    Some(data.finish(canvas))
}
