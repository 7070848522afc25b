//! One varied key: a curve for each policy, with its band.

use plotters::prelude::*;
use serde_json::Value;

use super::canvas::{Canvas, LegendKey};
use super::chart::Chart;
use super::colours::colour;
use super::panel::{Axis, Panel};
use super::series::ChartData;
use crate::report::context::Context;
use crate::report::figures::{place, quantities};
use crate::scenario::{Scale, VARIANT};
use crate::study::Row;
use crate::trial::{Metric, MetricUnit};
use crate::units::Nanos;

pub const SAFE: RGBAColor = RGBAColor(0x00, 0x9e, 0x73, 0.12);
/// Past this many points, a curve has no dots and shows only some of its points.
const MOST_DOTS: usize = 60;
const MOST_VERTICES: usize = 1_500;

/// The metrics that a sweep is drawn in.
pub fn metrics(context: &Context) -> Vec<Metric> {
    let mut metrics = vec![context.criteria.load, context.criteria.time];
    if context.judges_collapse() {
        metrics = vec![Metric::Collapsed, Metric::AttemptsPerCall];
    }
    metrics.extend(
        [Metric::Lost, Metric::Banned]
            .into_iter()
            .filter(|metric| context.happens(*metric)),
    );
    metrics
}

/// The axis of a varied key, and where on it each value is. `None` if the values are not quantities.
pub fn measured(key: &str, values: &[&Value]) -> Option<(Axis, Vec<f64>)> {
    let (scale, sizes) = quantities(key, values.iter().copied())?;
    let low = sizes.iter().copied().fold(f64::INFINITY, f64::min);
    let high = sizes.iter().copied().fold(f64::MIN, f64::max);
    let axis = match scale {
        Scale::Duration => Axis::new(key, MetricUnit::Seconds, high),
        Scale::Percent => Axis::new(&format!("{key} (%)"), MetricUnit::Count, high),
        Scale::Rate(period) if period == Nanos::SECOND => {
            Axis::new(&format!("{key} (per second)"), MetricUnit::Count, high)
        }
        Scale::Rate(period) => Axis::new(&format!("{key} (per {period})"), MetricUnit::Count, high),
        Scale::Whole | Scale::Real => Axis::new(key, MetricUnit::Count, high),
    };
    let mut ordered = sizes.clone();
    ordered.sort_by(f64::total_cmp);
    let median = ordered[(ordered.len() - 1) / 2];
    let is_logarithmic = low > 0.0 && high >= 20.0 * low && median < 0.3 * high;
    let pad = (high - low) * 0.02;
    let axis = if is_logarithmic {
        axis.between(low / 1.1, high * 1.1, true)
    } else {
        axis.between(low - pad, high + pad, false)
    };
    Some((axis, sizes))
}

/// An axis with a place for each point, for a key whose values have no order.
fn named(key: &str, points: &[&[Row]]) -> (Axis, Vec<f64>) {
    let names = points
        .iter()
        .filter_map(|rows| rows[0].point().next())
        .map(|(_, value)| value)
        .collect();
    let places = (0..points.len()).map(|place| place as f64).collect();
    (Axis::of_names(key, names), places)
}

