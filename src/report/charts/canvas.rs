//! A figure that is laid out from the top down, and drawn with plotters.

use std::fmt::Write;
use std::sync::Once;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use unicode_width::UnicodeWidthChar;

use super::chart::Chart;
use crate::report::figures::plain;

pub const WIDTH: f64 = 900.0;
pub const MARGIN: f64 = 20.0;
pub const INK: RGBColor = RGBColor(0x1f, 0x29, 0x33);
pub const MUTED: RGBColor = RGBColor(0x59, 0x63, 0x6e);
pub const RULE: RGBColor = RGBColor(0xe4, 0xe7, 0xeb);
/// plotters rounds to whole pixels, so everything is drawn this much larger and scaled down.
const FINE: f64 = 8.0;
/// plotters divides a font's size by this when it writes SVG.
const FONT_CORRECTION: f64 = 1.24;
const FONT: &str = "DejaVu Sans, Verdana, sans-serif";

/// Okabe and Ito's colour-blind safe palette, then colours from Paul Tol's.
const PALETTE: [u32; 12] = [
    0x0072b2, 0xe69f00, 0x009e73, 0xd55e00, 0xcc79a7, 0x56b4e9, 0x332288, 0x999933, 0x882255,
    0x44aa99, 0xaa4499, 0x663300,
];

/// The colour of the policy at this place in `compare`. What was observed is drawn in ink.
pub fn colour(policy: Option<usize>) -> RGBColor {
    policy.map_or(INK, |policy| {
        let [_, red, green, blue] = PALETTE[policy % PALETTE.len()].to_be_bytes();
        RGBColor(red, green, blue)
    })
}

pub fn hex(policy: usize) -> String {
    format!("#{:06x}", PALETTE[policy % PALETTE.len()])
}

pub type Spot = (f64, f64);

#[derive(Clone, Copy, Debug)]
pub struct Area {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Area {
    pub fn width(self) -> f64 {
        self.right - self.left
    }

    pub fn height(self) -> f64 {
        self.bottom - self.top
    }

    pub fn columns(self, count: usize) -> Vec<Self> {
        const GAP: f64 = 14.0;
        let step = (self.width() + GAP) / count as f64;
        (0..count)
            .map(|index| self.left + step * index as f64)
            .map(|left| Self {
                left,
                right: left + step - GAP,
                ..self
            })
            .collect()
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.left < other.right
            && other.left < self.right
            && self.top < other.bottom
            && other.top < self.bottom
    }
}

#[derive(Clone, Copy)]
pub struct Type {
    pub size: f64,
    pub colour: RGBColor,
    pub anchor: HPos,
    pub bold: bool,
    pub upright: bool,
}

impl Type {
    pub const LABEL: Self = Self {
        size: 12.0,
        colour: INK,
        anchor: HPos::Left,
        bold: false,
        upright: false,
    };
    pub const SMALL: Self = Self {
        size: 11.0,
        colour: MUTED,
        ..Self::LABEL
    };
    pub const STRONG: Self = Self {
        bold: true,
        ..Self::LABEL
    };

    pub fn centred(self) -> Self {
        Self {
            anchor: HPos::Center,
            ..self
        }
    }

    pub fn ending(self) -> Self {
        Self {
            anchor: HPos::Right,
            ..self
        }
    }

    fn font(self) -> FontDesc<'static> {
        static REGISTER: Once = Once::new();
        REGISTER.call_once(|| {
            for (style, font) in [
                (FontStyle::Normal, dejavu::sans::regular()),
                (FontStyle::Bold, dejavu::sans::bold()),
            ] {
                assert!(
                    plotters::style::register_font(FONT, style, font).is_ok(),
                    "the font is compiled in"
                );
            }
        });
        FontDesc::new(
            FONT.into(),
            self.size * FINE * FONT_CORRECTION,
            if self.bold {
                FontStyle::Bold
            } else {
                FontStyle::Normal
            },
        )
    }

    pub fn width(self, text: &str) -> f64 {
        // The font has no wide characters, and a viewer's fallback draws them wider than it reckons.
        let wide = text.chars().filter(|c| c.width() == Some(2)).count() as f64;
        self.font()
            .box_size(text)
            .map_or(0.0, |(width, _)| f64::from(width) / FINE)
            * 0.96
            + wide * 0.6 * self.size
    }

