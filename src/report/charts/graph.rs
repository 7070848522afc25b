//! Laying out who calls whom: a box for each name, a level for each step down, and the paths between them.

use indexmap::IndexMap;

use super::area::{Area, Coord};
use crate::record::Edge;

/// Beside the boxes, for an edge that passes a level.
const LANE: f64 = 14.0;

/// For each name, the length of the longest way to it.
pub fn levels_of(edges: Vec<&Edge>) -> IndexMap<&str, usize> {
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

/// Each box is this `height`, and at most this `widest`.
pub fn place_boxes<'n>(
    levels: &IndexMap<&'n str, usize>,
    area: Area,
    [widest, height]: [f64; 2],
) -> IndexMap<&'n str, Area> {
    let depth = levels.values().copied().max().unwrap_or(1).max(1);
    let step = (area.height() - height - Area::GAP) / depth as f64;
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
            area.top + step * *level as f64 + height / 2.0,
        );
        (
            *name,
            Area::around(centre, (room - 8.0).min(widest) / 2.0, height / 2.0),
        )
    };
    levels.iter().map(place).collect()
}

/// Its last stretch leads into the box that it calls.
pub fn path(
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
        (lane, from.bottom + 20.0),
        (lane, to.top - 30.0),
        end,
    ]
}
