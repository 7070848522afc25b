//! The chart of `explain`: each retry's wait.

use super::axis::Axis;
use super::canvas::Canvas;
use super::chart::Chart;
use super::colours::colour;
use super::legend::LegendEntry;
use super::panel::Panel;
use super::style::Style;
use crate::analysis::WaitRange;
use crate::metrics::MetricUnit;

/// Each policy's name, and the least, mean and greatest wait of its retries.
pub fn waits(policies: &[(&str, &[WaitRange])]) -> Chart {
    let style = Style::default();
    let mut canvas = Canvas::new(
        &style,
        "waits",
        "The wait before each retry",
        "With no hint. Dots are means; bars span the least to the greatest wait.",
    );
    canvas.legend(
        policies
            .iter()
            .enumerate()
            .map(|(index, (name, _))| LegendEntry::of_policy(None, colour(Some(index)), *name)),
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
    let area = canvas.take_plot(360.0);
    let panel = Panel::new(
        &mut canvas,
        area,
        &x,
        &Axis::of_values("wait", MetricUnit::Seconds, [longest]),
    );
    for (index, (_, waits)) in policies.iter().enumerate() {
        // Side by side, since many policies share one backoff.
        let nudge = ((index as f64 + 0.5) / policies.len() as f64 - 0.5) * 0.7;
        let colour = colour(Some(index));
        for (retry, wait) in waits.iter().enumerate() {
            let x = retry as f64 + nudge;
            panel.line(
                &mut canvas,
                &[(x, wait.least), (x, wait.greatest)],
                colour,
                2.5,
            );
            panel.dots(&mut canvas, &[(x, wait.mean)], 4.0, colour);
        }
    }
    canvas.finish(concat!("retrystorm ", env!("CARGO_PKG_VERSION")))
}
