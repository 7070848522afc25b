//! The system as the scenario describes it: its traffic, and each server with its queue, zones, replicas and cache.

use plotters::style::Color;

use super::area::{Area, Coord};
use super::canvas::Canvas;
use super::colours::{DISTURBANCE, INK, MUTED, PAPER, RULE};
use super::font::Font;
use super::graph::{levels_of, path, place_boxes};
use crate::record::Edge;
use crate::report::figures::with_separators;
use crate::report::server::describe_limit;
use crate::results::Base;
use crate::trial::Node;
use crate::units::counted;

const WIDEST_BOX: f64 = 560.0;
const BETWEEN_LEVELS: f64 = 30.0;
const TITLE_HEIGHT: f64 = 26.0;
/// The row of signs for the queue, the zones and the cache.
const SIGNS_HEIGHT: f64 = 46.0;
const MOST_LINES: usize = 4;
const MOST_ZONES: u64 = 6;
/// In each zone. The text gives the true number.
const MOST_REPLICAS_DRAWN: u64 = 8;
/// The side of a replica's square, with the gap after it.
const REPLICA: f64 = 13.0;
const SIGN_GAP: f64 = 12.0;

/// One part of a server.
enum Sign {
    Queue,
    Zone {
        label: String,
        replicas: u64,
        has_fault: bool,
    },
    Cache,
}

/// What a box is called. `name` is as an [`Edge`] gives it.
pub fn title<'a>(base: &'a Base, name: &'a str) -> &'a str {
    if name == "server" {
        base.document.title_of("")
    } else {
        name
    }
}

pub fn draw(canvas: &mut Canvas, base: &Base, edges: &[&Edge]) {
    let levels = levels_of(edges.to_vec());
    let depth = 1 + levels.values().copied().max().unwrap_or(0);
    let node = |name: &str| base.model.nodes.iter().find(|node| node.label() == name);
    let text = |name: &str| match (node(name), name.strip_prefix("background.").unwrap_or("")) {
        (Some(node), _) => summary(node),
        (None, own) => {
            let group = base.model.groups.iter().find(|group| group.name == own);
            group.map_or("only in some variants".into(), |group| {
                group.workload.describe()
            })
        }
    };
    let strip = canvas.take(0.0);
    let widths = place_boxes(&levels, strip, [WIDEST_BOX, 0.0]);
    let lines =
        |name: &str| Font::SMALL.wrap_within(&text(name), widths[name].width() - 16.0, MOST_LINES);
    let most_lines = levels
        .keys()
        .map(|name| lines(name).len())
        .max()
        .unwrap_or(1);
    let height = TITLE_HEIGHT + SIGNS_HEIGHT + most_lines as f64 * Font::SMALL.line_height() + 8.0;
    let area = canvas.take(depth as f64 * (height + BETWEEN_LEVELS) - BETWEEN_LEVELS + Area::GAP);
    let mut boxes = place_boxes(&levels, area, [WIDEST_BOX, height]);
    for (name, area) in &mut boxes {
        // Traffic has no signs, and is always at the top.
        if node(name).is_none() {
            area.top += SIGNS_HEIGHT / 2.0;
            area.bottom -= SIGNS_HEIGHT / 2.0;
        }
    }
    for edge in edges {
        let path = path(edge, &levels, &boxes, area);
        arrow(canvas, &path);
        if let (Some(pool), [.., (from_x, from_y), (x, y)]) = (pool_on(base, edge), &path[..]) {
            let middle = (f64::midpoint(*from_x, *x), f64::midpoint(*from_y, *y));
            canvas.block(
                Area::around(middle, Font::SMALL.width(&pool) / 2.0 + 3.0, 7.0),
                PAPER,
            );
            canvas.text(&pool, middle, Font::SMALL.centred());
        }
    }
    for (name, area) in &boxes {
        canvas.block(*area, RULE);
        let middle = f64::midpoint(area.left, area.right);
        let strong = Font::STRONG.centred();
        canvas.text(
            &strong.fit(title(base, name), area.width() - 8.0),
            (middle, area.top + 14.0),
            strong,
        );
        let mut top = area.top + TITLE_HEIGHT;
        if let Some(node) = node(name) {
            draw_signs(
                canvas,
                &signs(node),
                Area {
                    top,
                    bottom: top + SIGNS_HEIGHT,
                    ..*area
                },
            );
            top += SIGNS_HEIGHT;
        }
        canvas.stacked(
            &lines(name),
            (middle, f64::midpoint(top, area.bottom - 6.0)),
            Font {
                colour: INK,
                ..Font::SMALL.centred()
            },
        );
    }
    // Only the plots of a chart stretch to a height that is asked for, so there has to be one.
    canvas.take_plot(8.0);
}

/// Such as "a pool of 10", if the calls over `edge` have one in every row.
fn pool_on(base: &Base, edge: &Edge) -> Option<String> {
    let model = &base.model;
    let caller = model
        .nodes
        .iter()
        .position(|node| node.label() == edge.from)?;
    let settings = &model.nodes[caller].settings;
    let mut dependencies = settings.depends_on.iter();
    let dependency = dependencies.find(|own| own.service == edge.to)?;
    // Without a policy of its own it takes the row's, which differs from row to row.
    dependency.policy.as_ref().or(settings.policy.as_ref())?;
    let mut layers = model.layers.iter().filter(|layer| {
        layer.calling_node == Some(caller) && model.nodes[layer.node].label() == edge.to
    });
    layers.find_map(|layer| Some(layer.policy.pool.as_ref()?.describe_size()))
}

