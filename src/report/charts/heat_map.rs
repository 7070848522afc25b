//! Two varied keys: a map for each policy and metric.

use indexmap::IndexSet;
use plotters::prelude::*;
use serde_json::Value;

use super::area::Area;
use super::axis::Axis;
use super::canvas::Canvas;
use super::chart::Chart;
use super::colours::{colour, rgb};
use super::font::Font;
use super::legend::{LegendEntry, Sign};
use super::panel::{Heading, Panel};
use super::plotted::Plotted;
use super::series::ChartData;
use super::style::Style;
use crate::judge::{Row, Score, as_setting, rank};
use crate::report::context::Context;
use crate::report::figures::{listed, settings_of, short_key};
use crate::scenario::Scale;

const MOST_POLICIES: usize = 12;
/// A finer grid is drawn from every Nth of its values.
const MOST_CELLS_ACROSS: usize = 50;
/// No policy has this colour.
const MARK: RGBColor = rgb(0xf0e442);
/// Cells are the same in both themes, so their text must be too.
const ON_PALE: RGBColor = rgb(0x101418);
const ON_DEEP: RGBColor = rgb(0xfefefe);

/// From pale to deep blue, which reads the same to every eye and in grey.
fn shade(depth: f64) -> RGBColor {
    let channel = |pale: f64, deep: f64| (pale + (deep - pale) * depth).round() as u8;
    RGBColor(
        channel(240.0, 8.0),
        channel(246.0, 48.0),
        channel(252.0, 107.0),
    )
}

/// The values of one varied key that are drawn, in order.
struct Side {
    name: String,
    values: IndexSet<String>,
    /// What the reader sees for each of them.
    labels: Vec<String>,
    stride: usize,
}

impl Side {
    fn new(context: &Context, key: &str) -> Self {
        let rows = &context.results.rows;
        let distinct: IndexSet<&Value> = rows.iter().map(|row| &row.point[key]).collect();
        let sizes = Scale::of_key(key, distinct.iter().copied()).map(|(_, sizes)| sizes);
        let mut order: Vec<usize> = (0..distinct.len()).collect();
        if let Some(sizes) = sizes {
            order.sort_by(|a, b| sizes[*a].total_cmp(&sizes[*b]));
        }
        let stride = order.len().div_ceil(MOST_CELLS_ACROSS);
        let drawn = order
            .into_iter()
            .step_by(stride)
            .map(|index| distinct[index]);
        Self {
            name: short_key(key, &rows[0].point),
            values: drawn.clone().map(as_setting).collect(),
            labels: drawn.map(|value| context.value(key, value)).collect(),
            stride,
        }
    }

    fn axis(&self) -> Axis {
        Axis::of_names(&self.name, self.labels.clone())
    }

    fn place_of(&self, value: &Value) -> Option<f64> {
        self.values
            .get_index_of(&as_setting(value))
            .map(|place| place as f64)
    }
}

/// One scale of shades for a figure, over every policy.
struct Shades<'a> {
    plotted: Plotted<'a>,
    least: f64,
    most: f64,
    is_logarithmic: bool,
    /// It gives every cell's figure in one unit.
    axis: Axis,
}

impl<'a> Shades<'a> {
    fn new(plotted: Plotted<'a>, rows: &[&Row], log_axis: bool) -> Self {
        let values: Vec<f64> = rows
            .iter()
            .filter_map(|row| row.statistic(&plotted.statistic))
            .collect();
        let most = values.iter().copied().fold(0.0, f64::max);
        let least = values.iter().copied().fold(most, f64::min);
        Self {
            least,
            most,
            is_logarithmic: (most > 100.0 * least && most > 100.0)
                || (log_axis && !plotted.unit().is_fraction()),
            axis: Axis::of_values("", plotted.unit(), values),
            plotted,
        }
    }

    fn depth(&self, value: f64) -> f64 {
        let scale = |value: f64| {
            if self.is_logarithmic {
                libm::log1p(value)
            } else {
                value
            }
        };
        (scale(value) - scale(self.least))
            / (scale(self.most) - scale(self.least)).max(f64::MIN_POSITIVE)
    }

