//! A plotters backend that writes SVG.
//!
//! The one that comes with plotters cannot group shapes. The HTML report needs groups, to hide a
//! policy and to show tooltips.

use std::fmt::{self, Write};

use plotters_backend::text_anchor::HPos;
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind,
    FontStyle, FontTransform,
};

use super::colours::Theme;
use crate::report::figures::plain;
use plotters::style::RGBColor;

/// A figure grows downwards as it is drawn, so plotters is told that there is always room.
const UNBOUNDED: u32 = 1 << 20;

type Drawn = Result<(), DrawingErrorKind<fmt::Error>>;

/// The elements of an SVG document, without the `<svg>` around them.
#[derive(Default)]
pub struct SvgBackend {
    pub elements: String,
    pub theme: Theme,
}

/// `text` as it must be written in an element or an attribute.
pub fn escaped(text: &str) -> String {
    maud::html!((plain(text))).into_string()
}

/// The attributes that give a `fill` or a `stroke` its colour.
fn paint(attribute: &str, colour: BackendColor, theme: Theme) -> String {
    let (red, green, blue) = colour.rgb;
    let opaque = format!("{attribute}=\"{}\"", theme.hex(RGBColor(red, green, blue)));
    if colour.alpha == 1.0 {
        opaque
    } else {
        format!("opacity=\"{}\" {opaque}", colour.alpha)
    }
}

fn stroke(style: &impl BackendStyle, theme: Theme) -> String {
    let colour = paint("stroke", style.color(), theme);
    let width = style.stroke_width();
    format!("fill=\"none\" {colour} stroke-width=\"{width}\"")
}

fn fill_or_stroke(style: &impl BackendStyle, is_filled: bool, theme: Theme) -> String {
    if is_filled {
        paint("fill", style.color(), theme)
    } else {
        stroke(style, theme)
    }
}

fn points(vertices: impl IntoIterator<Item = BackendCoord>) -> String {
    vertices
        .into_iter()
        .map(|(x, y)| format!("{x},{y} "))
        .collect()
}

impl SvgBackend {
    /// Opens a group with these `attributes`, which shows `tip` on hover.
    pub fn open_group(&mut self, attributes: &[(&str, String)], tip: &str) {
        self.elements += "<g";
        for (name, value) in attributes {
            self.elements += &format!(" {name}=\"{}\"", escaped(value));
        }
        self.elements += ">";
        if !tip.is_empty() {
            self.elements += &format!("<title>{}</title>", escaped(tip));
        }
    }

    pub fn close_group(&mut self) {
        self.elements += "</g>\n";
    }

    fn add(&mut self, element: fmt::Arguments) -> Drawn {
        writeln!(self.elements, "{element}").map_err(DrawingErrorKind::DrawingError)
    }
}

impl DrawingBackend for SvgBackend {
    type ErrorType = fmt::Error;

    fn get_size(&self) -> (u32, u32) {
        (UNBOUNDED, UNBOUNDED)
    }

    fn ensure_prepared(&mut self) -> Drawn {
        Ok(())
    }

    fn present(&mut self) -> Drawn {
        Ok(())
    }

    fn draw_pixel(&mut self, (x, y): BackendCoord, colour: BackendColor) -> Drawn {
        self.draw_rect((x, y), (x + 1, y + 1), &colour, true)
    }

    fn draw_rect<S: BackendStyle>(
        &mut self,
        (left, top): BackendCoord,
        (right, bottom): BackendCoord,
        style: &S,
        is_filled: bool,
    ) -> Drawn {
        let width = right - left;
        let height = bottom - top;
        let paint = fill_or_stroke(style, is_filled, self.theme);
        self.add(format_args!(
            "<rect x=\"{left}\" y=\"{top}\" width=\"{width}\" height=\"{height}\" {paint}/>"
        ))
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        vertices: I,
        style: &S,
    ) -> Drawn {
        let stroke = stroke(style, self.theme);
        let points = points(vertices);
        self.add(format_args!("<polyline {stroke} points=\"{points}\"/>"))
    }

    fn fill_polygon<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        vertices: I,
        style: &S,
    ) -> Drawn {
        let fill = paint("fill", style.color(), self.theme);
        let points = points(vertices);
        self.add(format_args!("<polygon {fill} points=\"{points}\"/>"))
    }

    fn draw_circle<S: BackendStyle>(
        &mut self,
        (x, y): BackendCoord,
        radius: u32,
        style: &S,
        is_filled: bool,
    ) -> Drawn {
        let paint = fill_or_stroke(style, is_filled, self.theme);
        self.add(format_args!(
            "<circle cx=\"{x}\" cy=\"{y}\" r=\"{radius}\" {paint}/>"
        ))
    }

    /// Text is always centred vertically on `y`.
    fn draw_text<S: BackendTextStyle>(
        &mut self,
        text: &str,
        style: &S,
        (x, y): BackendCoord,
    ) -> Drawn {
        let anchor = match style.anchor().h_pos {
            HPos::Left => "start",
            HPos::Center => "middle",
            HPos::Right => "end",
        };
        let mut attributes = format!(
            "text-anchor=\"{anchor}\" font-family=\"{}\" font-size=\"{}\" {}",
            style.family().as_str(),
            style.size(),
            paint("fill", style.color(), self.theme)
        );
        if matches!(style.style(), FontStyle::Bold) {
            attributes += " font-weight=\"bold\"";
        }
        if matches!(style.transform(), FontTransform::Rotate270) {
            attributes += &format!(" transform=\"rotate(270, {x}, {y})\"");
        }
        let text = escaped(text);
        self.add(format_args!(
            "<text x=\"{x}\" y=\"{y}\" dy=\"0.5ex\" {attributes}>{text}</text>"
        ))
    }
}
