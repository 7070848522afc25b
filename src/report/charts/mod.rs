//! The charts. To add one, declare its file below and name it in [`CHARTS`].

mod attempts;
mod calls;
mod canvas;
mod chart;
mod comparison;
mod completed;
mod heat_map;
mod latency;
mod layers;
mod load;
mod panel;
mod search;
mod subjects;
mod sweep;
mod tradeoff;
mod waits;

pub(super) use canvas::hex;
pub use chart::Chart;
pub(super) use search::{pareto, tipping};
pub(super) use waits::waits;

use super::context::Context;
use crate::study::Recordings;
use subjects::Subjects;

/// Each draws its chart, or nothing if that would not suit the result.
const CHARTS: &[fn(&Subjects) -> Option<Chart>] = &[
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
    let subjects = Subjects::new(context, recordings);
    CHARTS.iter().filter_map(|draw| draw(&subjects)).collect()
}
