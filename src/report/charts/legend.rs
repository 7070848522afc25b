//! Legends.

use plotters::style::{RGBAColor, RGBColor};

use super::area::{Area, Coord};
use super::canvas::Canvas;
use super::colours::{INK, PAPER, colour};
use super::font::Font;

const ROW: f64 = 21.0;
const SIGN: f64 = 24.0;
const GAP: f64 = 18.0;
const MOST_STRIPES: usize = 6;

/// A legend's sign for one thing.
#[derive(Clone)]
pub enum Sign {
    Block(RGBAColor),
    Line(RGBColor),
    Hairline(RGBColor),
    Dashes,
    Ring,
    /// Whatever is drawn in the colour of each of these policies.
    Stripes(Vec<Option<usize>>),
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

    pub fn of_policy(policy: Option<usize>, colour: RGBColor, label: impl Into<String>) -> Self {
        Self {
            policy,
            ..Self::new(Sign::Line(colour), label)
        }
    }
}

impl Canvas<'_> {
    pub fn legend(&mut self, entries: impl IntoIterator<Item = LegendEntry>) {
        let entries: Vec<LegendEntry> = entries.into_iter().collect();
        if entries.is_empty() {
            return;
        }
        let mut row = self.take(ROW);
        let layout = serde_json::json!({ "room": row.width(), "height": ROW, "gap": GAP });
        self.annotated(&[("data-legend", layout.to_string())], |canvas| {
            let top = row.top;
            let mut x = row.left;
            for entry in entries {
                let label = Font::LABEL.fit(&entry.label, (row.width() - SIGN).min(560.0));
                let width = SIGN + Font::LABEL.width(&label);
                if x + width > row.right && x > row.left {
                    row = canvas.take(ROW);
                    x = row.left;
                }
                let place = format!("[{},{},{width}]", x - row.left, row.top - top);
                let middle = row.top + ROW / 2.0;
                canvas.annotated(&[("data-entry", place)], |canvas| {
                    canvas.group(entry.policy, "", |canvas| {
                        canvas.sign(&entry.sign, (x, middle));
                        canvas.text(&label, (x + SIGN, middle), Font::LABEL);
                    });
                });
                x += width + GAP;
            }
        });
        self.take(6.0);
    }

    fn sign(&mut self, sign: &Sign, (left, y): Coord) {
        let right = left + 18.0;
        let block = Area {
            left,
            top: y - 6.0,
            right,
            bottom: y + 6.0,
        };
        match sign {
            Sign::Block(colour) => self.block(block, *colour),
            Sign::Line(colour) => self.line(&[(left, y), (right, y)], *colour, 2.5),
            Sign::Hairline(colour) => self.line(&[(left, y), (right, y)], *colour, 0.75),
            Sign::Dashes => self.dashes(&[(left, y), (right, y)], INK),
            Sign::Ring => self.ring((left + 9.0, y), INK),
            Sign::Stripes(policies) => {
                let count = policies.len().min(MOST_STRIPES);
                for (index, policy) in policies[..count].iter().enumerate() {
                    let left = left + block.width() * index as f64 / count as f64;
                    self.group(*policy, "", |canvas| {
                        canvas.block(Area { left, ..block }, colour(*policy))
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
