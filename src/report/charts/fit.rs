//! The chart of `fit`: the fitted limit laid over the log.

use super::font::Font;
use plotters::style::Color;

use super::axis::Axis;
use super::canvas::Canvas;
use super::chart::Chart;
use super::colours::{REJECTED, colour};
use super::legend::{LegendEntry, Sign};
use super::panel::Panel;
use super::style::Style;
use crate::fit::{Fit, FitCandidate, LoadedAttempt};
use crate::metrics::MetricUnit;

/// Of a longer log, only every Nth attempt is drawn.
const MOST_DOTS: usize = 4000;

pub fn fit(fit: &Fit, candidate: &FitCandidate) -> Chart {
    let style = Style::default();
    let step = fit
        .loads
        .first()
        .map_or(0, Vec::len)
        .div_ceil(MOST_DOTS)
        .max(1);
    let sample = if step > 1 {
        format!(" One attempt in {step} is drawn.")
    } else {
        String::new()
    };
    let is_estimated = fit.success_delay.is_some();
    let line = if is_estimated {
        "The rejections gather around the limit"
    } else {
        "Above the line, a rejection is predicted"
    };
    let subtitle = format!("Each attempt, at the size of limit that it needed. {line}.{sample}");
    let title = if fit.best().is_some() {
        "The fitted limit over the log"
    } else {
        "No limit explains the log"
    };
    let mut canvas = Canvas::new(&style, "fit", title, &subtitle);
    let (admitted, mistaken) = (colour(Some(0)), colour(Some(3)));
    let signs = [
        (admitted, "admitted"),
        (REJECTED, "rejected"),
        (mistaken, "predicted wrongly"),
    ];
    let signs = signs.map(|(colour, label)| LegendEntry::new(Sign::Block(colour.to_rgba()), label));
    canvas.legend(
        signs
            .into_iter()
            .take(if is_estimated { 2 } else { 3 })
            .chain([LegendEntry::dashes("the limit")]),
    );
    for (limit, attempts) in candidate.limits.iter().zip(&fit.loads) {
        canvas.paragraph(&limit.description, Font::STRONG);
        let end = attempts.last().map_or(0.0, |last| last.seconds);
        let greatest = attempts
            .iter()
            .fold(limit.size() * 1.1, |greatest, attempt| {
                attempt.load.max(greatest)
            });
        let y = Axis::of_values(limit.unit(), MetricUnit::Count, [greatest]);
        let area = canvas.take_plot(400.0 / (candidate.limits.len() as f64).sqrt());
        let panel = Panel::new(&mut canvas, area, &Axis::time(end, 0.001), &y);
        let dots = |is_drawn: fn(&LoadedAttempt) -> bool| -> Vec<_> {
            attempts
                .iter()
                .step_by(step)
                .filter(|attempt| is_drawn(attempt))
                .map(|attempt| (attempt.seconds, attempt.load))
                .collect()
        };
        panel.dots(
            &mut canvas,
            &dots(|attempt| attempt.is_rejected),
            2.0,
            REJECTED,
        );
        panel.dots(
            &mut canvas,
            &dots(|attempt| !attempt.is_rejected),
            2.0,
            admitted,
        );
        panel.dots(
            &mut canvas,
            &dots(|attempt| attempt.is_mistake),
            2.5,
            mistaken,
        );
        panel.level(&mut canvas, limit.size());
    }
    canvas.finish(&format!(
        "{} · retrystorm {}",
        fit.source,
        env!("CARGO_PKG_VERSION")
    ))
}
