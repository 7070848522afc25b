//! The charts. To add one, declare its file below and name it in [`CHARTS`].

mod area;
mod attempts;
mod calls;
mod canvas;
mod chart;
mod colours;
mod comparison;
mod completed;
mod font;
mod heat_map;
mod latency;
mod layers;
mod load;
mod panel;
mod search;
mod series;
mod svg;
mod sweep;
mod tradeoff;
mod waits;

pub use chart::Chart;
pub(super) use colours::hex;
pub(super) use search::{pareto, tipping};
pub(super) use waits::waits;

use super::context::Context;
use crate::study::Recordings;
use series::ChartData;

/// Each draws its chart, or nothing if that would not suit the result.
const CHARTS: &[fn(&ChartData) -> Option<Chart>] = &[
    sweep::draw,
    heat_map::draw,
    comparison::draw,
    load::draw,
    layers::draw,
    tradeoff::draw,
    attempts::draw,
    completed::draw,
    calls::draw,
    latency::draw,
];

pub(crate) fn draw(context: &Context, recordings: &Recordings) -> Vec<Chart> {
    let data = ChartData::new(context, recordings);
    CHARTS.iter().filter_map(|draw| draw(&data)).collect()
}
