//! A plotting area between two axes, and what is drawn in it. Everything is given in the axes' own values.

use plotters::prelude::*;
use serde_json::json;

use super::area::{Area, Coord};
use super::axis::Axis;
use super::canvas::Canvas;
use super::colours::{INK, MUTED, Pen, RULE};
use super::font::Font;
use super::name_layout::NameLayout;

/// Values that lie at the two ends of any axis.
pub const START: f64 = f64::NEG_INFINITY;
pub const END: f64 = f64::INFINITY;
/// The room that a horizontal axis takes, with its label and without.
pub const X_AXIS: f64 = 46.0;
const X_TICKS: f64 = 24.0;

pub struct Panel {
    pub plot: Area,
    pub x: Axis,
    pub y: Axis,
    number: usize,
}

/// What stands above a panel.
pub struct Heading<'a> {
    /// The colour of the square before the title, if it has one.
    pub swatch: Option<RGBColor>,
    pub title: &'a str,
    pub note: &'a str,
}

impl Heading<'_> {
    /// Draws it at the top of `area`, and returns the rest.
    pub fn draw(&self, canvas: &mut Canvas, area: Area) -> Area {
        const LINE: f64 = 18.0;
        let middle = area.top + 12.0;
        let mut left = area.left;
        if let Some(colour) = self.swatch {
            canvas.block(Area::around((left + 5.0, middle), 5.0, 5.0), colour);
            left += 16.0;
        }
        let room = area.right - 8.0 - left;
        canvas.allow_page_break(area.top);
        let lines = Font::STRONG.wrap_within(self.title, room, 2);
        let mut top = middle - LINE / 2.0;
        for line in &lines {
            canvas.text(line, (left, top + LINE / 2.0), Font::STRONG);
            top += LINE;
        }
        if Font::STRONG.width(self.title) + 16.0 + Font::SMALL.width(self.note) <= room {
            canvas.text(
                self.note,
                (area.right - 8.0, middle),
                Font::SMALL.right_aligned(),
            );
        } else {
            for line in Font::SMALL.wrap_within(self.note, room, 2) {
                canvas.text(&line, (left, top + LINE / 2.0), Font::SMALL);
                top += LINE - 2.0;
            }
        }
        Area { top, ..area }
    }
}

impl Panel {
    /// Draws both axes within `area`.
    pub fn new(canvas: &mut Canvas, area: Area, x: &Axis, y: &Axis) -> Self {
        let panel = Self::above_another(
            canvas,
            Area {
                bottom: area.bottom - X_AXIS + X_TICKS,
                ..area
            },
            x,
            y,
        );
        panel.label_x(canvas);
        panel
    }

    /// The same, but the label of its horizontal axis is left to the panel below.
    pub fn above_another(canvas: &mut Canvas, area: Area, x: &Axis, y: &Axis) -> Self {
        let names = y.names().iter().map(|name| Font::SMALL.width(name));
        let gutter = names
            .fold(0.0, f64::max)
            .clamp(38.0, (area.width() * 0.35).max(38.0));
        let (left, right) = (area.left + gutter + 24.0, area.right - 8.0);
        let for_names = NameLayout::of(x, right - left).map_or(0.0, |names| names.extra_height());
        let plot = Area {
            left,
            top: area.top + 8.0,
            right,
            bottom: (area.bottom - X_TICKS - for_names).max(area.top + 9.0),
        };
        let panel = Self::bare(canvas, plot, x, y);
        panel.draw_y(canvas, area.left + 6.0, gutter);
        panel.draw_x(canvas);
        panel
    }

    /// With no axis drawn, and exactly `plot` to draw in.
    pub fn bare(canvas: &mut Canvas, plot: Area, x: &Axis, y: &Axis) -> Self {
        let panel = Self {
            plot,
            x: x.styled(canvas.style.log_axis),
            y: y.styled(canvas.style.log_axis),
            number: canvas.next_panel(),
        };
        let description = json!({
            "number": panel.number,
            "plot": { "left": plot.left, "top": plot.top, "right": plot.right, "bottom": plot.bottom },
            "x": panel.x.to_json(),
            "y": panel.y.to_json(),
        });
        canvas.annotated(&[("data-panel", description.to_string())], |_| {});
        panel
    }

    fn part(&self, canvas: &mut Canvas, name: &str, draw: impl FnOnce(&mut Canvas)) {
        canvas.annotated(
            &[
                ("data-in", self.number.to_string()),
                ("data-part", name.into()),
            ],
            draw,
        );
    }

