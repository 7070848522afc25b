//! Two varied keys: a map for each policy and metric.

use indexmap::IndexSet;
use plotters::prelude::*;

use super::area::Area;
use super::canvas::{Canvas, LegendKey};
use super::chart::Chart;
use super::colours::INK;
use super::font::Font;
use super::panel::{Axis, Panel};
use super::series::ChartData;
use super::sweep::metrics;
use crate::report::figures::{place, short_key};
use crate::study::Row;

const MOST_POLICIES: usize = 12;
/// A finer grid is drawn from every so many of its values.
const MOST_CELLS_ACROSS: usize = 50;
const MARK: RGBColor = RGBColor(0xe6, 0x9f, 0x00);

/// From pale to deep blue, which reads the same to every eye and in grey.
fn shade(depth: f64) -> RGBColor {
    let channel = |pale: f64, deep: f64| (pale + (deep - pale) * depth).round() as u8;
    RGBColor(
        channel(240.0, 8.0),
        channel(246.0, 48.0),
        channel(252.0, 107.0),
    )
}

pub fn draw(data: &ChartData) -> Option<Chart> {
    let context = data.context;
    let rows = &data.context.results.rows;
    let point = &rows[0].point;
    let keys: Vec<_> = point.keys().map(|key| short_key(key, point)).collect();
    let [down, across] = keys.try_into().ok()?;
    let values = [0, 1].map(|axis| {
        let all: IndexSet<String> = rows
            .iter()
            .filter_map(|row| row.point().nth(axis))
            .map(|(_, value)| value)
            .collect();
        all.iter()
            .step_by(all.len().div_ceil(MOST_CELLS_ACROSS))
            .cloned()
            .collect::<IndexSet<_>>()
    });
    let mut canvas = Canvas::new(
        "heat-map",
        &format!("The effect of {down} and {across}"),
        "Means. Darker is more, on one scale for each metric.",
    );
    if !rows[0].requirements.is_empty() {
        canvas.legend([(
            LegendKey::Block(MARK.into()),
            "a mark in the corner: meets the requirements",
        )]);
    }
    let y = Axis::of_names(&down, Vec::from_iter(values[0].clone()));
    let x = Axis::of_names(&across, Vec::from_iter(values[1].clone()));
    let policies = &context.document().compare;
    let metrics = metrics(context);
    for (policy, name) in policies.iter().enumerate().take(MOST_POLICIES) {
        let height = (90.0 + 26.0 * values[0].len() as f64).min(340.0);
        let areas = canvas.take_grid(metrics.len(), 2, height);
        for (area, &metric) in areas.into_iter().zip(&metrics) {
            let means = || {
                rows.iter()
                    .filter_map(|row| row.get(metric))
                    .map(|summary| summary.mean)
            };
            let least = means().fold(f64::INFINITY, f64::min);
            let most = means().fold(0.0, f64::max);
            let unit = metric.unit();
            let is_logarithmic = most > 100.0 * least && most > 100.0;
            let scale = |value: f64| {
                if is_logarithmic {
                    libm::log1p(value)
                } else {
                    value
                }
            };
            let note = format!(
                "{}: {} to {}{}",
                metric.heading(),
                unit.show(least.min(most)),
                unit.show(most),
                if is_logarithmic { ", log" } else { "" }
            );
            canvas.group(Some(policy), "", |canvas| {
                let panel = Panel::titled(canvas, area, Some(policy), [name, &note], [&x, &y]);
                for row in rows.iter().filter(|row| row.policy == *name) {
                    let places: Option<Vec<usize>> = row
                        .point()
                        .zip(&values)
                        .map(|((_, value), known)| known.get_index_of(&value))
                        .collect();
                    if let (Some(places), Some(summary)) = (places, row.get(metric)) {
                        let depth = (scale(summary.mean) - scale(least))
                            / (scale(most) - scale(least)).max(f64::MIN_POSITIVE);
                        cell(
                            canvas,
                            &panel,
                            row,
                            (places[1] as f64, places[0] as f64),
                            depth,
                            &unit.show(summary.mean),
                        );
                    }
                }
            });
        }
    }
    Some(canvas.finish(&context.footer()))
}

fn cell(canvas: &mut Canvas, panel: &Panel, row: &Row, (x, y): (f64, f64), depth: f64, text: &str) {
    let (left, top) = panel.at(x - 0.5, y + 0.5);
    let (right, bottom) = panel.at(x + 0.5, y - 0.5);
    let area = Area {
        left,
        top,
        right: right + 0.25,
        bottom: bottom + 0.25,
    };
    canvas.group(None, &format!("{}: {text}", place(row)), |canvas| {
        canvas.block(area, shade(depth));
        let style = Font {
            size: 10.0,
            colour: if depth > 0.5 { WHITE } else { INK },
            ..Font::SMALL.centred()
        };
        if area.height() >= 14.0 && style.width(text) + 4.0 <= area.width() {
            canvas.text(text, panel.at(x, y), style);
        }
        if !row.requirements.is_empty() && row.meets_requirements() {
            let side = (area.width().min(area.height()) * 0.7).min(9.0);
            canvas.shape(
                &[(left, top), (left + side, top), (left, top + side)],
                MARK.into(),
            );
        }
    });
}
