//! A figure that is laid out from the top down, and drawn with plotters.
//!
//! For the HTML report, groups also carry `data-` attributes. `page_assets/redraw.js` says what they mean.

use std::cell::RefCell;
use std::rc::Rc;

use plotters::coord::Shift;
use plotters::element::{Drawable, PointCollection};
use plotters::prelude::*;
use plotters::style::text_anchor::{Pos, VPos};

use super::area::{Area, Coord};
use super::chart::Chart;
use super::colours::{MUTED, PAPER, Pen};
use super::font::{FAMILY, Font};
use super::style::{Style, Title};
use super::svg::{SvgBackend, escaped};

/// plotters rounds to whole pixels, so everything is drawn this much larger and scaled down.
const FINE: f64 = 8.0;
const MOST_TITLE_LINES: usize = 3;

pub struct Canvas<'a> {
    pub style: &'a Style,
    name: &'static str,
    title: String,
    backend: Rc<RefCell<SvgBackend>>,
    drawing_area: DrawingArea<SvgBackend, Shift>,
    /// Where the next thing goes.
    cursor: f64,
    plots_height: f64,
    panels: usize,
    curves: Vec<Vec<Coord>>,
}

fn fine((x, y): Coord) -> (i32, i32) {
    ((x * FINE).round() as i32, (y * FINE).round() as i32)
}

impl<'a> Canvas<'a> {
    pub fn new(style: &'a Style, name: &'static str, title: &str, subtitle: &str) -> Self {
        let title = match &style.title {
            Title::Usual => title.to_owned(),
            Title::Instead(own) => own.clone(),
            Title::Before(own) => format!("{own}: {title}"),
        };
        let backend = Rc::new(RefCell::new(SvgBackend {
            elements: String::new(),
            theme: style.theme,
        }));
        let mut canvas = Self {
            style,
            name,
            title: title.clone(),
            drawing_area: DrawingArea::from(&backend),
            backend,
            cursor: 14.0,
            plots_height: 0.0,
            panels: 0,
            curves: Vec::new(),
        };
        let heading = Font {
            size: 17.0,
            ..Font::STRONG
        };
        canvas.lines(
            &heading.wrap_within(&title, canvas.room(), MOST_TITLE_LINES),
            heading,
        );
        canvas.paragraph(
            subtitle,
            Font {
                colour: MUTED,
                ..Font::LABEL
            },
        );
        canvas.cursor += 6.0;
        canvas
    }

    fn margin(&self) -> f64 {
        if self.style.is_narrow() { 6.0 } else { 20.0 }
    }

    /// The width between the margins.
    pub fn room(&self) -> f64 {
        self.style.width - 2.0 * self.margin()
    }

    pub fn paragraph(&mut self, text: &str, font: Font) {
        self.lines(&font.wrap(text, self.room()), font);
    }

    pub fn lines(&mut self, lines: &[String], font: Font) {
        let height = (font.size * 1.42).round();
        for line in lines {
            let area = self.take(height);
            self.text(line, (area.left, area.top + height / 2.0), font);
        }
    }

    /// The next strip of the figure.
    pub fn take(&mut self, height: f64) -> Area {
        self.cursor += height;
        Area {
            left: self.margin(),
            top: self.cursor - height,
            right: self.style.width - self.margin(),
            bottom: self.cursor,
        }
    }

    /// The same for a plot, whose height follows that of the whole chart.
    pub fn take_plot(&mut self, height: f64) -> Area {
        let stretched = height * self.style.stretch;
        self.plots_height += stretched;
        self.take(stretched)
    }

    /// Room for `count` plots, `across` to a row.
    pub fn take_grid(&mut self, count: usize, across: usize, height: f64) -> Vec<Area> {
        (0..count.div_ceil(across))
            .flat_map(|_| self.take_plot(height).columns(across))
            .take(count)
            .collect()
    }

    /// A grid with a cell for each of these `policies`. The HTML report closes the gap when one is hidden.
    pub fn cells(
        &mut self,
        policies: &[Option<usize>],
        across: usize,
        height: f64,
        mut draw: impl FnMut(&mut Self, usize, Area),
    ) {
        let areas = self.take_grid(policies.len(), across, height);
        let layout = serde_json::json!({
            "across": across,
            "width": (self.room() + Area::GAP) / across as f64,
            "height": height * self.style.stretch,
        });
        self.annotated(&[("data-cells", layout.to_string())], |canvas| {
            for (index, (policy, area)) in policies.iter().zip(areas).enumerate() {
                canvas.group(*policy, "", |canvas| draw(canvas, index, area));
            }
        });
    }

