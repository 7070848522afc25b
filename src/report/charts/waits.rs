//! The chart of `explain`: each retry's wait.

use super::canvas::{Canvas, Key, colour};
use super::chart::Chart;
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
            .map(|(index, (name, _))| (Key::Line(colour(Some(index))), name)),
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
        for (
            retry,
            WaitRange {
                least,
                mean,
                greatest,
            },
        ) in (0..).map(f64::from).zip(*waits)
        {
            canvas.line(
                &panel.path([(retry + nudge, *least), (retry + nudge, *greatest)]),
                colour(Some(index)),
                2.5,
            );
            canvas.dot(panel.at(retry + nudge, *mean), 4.0, colour(Some(index)));
        }
    }
    canvas.finish(concat!("retrystorm ", env!("CARGO_PKG_VERSION")))
}
