//! Names below a horizontal axis, set so that none is cut short.

use plotters::style::text_anchor::HPos;

use super::area::Coord;
use super::axis::Axis;
use super::canvas::Canvas;
use super::colours::MUTED;
use super::font::Font;

/// With more names than this, only some are shown, as on a scale.
const MOST_NAMES: usize = 12;
const MOST_LINES: usize = 3;
/// The room below the axis for a name that is turned on its side.
const LONGEST_UPRIGHT: f64 = 100.0;

pub struct NameLayout {
    /// The lines of each name.
    names: Vec<Vec<String>>,
    is_upright: bool,
}

impl NameLayout {
    /// `None` unless the axis has a few names. They are wrapped, or else turned on their side.
    pub fn of(axis: &Axis, width: f64) -> Option<Self> {
        let names = axis.names();
        if names.is_empty() || names.len() > MOST_NAMES {
            return None;
        }
        let room = width / names.len() as f64 - 6.0;
        let wrapped = |room: f64, most: usize| -> Vec<_> {
            names
                .iter()
                .map(|name| Font::SMALL.wrap_within(name, room, most))
                .collect()
        };
        let level = wrapped(room, MOST_LINES);
        let is_upright = level.iter().flatten().any(|line| line.contains('…'));
        let side_by_side = ((room / Font::SMALL.line_height()) as usize).clamp(1, MOST_LINES);
        Some(Self {
            names: if is_upright {
                wrapped(LONGEST_UPRIGHT, side_by_side)
            } else {
                level
            },
            is_upright,
        })
    }

    /// What they need beyond the height of one line.
    pub fn extra_height(&self) -> f64 {
        let line = Font::SMALL.line_height();
        let height = |lines: &Vec<String>| {
            if self.is_upright {
                lines
                    .iter()
                    .map(|line| Font::SMALL.width(line))
                    .fold(0.0, f64::max)
            } else {
                lines.len() as f64 * line
            }
        };
        self.names.iter().map(height).fold(line, f64::max) - line
    }

    /// `on_axis` gives the place of name 0, 1, 2 and so on.
    pub fn draw(&self, canvas: &mut Canvas, on_axis: impl Fn(f64) -> Coord) {
        let step = Font::SMALL.line_height();
        let upright = Font {
            is_rotated: true,
            anchor: HPos::Right,
            ..Font::SMALL
        };
        for (place, lines) in (0..).map(f64::from).zip(&self.names) {
            let (x, y) = on_axis(place);
            canvas.line(&[(x, y), (x, y + 4.0)], MUTED, 1.0);
            for (index, line) in (0..).map(f64::from).zip(lines) {
                if self.is_upright {
                    let across = (index - (lines.len() - 1) as f64 / 2.0) * step;
                    canvas.text(line, (x + across, y + 7.0), upright);
                } else {
                    canvas.text(line, (x, y + 14.0 + index * step), Font::SMALL.centred());
                }
            }
        }
    }
}