    /// `text`, with its middle left out if it is wider than `room`. Long names tend to differ at an end.
    pub fn fit(self, text: &str, room: f64) -> String {
        let chars: Vec<char> = plain(text).chars().collect();
        let shortened = |kept: usize| match kept == chars.len() {
            true => chars.iter().collect::<String>(),
            false => chars[..kept.div_ceil(2)]
                .iter()
                .chain(&['…'])
                .chain(&chars[chars.len() - kept / 2..])
                .collect(),
        };
        (0..=chars.len().min(200))
            .rev()
            .map(shortened)
            .find(|text| self.width(text) <= room)
            .unwrap_or_default()
    }
}

/// A legend's sign for one thing.
#[derive(Clone, Copy)]
pub enum Key {
    Block(RGBAColor),
    Line(RGBColor),
    Dashes,
}

pub struct Canvas {
    name: &'static str,
    title: String,
    body: String,
    /// Where the next thing goes.
    cursor: f64,
    curves: Vec<Vec<Spot>>,
}

fn fine((x, y): Spot) -> (i32, i32) {
    ((x * FINE).round() as i32, (y * FINE).round() as i32)
}

fn escaped(text: &str) -> String {
    maud::html!((plain(text))).into_string()
}

impl Canvas {
    pub fn new(name: &'static str, title: &str, subtitle: &str) -> Self {
        let mut canvas = Self {
            name,
            title: title.to_owned(),
            body: String::new(),
            cursor: 14.0,
            curves: Vec::new(),
        };
        canvas.line_of_text(
            title,
            Type {
                size: 16.0,
                ..Type::STRONG
            },
            24.0,
        );
        for line in textwrap::wrap(subtitle, 130) {
            canvas.line_of_text(
                &line,
                Type {
                    colour: MUTED,
                    ..Type::LABEL
                },
                18.0,
            );
        }
        canvas.cursor += 6.0;
        canvas
    }

    fn line_of_text(&mut self, text: &str, style: Type, height: f64) {
        let area = self.take(height);
        self.text(
            &style.fit(text, area.width()),
            (area.left, area.top + height / 2.0),
            style,
        );
    }

    /// The next strip of the figure.
    pub fn take(&mut self, height: f64) -> Area {
        self.cursor += height;
        Area {
            left: MARGIN,
            top: self.cursor - height,
            right: WIDTH - MARGIN,
            bottom: self.cursor,
        }
    }

    /// Room for `count` panels, `across` to a row.
    pub fn take_grid(&mut self, count: usize, across: usize, height: f64) -> Vec<Area> {
        (0..count.div_ceil(across))
            .flat_map(|_| self.take(height).columns(across))
            .take(count)
            .collect()
    }

    pub fn legend<S: AsRef<str>>(&mut self, items: impl IntoIterator<Item = (Key, S)>) {
        let mut row = self.take(20.0);
        let mut x = MARGIN;
        for (key, label) in items {
            let label = Type::LABEL.fit(label.as_ref(), 390.0);
            let width = 24.0 + Type::LABEL.width(&label);
            if x + width > row.right {
                (row, x) = (self.take(20.0), MARGIN);
            }
            let y = row.top + 10.0;
            match key {
                Key::Block(colour) => self.block(
                    Area {
                        left: x + 5.0,
                        top: y - 6.0,
                        right: x + 18.0,
                        bottom: y + 6.0,
                    },
                    colour,
                ),
                Key::Line(colour) => self.line(&[(x, y), (x + 18.0, y)], colour, 2.5),
                Key::Dashes => self.dashes(&[(x, y), (x + 18.0, y)], INK),
            }
            self.text(&label, (x + 24.0, y), Type::LABEL);
            x += width + 18.0;
        }
        self.cursor += 6.0;
    }

    /// What `draw` adds is switched with `policy` in the HTML report, and shows `tip` on hover.
    pub fn group(&mut self, policy: Option<usize>, tip: &str, draw: impl FnOnce(&mut Self)) {
        self.body += &policy.map_or("<g>".into(), |policy| {
            format!("<g data-policy=\"{policy}\">")
        });
        if !tip.is_empty() {
            write!(self.body, "<title>{}</title>", escaped(tip)).expect("a string takes any text");
        }
        draw(self);
        self.body += "</g>\n";
    }

