//! Load against time, a labelled point for each policy.

use super::area::{Area, Coord};
use super::canvas::{Canvas, LegendKey};
use super::chart::Chart;
use super::colours::MUTED;
use super::font::Font;
use super::panel::{Axis, Panel};
use super::series::ChartData;
use crate::trial::MetricUnit;

pub fn draw(data: &ChartData) -> Option<Chart> {
    let context = data.context;
    let load = context.criteria.load;
    let time = context.criteria.time;
    let points: Vec<_> = data
        .all
        .iter()
        .filter_map(|series| Some((series, series.row.get(time)?, series.row.get(load)?)))
        .collect();
    if points.is_empty() {
        return None;
    }
    let time_name = if context.is_open_loop() {
        "p99 latency"
    } else {
        "completion time"
    };
    let mut title = format!("{} against {time_name}", load.heading());
    title[..1].make_ascii_uppercase();
    let mut canvas = Canvas::new(
        "tradeoff",
        &title,
        "Lower and further left is better. Lines span the 5th to 95th percentile of trials.",
    );
    let floor = points[0]
        .0
        .row
        .floor_s
        .filter(|floor| *floor > 0.0 && data.have_own_colours());
    if floor.is_some() {
        canvas.legend([(LegendKey::Dashes, "floor")]);
    }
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
    let area = canvas.take(420.0 + 12.0 * points.len().saturating_sub(10) as f64);
    let panel = Panel::new(&mut canvas, area, &x, &y);
    let mut taken = Vec::new();
    if let Some((at, _)) = floor.map(|floor| panel.at(floor, 0.0)) {
        canvas.dashes(&[(at, panel.plot.top), (at, panel.plot.bottom)], MUTED);
    }
    for (series, time_of, load_of) in &points {
        let coord = panel.at(time_of.mean, load_of.mean);
        let arms = [
            [(time_of.p5, load_of.mean), (time_of.p95, load_of.mean)],
            [(time_of.mean, load_of.p5), (time_of.mean, load_of.p95)],
        ]
        .map(|arm| panel.path(arm));
        let tip = format!(
            "{}: {}, {} {}",
            series.label,
            MetricUnit::Seconds.show(time_of.mean),
            MetricUnit::Count.show(load_of.mean),
            load.heading()
        );
        canvas.group(series.policy, &tip, |canvas| {
            for arm in &arms {
                canvas.line(arm, series.colour(), 1.5);
            }
            canvas.dot(coord, 5.5, series.colour());
        });
        taken.push(around(coord, 7.0, 7.0));
        taken.extend(arms.iter().map(|arm| Area {
            left: arm[0].0 - 1.0,
            top: arm[1].1 - 1.0,
            right: arm[1].0 + 1.0,
            bottom: arm[0].1 + 1.0,
        }));
    }
    let mut labels = Vec::new();
    for (series, time_of, load_of) in &points {
        let text = format!(
            "{}{}",
            Font::LABEL.fit(&series.label, 250.0),
            series.losses()
        );
        let coord = panel.at(time_of.mean, load_of.mean);
        let label = free_place(coord, Font::LABEL.width(&text), panel.plot, &taken);
        let nearest = (
            coord.0.clamp(label.left, label.right),
            coord.1.clamp(label.top, label.bottom),
        );
        if (nearest.0 - coord.0).abs() + (nearest.1 - coord.1).abs() > 16.0 {
            canvas.group(series.policy, "", |canvas| {
                canvas.line(&[coord, nearest], series.colour(), 0.75)
            });
        }
        taken.push(label);
        labels.push((series.policy, text, label));
    }
    // Labels go on last, each on white, so that no line strikes through one.
    for (policy, text, label) in labels {
        canvas.group(policy, "", |canvas| {
            canvas.block(label, plotters::style::WHITE);
            canvas.text(&text, (label.left + 2.0, label.top + 8.0), Font::LABEL);
        });
    }
    Some(canvas.finish(&context.footer()))
}

fn around((x, y): Coord, half_width: f64, half_height: f64) -> Area {
    Area {
        left: x - half_width,
        top: y - half_height,
        right: x + half_width,
        bottom: y + half_height,
    }
}

/// The place nearest `coord` for a label of this width that is inside `plot` and covers nothing.
fn free_place((x, y): Coord, width: f64, plot: Area, taken: &[Area]) -> Area {
    let half = width / 2.0 + 2.0;
    let rises =
        (0..60).map(|step| f64::from((step + 1) / 2) * if step % 2 == 0 { 11.0 } else { -11.0 });
    let mut places: Vec<_> = rises
        .flat_map(|rise| {
            [8.0, -8.0, 40.0, -40.0, 110.0, -110.0, 240.0, -240.0].map(|shift: f64| (shift, rise))
        })
        .collect();
    places.sort_by(|a, b| (a.0.abs() + a.1.abs()).total_cmp(&(b.0.abs() + b.1.abs())));
    let fits = |label: &Area| {
        label.left >= plot.left
            && label.right <= plot.right
            && label.top >= plot.top
            && label.bottom <= plot.bottom
    };
    let mut labels = places
        .into_iter()
        .map(|(shift, rise)| around((x + shift + half.copysign(shift), y + rise), half, 8.0))
        .filter(fits)
        .peekable();
    let nearest = labels.peek().copied().unwrap_or(around((x, y), half, 8.0));
    labels
        .find(|label| !taken.iter().any(|other| label.overlaps(*other)))
        .unwrap_or(nearest)
}
