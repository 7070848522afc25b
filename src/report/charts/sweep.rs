//! One varied key: a curve for each policy, with its band.

use serde_json::Value;

use super::area::Area;
use super::axis::Axis;
use super::canvas::Canvas;
use super::chart::Chart;
use super::colours::{SAFE, colour};
use super::font::Font;
use super::legend::{LegendEntry, Sign};
use super::panel::{END, Heading, Panel, START};
use super::plotted::Plotted;
use super::series::ChartData;
use super::style::Style;
use crate::judge::Row;
use crate::metrics::MetricUnit;
use crate::report::context::Context;
use crate::report::figures::{listed, name_of};
use crate::scenario::{Scale, VARIANT};
use crate::units::Nanos;

/// Past this many points, a curve has no dots; past that many, it shows only some of its points.
const MOST_DOTS: usize = 60;
const MOST_VERTICES: usize = 1_500;
/// The shade of a safe point reaches this share of the way to a neighbour that is not.
const REACH: f64 = 0.15;

/// The rows of a point, and its place on the horizontal axis.
type Placed<'a> = (f64, &'a [Row]);

/// The axis of a varied key, and where on it each value is. `None` if the values are not quantities.
pub fn measured(key: &str, values: &[&Value]) -> Option<(Axis, Vec<f64>)> {
    let (scale, sizes) = Scale::of_key(key, values.iter().copied())?;
    let mut ordered = sizes.clone();
    ordered.sort_by(f64::total_cmp);
    let low = *ordered.first()?;
    let high = *ordered.last()?;
    let median = ordered[(ordered.len() - 1) / 2];
    let name = match scale {
        Scale::Percent => format!("{key} (%)"),
        Scale::Rate(Nanos::SECOND) => format!("{key} (per second)"),
        Scale::Rate(period) => format!("{key} (per {period})"),
        Scale::Duration | Scale::Whole | Scale::Real => key.to_owned(),
    };
    let unit = if scale == Scale::Duration {
        MetricUnit::Seconds
    } else {
        MetricUnit::Count
    };
    let pad = (high - low) * 0.02;
    let mut axis = Axis::fixed(&name, unit, low - pad, high + pad);
    if low > 0.0 && high >= 20.0 * low && median < 0.3 * high {
        axis = axis.logarithmic_between(low / 1.1, high * 1.1);
    }
    Some((axis, sizes))
}

/// An axis with a place for each point, for a key whose values have no order.
fn named(context: &Context, key: &str, points: &[&[Row]]) -> (Axis, Vec<f64>) {
    let names = points
        .iter()
        .map(|rows| context.value(key, &rows[0].point[key]))
        .collect();
    let places = (0..points.len()).map(|place| place as f64).collect();
    (Axis::of_names(key, names), places)
}

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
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
    let (mut x, places) = numeric.unwrap_or_else(|| named(context, key, &points));
    let mut points: Vec<Placed> = places.into_iter().zip(points).collect();
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    if is_numeric {
        let drawn = points.iter().step_by(points.len().div_ceil(MOST_VERTICES));
        x = x.with_stops(drawn.map(|(place, _)| *place).collect());
    }

    let policies = data.policies();
    let all_plotted = Plotted::all(context);
    let has_requirements = !context.setup.requirements.is_empty();
    let title = if key == VARIANT {
        "The variants compared".into()
    } else {
        format!("The effect of {key}")
    };
    let mut canvas = Canvas::new(
        style,
        "sweep",
        &title,
        &subtitle(data, &all_plotted, points.len(), is_numeric),
    );
    let mut legend: Vec<_> = policies
        .iter()
        .map(|(index, name)| LegendEntry::of_policy(Some(*index), colour(Some(*index)), *name))
        .collect();
    if !is_numeric && context.document().compare.len() == 1 {
        // Each point then has a colour of its own, and its name below it.
        legend.clear();
    }
    if has_requirements {
        legend.push(LegendEntry::dashes("required"));
        legend.push(LegendEntry::new(
            Sign::Block(SAFE),
            "safe: every policy shown passes",
        ));
    }
    canvas.legend(legend);
    let areas = if is_numeric {
        canvas.take_grid(all_plotted.len(), style.across(2), 300.0)
    } else {
        canvas.take_grid(
            all_plotted.len(),
            1,
            if style.is_narrow() { 300.0 } else { 235.0 },
        )
    };
    for (area, plotted) in areas.into_iter().zip(&all_plotted) {
        let rows = context
            .results
            .rows
            .iter()
            .filter(|row| data.choice.has_policy(&row.policy));
        let area = heading(&mut canvas, area, plotted);
        let panel = Panel::new(&mut canvas, area, &x, &plotted.axis(rows));
        if has_requirements {
            shade_safe(&mut canvas, &panel, &points, &policies);
        }
        for bound in plotted.bounds() {
            panel.level(&mut canvas, bound);
        }
        for (order, (index, _)) in policies.iter().enumerate() {
            let nudge =
                (!is_numeric).then(|| ((order as f64 + 0.5) / policies.len() as f64 - 0.5) * 0.5);
            canvas.group(Some(*index), "", |canvas| {
                curve(canvas, data, &panel, &points, *index, plotted, nudge)
            });
        }
    }
    Some(data.finish_sweep(canvas))
}

