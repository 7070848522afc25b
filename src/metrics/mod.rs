//! Each metric, declared once with its name, its unit and the direction in which it is better.

mod metric;
mod unit;

pub use metric::{Better, Metric};
pub(crate) use metric::{Column, Section};
pub use unit::MetricUnit;
