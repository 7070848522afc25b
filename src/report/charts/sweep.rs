//! One varied key: a curve for each policy, with its band.

use plotters::prelude::*;
use serde_json::Value;

use super::canvas::{Canvas, Key, colour};
use super::chart::Chart;
use super::panel::{Axis, Panel};
use super::subjects::Subjects;
use crate::report::context::Context;
use crate::report::figures::{place, quantities};
use crate::scenario::Scale;
use crate::study::Row;
use crate::trial::{Metric, MetricUnit};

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
    let (low, high) = sizes
        .iter()
        .fold((f64::INFINITY, f64::MIN), |(low, high), size| {
            (low.min(*size), high.max(*size))
        });
    let axis = match scale {
        Scale::Duration => Axis::new(key, MetricUnit::Seconds, high),
        Scale::Percent => Axis::new(&format!("{key} (%)"), MetricUnit::Count, high),
        Scale::Rate(period) => Axis::new(
            &format!("{key} (per {period})").replace("per 1s", "per second"),
            MetricUnit::Count,
            high,
        ),
        Scale::Whole | Scale::Real => Axis::new(key, MetricUnit::Count, high),
    };
    let mut ordered = sizes.clone();
    ordered.sort_by(f64::total_cmp);
    let is_logarithmic =
        low > 0.0 && high >= 20.0 * low && ordered[(ordered.len() - 1) / 2] < 0.3 * high;
    let pad = (high - low) * 0.02;
    let axis = if is_logarithmic {
        axis.between(low / 1.1, high * 1.1, true)
    } else {
        axis.between(low - pad, high + pad, false)
    };
    Some((axis, sizes))
}

pub fn draw(subjects: &Subjects) -> Option<Chart> {
    let context = subjects.context;
    let points: Vec<&[Row]> = context.results.by_point().collect();
    let (key, _) = points[0][0]
        .point
        .first()
        .filter(|_| points[0][0].point.len() == 1 && points.len() > 1)?;
    let numeric = measured(
        key,
        &points
            .iter()
            .filter_map(|rows| rows[0].point.get(key))
            .collect::<Vec<_>>(),
    );
    let is_numeric = numeric.is_some();
    let names = || {
        points
            .iter()
            .filter_map(|rows| rows[0].point().next())
            .map(|(_, value)| value)
            .collect()
    };
    let (x, places) = numeric.unwrap_or_else(|| {
        (
            Axis::of_names(key, names()),
            (0..points.len()).map(|place| place as f64).collect(),
        )
    });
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
    let mut canvas = Canvas::new(
        "sweep",
        &if key == "variant" {
            "The variants compared".into()
        } else {
            format!("The effect of {key}")
        },
        &format!("{spans} the 5th to 95th percentile of trials{wilson}."),
    );
    let has_requirements = !policies[0].requirements.is_empty();
    let keys = policies
        .iter()
        .enumerate()
        .map(|(index, row)| (Key::Line(colour(Some(index))), row.policy.as_str()));
    canvas.legend(keys.chain(has_requirements.then_some((
        Key::Block(SAFE),
        "safe: every policy meets the requirements",
    ))));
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
        let panel = Panel::new(
            &mut canvas,
            area,
            &x,
            &Axis::of_metric(
                metric,
                summaries.flat_map(|summary| [summary.mean, metric.unit().spread(summary)[1]]),
            ),
        );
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
    let between = |a: Option<usize>, b: usize, beyond: f64| {
        a.and_then(|a| points.get(a))
            .map_or(beyond, |(x, _)| points[b].0 + (x - points[b].0) * 0.15)
    };
    let indices: Vec<usize> = (0..points.len()).collect();
    for run in indices
        .chunk_by(|a, b| is_safe(a) == is_safe(b))
        .filter(|run| is_safe(&run[0]))
    {
        let first = run[0];
        let last = run[run.len() - 1];
        panel.shade(
            canvas,
            [
                between(first.checked_sub(1), first, f64::MIN),
                between(Some(last + 1), last, f64::MAX),
            ],
            SAFE,
        );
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
    let shown = points.iter().step_by(points.len().div_ceil(MOST_VERTICES));
    let shown: Vec<_> = shown
        .filter_map(|(x, rows)| {
            Some((
                x + nudge.unwrap_or(0.0),
                rows.get(policy)?,
                rows.get(policy)?.get(metric)?,
            ))
        })
        .collect();
    let band: Vec<_> = shown
        .iter()
        .map(|(x, _, summary)| {
            (
                *x,
                [
                    metric.unit().spread(summary)[0],
                    summary.mean,
                    metric.unit().spread(summary)[1],
                ],
            )
        })
        .collect();
    if nudge.is_none() {
        panel.band(canvas, &band, colour(Some(policy)));
    }
    for ((x, row, summary), (_, [low, mean, high])) in shown
        .iter()
        .zip(&band)
        .filter(|_| points.len() <= MOST_DOTS || nudge.is_some())
    {
        let tip = format!(
            "{}, {}: {} {}",
            row.policy,
            place(row),
            metric.heading(),
            metric.unit().with_spread(summary)
        );
        canvas.group(None, &tip, |canvas| {
            if nudge.is_some() {
                canvas.line(
                    &panel.path([(*x, *low), (*x, *high)]),
                    colour(Some(policy)),
                    2.0,
                );
            }
            canvas.dot(
                panel.at(*x, *mean),
                if nudge.is_some() { 4.5 } else { 3.0 },
                colour(Some(policy)),
            );
        });
    }
}
