//! Each policy's load and time as bars, with the spread between trials.

use super::area::Area;
use super::canvas::{Canvas, LegendKey};
use super::chart::Chart;
use super::colours::INK;
use super::font::Font;
use super::panel::{Axis, Panel};
use super::series::{ChartData, Series};
use crate::report::figures::{listed, short_key};
use crate::report::tables::is_cut_off;
use crate::trial::{Metric, MetricUnit};

const ROW: f64 = 30.0;

pub fn draw(data: &ChartData) -> Option<Chart> {
    let context = data.context;
    let rows = &data.all;
    if rows.is_empty() {
        return None;
    }
    let mut metrics = vec![context.criteria.load, context.criteria.time];
    if context.judges_collapse() {
        metrics = vec![Metric::Collapsed, context.criteria.load];
    }
    metrics.extend(context.happens(Metric::Lost).then_some(Metric::Lost));
    let names: Vec<String> = metrics
        .iter()
        .map(|metric| match *metric {
            Metric::Lost => "calls lost".into(),
            Metric::Collapsed => "collapse".into(),
            other => other.heading().into(),
        })
        .collect();
    let point = &rows[0].row.point;
    let has_policies = point.is_empty() || context.document().compare.len() > 1;
    let keys = point.keys().map(|key| short_key(key, point));
    let by: Vec<_> = has_policies
        .then(|| "policy".into())
        .into_iter()
        .chain(keys)
        .collect();
    let mut title = format!("{} by {}", listed(&names), listed(&by));
    title[..1].make_ascii_uppercase();
    let wilson = if context.judges_collapse() {
        ", or for collapse the 95% interval"
    } else {
        ""
    };
    let mut canvas = Canvas::new(
        "comparison",
        &title,
        &format!("Bars are means. Whiskers span the 5th to 95th percentile of trials{wilson}."),
    );
    let floor = rows[0].row.floor_s.filter(|floor| {
        *floor > 0.0
            && rows
                .iter()
                .all(|series| series.row.floor_s.is_none_or(|own| own == *floor))
    });
    if let Some(floor) = floor {
        canvas.legend([(
            LegendKey::Dashes,
            format!(
                "floor: every call through in {}",
                MetricUnit::Seconds.show(floor)
            ),
        )]);
    }
    let area = canvas.take(ROW * rows.len() as f64 + 48.0);
    let gutter = rows
        .iter()
        .map(|series| Font::LABEL.width(&series.label))
        .fold(0.0, f64::max)
        .min(270.0);
    for (index, series) in rows.iter().enumerate() {
        let coord = (area.left + gutter, area.top + ROW * (index as f64 + 0.5));
        canvas.group(series.policy, &series.label, |canvas| {
            canvas.text(
                &Font::LABEL.fit(&series.label, gutter),
                coord,
                Font::LABEL.right_aligned(),
            )
        });
    }
    let plots = Area {
        left: area.left + gutter + 12.0,
        bottom: area.bottom - 44.0,
        ..area
    }
    .columns(metrics.len());
    for (metric, plot) in metrics.into_iter().zip(plots) {
        bars(
            &mut canvas,
            plot,
            rows,
            metric,
            floor.filter(|_| metric == Metric::Completion),
        );
    }
    Some(canvas.finish(&context.footer()))
}

fn bars(canvas: &mut Canvas, plot: Area, rows: &[Series], metric: Metric, floor: Option<f64>) {
    let unit = metric.unit();
    let label = |series: &Series, mean: f64| {
        let is_cut_off = is_cut_off(&series.row.metrics, metric);
        format!("{}{}", if is_cut_off { "≥ " } else { "" }, unit.show(mean))
    };
    let summaries = || {
        rows.iter()
            .enumerate()
            .filter_map(|(index, series)| Some((index, series, series.row.get(metric)?)))
    };
    let widest = summaries()
        .map(|(_, series, summary)| Font::SMALL.width(&label(series, summary.mean)))
        .fold(0.0, f64::max);
    let reach = summaries()
        .map(|(.., summary)| metric.unit().spread(summary)[1].max(summary.mean))
        .chain(floor)
        .chain([0.0]);
    let panel = Panel::horizontal(
        canvas,
        Area {
            right: plot.right - widest - 8.0,
            ..plot
        },
        &Axis::of_metric(metric, reach),
    );
    let x = |value: f64| panel.at(value, 0.0).0;
    for (index, series, summary) in summaries() {
        let middle = plot.top + ROW * (index as f64 + 0.5);
        let [low, high] = metric.unit().spread(summary).map(x);
        let tip = format!(
            "{}: {} {}",
            series.label,
            metric.heading(),
            unit.with_spread(summary)
        );
        canvas.group(series.policy, &tip, |canvas| {
            canvas.block(
                Area {
                    left: plot.left,
                    top: middle - 9.0,
                    right: x(summary.mean).max(plot.left + 1.0),
                    bottom: middle + 9.0,
                },
                series.colour(),
            );
            if high - low > 1.0 {
                let ends = [
                    (low, -4.0),
                    (low, 4.0),
                    (low, 0.0),
                    (high, 0.0),
                    (high, -4.0),
                    (high, 4.0),
                ];
                canvas.line(&ends.map(|(x, offset)| (x, middle + offset)), INK, 1.25);
            }
            let text = label(series, summary.mean);
            let start = high.max(x(summary.mean)) + 6.0;
            let floor_in_the_way = floor.map(x).filter(|floor| {
                (start - 3.0..start + Font::SMALL.width(&text) + 3.0).contains(floor)
            });
            canvas.text(
                &text,
                (floor_in_the_way.map_or(start, |floor| floor + 5.0), middle),
                Font {
                    colour: INK,
                    ..Font::SMALL
                },
            );
        });
    }
    if let Some(floor) = floor {
        canvas.dashes(&[(x(floor), plot.top), (x(floor), plot.bottom)], INK);
    }
}
