//! Who calls whom, with the load and the amplification on each edge.

use indexmap::IndexMap;

use super::area::{Area, Coord};
use super::canvas::Canvas;
use super::chart::Chart;
use super::colours::{MUTED, PAPER, RULE};
use super::font::Font;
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
/// Beside the boxes, for an edge that passes a level.
const LANE: f64 = 14.0;

pub fn draw(data: &ChartData, style: &Style) -> Option<Chart> {
    let mut recorded = data.recorded();
    recorded.truncate(MOST_PANELS);
    let edges = || {
        recorded
            .iter()
            .flat_map(|(_, recording)| recording.timeline.edges())
    };
    let levels = levels_of(edges().collect());
    if edges().all(|edge| edge.to == "server") || levels.len() > MOST_BOXES {
        return None;
    }
    let loads = recorded.iter().flat_map(|(_, recording)| {
        let timeline = recording.timeline;
        timeline
            .edges()
            .iter()
            .map(|edge| load(data, timeline, edge))
    });
    let heaviest = loads.fold(f64::MIN_POSITIVE, f64::max);
    let subtitle = "On each edge, in one typical trial: the attempts per second, and \
         how many that is for each call that its sender makes. The boxes give \
         means over all trials.";
    let mut canvas = data.canvas(
        style,
        "system",
        "Load and amplification through the system",
        subtitle,
    );
    let depth = 1 + levels.values().copied().max()?;
    let height = depth as f64 * LEVEL_HEIGHT;
    let areas = canvas.take_grid(recorded.len(), style.across(recorded.len()), height);
    for ((series, recording), area) in recorded.iter().zip(areas) {
        canvas.group(series.policy, "", |canvas| {
            let area = series.heading(canvas, area, &recording.name);
            let timeline = recording.timeline;
            let levels = levels_of(timeline.edges().iter().collect());
            let boxes = place_boxes(&levels, area);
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
                draw_box(canvas, *area, name, &notes(series, name));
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
    Some(canvas.finish(&data.context.footer()))
}

/// Attempts per second, over the time in which calls come or else until the last ends.
fn load(data: &ChartData, timeline: &Timeline, edge: &Edge) -> f64 {
    let duration = data.context.model().workload().pattern.duration();
    let seconds = duration.map_or(timeline.last_end_s, |duration| duration.as_secs());
    edge.attempts as f64 / seconds.max(1.0)
}

/// For each name, the length of the longest way to it.
fn levels_of(edges: Vec<&Edge>) -> IndexMap<&str, usize> {
    let names = edges
        .iter()
        .flat_map(|edge| [edge.from.as_str(), edge.to.as_str()]);
    let mut levels: IndexMap<&str, usize> = names.map(|name| (name, 0)).collect();
    // Rows may call in different orders, so together they could go round for ever.
    for _ in 0..levels.len() {
        for edge in &edges {
            let below = (levels[edge.from.as_str()] + 1).min(levels.len() - 1);
            levels[edge.to.as_str()] = below.max(levels[edge.to.as_str()]);
        }
    }
    levels
}

fn place_boxes<'n>(levels: &IndexMap<&'n str, usize>, area: Area) -> IndexMap<&'n str, Area> {
    let depth = levels.values().copied().max().unwrap_or(1).max(1);
    let step = (area.height() - BOX_HEIGHT - Area::GAP) / depth as f64;
    let place = |(name, level): (&&'n str, &usize)| {
        let peers: Vec<_> = levels
            .iter()
            .filter(|(_, other)| *other == level)
            .map(|(name, _)| name)
            .collect();
        let room = (area.width() - 2.0 * LANE) / peers.len() as f64;
        let column = peers.iter().position(|peer| *peer == name).unwrap_or(0);
        let centre = (
            area.left + LANE + room * (column as f64 + 0.5),
            area.top + step * *level as f64 + BOX_HEIGHT / 2.0,
        );
        (
            *name,
            Area::around(centre, (room - 8.0).min(WIDEST_BOX) / 2.0, BOX_HEIGHT / 2.0),
        )
    };
    levels.iter().map(place).collect()
}

/// Its last stretch leads into the box that it calls.
fn path(
    edge: &Edge,
    levels: &IndexMap<&str, usize>,
    boxes: &IndexMap<&str, Area>,
    area: Area,
) -> Vec<Coord> {
    let middle = |area: Area| (area.left + area.right) / 2.0;
    let (from, to) = (boxes[edge.from.as_str()], boxes[edge.to.as_str()]);
    let (start, end) = ((middle(from), from.bottom), (middle(to), to.top));
    if levels[edge.to.as_str()] == levels[edge.from.as_str()] + 1 {
        return vec![start, end];
    }
    let lane = area.right - LANE / 2.0;
    vec![
        start,
        (lane, from.bottom + 30.0),
        (lane, to.top - 44.0),
        end,
    ]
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
