//! How many attempts reach each service for every call.

use super::canvas::{Canvas, Key};
use super::chart::Chart;
use super::panel::{Axis, Panel};
use super::subjects::{Subject, Subjects};
use crate::trial::{Metric, MetricUnit};

pub fn draw(subjects: &Subjects) -> Option<Chart> {
    let services: Vec<&String> = subjects.all.first()?.row.services.keys().collect();
    services.first()?;
    let curve = |subject: &Subject| -> Vec<(f64, [f64; 3])> {
        let at_services = services
            .iter()
            .map(|name| subject.row.services.get(*name)?.get(Metric::Amplification));
        let mut points = Vec::new();
        for (place, summary) in [subject.row.get(Metric::AttemptsPerCall)]
            .into_iter()
            .chain(at_services)
            .enumerate()
        {
            if let Some(summary) = summary {
                points.push((place as f64, [summary.p5, summary.mean, summary.p95]));
            }
        }
        points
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
        Metric::AttemptsPerCall,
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
                    MetricUnit::Ratio.show(*mean)
                );
                canvas.group(None, &tip, |canvas| {
                    canvas.dot(panel.at(*place, *mean), 4.0, colour(index, subject))
                });
            }
        });
    }
    Some(canvas.finish(&subjects.context.footer()))
}
