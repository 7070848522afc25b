//! A chart, once it is drawn.

use std::sync::Arc;

use resvg::{tiny_skia, usvg};

use crate::error::{Error, Result};

/// One finished chart.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Chart {
    /// Its file's name. It never holds a user's text.
    pub name: &'static str,
    /// What it shows.
    pub title: String,
    /// A whole SVG document.
    pub svg: String,
    /// In pixels.
    pub(super) height: f64,
    /// The part of that height which is plots, and can be stretched.
    pub(super) plots_height: f64,
}

impl Chart {
    /// The bytes of a PNG at twice its size, with the font that is compiled in.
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
        let png = pixels
            .encode_png()
            .map_err(|error| failed(error.to_string()))?;
        Ok(signed(png))
    }

    /// Whether a file that begins with these bytes is the SVG or the PNG of a chart.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn begins(start: &[u8]) -> bool {
        let marks: [&[u8]; 2] = [SOFTWARE, b"data-generator=\"retrystorm\""];
        marks
            .iter()
            .any(|mark| start.windows(mark.len()).any(|window| window == *mark))
    }
}

/// The type and the data of the PNG chunk that names the program.
const SOFTWARE: &[u8] = b"tEXtSoftware\0retrystorm";

/// With that chunk, right after the signature and the header.
fn signed(mut png: Vec<u8>) -> Vec<u8> {
    const END_OF_HEADER: usize = 33;
    let mut checksum = flate2::Crc::new();
    checksum.update(SOFTWARE);
    let length = (SOFTWARE.len() as u32 - 4).to_be_bytes();
    png.splice(
        END_OF_HEADER..END_OF_HEADER,
        [&length, SOFTWARE, &checksum.sum().to_be_bytes()].concat(),
    );
    png
}
