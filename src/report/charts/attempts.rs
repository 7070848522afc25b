//! Attempts over time, stacked by outcome, a panel for each policy.

use super::Chart;
use super::canvas::{Area, Canvas, Key};
use super::panel::{Axis, Panel};
use super::subjects::{Subject, Subjects};
use crate::report::figures::Measure;
use crate::study::Outcome;

pub fn draw(subjects: &Subjects) -> Option<Chart> {
    let recorded = subjects.recorded();
    let bin = recorded.first()?.1.timeline.bin;
    let per_second = |count: u64| count as f64 / bin.as_secs();
    let limit_of =
        |subject: &Subject| subject.model.as_ref().unwrap_or(&subjects.context.model).sustained_rate();
    let totals = recorded
        .iter()
        .flat_map(|(_, recording)| &recording.timeline.attempts)
        .map(|counts| per_second(counts.iter().sum()));

    // The opening wave is the same for every policy, and would flatten all that follows.
    let tallest = totals.fold(0.0, f64::max);
    let later = recorded
        .iter()
        .flat_map(|(_, recording)| &recording.timeline.attempts[1..])
        .map(|counts| per_second(counts.iter().sum()))
        .fold(0.0, f64::max);
    let limits =
        recorded.iter().filter_map(|(subject, _)| limit_of(subject)).filter(|limit| *limit < 3.0 * tallest);
    let top = limits.fold(if later > 0.0 && tallest > 3.0 * later { 1.3 * later } else { tallest }, f64::max)
        * 1.05;
    let cut = if tallest > top {
        format!(" The first bar is cut off; it reaches {}/s.", Measure::Count.show(tallest))
    } else {
        String::new()
    };
    let mut canvas = Canvas::new(
        "attempts",
        "Attempts over time",
        &format!("One trial each, since averaging erases the waves. Each bar covers {bin}.{cut}"),
    );
    let has_limit = recorded.iter().any(|(subject, _)| limit_of(subject).is_some_and(|limit| limit <= top));
    canvas.legend(
        subjects.outcomes().into_iter().chain(has_limit.then_some((Key::Dashes, "what the server sustains"))),
    );
    let (x, y) = (Axis::time(subjects.span), Axis::new("attempts/s", Measure::Count, top));
    let across = if recorded.len() > 6 { 2 } else { 1 };
    let height = if recorded.len() == 1 { 300.0 } else { 150.0 };
    for (index, (area, (subject, recording))) in
        canvas.take_grid(recorded.len(), across, height).into_iter().zip(&recorded).enumerate()
    {
        let is_last = index + across >= recorded.len();
        let (area, x) = if is_last && index / across == (recorded.len() - 1) / across {
            (Area { bottom: area.bottom + 20.0, ..area }, x.clone())
        } else {
            (area, x.bare())
        };
        canvas.group(subject.policy, "", |canvas| {
            let panel =
                Panel::titled(canvas, area, subject.policy, [&subject.label, &recording.name], [&x, &y]);
            subject.shade_trouble(canvas, &panel);
            for (index, counts) in (0..)
                .zip(&recording.timeline.attempts)
                .filter(|(_, counts)| counts.iter().any(|count| *count > 0))
            {
                bar(
                    canvas,
                    &panel,
                    subject,
                    [index, index + 1].map(|edge| bin.times(edge).as_secs()),
                    counts,
                );
            }
            limit_of(subject)
                .filter(|limit| *limit <= top)
                .into_iter()
                .for_each(|limit| panel.level(canvas, limit));
        });
    }
    canvas.take(20.0);
    Some(canvas.finish(&subjects.context.footer()))
}

fn bar(canvas: &mut Canvas, panel: &Panel, subject: &Subject, [from, to]: [f64; 2], counts: &[u64; 4]) {
    let parts = || Outcome::ALL.into_iter().zip(counts).filter(|(_, count)| **count > 0);
    let tip: Vec<_> = parts().map(|(outcome, count)| format!("{count} {}", outcome.name())).collect();
    canvas.group(None, &format!("from {from} s: {}", tip.join(", ")), |canvas| {
        let mut base = 0.0;
        for (outcome, count) in parts() {
            let height = *count as f64 / (to - from);
            let ((left, top), (right, bottom)) = (panel.at(from, base + height), panel.at(to, base));
            canvas.block(
                Area { left, top, right: (right - 0.5).max(left), bottom },
                subject.colour_of(outcome),
            );
            base += height;
        }
    });
}
