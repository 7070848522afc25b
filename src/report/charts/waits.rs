//! The chart of `explain`: each retry's wait.

use super::canvas::{Canvas, LegendKey};
use super::chart::Chart;
use super::colours::colour;
use super::panel::{Axis, Panel};
use crate::study::WaitRange;
use crate::trial::MetricUnit;

/// Each policy's name, and the least, mean and greatest wait of its retries.
pub fn waits(policies: &[(&str, &[WaitRange])]) -> Chart {
    let mut canvas = Canvas::new(
        "waits",
        "The wait before each retry",
        "With no hint. Dots are means; bars span the least to the greatest wait.",
    );
    canvas.legend(
        policies
            .iter()
            .enumerate()
            .map(|(index, (name, _))| (LegendKey::Line(colour(Some(index))), name)),
    );
    let retries = policies
        .iter()
        .map(|(_, waits)| waits.len())
        .max()
        .unwrap_or(0)
        .max(1);
    let longest = policies
        .iter()
        .flat_map(|(_, waits)| *waits)
        .fold(0.0, |longest, wait| wait.greatest.max(longest));
    let x = Axis::of_names("retry", (1..=retries).map(|n| n.to_string()).collect());
    let area = canvas.take(360.0);
    let panel = Panel::new(
        &mut canvas,
        area,
        &x,
        &Axis::new("wait", MetricUnit::Seconds, longest * 1.05),
    );
    for (index, (_, waits)) in policies.iter().enumerate() {
        // Side by side, since many policies share one backoff.
        let nudge = ((index as f64 + 0.5) / policies.len() as f64 - 0.5) * 0.7;
        let colour = colour(Some(index));
        for (retry, wait) in waits.iter().enumerate() {
            let x = retry as f64 + nudge;
            let bar = panel.path([(x, wait.least), (x, wait.greatest)]);
            canvas.line(&bar, colour, 2.5);
            canvas.dot(panel.at(x, wait.mean), 4.0, colour);
        }
    }
    canvas.finish(concat!("retrystorm ", env!("CARGO_PKG_VERSION")))
}
