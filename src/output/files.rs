//! The files that each kind of outcome is saved as.

use std::path::Path;

use super::folder::Folder;
use super::render::{Format, write_json};
use super::report::Report;
use crate::error::Result;
use crate::fit::Fit;
use crate::lint::Explanation;
use crate::report::ChartOptions;
use crate::results::Results;
use crate::run::Runner;
use crate::search::{Advice, Searches, Target};

impl Results {
    /// Writes `result.json`, `summary.csv`, `timeline.csv`, `report.md`, `report.html` and each chart into `folder`.
    ///
    /// It refuses to replace a file that retrystorm did not write. If it fails, the folder stays as it was.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result {
        let mut folder = Folder::open(folder)?;
        self.report(&ChartOptions::default(), &Runner::new())?
            .add_to(&mut folder)?;
        folder.commit()
    }
}

impl Report<'_> {
    /// Every file that [`Self::add_to`] may write with these `options`, and `trials.csv`.
    pub fn file_names(options: &ChartOptions) -> Vec<String> {
        let is_chosen =
            |name: &&str| options.charts.is_empty() || options.charts.iter().any(|own| own == name);
        let files = [
            Results::FILE_NAME,
            "summary.csv",
            "timeline.csv",
            "trials.csv",
            "report.md",
            "report.html",
        ];
        with_charts(files, ChartOptions::names().filter(is_chosen))
    }

    /// Adds the files of [`Results::save`] to others.
    pub fn add_to(&self, folder: &mut Folder) -> Result {
        let results = self.results;
        folder.protect(&results.sources.files);
        let is_already_there = (results.saved_as.as_ref())
            .is_some_and(|path| folder.is_same_file(Results::FILE_NAME, path));
        if !is_already_there {
            let mut file = folder.create(Results::FILE_NAME)?;
            results.write_json_in(folder.path(), &mut file)?;
            // Other charts of the same result stay, so that a user can draw them one at a time.
            if !folder.is_unchanged(Results::FILE_NAME) {
                folder.replace_earlier(Self::file_names(&ChartOptions::default()));
            }
        }
        results.write(Format::Csv, &mut folder.create("summary.csv")?)?;
        self.write_timeline(&mut folder.create("timeline.csv")?)?;
        folder.write("report.md", self.page.markdown(&self.charts).as_bytes())?;
        folder.write("report.html", self.html().as_bytes())?;
        folder.write_charts(&self.charts)
    }
}

impl Searches {
    /// Every file that [`Self::add_to`] may write.
    pub fn file_names() -> Vec<String> {
        with_charts(["tune.json", "tune.md"], ["pareto", "tipping-point"])
    }

    /// Adds `tune.json`, `tune.md` and the chart to `folder`.
    pub fn add_to(&self, folder: &mut Folder) -> Result {
        let charts = [self.chart()];
        folder.protect(&self.sources.files);
        folder.replace_earlier(Self::file_names());
        let moved = self.seen_from(folder.path());
        write_json(&moved, &mut folder.create("tune.json")?)?;
        folder.write("tune.md", self.page().markdown(&charts).as_bytes())?;
        folder.write_charts(&charts)
    }
}

impl Explanation {
    /// Every file that [`Self::add_to`] writes.
    pub fn file_names() -> Vec<String> {
        with_charts(["explain.md"], ["waits"])
    }

    /// Adds `explain.md` and the chart to `folder`.
    pub fn add_to(&self, folder: &mut Folder) -> Result {
        let charts = [self.chart()];
        folder.write("explain.md", self.page().markdown(&charts).as_bytes())?;
        folder.write_charts(&charts)
    }
}

impl Advice {
    /// Every file that [`Self::add_to`] may write, with code for one of these `targets`.
    pub fn file_names(targets: &[Target]) -> Vec<String> {
        let code = targets.iter().map(|target| target.file_name());
        let files = ["advice.json", "advice.md", "advised.toml", "changes.patch"].into_iter();
        files.chain(code).map(String::from).collect()
    }

    /// Adds `advice.json` and `advice.md` to `folder`, with the code, `changes.patch` and `advised.toml` if there is advice.
    pub fn add_to(&self, folder: &mut Folder) -> Result {
        folder.protect(&self.sources.files);
        folder.replace_earlier(Self::file_names(&Target::ALL));
        self.write_json(&mut folder.create("advice.json")?)?;
        folder.write("advice.md", self.page().markdown(&[]).as_bytes())?;
        if let Some(text) = self.scenario_text_in(folder.path()) {
            folder.write("advised.toml", text.as_bytes())?;
        }
        if let Some(patch) = self.patch.as_ref().filter(|patch| !patch.diff.is_empty()) {
            folder.write("changes.patch", patch.diff.as_bytes())?;
        }
        if let Some(export) = &self.export {
            folder.write(export.target.file_name(), export.code().as_bytes())?;
        }
        Ok(())
    }
}

impl Fit {
    /// Every file that [`Self::add_to`] may write.
    pub fn file_names() -> Vec<String> {
        with_charts(["fit.json", "fit.md", "fitted.toml"], ["fit"])
    }

    /// Adds `fit.json` and `fit.md` to `folder`, with the chart and `fitted.toml` if there are such.
    pub fn add_to(&self, folder: &mut Folder) -> Result {
        let charts = Vec::from_iter(self.chart());
        folder.protect(self.path.as_slice());
        folder.replace_earlier(Self::file_names());
        self.write_json(&mut folder.create("fit.json")?)?;
        folder.write("fit.md", self.page().markdown(&charts).as_bytes())?;
        if let Some(text) = self.scenario_text_in(folder.path()) {
            folder.write("fitted.toml", text.as_bytes())?;
        }
        folder.write_charts(&charts)
    }
}

fn with_charts<'n>(
    files: impl IntoIterator<Item = &'n str>,
    charts: impl IntoIterator<Item = &'n str>,
) -> Vec<String> {
    let images = |name| [format!("{name}.svg"), format!("{name}.png")];
    let files = files.into_iter().map(String::from);
    files.chain(charts.into_iter().flat_map(images)).collect()
}
