//! The charts of `tune`: the Pareto front, and the approach to a tipping point.

use plotters::prelude::*;

use super::area::{Area, Coord};
use super::axis::Axis;
use super::canvas::Canvas;
use super::chart::Chart;
use super::colours::{INK, colour};
use super::font::Font;
use super::labels::label;
use super::legend::{LegendEntry, Sign};
use super::panel::Panel;
use super::style::Style;
use super::sweep::measured;
use crate::metrics::{Metric, MetricUnit};
use crate::report::figures::{goal_in_words, settings_of};
use crate::report::requirements::conditions;
use crate::search::{Candidate, Tipping, Tuned};

/// How many of each policy's best candidates are numbered and listed.
const LEADERS: usize = 3;

fn place(candidate: &Candidate) -> Coord {
    (candidate.time_s, candidate.load)
}

fn policy_entries<'a>(names: impl Iterator<Item = &'a String>) -> Vec<LegendEntry> {
    names
        .enumerate()
        .map(|(index, name)| LegendEntry::of_policy(None, colour(Some(index)), name))
        .collect()
}

pub fn pareto(searches: &[Tuned], footer: &str) -> Chart {
    let first = &searches[0];
    let mut goal = format!(
        "The goal is the {} {}",
        if first.maximize { "greatest" } else { "least" },
        first.goal
    );
    if !first.requirements.is_empty() {
        goal += &format!(
            ", with {}",
            conditions(&first.confirmed.requirements).replace('`', "")
        );
    }
    let subtitle = format!(
        "{goal}. Each dot is a candidate; pale ones miss a requirement. The line joins those that nothing beats on both counts without losing more calls."
    );
    let style = Style::default();
    let title = format!(
        "Pareto front of {} against time",
        first.load_metric.heading()
    );
    let mut canvas = Canvas::new(&style, "pareto", &title, &subtitle);
    let mut legend = policy_entries(searches.iter().map(|tuned| &tuned.policy));
    legend.push(LegendEntry::new(Sign::Ring, "the winner"));
    canvas.legend(legend);
    let all = || searches.iter().flat_map(|tuned| &tuned.candidates);
    let x = Axis::of_metric(first.time_metric, all().map(|candidate| candidate.time_s))
        .logarithmic_past(10.0);
    let mut y = Axis::of_metric(first.load_metric, all().map(|candidate| candidate.load));
    if all().all(|candidate| candidate.load > 0.0) {
        y = y.logarithmic_past(10.0);
    }
    let area = canvas.take_plot(440.0);
    let panel = Panel::new(&mut canvas, area, &x, &y);
    for (index, tuned) in searches.iter().enumerate() {
        draw_candidates(&mut canvas, &panel, tuned, colour(Some(index)));
    }
    list_leaders(&mut canvas, &panel, searches);
    canvas.finish(footer)
}

fn draw_candidates(canvas: &mut Canvas, panel: &Panel, tuned: &Tuned, colour: RGBColor) {
    let candidates = || {
        tuned
            .candidates
            .iter()
            .filter(|candidate| candidate.time_s.is_finite())
    };
    let fewest_lost = candidates()
        .map(|candidate| candidate.lost)
        .fold(f64::INFINITY, f64::min);
    let mut front: Vec<_> = candidates()
        .filter(|candidate| candidate.on_front && candidate.lost == fewest_lost)
        .map(place)
        .collect();
    front.sort_by(|a, b| a.0.total_cmp(&b.0));
    panel.line(canvas, &front, colour, 1.5);
    for candidate in candidates().rev() {
        let tip = format!(
            "{}; {} lost",
            settings_of(&candidate.point),
            MetricUnit::Count.show(candidate.lost)
        );
        let opacity = if candidate.meets_requirements {
            0.9
        } else {
            0.25
        };
        canvas.group(None, &tip, |canvas| {
            panel.dots(canvas, &[place(candidate)], 3.0, colour.mix(opacity))
        });
    }
    if let Some(winner) = candidates().find(|candidate| candidate.point == tuned.confirmed.point) {
        panel.pin(canvas, place(winner), |canvas, at| {
            canvas.ring(at, INK);
            canvas.dot(at, 3.0, colour);
        });
    }
}

/// Numbers the winner and the next best in the panel, and gives their settings below it.
fn list_leaders(canvas: &mut Canvas, panel: &Panel, searches: &[Tuned]) {
    let mut leaders = Vec::new();
    for (index, tuned) in searches.iter().enumerate() {
        let mut best: Vec<&Candidate> = tuned.candidates.iter().collect();
        best.sort_by_key(|candidate| candidate.point != tuned.confirmed.point);
        leaders.extend(
            best.into_iter()
                .take(LEADERS)
                .map(|candidate| (index, tuned, candidate)),
        );
    }
    let dots = leaders
        .iter()
        .map(|(.., candidate)| panel.at(candidate.time_s, candidate.load));
    let mut taken: Vec<Area> = dots.map(|at| Area::around(at, 7.0, 7.0)).collect();
    for (number, (index, tuned, candidate)) in (1..).zip(leaders) {
        if candidate.time_s.is_finite() {
            label(
                canvas,
                panel,
                place(candidate),
                &number.to_string(),
                colour(Some(index)),
                &mut taken,
            );
        }
        let goal = goal_in_words(tuned, &candidate.point, candidate.goal);
        let line = format!(
            "{number}. {}, {}: {goal} in the search",
            tuned.policy,
            settings_of(&candidate.point)
        );
        canvas.paragraph(&line, Font::LABEL);
    }
}

pub fn tipping(searches: &[Tipping], footer: &str) -> Chart {
    let key = &searches[0].key;
    let style = Style::default();
    let subtitle = "Each dot is a value that the search tried. Bands are 95% Wilson intervals.";
    let mut canvas = Canvas::new(
        &style,
        "tipping-point",
        &format!("Collapse against {key}"),
        subtitle,
    );
    let mut legend = policy_entries(searches.iter().map(|tipping| &tipping.policy));
    legend.push(LegendEntry::dashes("the risk that counts as tipped"));
    canvas.legend(legend);
    let probes = searches.iter().flat_map(|tipping| &tipping.probes);
    let values: Vec<_> = probes.map(|probe| &probe.value).collect();
    // A seed or a status is searched as a number, though elsewhere it is only a name.
    let (x, sizes) = measured(key, &values)
        .or_else(|| measured("value", &values))
        .expect("probes come from one range");
    let area = canvas.take_plot(380.0);
    let panel = Panel::new(
        &mut canvas,
        area,
        &x,
        &Axis::of_metric(Metric::Collapsed, []),
    );
    panel.level(&mut canvas, searches[0].risk);
    let mut sizes = sizes.into_iter();
    for (index, tipping) in searches.iter().enumerate() {
        let colour = colour(Some(index));
        let mut band = Vec::new();
        for (probe, size) in tipping.probes.iter().zip(&mut sizes) {
            let [low, high] = probe.collapsed.ci95.unwrap_or([0.0, 1.0]);
            band.push((size, [low, probe.collapsed.mean, high]));
        }
        panel.band(&mut canvas, &tipping.policy, &band, colour);
        let dots: Vec<_> = band
            .iter()
            .map(|(size, [_, mean, _])| (*size, *mean))
            .collect();
        panel.dots(&mut canvas, &dots, 3.0, colour);
    }
    canvas.finish(footer)
}
