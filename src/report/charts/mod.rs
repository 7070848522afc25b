//! The charts. To add one, declare its file below and name it in [`CHARTS`].

mod attempts;
mod calls;
mod canvas;
mod comparison;
mod completed;
mod heat_map;
mod latency;
mod layers;
mod load;
mod panel;
mod search;
mod subjects;
mod sweep;
mod tradeoff;
mod waits;

use std::sync::Arc;

use resvg::{tiny_skia, usvg};

pub(super) use canvas::hex;
pub(super) use search::{pareto, tipping};
pub(super) use waits::waits;

use super::context::Context;
use crate::error::{Error, Result};
use subjects::Subjects;

/// Each draws its chart, or nothing if that would not suit the result.
const CHARTS: &[fn(&Subjects) -> Option<Chart>] = &[
    sweep::draw,
    heat_map::draw,
    comparison::draw,
    load::draw,
    layers::draw,
    tradeoff::draw,
    attempts::draw,
    completed::draw,
    calls::draw,
    latency::draw,
];

pub(crate) struct Chart {
    /// Its file's name. It never holds a user's text.
    pub name: &'static str,
    pub title: String,
    pub svg: String,
}

pub(super) fn draw(context: &Context) -> Vec<Chart> {
    let subjects = Subjects::new(context);
    CHARTS.iter().filter_map(|draw| draw(&subjects)).collect()
}

impl Chart {
    /// At twice its size, with the font that is compiled in.
    pub fn png(&self) -> Result<Vec<u8>> {
        let failed = |cause: String| Error::new(format!("cannot draw {}.png: {cause}", self.name));
        let mut database = usvg::fontdb::Database::new();
        for font in [dejavu::sans::regular(), dejavu::sans::bold()] {
            database.load_font_source(usvg::fontdb::Source::Binary(Arc::new(font)));
        }
        database.set_sans_serif_family("DejaVu Sans");
        let fonts = usvg::FontdbResolver::new(|| database);
        let resolvers = usvg::Resolvers {
            font: &fonts,
            ..usvg::Resolvers::default()
        };
        let tree = usvg::Tree::from_str(&self.svg, &usvg::Options::default(), &resolvers)
            .map_err(|error| failed(error.to_string()))?;
        let size = tree.size().to_int_size();
        let mut pixels = tiny_skia::Pixmap::new(2 * size.width(), 2 * size.height())
            .ok_or_else(|| failed("it is too large".into()))?;
        resvg::render(
            &tree,
            tiny_skia::Transform::from_scale(2.0, 2.0),
            &mut pixels.as_mut(),
        );
        pixels
            .encode_png()
            .map_err(|error| failed(error.to_string()))
    }
}
