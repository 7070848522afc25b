//! Which panels share a vertical scale.

use super::axis::Axis;
use crate::metrics::MetricUnit;

/// A panel that would fill less of the shared scale than this gets one of its own.
const FLATTEST: f64 = 0.08;

pub struct Scale {
    pub axis: Axis,
    pub is_own: bool,
}

/// A scale for each of the `panels`, given by the values that it must show.
pub fn scales(name: &str, panels: &[Vec<f64>]) -> Vec<Scale> {
    let axis_of = |values: &[f64]| Axis::of_values(name, MetricUnit::Count, values.iter().copied());
    let shared = axis_of(&panels.concat());
    let scale = |values: &Vec<f64>| {
        let tallest = values.iter().copied().fold(0.0, f64::max);
        let is_own = tallest > 0.0 && tallest < FLATTEST * shared.high();
        let axis = if is_own {
            axis_of(values)
        } else {
            shared.clone()
        };
        Scale { axis, is_own }
    };
    panels.iter().map(scale).collect()
}
