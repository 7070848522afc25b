//! The limit behind a log.

use std::path::PathBuf;

use pyo3::prelude::*;
use retrystorm::{Folder, ObservedLog};

use crate::results::Document;
use crate::work::{OrRaise, Pace};

#[pyfunction]
pub fn fit(
    py: Python,
    pace: Pace,
    path: PathBuf,
    columns: Vec<(String, String)>,
    statuses: Vec<u16>,
) -> PyResult<Document> {
    let columns: Vec<_> = columns
        .iter()
        .map(|(role, name)| (role.as_str(), name.as_str()))
        .collect();
    let fit = pace.run(py, |runner| {
        ObservedLog::load(&path, &columns)?.fit(&statuses, runner)
    })?;
    let mut json = Vec::new();
    fit.write_json(&mut json).or_raise()?;
    let document = Document {
        json,
        scenario: fit.scenario_text(),
        warnings: fit.warnings().to_vec(),
        ..Document::of(&fit.page(), Vec::from_iter(fit.chart()))
    };
    Ok(document.saved_by(move |folder: &mut Folder| fit.add_to(folder)))
}
