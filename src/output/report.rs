//! A result's page and charts, made once and then written in any form.

use crate::error::Result;
use crate::report::{Chart, Context, Page, charts, html, summary};
use crate::study::{Results, Runner};

/// A result with its charts drawn.
pub struct Report<'a> {
    pub(super) results: &'a Results,
    pub(super) page: Page,
    pub(super) charts: Vec<Chart>,
}

impl Results {
    /// Runs the example trials again on `runner`, and draws every chart that suits these results.
    pub fn report(&self, runner: &Runner) -> Result<Report<'_>> {
        let recordings = self.recordings(runner)?;
        let context = Context::new(self, self.setup()?);
        Ok(Report {
            results: self,
            page: summary::page(&context),
            charts: charts::draw(&context, &recordings),
        })
    }
}

impl Report<'_> {
    /// The charts, the most telling first.
    pub fn charts(&self) -> &[Chart] {
        &self.charts
    }

    /// The text of `report.html`.
    pub fn html(&self) -> String {
        html::render(&self.page, &self.charts, self.results)
    }
}
