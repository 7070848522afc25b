//! The system as a diagram. Where it has services, also the load and the amplification on each edge, for each row.

use super::area::{Area, Coord};
use super::canvas::Canvas;
use super::chart::Chart;
use super::colours::{MUTED, PAPER, RULE};
use super::diagram;
use super::font::Font;
use super::graph::{levels_of, path, place_boxes};
use super::series::{ChartData, Series};
use super::style::Style;
use crate::judge::Metrics;
use crate::metrics::{Metric, MetricUnit};
use crate::record::{Edge, Timeline};
use plotters::style::Color;

const MOST_PANELS: usize = 12;
const MOST_BOXES: usize = 16;
const LEVEL_HEIGHT: f64 = 100.0;
const BOX_HEIGHT: f64 = 42.0;
const WIDEST_BOX: f64 = 190.0;
const THICKEST_EDGE: f64 = 7.0;

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
    let mut recorded = data.recorded();
    recorded.truncate(MOST_PANELS);
    let edges = || {
        recorded
            .iter()
            .flat_map(|(_, recording)| recording.timeline.edges())
    };
    let levels = levels_of(edges().collect());
    let base = data.at_their_point.unwrap_or(&data.context.setup.base);
    let has_services = edges().any(|edge| edge.to != "server");
    let is_a_fleet = base.model.server().most_replicas() > 1;
    if levels.is_empty() || levels.len() > MOST_BOXES || !(has_services || is_a_fleet) {
        return None;
    }
    let title = if has_services {
        "The system, and the load on each of its edges"
    } else {
        "The system"
    };
    let has_variants = data.at_their_point.is_none() && !data.context.document().variant.is_empty();
    let subtitle = if has_variants {
        "The diagram is of the scenario before any variant changes it."
    } else {
        ""
    };
    let mut canvas = data.canvas(style, "system", title, subtitle);
    diagram::draw(&mut canvas, base, &edges().collect::<Vec<_>>());
    if !has_services {
        return Some(canvas.finish(&data.context.footer()));
    }
    let loads = recorded.iter().flat_map(|(_, recording)| {
        let timeline = recording.timeline;
        timeline
            .edges()
            .iter()
            .map(|edge| load(data, timeline, edge))
    });
    let heaviest = loads.fold(f64::MIN_POSITIVE, f64::max);
    let how_to_read = format!(
        "On each edge, in {}: the attempts per second, and how many that is for each call that its sender makes. \
         The boxes give means over all trials.",
        data.shared_trial()
    );
    canvas.paragraph(
        &how_to_read,
        Font {
            colour: MUTED,
            ..Font::LABEL
        },
    );
    let depth = 1 + levels.values().copied().max()?;
    let height = depth as f64 * LEVEL_HEIGHT;
    let areas = canvas.take_grid(recorded.len(), style.across(recorded.len()), height);
    for ((series, recording), area) in recorded.iter().zip(areas) {
        canvas.group(series.policy, "", |canvas| {
            let area = series.heading(canvas, area, &recording.name);
            let timeline = recording.timeline;
            let levels = levels_of(timeline.edges().iter().collect());
            let boxes = place_boxes(&levels, area, [WIDEST_BOX, BOX_HEIGHT]);
            for edge in timeline.edges() {
                let load = load(data, timeline, edge);
                let path = path(edge, &levels, &boxes, area);
                canvas.line(
                    &path,
                    series.colour(),
                    1.0 + (THICKEST_EDGE - 1.0) * load / heaviest,
                );
            }
            for (name, area) in &boxes {
                draw_box(
                    canvas,
                    *area,
                    diagram::title(base, name),
                    &notes(series, name),
                );
            }
            for edge in timeline.edges() {
                label(
                    canvas,
                    &path(edge, &levels, &boxes, area),
                    edge,
                    load(data, timeline, edge),
                    area,
                );
            }
        });
    }
    Some(data.finish(canvas))
}

/// Attempts per second, over the time in which calls come or else until the last ends.
fn load(data: &ChartData, timeline: &Timeline, edge: &Edge) -> f64 {
    let duration = data.context.model().workload().pattern.duration();
    let seconds = duration.map_or(timeline.last_end_s, |duration| duration.as_secs());
    edge.attempts as f64 / seconds.max(1.0)
}

fn label(canvas: &mut Canvas, path: &[Coord], edge: &Edge, load: f64, area: Area) {
    let [.., (from_x, from_y), (to_x, to_y)] = *path else {
        return;
    };
    let mut text = format!("{}/s", MetricUnit::Count.show(load));
    if edge.calls > 0 {
        text += &format!(
            " ×{}",
            MetricUnit::Ratio.show(edge.attempts as f64 / edge.calls as f64)
        );
    }
    let font = Font::LABEL.centred();
    let half_width = font.width(&text) / 2.0 + 3.0;
    // Where edges fan out or meet, their labels move apart towards the end that is not shared.
    let centre = (area.left + area.right) / 2.0;
    let outer_x = if (from_x - centre).abs() > (to_x - centre).abs() {
        from_x
    } else {
        to_x
    };
    let x = (outer_x + (from_x + to_x) / 2.0) / 2.0;
    let place = (
        x.min(area.right - half_width).max(area.left + half_width),
        (from_y + to_y) / 2.0,
    );
    canvas.block(Area::around(place, half_width, 9.0), PAPER.mix(0.9));
    canvas.text(&text, place, font);
}

fn draw_box(canvas: &mut Canvas, area: Area, name: &str, notes: &str) {
    canvas.block(area, RULE);
    let x = (area.left + area.right) / 2.0;
    let y = (area.top + area.bottom) / 2.0;
    let room = area.width() - 8.0;
    let strong = Font::STRONG.centred();
    let small = Font {
        colour: MUTED,
        ..Font::SMALL.centred()
    };
    canvas.text(
        &strong.fit(name, room),
        (x, if notes.is_empty() { y } else { y - 8.0 }),
        strong,
    );
    canvas.text(&small.fit(notes, room), (x, y + 10.0), small);
}

fn notes(series: &Series, name: &str) -> String {
    let row = series.row;
    let of_caller = [(Metric::SuccessRate, "succeed")];
    let of_server = [(Metric::Utilization, "busy"), (Metric::HitRate, "hit")];
    let (metrics, shown): (Option<&Metrics>, &[_]) = match name {
        "workload" => (Some(&row.metrics), &of_caller),
        "server" => (Some(&row.metrics), &of_server),
        _ => match row.services.get(name) {
            Some(service) => (Some(&service.metrics), &of_server),
            None => (row.section(&format!("{name}.")), &of_caller),
        },
    };
    let note = |(metric, word): &(Metric, &str)| {
        let summary = metrics?.get(metric)?.as_ref()?;
        Some(format!("{} {word}", metric.unit().show(summary.mean)))
    };
    shown.iter().filter_map(note).collect::<Vec<_>>().join(", ")
}