    fn draw_y(&self, canvas: &mut Canvas, label_at: f64, gutter: f64) {
        let plot = self.plot;
        self.part(canvas, "y-ticks", |canvas| {
            let mut last = f64::INFINITY;
            for (value, label) in self.y.ticks((plot.height() / 28.0) as usize) {
                let (_, at) = self.at(0.0, value);
                if last - at >= 15.0 {
                    let lines_that_fit = (plot.height()
                        / self.y.names().len().max(1) as f64
                        / Font::SMALL.line_height())
                        as usize;
                    let lines =
                        Font::SMALL.wrap_within(&label, gutter + 6.0, lines_that_fit.clamp(1, 3));
                    canvas.line(&[(plot.left, at), (plot.right, at)], RULE, 1.0);
                    canvas.stacked(&lines, (plot.left - 6.0, at), Font::SMALL.right_aligned());
                    last = at;
                }
            }
        });
        let rotated = Font {
            is_rotated: true,
            ..Font::SMALL.centred()
        };
        let label = rotated.fit(&self.y.label(), plot.height() + 40.0);
        let middle = f64::midpoint(plot.top, plot.bottom);
        self.part(canvas, "y-label", |canvas| {
            canvas.text(&label, (label_at, middle), rotated)
        });
    }

    pub fn draw_x(&self, canvas: &mut Canvas) {
        let plot = self.plot;
        let font = Font::SMALL.centred();
        canvas.line(
            &[(plot.left, plot.bottom), (plot.right, plot.bottom)],
            MUTED,
            1.0,
        );
        if let Some(names) = NameLayout::of(&self.x, plot.width()) {
            return self.part(canvas, "x-ticks", |canvas| {
                names.draw(canvas, |place| self.at(place, START))
            });
        }
        let ticks = self.x.ticks((plot.width() / 52.0) as usize);
        let room = (plot.width() / ticks.len() as f64 - 8.0).max(60.0);
        let furthest = canvas.style.width - 2.0;
        self.part(canvas, "x-ticks", |canvas| {
            let mut free_from = f64::MIN;
            for (value, label) in ticks {
                let (at, _) = self.at(value, 0.0);
                let label = font.fit(&label, room);
                let half = font.width(&label) / 2.0;
                let middle = at.min((plot.right + 20.0).min(furthest) - half);
                if middle - half >= free_from {
                    canvas.line(&[(at, plot.bottom), (at, plot.bottom + 4.0)], MUTED, 1.0);
                    canvas.text(&label, (middle, plot.bottom + 14.0), font);
                    free_from = at + half + 6.0;
                }
            }
        });
    }

    pub fn label_x(&self, canvas: &mut Canvas) {
        let font = Font::SMALL.centred();
        let middle = f64::midpoint(self.plot.left, self.plot.right);
        let room = (self.plot.width() + 60.0).min(2.0 * (canvas.style.width - middle));
        let label = font.fit(&self.x.label(), room);
        let for_names =
            NameLayout::of(&self.x, self.plot.width()).map_or(0.0, |names| names.extra_height());
        self.part(canvas, "x-label", |canvas| {
            canvas.text(&label, (middle, self.plot.bottom + 32.0 + for_names), font)
        });
    }

    /// Where a pair of values is drawn. Values past an axis stay at its end.
    pub fn at(&self, x: f64, y: f64) -> Coord {
        (
            self.plot.left + self.x.share(x) * self.plot.width(),
            self.plot.bottom - self.y.share(y) * self.plot.height(),
        )
    }

    /// Has `draw` make one shape through `values`, or a dot at each. `traits` are further attributes.
    fn mark(
        &self,
        canvas: &mut Canvas,
        values: &[Coord],
        traits: &[(&str, String)],
        draw: impl FnOnce(&mut Canvas, Vec<Coord>),
    ) {
        let coords = values.iter().map(|(x, y)| self.at(*x, *y)).collect();
        let mut attributes = Vec::new();
        if canvas.style.is_interactive {
            let pairs: Vec<_> = values
                .iter()
                .map(|(x, y)| format!("{},{}", compact(*x), compact(*y)))
                .collect();
            attributes.extend([
                ("data-in", self.number.to_string()),
                ("data-at", pairs.join(" ")),
            ]);
            attributes.extend_from_slice(traits);
        }
        canvas.annotated(&attributes, |canvas| draw(canvas, coords));
    }

    /// A line of data, whose value the HTML report gives under this `name`.
    pub fn curve(&self, canvas: &mut Canvas, name: &str, values: &[Coord], pen: impl Into<Pen>) {
        self.mark(
            canvas,
            values,
            &[("data-name", name.into())],
            |canvas, coords| canvas.curve(coords, pen.into()),
        );
    }

    /// The same, for one that may lie on another without hiding anything.
    pub fn plain_curve(
        &self,
        canvas: &mut Canvas,
        name: &str,
        values: &[Coord],
        colour: RGBColor,
        width: f64,
    ) {
        self.mark(
            canvas,
            values,
            &[("data-name", name.into())],
            |canvas, coords| canvas.line(&coords, colour, width),
        );
    }

