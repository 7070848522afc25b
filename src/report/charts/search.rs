//! The charts of `tune`: the Pareto front, and the approach to a tipping point.

use plotters::prelude::*;

use super::canvas::{Canvas, LegendKey};
use super::chart::Chart;
use super::colours::{INK, colour};
use super::panel::{Axis, Panel};
use super::sweep::measured;
use crate::study::{Tipping, Tuned};
use crate::trial::{Metric, MetricUnit};

pub fn pareto(searches: &[Tuned], footer: &str) -> Chart {
    let load = searches[0].load_metric;
    let time = searches[0].time_metric;
    let subtitle = "Each dot is a candidate; pale ones miss a requirement. The line joins those that nothing beats on both counts without losing more calls. The winner is ringed.";
    let mut canvas = Canvas::new(
        "pareto",
        &format!("Pareto front of {} against time", load.heading()),
        subtitle,
    );
    canvas.legend(
        searches
            .iter()
            .enumerate()
            .map(|(index, tuned)| (LegendKey::Line(colour(Some(index))), &tuned.policy)),
    );
    let all = || {
        searches
            .iter()
            .flat_map(|tuned| &tuned.candidates)
            .filter(|candidate| candidate.time_s.is_finite())
    };
    let x = Axis::of_metric(time, all().map(|candidate| candidate.time_s));
    let y = Axis::of_metric(load, all().map(|candidate| candidate.load));
    let area = canvas.take(440.0);
    let panel = Panel::new(
        &mut canvas,
        area,
        &x.or_logarithmic(all().map(|candidate| candidate.time_s)),
        &y.or_logarithmic(all().map(|candidate| candidate.load)),
    );
    for (index, tuned) in searches.iter().enumerate() {
        let colour = colour(Some(index));
        let fewest_lost = tuned
            .candidates
            .iter()
            .fold(f64::INFINITY, |fewest, candidate| {
                fewest.min(candidate.lost)
            });
        let front = tuned
            .candidates
            .iter()
            .filter(|candidate| candidate.on_front && candidate.lost == fewest_lost);
        let mut front: Vec<_> = front
            .map(|candidate| (candidate.time_s, candidate.load))
            .collect();
        front.sort_by(|a, b| a.0.total_cmp(&b.0));
        canvas.line(&panel.path(front), colour, 1.5);
        for (rank, candidate) in tuned
            .candidates
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, candidate)| candidate.time_s.is_finite())
        {
            let settings: Vec<_> = candidate
                .point
                .iter()
                .map(|(key, value)| format!("{key} = {value}"))
                .collect();
            let coord = panel.at(candidate.time_s, candidate.load);
            let lost = MetricUnit::Count.show(candidate.lost);
            let tip = format!("{}; {lost} lost", settings.join(", "));
            let opacity = if candidate.meets_requirements {
                0.9
            } else {
                0.25
            };
            canvas.group(None, &tip, |canvas| {
                if rank == 0 {
                    canvas.dot(coord, 8.0, INK);
                    canvas.dot(coord, 6.0, WHITE);
                }
                canvas.dot(coord, 3.0, colour.mix(opacity));
            });
        }
    }
    canvas.finish(footer)
}

pub fn tipping(searches: &[Tipping], footer: &str) -> Chart {
    let key = &searches[0].key;
    let risk = searches[0].risk;
    let mut canvas = Canvas::new(
        "tipping-point",
        &format!("Collapse against {key}"),
        "Each dot is a value that the search tried. Bands are 95% Wilson intervals.",
    );
    let keys = searches.iter().enumerate().map(|(index, tipping)| {
        (
            LegendKey::Line(colour(Some(index))),
            tipping.policy.as_str(),
        )
    });
    canvas.legend(keys.chain([(LegendKey::Dashes, "the risk that counts as tipped")]));
    let values: Vec<_> = searches
        .iter()
        .flat_map(|tipping| &tipping.probes)
        .map(|probe| &probe.value)
        .collect();
    let (x, sizes) = measured(key, &values).expect("probes come from one range");
    let area = canvas.take(380.0);
    let panel = Panel::new(
        &mut canvas,
        area,
        &x,
        &Axis::of_metric(Metric::Collapsed, [1.0].into_iter()),
    );
    panel.level(&mut canvas, risk);
    let mut sizes = sizes.into_iter();
    for (index, tipping) in searches.iter().enumerate() {
        let colour = colour(Some(index));
        let mut band = Vec::new();
        for (probe, size) in tipping.probes.iter().zip(&mut sizes) {
            let [low, high] = probe.collapsed.ci95.unwrap_or([0.0, 1.0]);
            band.push((size, [low, probe.collapsed.mean, high]));
        }
        panel.band(&mut canvas, &band, colour);
        for (size, [_, mean, _]) in band {
            canvas.dot(panel.at(size, mean), 3.0, colour);
        }
    }
    canvas.finish(footer)
}
