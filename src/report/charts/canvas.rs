//! A figure that is laid out from the top down, and drawn with plotters.

use std::cell::RefCell;
use std::rc::Rc;

use plotters::coord::Shift;
use plotters::element::{Drawable, PointCollection};
use plotters::prelude::*;
use plotters::style::text_anchor::{Pos, VPos};

use super::area::{Area, Coord};
use super::chart::Chart;
use super::colours::{INK, MUTED};
use super::font::{FAMILY, Font};
use super::svg::{SvgBackend, escaped};

pub const WIDTH: f64 = 900.0;
pub const MARGIN: f64 = 20.0;
/// plotters rounds to whole pixels, so everything is drawn this much larger and scaled down.
const FINE: f64 = 8.0;
/// A legend's sign for one thing.
#[derive(Clone, Copy)]
pub enum LegendKey {
    Block(RGBAColor),
    Line(RGBColor),
    Dashes,
}

pub struct Canvas {
    name: &'static str,
    title: String,
    backend: Rc<RefCell<SvgBackend>>,
    drawing_area: DrawingArea<SvgBackend, Shift>,
    /// Where the next thing goes.
    cursor: f64,
    curves: Vec<Vec<Coord>>,
}

fn fine((x, y): Coord) -> (i32, i32) {
    ((x * FINE).round() as i32, (y * FINE).round() as i32)
}

impl Canvas {
    pub fn new(name: &'static str, title: &str, subtitle: &str) -> Self {
        let backend = Rc::new(RefCell::new(SvgBackend::default()));
        let mut canvas = Self {
            name,
            title: title.to_owned(),
            drawing_area: DrawingArea::from(&backend),
            backend,
            cursor: 14.0,
            curves: Vec::new(),
        };
        canvas.line_of_text(
            title,
            Font {
                size: 16.0,
                ..Font::STRONG
            },
            24.0,
        );
        for line in textwrap::wrap(subtitle, 130) {
            canvas.line_of_text(
                &line,
                Font {
                    colour: MUTED,
                    ..Font::LABEL
                },
                18.0,
            );
        }
        canvas.cursor += 6.0;
        canvas
    }

    fn line_of_text(&mut self, text: &str, style: Font, height: f64) {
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

    pub fn legend<S: AsRef<str>>(&mut self, items: impl IntoIterator<Item = (LegendKey, S)>) {
        let mut row = self.take(20.0);
        let mut x = MARGIN;
        for (key, label) in items {
            let label = Font::LABEL.fit(label.as_ref(), 390.0);
            let width = 24.0 + Font::LABEL.width(&label);
            if x + width > row.right {
                row = self.take(20.0);
                x = MARGIN;
            }
            let y = row.top + 10.0;
            match key {
                LegendKey::Block(colour) => self.block(
                    Area {
                        left: x + 5.0,
                        top: y - 6.0,
                        right: x + 18.0,
                        bottom: y + 6.0,
                    },
                    colour,
                ),
                LegendKey::Line(colour) => self.line(&[(x, y), (x + 18.0, y)], colour, 2.5),
                LegendKey::Dashes => self.dashes(&[(x, y), (x + 18.0, y)], INK),
            }
            self.text(&label, (x + 24.0, y), Font::LABEL);
            x += width + 18.0;
        }
        self.cursor += 6.0;
    }

    /// What `draw` adds is switched with `policy` in the HTML report, and shows `tip` on hover.
    pub fn group(&mut self, policy: Option<usize>, tip: &str, draw: impl FnOnce(&mut Self)) {
        self.backend.borrow_mut().open_group(policy, tip);
        draw(self);
        self.backend.borrow_mut().close_group();
    }

    fn draw<E>(&mut self, element: &E)
    where
        E: Drawable<SvgBackend>,
        for<'a> &'a E: PointCollection<'a, (i32, i32)>,
    {
        self.drawing_area
            .draw(element)
            .expect("drawing to a string cannot fail");
    }

    pub fn text(&mut self, text: &str, (x, y): Coord, font: Font) {
        let weight = if font.is_bold {
            FontStyle::Bold
        } else {
            FontStyle::Normal
        };
        let rotation = if font.is_rotated {
            FontTransform::Rotate270
        } else {
            FontTransform::None
        };
        let style = FontDesc::new(FAMILY.into(), font.size * FINE, weight)
            .transform(rotation)
            .color(&font.colour)
            .pos(Pos::new(font.anchor, VPos::Center));
        self.draw(&Text::new(text.to_owned(), fine((x, y + 1.0)), style));
    }

    pub fn line(&mut self, coords: &[Coord], colour: impl Color, width: f64) {
        let mut coords: Vec<_> = coords.iter().copied().map(fine).collect();
        coords.dedup();
        let style = colour.stroke_width((width * FINE) as u32);
        self.draw(&PathElement::new(coords, style));
    }

    /// A line of data. Where it would hide earlier ones, it leaves gaps so that each colour shows.
    pub fn curve(&mut self, coords: Vec<Coord>, colour: RGBColor) {
        const PERIOD: f64 = 24.0;
        let is_near = |(a, b): (&Coord, &Coord)| (a.0 - b.0).abs() + (a.1 - b.1).abs() < 2.0;
        let is_hidden = |other: &&Vec<Coord>| {
            other.len() == coords.len() && other.iter().zip(&coords).all(is_near)
        };
        match self.curves.iter().filter(is_hidden).count() {
            0 => self.line(&coords, colour, 2.0),
            hidden => {
                let dash = (PERIOD / (hidden + 1) as f64).round();
                self.broken_line(&coords, colour, 2.0, [dash, PERIOD - dash]);
            }
        }
        self.curves.push(coords);
    }

    pub fn dashes(&mut self, coords: &[Coord], colour: RGBColor) {
        self.broken_line(coords, colour, 1.25, [5.0, 3.0]);
    }

    fn broken_line(
        &mut self,
        coords: &[Coord],
        colour: RGBColor,
        width: f64,
        [dash, gap]: [f64; 2],
    ) {
        self.backend
            .borrow_mut()
            .open_dashed_group(dash * FINE, gap * FINE);
        self.line(coords, colour, width);
        self.backend.borrow_mut().close_group();
    }

    pub fn shape(&mut self, coords: &[Coord], colour: RGBAColor) {
        let coords: Vec<_> = coords.iter().copied().map(fine).collect();
        self.draw(&Polygon::new(coords, colour.filled()));
    }

    pub fn block(&mut self, block: Area, colour: impl Color) {
        let corners = [(block.left, block.top), (block.right, block.bottom)].map(fine);
        self.draw(&Rectangle::new(corners, colour.filled()));
    }

    pub fn dot(&mut self, coord: Coord, radius: f64, colour: impl Color) {
        let radius = (radius * FINE) as u32;
        self.draw(&Circle::new(fine(coord), radius, colour.filled()));
    }

    pub fn finish(mut self, footer: &str) -> Chart {
        self.cursor += 4.0;
        self.line_of_text(
            footer,
            Font {
                size: 10.0,
                ..Font::SMALL
            },
            18.0,
        );
        let height = (self.cursor + 8.0).ceil();
        let (fine_width, fine_height) = fine((WIDTH, height));
        let svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" viewBox=\"0 0 {fine_width} {fine_height}\" \
             role=\"img\" aria-label=\"{}\" stroke-linejoin=\"round\">\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{}</svg>\n",
            escaped(&self.title),
            self.backend.borrow().elements
        );
        Chart {
            name: self.name,
            title: self.title,
            svg,
        }
    }
}