    /// plotters cannot group shapes, so each is drawn by itself and spliced in.
    fn draw<E: std::fmt::Debug>(
        &mut self,
        draw: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> Result<(), E>,
    ) {
        let mut svg = String::new();
        draw(&SVGBackend::with_string(&mut svg, (1 << 20, 1 << 20)).into_drawing_area())
            .expect("drawing to a string cannot fail");
        let shape = svg
            .split_once('>')
            .map_or("", |(_, rest)| rest.trim().trim_end_matches("</svg>"));
        let end = shape.find('>').unwrap_or(0);
        self.body += &shape[..end]
            .replace(" opacity=\"1\"", "")
            .replace(" stroke=\"none\" stroke-width=\"1\"", "")
            .replace(" stroke=\"none\"", "");
        self.body += &shape[end..].replace('\n', "");
        self.body.push('\n');
    }

    pub fn text(&mut self, text: &str, (x, y): Spot, style: Type) {
        let font = style.font().transform(if style.upright {
            FontTransform::Rotate270
        } else {
            FontTransform::None
        });
        let style = font
            .color(&style.colour)
            .pos(Pos::new(style.anchor, VPos::Center));
        self.draw(|area| area.draw(&Text::new(plain(text), fine((x, y + 1.0)), style)));
    }

    pub fn line(&mut self, spots: &[Spot], colour: impl Color, width: f64) {
        let mut spots: Vec<_> = spots.iter().copied().map(fine).collect();
        spots.dedup();
        self.draw(|area| {
            area.draw(&PathElement::new(
                spots,
                colour.stroke_width((width * FINE) as u32),
            ))
        });
    }

    /// A line of data. Where it would hide earlier ones, it leaves gaps so that each colour shows.
    pub fn curve(&mut self, spots: Vec<Spot>, colour: RGBColor) {
        const PERIOD: f64 = 24.0;
        let is_near = |(a, b): (&Spot, &Spot)| (a.0 - b.0).abs() + (a.1 - b.1).abs() < 2.0;
        let is_hidden = |other: &&Vec<Spot>| {
            other.len() == spots.len() && other.iter().zip(&spots).all(is_near)
        };
        match self.curves.iter().filter(is_hidden).count() {
            0 => self.line(&spots, colour, 2.0),
            hidden => {
                let dash = (PERIOD / (hidden + 1) as f64).round();
                self.broken_line(&spots, colour, 2.0, [dash, PERIOD - dash]);
            }
        }
        self.curves.push(spots);
    }

    pub fn dashes(&mut self, spots: &[Spot], colour: RGBColor) {
        self.broken_line(spots, colour, 1.25, [5.0, 3.0]);
    }

    fn broken_line(&mut self, spots: &[Spot], colour: RGBColor, width: f64, [dash, gap]: [f64; 2]) {
        write!(
            self.body,
            "<g stroke-dasharray=\"{} {}\">",
            dash * FINE,
            gap * FINE
        )
        .expect("a string takes any text");
        self.line(spots, colour, width);
        self.body += "</g>";
    }

    pub fn shape(&mut self, spots: &[Spot], colour: RGBAColor) {
        let spots: Vec<_> = spots.iter().copied().map(fine).collect();
        self.draw(|area| area.draw(&Polygon::new(spots, colour.filled())));
    }

    pub fn block(&mut self, block: Area, colour: impl Color) {
        let corners = [(block.left, block.top), (block.right, block.bottom)].map(fine);
        self.draw(|area| area.draw(&Rectangle::new(corners, colour.filled())));
    }

    pub fn dot(&mut self, spot: Spot, radius: f64, colour: impl Color) {
        self.draw(|area| {
            area.draw(&Circle::new(
                fine(spot),
                (radius * FINE) as u32,
                colour.filled(),
            ))
        });
    }

    pub fn finish(mut self, footer: &str) -> Chart {
        self.cursor += 4.0;
        self.line_of_text(
            footer,
            Type {
                size: 10.0,
                ..Type::SMALL
            },
            18.0,
        );
        let height = (self.cursor + 8.0).ceil();
        let (fine_width, fine_height) = fine((WIDTH, height));
        let svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" viewBox=\"0 0 {fine_width} {fine_height}\" \
             role=\"img\" aria-label=\"{}\" stroke-linejoin=\"round\">\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{}</svg>\n",
            escaped(&self.title),
            self.body
        );
        Chart {
            name: self.name,
            title: self.title,
            svg,
        }
    }
}