fn summary(node: &Node) -> String {
    let (server, written) = (&node.rules, &node.settings);
    let mut parts = vec![counted(server.fleet.replicas, "replica")];
    if written.zones.0 > 1 {
        parts[0] += &format!(" in {} zones", written.zones.0);
    }
    let each = if server.fleet.replicas > 1 {
        " each"
    } else {
        ""
    };
    parts.extend(
        server
            .work
            .workers
            .map(|workers| counted(workers, "worker") + each),
    );
    if server.work.workers.is_some() {
        parts.push(
            server
                .work
                .queue
                .size
                .map_or("a queue with no bound".into(), |size| {
                    format!("a queue of {}", size.0)
                }),
        );
    }
    parts.extend(server.cache().map(|cache| {
        with_separators(&format!(
            "a cache of {} of {} keys",
            cache.capacity(),
            cache.keys.0
        ))
    }));
    parts.extend(
        server
            .first_limits()
            .map(|(name, limit)| describe_limit(name, limit)),
    );
    parts.extend(server.connections.iter().flat_map(|own| own.describe()));
    parts.extend(server.fleet.probe.as_ref().map(|_| "a health probe".into()));
    parts.extend(server.fault.values().map(|fault| fault.describe()));
    parts.join("; ")
}

fn signs(node: &Node) -> Vec<Sign> {
    let replicas = node.rules.fleet.replicas;
    let zones = node.settings.zones.0.min(replicas);
    let zone = |zone: u64| Sign::Zone {
        label: match (zones, replicas) {
            (1, 1) => "replica".into(),
            (1, _) => "replicas".into(),
            _ => format!("zone {zone}"),
        },
        // Replica i is in zone i mod the number of zones.
        replicas: (replicas - zone).div_ceil(zones),
        has_fault: node
            .rules
            .fault
            .values()
            .any(|fault| fault.zone.is_some_and(|own| own.0 == zone)),
    };
    let queue = node.rules.work.workers.map(|_| Sign::Queue);
    let cache = node.rules.cache().map(|_| Sign::Cache);
    queue
        .into_iter()
        .chain((0..zones.min(MOST_ZONES)).map(zone))
        .chain(cache)
        .collect()
}

impl Sign {
    fn label(&self) -> &str {
        match self {
            Self::Queue => "queue",
            Self::Zone { label, .. } => label,
            Self::Cache => "cache",
        }
    }

    /// A zone shows at most `most_replicas`.
    fn width(&self, most_replicas: u64) -> f64 {
        let replicas = match self {
            Self::Zone { replicas, .. } => most_replicas.min(*replicas),
            _ => 0,
        };
        (replicas as f64 * REPLICA + 7.0).max(Font::SMALL.width(self.label()))
    }

    fn draw(&self, canvas: &mut Canvas, area: Area, most_replicas: u64) {
        let (x, y) = (
            f64::midpoint(area.left, area.right),
            f64::midpoint(area.top, area.bottom),
        );
        canvas.block(area, PAPER);
        let in_a_row = |count: u64, step: f64| {
            (0..count).map(move |index| x + (index as f64 - (count - 1) as f64 / 2.0) * step)
        };
        match self {
            Self::Queue => {
                in_a_row(5, 6.0).for_each(|x| canvas.block(Area::around((x, y), 1.5, 7.0), MUTED))
            }
            Self::Cache => [-5.0, 0.0, 5.0]
                .into_iter()
                .for_each(|rise| canvas.block(Area::around((x, y + rise), 12.0, 1.5), MUTED)),
            Self::Zone {
                replicas,
                has_fault,
                ..
            } => {
                if *has_fault {
                    canvas.block(area, DISTURBANCE.mix(2.0));
                }
                let count = most_replicas.min(*replicas);
                for (index, x) in (1..).zip(in_a_row(count, REPLICA)) {
                    if index == count && count < *replicas {
                        // An ellipsis, for those that are not drawn.
                        [-3.5, 0.0, 3.5]
                            .into_iter()
                            .for_each(|shift| canvas.dot((x + shift, y), 1.1, MUTED));
                    } else {
                        canvas.block(Area::around((x, y), 5.0, 5.0), MUTED);
                    }
                }
            }
        }
        canvas.text(self.label(), (x, area.bottom + 10.0), Font::SMALL.centred());
    }
}

/// Nothing, if even the narrowest signs do not fit.
fn draw_signs(canvas: &mut Canvas, signs: &[Sign], area: Area) {
    let total = |most: u64| {
        signs
            .iter()
            .map(|sign| sign.width(most) + SIGN_GAP)
            .sum::<f64>()
            - SIGN_GAP
    };
    let Some(most) = (2..=MOST_REPLICAS_DRAWN)
        .rev()
        .find(|most| total(*most) <= area.width() - 12.0)
    else {
        return;
    };
    let mut left = (area.left + area.right - total(most)) / 2.0;
    for sign in signs {
        let right = left + sign.width(most);
        sign.draw(
            canvas,
            Area {
                left,
                right,
                top: area.top,
                bottom: area.top + 22.0,
            },
            most,
        );
        left = right + SIGN_GAP;
    }
}

fn arrow(canvas: &mut Canvas, path: &[Coord]) {
    let [.., (from_x, from_y), (x, y)] = *path else {
        return;
    };
    let length = libm::hypot(x - from_x, y - from_y).max(1.0);
    let (along_x, along_y) = ((x - from_x) / length, (y - from_y) / length);
    let barb = |side: f64| {
        (
            x - 9.0 * along_x + side * along_y,
            y - 9.0 * along_y - side * along_x,
        )
    };
    canvas.line(path, MUTED, 1.5);
    canvas.shape(&[(x, y), barb(4.5), barb(-4.5)], MUTED.into());
}