    /// What `draw` adds is hidden with `policy` in the HTML report, and shows `tip` on hover.
    pub fn group(&mut self, policy: Option<usize>, tip: &str, draw: impl FnOnce(&mut Self)) {
        let owner = policy.map(|policy| ("data-policy", policy.to_string()));
        self.backend.borrow_mut().open_group(owner.as_slice(), tip);
        draw(self);
        self.backend.borrow_mut().close_group();
    }

    /// In the HTML report, what `draw` adds is in a group with these `attributes`.
    pub fn annotated(&mut self, attributes: &[(&str, String)], draw: impl FnOnce(&mut Self)) {
        if self.style.is_interactive {
            self.backend.borrow_mut().open_group(attributes, "");
        }
        draw(self);
        if self.style.is_interactive {
            self.backend.borrow_mut().close_group();
        }
    }

    /// Lines of text, one below another, whose middle is at `y`.
    pub fn stacked(&mut self, lines: &[String], (x, y): Coord, font: Font) {
        for (index, line) in lines.iter().enumerate() {
            let offset = index as f64 - (lines.len() - 1) as f64 / 2.0;
            self.text(line, (x, y + offset * font.line_height()), font);
        }
    }

    /// In print, the HTML report may begin a new page at this height.
    pub fn allow_page_break(&mut self, y: f64) {
        self.annotated(&[("data-break", y.to_string())], |_| {});
    }

    /// A number that no other panel of this figure has.
    pub fn next_panel(&mut self) -> usize {
        self.panels += 1;
        self.panels
    }

    fn draw<E>(&mut self, element: &E)
    where
        E: Drawable<SvgBackend>,
        for<'e> &'e E: PointCollection<'e, (i32, i32)>,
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

    /// A line of data. Where it would hide earlier ones, it leaves gaps so that each colour shows, unless dashes mean something else.
    pub fn curve(&mut self, coords: Vec<Coord>, Pen { colour, dashes }: Pen) {
        const PERIOD: f64 = 24.0;
        if let Some(pattern) = dashes {
            return self.broken_line(&coords, colour, 2.0, pattern);
        }
        let is_near = |(a, b): (&Coord, &Coord)| (a.0 - b.0).abs() + (a.1 - b.1).abs() < 2.0;
        let is_hidden = |other: &&Vec<Coord>| {
            other.len() == coords.len() && other.iter().zip(&coords).all(is_near)
        };
        match self.curves.iter().filter(is_hidden).count() {
            0 => self.line(&coords, colour, 2.0),
            hidden => {
                let dash = (PERIOD / (hidden + 1) as f64).round();
                self.broken_line(&coords, colour, 2.0, &[dash, PERIOD - dash]);
            }
        }
        self.curves.push(coords);
    }

    pub fn dashes(&mut self, coords: &[Coord], colour: RGBColor) {
        self.broken_line(coords, colour, 1.25, &[5.0, 3.0]);
    }

    /// `lengths` are those of a dash and a gap in turn. With none, the line is solid.
    pub fn broken_line(&mut self, coords: &[Coord], colour: RGBColor, width: f64, lengths: &[f64]) {
        if lengths.is_empty() {
            return self.line(coords, colour, width);
        }
        let pattern =
            Vec::from_iter(lengths.iter().map(|length| (length * FINE).to_string())).join(" ");
        self.backend
            .borrow_mut()
            .open_group(&[("stroke-dasharray", pattern)], "");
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
        self.lines(
            &Font::SMALL.wrap_within(footer, self.room(), 3),
            Font::SMALL,
        );
        let zoom = self.style.zoom;
        let width = (self.style.width * zoom).round();
        let height = ((self.cursor + 8.0) * zoom).round();
        let (fine_width, fine_height) = fine((width / zoom, height / zoom));
        let svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {fine_width} {fine_height}\" \
             data-generator=\"retrystorm\" role=\"img\" aria-label=\"{}\" stroke-linejoin=\"round\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"{}\"/>\n{}</svg>\n",
            escaped(&self.title),
            self.style.theme.hex(PAPER),
            self.backend.borrow().elements
        );
        Chart {
            name: self.name,
            title: self.title,
            svg,
            height: (self.cursor + 8.0) * zoom,
            plots_height: self.plots_height * zoom,
        }
    }
}