/// A condition that is too long for a title goes on the lines below it.
fn heading(canvas: &mut Canvas, area: Area, plotted: &Plotted) -> Area {
    let title = plotted.title();
    let heading = match title.split_once(": ") {
        Some((title, note)) if Font::STRONG.width(&plotted.title()) > area.width() - 8.0 => {
            Heading {
                swatch: None,
                title,
                note,
            }
        }
        _ => Heading {
            swatch: None,
            title: &title,
            note: "",
        },
    };
    heading.draw(canvas, area)
}

fn subtitle(data: &ChartData, all_plotted: &[Plotted], points: usize, is_numeric: bool) -> String {
    let spans = if is_numeric {
        "Lines are means. Bands span"
    } else {
        "Dots are means. Lines span"
    };
    let has_probability = all_plotted
        .iter()
        .any(|plotted| plotted.unit() == MetricUnit::Probability);
    let wilson = if has_probability {
        ", or for a probability its 95% interval"
    } else {
        ""
    };
    let mut subtitle = format!("{spans} the 5th to 95th percentile of trials{wilson}.");
    if points > MOST_VERTICES {
        subtitle += &format!(" One point in {} is drawn.", points.div_ceil(MOST_VERTICES));
    }
    let rows = data.context.results.rows.iter();
    let runaways: Vec<_> = rows
        .filter(|row| row.runaway.is_some())
        .map(name_of)
        .collect();
    if !runaways.is_empty() {
        subtitle += &format!(" Not drawn, since it ran away: {}.", listed(&runaways));
    }
    subtitle
}

/// Shades the points at which these `policies` all pass. The HTML report gets the others too, with the
/// policies that fail there, to shade when those are hidden.
fn shade_safe(
    canvas: &mut Canvas,
    panel: &Panel,
    points: &[Placed],
    policies: &[(usize, &String)],
) {
    let failing = |near: &[Placed]| -> Vec<usize> {
        let indices = policies.iter().map(|(index, _)| *index);
        indices
            .filter(|index| {
                near.iter()
                    .any(|(_, rows)| !rows[*index].meets_requirements())
            })
            .collect()
    };
    // Each stretch is given by where it ends. They take turns: around a point, and between two.
    let mut stretches = Vec::new();
    for pair in points.windows(2) {
        let gap = pair[1].0 - pair[0].0;
        stretches.push((pair[0].0 + REACH * gap, failing(&pair[..1])));
        stretches.push((pair[1].0 - REACH * gap, failing(pair)));
    }
    stretches.push((END, failing(&points[points.len() - 1..])));
    let mut from = START;
    for alike in stretches.chunk_by(|a, b| a.1 == b.1) {
        let (to, failing) = &alike[alike.len() - 1];
        if failing.is_empty() {
            canvas.annotated(&[("data-safe-without", "[]".into())], |canvas| {
                panel.shade(canvas, [from, *to], SAFE)
            });
        } else if canvas.style.is_interactive {
            let attributes = [
                ("data-safe-without", format!("{failing:?}")),
                ("display", "none".into()),
            ];
            canvas.annotated(&attributes, |canvas| panel.shade(canvas, [from, *to], SAFE));
        }
        from = *to;
    }
}

/// With a `nudge`, the values have no order, so the points are set side by side and not joined.
fn curve(
    canvas: &mut Canvas,
    data: &ChartData,
    panel: &Panel,
    points: &[Placed],
    policy: usize,
    plotted: &Plotted,
    nudge: Option<f64>,
) {
    let colour = colour(Some(policy));
    let mut band = Vec::new();
    let mut tips = Vec::new();
    let names = data.context.names();
    for (x, rows) in points.iter().step_by(points.len().div_ceil(MOST_VERTICES)) {
        let row = &rows[policy];
        let Some(figures @ [low, value, high]) = plotted.with_spread(row) else {
            continue;
        };
        band.push((x + nudge.unwrap_or(0.0), figures));
        let mut tip = format!(
            "{}: {} {}",
            names.of(row),
            plotted.name(),
            plotted.unit().show(value)
        );
        if low != high {
            tip += &format!(" ({})", plotted.unit().range(value, [low, high]));
        }
        tips.push((
            tip,
            if nudge.is_some() {
                data.pen_of(row).colour
            } else {
                colour
            },
        ));
    }
    let is_joined = nudge.is_none();
    if is_joined {
        panel.band(canvas, &points[0].1[policy].policy, &band, colour);
        if points.len() > MOST_DOTS {
            return;
        }
    }
    for ((x, [low, value, high]), (tip, colour)) in band.into_iter().zip(tips) {
        canvas.group(None, &tip, |canvas| {
            if !is_joined {
                panel.line(canvas, &[(x, low), (x, high)], colour, 2.0);
            }
            panel.dots(
                canvas,
                &[(x, value)],
                if is_joined { 3.0 } else { 4.5 },
                colour,
            );
        });
    }
}
