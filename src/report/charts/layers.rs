//! How many attempts reach each service for every call.

use super::Chart;
use super::canvas::{Canvas, Key};
use super::panel::{Axis, Panel};
use super::subjects::{Subject, Subjects};
use crate::report::figures::Measure;

pub fn draw(subjects: &Subjects) -> Option<Chart> {
    let services: Vec<&String> = subjects.all.first()?.row.services.keys().collect();
    services.first()?;
    let curve = |subject: &Subject| -> Vec<(f64, [f64; 3])> {
        let metrics = ["attempts_per_call".to_owned()].into_iter().chain(
            services
                .iter()
                .map(|name| format!("services.{name}.amplification")),
        );
        (0..)
            .zip(metrics)
            .filter_map(|(place, metric)| {
                subject
                    .row
                    .metric(&metric)
                    .map(|s| (f64::from(place), [s.p5, s.mean, s.p95]))
            })
            .collect()
    };
    let curves: Vec<_> = subjects
        .all
        .iter()
        .map(|subject| (subject, curve(subject)))
        .collect();
    let mut canvas = Canvas::new(
        "layers",
        "Amplification per layer",
        "Attempts that reach each service, per call of the workload. Bands span the 5th to 95th percentile of trials.",
    );
    // Rows of one policy share its colour, so in a sweep each row takes the next colour instead.
    let colour = |index: usize, subject: &Subject| {
        if subjects.have_own_colours() {
            subject.colour()
        } else {
            super::canvas::colour(Some(index))
        }
    };
    canvas.legend(subjects.all.iter().enumerate().map(|(index, subject)| {
        (
            Key::Line(colour(index, subject)),
            format!("{}{}", subject.label, subject.losses()),
        )
    }));
    let names = ["server".to_owned()]
        .into_iter()
        .chain(services.iter().map(|name| (*name).clone()))
        .collect();
    let y = Axis::of_metric(
        "attempts_per_call",
        curves
            .iter()
            .flat_map(|(_, curve)| curve.iter().flat_map(|(_, values)| [values[1], values[2]])),
    );
    let area = canvas.take(360.0);
    let panel = Panel::new(&mut canvas, area, &Axis::of_names("layer", names), &y);
    for (index, (subject, curve)) in curves.iter().enumerate() {
        canvas.group(subject.policy, &subject.label, |canvas| {
            panel.band(canvas, curve, colour(index, subject));
            for (place, [_, mean, _]) in curve {
                let tip = format!(
                    "{}: {} attempts per call",
                    subject.label,
                    Measure::Ratio.show(*mean)
                );
                canvas.group(None, &tip, |canvas| {
                    canvas.dot(panel.at(*place, *mean), 4.0, colour(index, subject))
                });
            }
        });
    }
    Some(canvas.finish(&subjects.context.footer()))
}