    pub fn dashed_curve(
        &self,
        canvas: &mut Canvas,
        name: &str,
        values: &[Coord],
        colour: RGBColor,
    ) {
        self.mark(
            canvas,
            values,
            &[("data-name", name.into())],
            |canvas, coords| canvas.dashes(&coords, colour),
        );
    }

    /// Fills up to a curve. A `layer` of a stack is drawn over those above it, and its value is what is
    /// left of it.
    pub fn fill(
        &self,
        canvas: &mut Canvas,
        name: &str,
        values: &[Coord],
        colour: RGBAColor,
        is_layer: bool,
    ) {
        let (Some((first, _)), Some((last, _))) = (values.first(), values.last()) else {
            return;
        };
        let outline = [&[(*first, START)], values, &[(*last, START)]].concat();
        let mut traits = vec![("data-name", name.into())];
        if is_layer {
            traits.push(("data-layer", String::new()));
        }
        self.mark(canvas, &outline, &traits, |canvas, coords| {
            canvas.shape(&coords, colour)
        });
    }

    pub fn line(&self, canvas: &mut Canvas, values: &[Coord], colour: RGBColor, width: f64) {
        self.mark(canvas, values, &[], |canvas, coords| {
            canvas.line(&coords, colour, width)
        });
    }

    pub fn dots(
        &self,
        canvas: &mut Canvas,
        values: &[Coord],
        radius: f64,
        colour: impl Color + Copy,
    ) {
        self.mark(canvas, values, &[], |canvas, coords| {
            for coord in coords {
                canvas.dot(coord, radius, colour);
            }
        });
    }

    /// `corners` are the top left one and the bottom right one.
    pub fn block(&self, canvas: &mut Canvas, corners: [Coord; 2], colour: impl Color) {
        self.mark(canvas, &corners, &[], |canvas, coords| {
            let (left, top) = coords[0];
            let (right, bottom) = coords[1];
            canvas.block(
                Area {
                    left,
                    top,
                    right: right.max(left + 1.0),
                    bottom,
                },
                colour,
            );
        });
    }

    /// Shades the whole height from one value of x to another.
    pub fn shade(&self, canvas: &mut Canvas, [from, to]: [f64; 2], colour: RGBAColor) {
        self.block(canvas, [(from, END), (to, START)], colour);
    }

    /// A dashed line across the panel, which the axis keeps in view.
    pub fn level(&self, canvas: &mut Canvas, y: f64) {
        self.guide(canvas, [(START, y), (END, y)]);
    }

    pub fn upright(&self, canvas: &mut Canvas, x: f64) {
        self.guide(canvas, [(x, END), (x, START)]);
    }

    fn guide(&self, canvas: &mut Canvas, ends: [Coord; 2]) {
        self.mark(
            canvas,
            &ends,
            &[("data-guide", String::new())],
            |canvas, coords| canvas.dashes(&coords, INK),
        );
    }

    /// What `draw` puts near the place of `value` moves with that place, and keeps its shape.
    pub fn pin(&self, canvas: &mut Canvas, value: Coord, draw: impl FnOnce(&mut Canvas, Coord)) {
        self.mark(
            canvas,
            &[value],
            &[("data-pin", String::new())],
            |canvas, coords| draw(canvas, coords[0]),
        );
    }

    /// Fills between two curves.
    pub fn range(&self, canvas: &mut Canvas, lows: &[Coord], highs: &[Coord], colour: RGBColor) {
        let outline: Vec<Coord> = lows.iter().chain(highs.iter().rev()).copied().collect();
        self.mark(canvas, &outline, &[], |canvas, coords| {
            canvas.shape(&coords, colour.mix(0.18))
        });
    }

    /// A curve through `points`, each an x and its low, middle and high y, with a band around it.
    pub fn band(
        &self,
        canvas: &mut Canvas,
        name: &str,
        points: &[(f64, [f64; 3])],
        pen: impl Into<Pen>,
    ) {
        let pen = pen.into();
        let edge =
            |which: usize| -> Vec<Coord> { points.iter().map(|(x, ys)| (*x, ys[which])).collect() };
        self.range(canvas, &edge(0), &edge(2), pen.colour);
        self.curve(canvas, name, &edge(1), pen);
    }
}

/// Five significant digits, as JavaScript reads them.
fn compact(value: f64) -> String {
    match value {
        START => "-Infinity".into(),
        END => "Infinity".into(),
        _ => {
            let rounded = crate::units::with_digits(value, 5);
            rounded.to_string()
        }
    }
}