pub fn draw(data: &ChartData) -> Option<Chart> {
    let context = data.context;
    let points: Vec<&[Row]> = context.results.by_point().collect();
    let first = &points[0][0].point;
    if first.len() != 1 || points.len() < 2 {
        return None;
    }
    let (key, _) = first.first()?;
    let values: Vec<_> = points
        .iter()
        .filter_map(|rows| rows[0].point.get(key))
        .collect();
    let numeric = measured(key, &values);
    let is_numeric = numeric.is_some();
    let (x, places) = numeric.unwrap_or_else(|| named(key, &points));
    let mut points: Vec<_> = places.into_iter().zip(points).collect();
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    let policies = points[0].1;
    let spans = if is_numeric {
        "Lines are means. Bands span"
    } else {
        "Dots are means. Lines span"
    };
    let metrics = metrics(context);
    let has_share = metrics.iter().any(|metric| metric.unit().is_fraction());
    let wilson = if has_share {
        ", or for a probability its 95% interval"
    } else {
        ""
    };
    let title = if key == VARIANT {
        "The variants compared".into()
    } else {
        format!("The effect of {key}")
    };
    let mut canvas = Canvas::new(
        "sweep",
        &title,
        &format!("{spans} the 5th to 95th percentile of trials{wilson}."),
    );
    let has_requirements = !policies[0].requirements.is_empty();
    let keys = policies
        .iter()
        .enumerate()
        .map(|(index, row)| (LegendKey::Line(colour(Some(index))), row.policy.as_str()));
    let safe = (
        LegendKey::Block(SAFE),
        "safe: every policy meets the requirements",
    );
    canvas.legend(keys.chain(has_requirements.then_some(safe)));
    let areas = if is_numeric {
        canvas.take_grid(metrics.len(), 2, 290.0)
    } else {
        canvas.take_grid(metrics.len(), 1, 220.0)
    };
    for (area, metric) in areas.into_iter().zip(metrics) {
        let summaries = context
            .results
            .rows
            .iter()
            .filter_map(|row| row.get(metric));
        let heights =
            summaries.flat_map(|summary| [summary.mean, metric.unit().spread(summary)[1]]);
        let y = Axis::of_metric(metric, heights);
        let panel = Panel::new(&mut canvas, area, &x, &y);
        if has_requirements {
            shade_safe(&mut canvas, &panel, &points);
        }
        for index in 0..policies.len() {
            let nudge =
                (!is_numeric).then(|| ((index as f64 + 0.5) / policies.len() as f64 - 0.5) * 0.5);
            canvas.group(Some(index), "", |canvas| {
                curve(canvas, &panel, &points, index, metric, nudge)
            });
        }
    }
    Some(canvas.finish(&context.footer()))
}

fn shade_safe(canvas: &mut Canvas, panel: &Panel, points: &[(f64, &[Row])]) {
    let is_safe = |index: &usize| points[*index].1.iter().all(Row::meets_requirements);
    // The shade reaches a little towards a neighbouring point, and to the edge if there is none.
    let towards = |from: usize, neighbour: Option<usize>| {
        let (neighbour_x, _) = points.get(neighbour?)?;
        let (x, _) = points[from];
        Some(x + (neighbour_x - x) * 0.15)
    };
    let indices: Vec<usize> = (0..points.len()).collect();
    for run in indices
        .chunk_by(|a, b| is_safe(a) == is_safe(b))
        .filter(|run| is_safe(&run[0]))
    {
        let first = run[0];
        let last = run[run.len() - 1];
        let left = towards(first, first.checked_sub(1)).unwrap_or(f64::MIN);
        let right = towards(last, Some(last + 1)).unwrap_or(f64::MAX);
        panel.shade(canvas, [left, right], SAFE);
    }
}

/// With a `nudge`, the values have no order, so the points are set side by side and not joined.
fn curve(
    canvas: &mut Canvas,
    panel: &Panel,
    points: &[(f64, &[Row])],
    policy: usize,
    metric: Metric,
    nudge: Option<f64>,
) {
    let colour = colour(Some(policy));
    let mut band = Vec::new();
    let mut tips = Vec::new();
    for (x, rows) in points.iter().step_by(points.len().div_ceil(MOST_VERTICES)) {
        let Some(row) = rows.get(policy) else {
            continue;
        };
        let Some(summary) = row.get(metric) else {
            continue;
        };
        let [low, high] = metric.unit().spread(summary);
        band.push((x + nudge.unwrap_or(0.0), [low, summary.mean, high]));
        tips.push(format!(
            "{}, {}: {} {}",
            row.policy,
            place(row),
            metric.heading(),
            metric.unit().with_spread(summary)
        ));
    }
    let is_joined = nudge.is_none();
    if is_joined {
        panel.band(canvas, &band, colour);
        if points.len() > MOST_DOTS {
            return;
        }
    }
    for ((x, [low, mean, high]), tip) in band.into_iter().zip(tips) {
        canvas.group(None, &tip, |canvas| {
            if is_joined {
                canvas.dot(panel.at(x, mean), 3.0, colour);
            } else {
                canvas.line(&panel.path([(x, low), (x, high)]), colour, 2.0);
                canvas.dot(panel.at(x, mean), 4.5, colour);
            }
        });
    }
}
