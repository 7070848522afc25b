//! How a chart's text looks, and how much room it takes.

use std::sync::LazyLock;

use ab_glyph::{Font as _, FontRef, ScaleFont};
use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;
use unicode_width::UnicodeWidthChar;

use super::colours::{INK, MUTED};
use crate::report::figures::plain;

pub const FAMILY: &str = "DejaVu Sans, Verdana, sans-serif";
/// ab_glyph sizes a font by the height of a line, and SVG by the em. The ratio is 1.164 for this
/// font; a little more leaves room for a viewer that lacks it.
const LINE_HEIGHT_PER_EM: f64 = 1.19;
/// No label has room for more characters than this.
const LONGEST_LABEL: usize = 200;

// Text is measured here because plotters measures it in a page's DOM when built for WebAssembly.
static REGULAR: LazyLock<FontRef> = LazyLock::new(|| parse(dejavu::sans::regular()));
static BOLD: LazyLock<FontRef> = LazyLock::new(|| parse(dejavu::sans::bold()));

fn parse(font: &[u8]) -> FontRef<'_> {
    FontRef::try_from_slice(font).expect("the font is compiled in")
}

#[derive(Clone, Copy)]
pub struct Font {
    pub size: f64,
    pub colour: RGBColor,
    pub anchor: HPos,
    pub is_bold: bool,
    /// Whether the text reads from the bottom up.
    pub is_rotated: bool,
}

impl Font {
    pub const LABEL: Self = Self {
        size: 13.0,
        colour: INK,
        anchor: HPos::Left,
        is_bold: false,
        is_rotated: false,
    };
    /// Nothing is smaller: a page prints this at just over 7 points.
    pub const SMALL: Self = Self {
        size: 12.0,
        colour: MUTED,
        ..Self::LABEL
    };
    pub const STRONG: Self = Self {
        is_bold: true,
        ..Self::LABEL
    };

    pub fn centred(self) -> Self {
        Self {
            anchor: HPos::Center,
            ..self
        }
    }

    pub fn right_aligned(self) -> Self {
        Self {
            anchor: HPos::Right,
            ..self
        }
    }

    pub fn width(self, text: &str) -> f64 {
        let face = if self.is_bold { &*BOLD } else { &*REGULAR };
        let face = face.as_scaled((self.size * LINE_HEIGHT_PER_EM) as f32);
        let mut width = 0.0;
        let mut previous = None;
        for character in text.chars() {
            let glyph = face.glyph_id(character);
            width += f64::from(face.h_advance(glyph));
            if let Some(previous) = previous {
                width += f64::from(face.kern(previous, glyph));
            }
            // The font has no wide characters, and a viewer draws them wider than its placeholder.
            if character.width() == Some(2) {
                width += 0.6 * self.size;
            }
            previous = Some(glyph);
        }
        width
    }

    /// From one line of a label to the next.
    pub fn line_height(self) -> f64 {
        self.size + 2.0
    }

    /// `text` in lines that fit `room`. It breaks between words, and a longer word after a hyphen or the like.
    pub fn wrap(self, text: &str, room: f64) -> Vec<String> {
        let fits = |text: &str| self.width(text) <= room + 1e-6;
        let mut lines: Vec<String> = Vec::new();
        for word in plain(text).split_whitespace() {
            let parts: Vec<&str> = if fits(word) {
                vec![word]
            } else {
                word.split_inclusive(['-', '_', '.', '/']).collect()
            };
            for (index, part) in parts.into_iter().enumerate() {
                let space = if index == 0 { " " } else { "" };
                match lines.last_mut() {
                    Some(line) if fits(&format!("{line}{space}{part}")) => {
                        *line += &format!("{space}{part}")
                    }
                    _ => lines.push(self.fit(part, room)),
                }
            }
        }
        lines
    }

    /// The same in at most this many lines. The last ends in an ellipsis if there is more.
    pub fn wrap_within(self, text: &str, room: f64, most: usize) -> Vec<String> {
        let start: String = text.chars().take(most * LONGEST_LABEL).collect();
        let mut lines = self.wrap(&start, room);
        if lines.len() > most {
            lines.truncate(most);
            let last = &mut lines[most - 1];
            while self.width(&format!("{last}…")) > room && last.pop().is_some() {}
            last.push('…');
        }
        lines
    }

    /// `text`, with its middle left out if it is wider than `room`. Long names tend to differ at
    /// an end.
    pub fn fit(self, text: &str, room: f64) -> String {
        let characters: Vec<char> = plain(text).chars().collect();
        let shortened = |kept: usize| {
            if kept == characters.len() {
                return String::from_iter(&characters);
            }
            let start = String::from_iter(&characters[..kept.div_ceil(2)]);
            let end = String::from_iter(&characters[characters.len() - kept / 2..]);
            format!("{start}…{end}")
        };
        (0..=characters.len().min(LONGEST_LABEL))
            .rev()
            .map(shortened)
            // A column is sized to its widest label, which must then fit despite rounding.
            .find(|text| self.width(text) <= room + 1e-6)
            .unwrap_or_default()
    }
}
