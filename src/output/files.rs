//! The files that each kind of outcome is saved as.

use std::path::Path;

use super::folder::Folder;
use super::render::{Format, write_json};
use super::report::Report;
use crate::error::Result;
use crate::report::ChartOptions;
use crate::study::Runner;
use crate::study::{Advice, Explanation, Fit, Results, Searches};

impl Results {
    /// Writes `result.json`, `summary.csv`, `timeline.csv`, `report.md`, `report.html` and each chart into `folder`.
    ///
    /// Files that are already there stay as they are if this fails.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result {
        let mut folder = Folder::open(folder)?;
        self.report(&ChartOptions::default(), &Runner::new())?
            .add_to(&mut folder)?;
        folder.commit()
    }
}

impl Report<'_> {
    /// Adds the files of [`Results::save`] to others.
    pub fn add_to(&self, folder: &mut Folder) -> Result {
        let results = self.results.seen_from(folder.path());
        write_json(&results, &mut folder.create("result.json")?)?;
        self.results
            .write(Format::Csv, &mut folder.create("summary.csv")?)?;
        self.write_timeline(&mut folder.create("timeline.csv")?)?;
        folder.supersede(
            "result.json",
            [
                chart_files(ChartOptions::names()),
                vec!["trials.csv".into()],
            ]
            .concat(),
        );
        folder.write("report.md", self.page.markdown(&self.charts).as_bytes())?;
        folder.write("report.html", self.html().as_bytes())?;
        folder.write_charts(&self.charts)
    }
}

impl Searches {
    /// Adds `tune.json`, `tune.md` and the chart to `folder`.
    pub fn add_to(&self, folder: &mut Folder) -> Result {
        let charts = [self.chart()];
        write_json(
            &self.seen_from(folder.path()),
            &mut folder.create("tune.json")?,
        )?;
        folder.supersede("tune.json", chart_files(["pareto", "tipping-point"]));
        folder.write("tune.md", self.page().markdown(&charts).as_bytes())?;
        folder.write_charts(&charts)
    }
}

impl Explanation {
    /// Adds `explain.md` and the chart to `folder`.
    pub fn add_to(&self, folder: &mut Folder) -> Result {
        let charts = [self.chart()];
        folder.write("explain.md", self.page().markdown(&charts).as_bytes())?;
        folder.write_charts(&charts)
    }
}

impl Advice {
    /// Adds `advice.json` and `advice.md` to `folder`, with the code and `advised.toml` if there is advice.
    pub fn add_to(&self, folder: &mut Folder) -> Result {
        self.write_json(&mut folder.create("advice.json")?)?;
        folder.supersede("advice.json", vec!["advised.toml".to_owned()]);
        folder.write("advice.md", self.page().markdown(&[]).as_bytes())?;
        if let (Some(text), Some(export)) = (self.scenario_text_in(folder.path()), &self.export) {
            folder.write("advised.toml", text.as_bytes())?;
            folder.write(export.target.file_name(), export.code().as_bytes())?;
        }
        Ok(())
    }
}

impl Fit {
    /// Adds `fit.json` and `fit.md` to `folder`, with the chart and `fitted.toml` if there are such.
    pub fn add_to(&self, folder: &mut Folder) -> Result {
        let charts = Vec::from_iter(self.chart());
        self.write_json(&mut folder.create("fit.json")?)?;
        folder.supersede(
            "fit.json",
            [chart_files(["fit"]), vec!["fitted.toml".into()]].concat(),
        );
        folder.write("fit.md", self.page().markdown(&charts).as_bytes())?;
        if let Some(text) = self.scenario_text_in(folder.path()) {
            folder.write("fitted.toml", text.as_bytes())?;
        }
        folder.write_charts(&charts)
    }
}

fn chart_files<'n>(names: impl IntoIterator<Item = &'n str>) -> Vec<String> {
    names
        .into_iter()
        .flat_map(|name| [format!("{name}.svg"), format!("{name}.png")])
        .collect()
}
