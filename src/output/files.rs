//! The files that each kind of outcome is saved as.

use std::path::Path;

use super::folder::Folder;
use super::render::Format;
use crate::error::Result;
use crate::report::html;
use crate::study::{Explanation, Results, Searches};

impl Results {
    /// Writes `result.json`, `summary.csv`, `report.md`, `report.html` and each chart into `folder`.
    ///
    /// Files that are already there stay as they are if this fails.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result {
        let mut folder = Folder::open(folder)?;
        self.add_to(&mut folder)?;
        folder.commit()
    }

    /// Adds those files to others.
    pub fn add_to(&self, folder: &mut Folder) -> Result {
        let page = self.page()?;
        let charts = self.charts()?;
        self.write(Format::Json, &mut folder.create("result.json")?)?;
        self.write(Format::Csv, &mut folder.create("summary.csv")?)?;
        folder.write("report.md", page.markdown(&charts).as_bytes())?;
        folder.write("report.html", html::render(&page, &charts, self).as_bytes())?;
        folder.write_charts(&charts)
    }
}

impl Searches {
    /// Adds `tune.json`, `tune.md` and the chart to `folder`.
    pub fn add_to(&self, folder: &mut Folder) -> Result {
        let charts = [self.chart()];
        self.write_json(&mut folder.create("tune.json")?)?;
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
