//! Legends.

use plotters::style::{RGBAColor, RGBColor};

use super::area::{Area, Coord};
use super::canvas::Canvas;
use super::colours::{INK, PAPER, Pen};
use super::font::Font;

const SIGN: f64 = 32.0;
const GAP: f64 = 18.0;
const MOST_STRIPES: usize = 6;

/// A legend's sign for one thing.
#[derive(Clone)]
pub enum Sign {
    Block(RGBAColor),
    Line(Pen),
    /// For a further line of a long label.
    Blank,
    Hairline(RGBColor),
    Dashes,
    Ring,
    /// Whatever is drawn in any of these colours. Each goes with a policy.
    Stripes(Vec<(Option<usize>, RGBColor)>),
}

pub struct LegendEntry {
    sign: Sign,
    label: String,
    /// The policy with which it is hidden.
    policy: Option<usize>,
}

impl LegendEntry {
    pub fn new(sign: Sign, label: impl Into<String>) -> Self {
        Self {
            sign,
            label: label.into(),
            policy: None,
        }
    }

    pub fn dashes(label: impl Into<String>) -> Self {
        Self::new(Sign::Dashes, label)
    }

    pub fn of_policy(policy: Option<usize>, pen: impl Into<Pen>, label: impl Into<String>) -> Self {
        Self {
            policy,
            ..Self::new(Sign::Line(pen.into()), label)
        }
    }
}

impl Canvas<'_> {
    pub fn legend(&mut self, entries: impl IntoIterator<Item = LegendEntry>) {
        self.legend_in(Font::LABEL, 21.0, entries);
        self.take(6.0);
    }

    /// `height` is that of one line.
    pub fn legend_in(
        &mut self,
        font: Font,
        height: f64,
        entries: impl IntoIterator<Item = LegendEntry>,
    ) {
        let room = self.room() - SIGN;
        let in_lines = |entry: LegendEntry| {
            let lines = font.wrap_within(&entry.label, room, 2);
            let is_long = lines.len() > 1;
            lines.into_iter().enumerate().map(move |(index, label)| {
                let sign = if index == 0 {
                    entry.sign.clone()
                } else {
                    Sign::Blank
                };
                let width = SIGN + if is_long { room } else { font.width(&label) };
                (
                    LegendEntry {
                        sign,
                        label,
                        policy: entry.policy,
                    },
                    width,
                )
            })
        };
        let entries: Vec<_> = entries.into_iter().flat_map(in_lines).collect();
        if entries.is_empty() {
            return;
        }
        let mut row = self.take(height);
        let layout = serde_json::json!({ "room": row.width(), "height": height, "gap": GAP });
        self.annotated(&[("data-legend", layout.to_string())], |canvas| {
            let top = row.top;
            let mut x = row.left;
            for (entry, width) in entries {
                if x + width > row.right && x > row.left {
                    row = canvas.take(height);
                    x = row.left;
                }
                let place = format!("[{},{},{width}]", x - row.left, row.top - top);
                let middle = row.top + height / 2.0;
                canvas.annotated(&[("data-entry", place)], |canvas| {
                    canvas.group(entry.policy, "", |canvas| {
                        canvas.sign(&entry.sign, (x, middle));
                        canvas.text(&entry.label, (x + SIGN, middle), font);
                    });
                });
                x += width + GAP;
            }
        });
    }

    fn sign(&mut self, sign: &Sign, (left, y): Coord) {
        let right = left + 26.0;
        let block = Area {
            left,
            top: y - 6.0,
            right,
            bottom: y + 6.0,
        };
        match sign {
            Sign::Block(colour) => self.block(block, *colour),
            Sign::Line(pen) => self.broken_line(
                &[(left, y), (right, y)],
                pen.colour,
                2.5,
                pen.dashes.unwrap_or_default(),
            ),
            Sign::Blank => {}
            Sign::Hairline(colour) => self.line(&[(left, y), (right, y)], *colour, 0.75),
            Sign::Dashes => self.dashes(&[(left, y), (right, y)], INK),
            Sign::Ring => self.ring((left + 13.0, y), INK),
            Sign::Stripes(policies) => {
                let count = policies.len().min(MOST_STRIPES);
                for (index, (policy, colour)) in policies[..count].iter().enumerate() {
                    let left = left + block.width() * index as f64 / count as f64;
                    self.group(*policy, "", |canvas| {
                        canvas.block(Area { left, ..block }, *colour)
                    });
                }
            }
        }
    }

    pub fn ring(&mut self, at: Coord, colour: RGBColor) {
        self.dot(at, 6.0, colour);
        self.dot(at, 4.0, PAPER);
    }
}
