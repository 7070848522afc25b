//! One result value into a table, JSON, CSV, Markdown, charts and HTML.

pub(crate) mod catalogue;
mod charts;
mod context;
mod csv;
pub(crate) mod explain;
mod figures;
mod findings;
mod folder;
mod html;
mod markdown;
mod page;
mod reality;
mod requirements;
mod server;
mod summary;
mod tables;
mod terminal;
pub(crate) mod trace;
pub(crate) mod tuning;

use std::io::Write;
use std::path::Path;

pub(crate) use csv::TrialsFile;
#[cfg(feature = "serve")]
pub(crate) use csv::as_text;
pub(crate) use folder::{Folder, abandon_unfinished};
pub(crate) use page::Page;
pub(crate) use requirements::failures;

use crate::error::{Error, Result};
use crate::study::Results;
use context::Context;

/// A way to write [`Results`] as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// For a terminal 100 columns wide.
    Table,
    /// Everything, as in `result.json`.
    Json,
    /// A line for each row and metric, as in `summary.csv`.
    Csv,
    /// The tables and the verdict, to paste into a design doc.
    Markdown,
    /// One page with its charts, as in `report.html`.
    Html,
}

impl Results {
    /// The results as text.
    pub fn render(&self, format: Format) -> Result<String> {
        let mut bytes = Vec::new();
        self.write(format, &mut bytes)?;
        Ok(String::from_utf8(bytes).expect("reports are text"))
    }

    /// Writes `result.json`, `summary.csv`, `report.md`, `report.html` and each chart into `folder`.
    ///
    /// Files that are already there stay as they are if this fails.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result {
        let mut folder = Folder::open(folder.as_ref())?;
        self.stage(&mut folder)?;
        folder.commit()
    }

    pub(crate) fn write(&self, format: Format, out: &mut impl Write) -> Result {
        let text = match format {
            Format::Json => return write_json(self, out),
            Format::Csv => return csv::summary(self, out).map_err(Error::output),
            Format::Table => summary::page(&Context::new(self, &self.setup()?)).terminal(),
            Format::Markdown => summary::page(&Context::new(self, &self.setup()?)).markdown(&[]),
            Format::Html => {
                let setup = self.setup()?;
                let context = Context::new(self, &setup);
                html::render(&summary::page(&context), &charts::draw(&context), self)
            }
        };
        out.write_all(text.as_bytes()).map_err(Error::output)
    }

    pub(crate) fn stage(&self, folder: &mut Folder) -> Result {
        let setup = self.setup()?;
        let context = Context::new(self, &setup);
        let page = summary::page(&context);
        let charts = charts::draw(&context);
        self.write(Format::Json, &mut folder.create("result.json")?)?;
        self.write(Format::Csv, &mut folder.create("summary.csv")?)?;
        folder.write("report.md", page.markdown(&charts).as_bytes())?;
        folder.write("report.html", html::render(&page, &charts, self).as_bytes())?;
        folder.write_charts(&charts)
    }
}

pub(crate) fn write_json(value: &impl serde::Serialize, out: &mut impl Write) -> Result {
    serde_json::to_writer_pretty(&mut *out, value).map_err(|error| Error::output(error.into()))?;
    out.write_all(b"\n")
        .and_then(|()| out.flush())
        .map_err(Error::output)
}