    fn note(&self) -> String {
        let log = if self.is_logarithmic { ", log" } else { "" };
        format!(
            "{}: {} to {}{log}",
            self.plotted.title(),
            self.axis.show(self.least),
            self.axis.show(self.most)
        )
    }
}

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
    let context = data.context;
    let rows = &context.results.rows;
    let keys: Vec<&String> = rows[0].point.keys().collect();
    let [down, across] = <[&String; 2]>::try_from(keys)
        .ok()?
        .map(|key| Side::new(context, key));
    let (policies, left_out) = leaders(data);
    let mut subtitle =
        "Means. Darker is more, on one scale for each metric. A blank cell has no value."
            .to_owned();
    for side in [&down, &across].into_iter().filter(|side| side.stride > 1) {
        subtitle += &format!(" One value of {} in {} is drawn.", side.name, side.stride);
    }
    if !left_out.is_empty() {
        subtitle += &format!(
            " Only the leaders fit; {} left out: {}.",
            left_out.len(),
            listed(&left_out)
        );
    }
    let title = format!("The effect of {} and {}", down.name, across.name);
    let mut canvas = Canvas::new(style, "heat-map", &title, &subtitle);
    if !context.setup.requirements.is_empty() {
        canvas.legend([LegendEntry::new(
            Sign::Block(MARK.into()),
            "a mark in the corner: passes",
        )]);
    }
    let drawn: Vec<&Row> = rows
        .iter()
        .filter(|row| policies.iter().any(|(_, name)| **name == row.policy))
        .collect();
    let all_shades: Vec<_> = Plotted::all(context)
        .into_iter()
        .map(|plotted| Shades::new(plotted, &drawn, style.log_axis))
        .collect();
    let columns = style.across(2);
    let map_height = (115.0 + 26.0 * down.values.len() as f64).min(360.0);
    let height = map_height * all_shades.len().div_ceil(columns) as f64;
    let owners: Vec<_> = policies.iter().map(|(index, _)| Some(*index)).collect();
    canvas.cells(&owners, 1, height, |canvas, cell, area| {
        let (index, name) = policies[cell];
        for (area, shades) in area
            .grid(all_shades.len(), columns)
            .into_iter()
            .zip(&all_shades)
        {
            let heading = Heading {
                swatch: Some(colour(Some(index))),
                title: name,
                note: &shades.note(),
            };
            let area = heading.draw(canvas, area);
            let panel = Panel::new(canvas, area, &across.axis(), &down.axis());
            for row in drawn.iter().filter(|row| row.policy == *name) {
                let place = across
                    .place_of(&row.point[1])
                    .zip(down.place_of(&row.point[0]));
                if let Some((place, value)) = place.zip(row.statistic(&shades.plotted.statistic)) {
                    draw_cell(
                        canvas,
                        &panel,
                        row,
                        place,
                        shades.depth(value),
                        &shades.axis.show(value),
                    );
                }
            }
        }
    });
    Some(data.finish_sweep(canvas))
}

/// The policies that fit, in their own order, and the names of the rest. Those that are best at the most
/// points stay, and then those that do best over all points.
fn leaders<'a>(data: &ChartData<'a>) -> (Vec<(usize, &'a String)>, Vec<String>) {
    let results = data.context.results;
    let policies = data.policies();
    let over_all_points = |(index, _): &(usize, &String)| {
        let scores = results
            .by_point()
            .map(|rows| data.context.setup.score(&rows[*index]));
        Score::mean_of(&scores.collect::<Vec<_>>())
    };
    let scores: Vec<Score> = policies.iter().map(over_all_points).collect();
    let mut kept: Vec<_> = rank(&scores)
        .into_iter()
        .map(|index| policies[index])
        .collect();
    kept.sort_by_cached_key(|(_, name)| {
        let verdicts = results.verdicts.iter();
        std::cmp::Reverse(
            verdicts
                .filter(|verdict| verdict.best.as_ref() == Some(*name))
                .count(),
        )
    });
    let left_out = kept.split_off(kept.len().min(MOST_POLICIES));
    kept.sort();
    (
        kept,
        left_out.into_iter().map(|(_, name)| name.clone()).collect(),
    )
}

fn draw_cell(
    canvas: &mut Canvas,
    panel: &Panel,
    row: &Row,
    (x, y): (f64, f64),
    depth: f64,
    text: &str,
) {
    let (left, top) = panel.at(x - 0.5, y + 0.5);
    let (right, bottom) = panel.at(x + 0.5, y - 0.5);
    let area = Area {
        left,
        top,
        right: right + 0.25,
        bottom: bottom + 0.25,
    };
    canvas.group(
        None,
        &format!("{}, {}: {text}", row.policy, settings_of(&row.point)),
        |canvas| {
            canvas.block(area, shade(depth));
            let font = Font {
                colour: if depth > 0.5 { ON_DEEP } else { ON_PALE },
                ..Font::SMALL.centred()
            };
            if area.height() >= 15.0 && font.width(text) + 4.0 <= area.width() {
                canvas.text(text, panel.at(x, y), font);
            }
            if !row.requirements.is_empty() && row.meets_requirements() {
                let side = (area.width().min(area.height()) * 0.7).min(9.0);
                canvas.shape(
                    &[(left, top), (left + side, top), (left, top + side)],
                    MARK.into(),
                );
            }
        },
    );
}
