//! A result's page and charts, made once and then written in any form.

use std::io::Write;

use crate::error::{Error, Result};
use crate::report::{Chart, ChartOptions, Context, Page, charts, html, summary, timeline};
use crate::results::{Recordings, Results};
use crate::run::Runner;

/// A result with its charts drawn.
pub struct Report<'a> {
    #[cfg_attr(
        target_family = "wasm",
        expect(dead_code, reason = "it is for saving to a folder")
    )]
    pub(super) results: &'a Results,
    pub(super) page: Page,
    pub(super) charts: Vec<Chart>,
    context: Context<'a>,
    recordings: Recordings,
    options: ChartOptions,
}

impl Results {
    /// Runs the example trials again on `runner`, and draws the chosen charts that suit these results.
    pub fn report(&self, options: &ChartOptions, runner: &Runner) -> Result<Report<'_>> {
        options.check()?;
        let recordings = self.recordings(&options.rows, runner)?;
        let context = Context::new(self, self.setup()?);
        Ok(Report {
            results: self,
            page: summary::page_with_charts(&context, self.causes(runner)?, &recordings),
            charts: charts::draw(&context, &recordings, options),
            context,
            recordings,
            options: options.clone(),
        })
    }

    /// The one chart that `options` choose, or else the main one. It comes with what could not be drawn as it was asked for.
    pub fn picture(&self, options: &ChartOptions, runner: &Runner) -> Result<(Chart, Vec<String>)> {
        options.check_for_one()?;
        let recordings = self.recordings(&options.rows, runner)?;
        let chart = charts::draw_one(&Context::new(self, self.setup()?), &recordings, options)?;
        let warnings = options.shortfalls(std::slice::from_ref(&chart));
        Ok((chart, warnings))
    }
}

impl Report<'_> {
    /// The charts, the most useful first.
    pub fn charts(&self) -> &[Chart] {
        &self.charts
    }

    /// What the charts show over time.
    pub fn recordings(&self) -> &Recordings {
        &self.recordings
    }

    /// What could not be drawn as it was asked for.
    pub fn warnings(&self) -> Vec<String> {
        let logs = self.recordings.missing_logs.iter();
        let mut warnings: Vec<_> = logs
            .map(|path| format!("cannot read {path}, so there are no charts over time"))
            .collect();
        warnings.extend(self.options.shortfalls(&self.charts));
        warnings
    }

    /// The text of `report.html`.
    pub fn html(&self) -> String {
        html::render(&self.page, &self.context, &self.recordings, &self.options)
    }

    /// Writes the text of `timeline.csv`.
    pub fn write_timeline(&self, out: &mut impl Write) -> Result {
        timeline::write(&self.recordings, out).map_err(Error::output)
    }
}
