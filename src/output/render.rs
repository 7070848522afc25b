//! Results as text and as charts.

use std::io::Write;
use std::path::Path;

use serde::Serialize;
use serde_json::json;

use crate::error::{Error, Result};
use crate::fit::Fit;
use crate::migration::RESULT_FORMAT;
use crate::report::json::Escaping;
use crate::report::{Chart, ChartOptions, Context, DiffText, Page, csv, headline, summary};
use crate::results::{Diff, Results};
use crate::run::Runner;
use crate::search::{Advice, Searches};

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
    /// The headline, the table and what was simulated, to paste into a design doc.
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

    /// The same, written as it is made.
    pub fn write(&self, format: Format, out: &mut impl Write) -> Result {
        let text = match format {
            Format::Json => return self.write_json_in(Path::new(""), out),
            Format::Csv => return csv::summary(self, out).map_err(Error::output),
            Format::Table => self.page()?.terminal(),
            Format::Markdown => self.page()?.markdown(&[]),
            Format::Html => self
                .report(&ChartOptions::default(), &Runner::new())?
                .html(),
        };
        out.write_all(text.as_bytes()).map_err(Error::output)
    }

    /// The text of a `result.json` in `folder`.
    pub(super) fn write_json_in(&self, folder: &Path, out: &mut impl Write) -> Result {
        #[derive(Serialize)]
        struct WithHeadline<'r> {
            headline: String,
            #[serde(flatten)]
            results: &'r Results,
        }
        let saved = WithHeadline {
            headline: self.headline()?,
            results: &self.seen_from(folder),
        };
        write_json(&saved, out)
    }

    /// The two or three sentences that open its report.
    pub fn headline(&self) -> Result<String> {
        Ok(headline(&Context::new(self, self.setup()?)).join(" "))
    }

    /// The headline, the table and what was simulated. [`Page::with_details`] adds the other tables.
    ///
    /// To say why a row loses calls, it runs one of its trials again.
    pub fn page(&self) -> Result<Page> {
        self.page_on(&Runner::new())
    }

    pub(crate) fn page_on(&self, runner: &Runner) -> Result<Page> {
        let context = Context::new(self, self.setup()?);
        Ok(summary::page(&context, self.causes(runner)?))
    }

    /// Every chart that suits these results. It runs their example trials again.
    pub fn charts(&self) -> Result<Vec<Chart>> {
        Ok(self
            .report(&ChartOptions::default(), &Runner::new())?
            .charts)
    }
}

impl Diff {
    fn text(&self) -> Result<DiffText<'_>> {
        Ok(DiffText {
            diff: self,
            old: Context::new(&self.old, self.old.setup()?),
            new: Context::new(&self.new, self.new.setup()?),
        })
    }

    /// PASS or FAIL, the settings that changed, and each row before and after.
    pub fn page(&self) -> Result<Page> {
        Ok(self.text()?.page())
    }

    /// Writes what `diff --format json` prints.
    pub fn write_json(&self, out: &mut impl Write) -> Result {
        let rows = self.rows.iter().map(|row| {
            let [old, new] = self.sides(row);
            let mut fields = json!(row);
            (fields["old"], fields["new"]) = (json!(old), json!(new));
            fields
        });
        let fields = json!({
            "passed": self.passes(),
            "headline": self.text()?.headline().join(" "),
            "paired": self.is_paired,
            "settings": self.settings,
            "rows": Vec::from_iter(rows),
        });
        write_json(&WithFormat::of(fields), out)
    }
}

impl Searches {
    /// Writes the text of `tune.json`.
    pub fn write_json(&self, out: &mut impl Write) -> Result {
        write_json(&self.seen_from(Path::new("")), out)
    }

    /// The same for a file in `folder`, with the path of each log relative to that.
    pub(super) fn seen_from(&self, folder: &Path) -> Self {
        let mut moved = self.clone();
        moved.scenario = self.sources.seen_from(folder, &self.scenario);
        moved
    }
}

impl Advice {
    /// Writes the text of `advice.json`.
    pub fn write_json(&self, out: &mut impl Write) -> Result {
        write_json(&WithFormat::of(self), out)
    }
}

impl Fit {
    /// Writes the text of `fit.json`.
    pub fn write_json(&self, out: &mut impl Write) -> Result {
        write_json(&WithFormat::of(self), out)
    }
}

/// The fields of a value, after the version of their layout.
#[derive(Serialize)]
struct WithFormat<T> {
    format: u64,
    #[serde(flatten)]
    fields: T,
}

impl<T> WithFormat<T> {
    fn of(fields: T) -> Self {
        Self {
            format: RESULT_FORMAT,
            fields,
        }
    }
}

pub(super) fn write_json(value: &impl Serialize, out: &mut impl Write) -> Result {
    serde_json::to_writer_pretty(Escaping(&mut *out), value)
        .map_err(|error| Error::output(error.into()))?;
    out.write_all(b"\n").map_err(Error::output)?;
    out.flush().map_err(Error::output)
}
