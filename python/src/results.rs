//! Results, charts and pages.

use std::path::PathBuf;

use pyo3::prelude::*;
use retrystorm::{ChartOptions, Folder, Format, Page, Report, Runner, Theme};

use crate::work::{OrRaise, Pace};

#[pyclass(frozen, module = "retrystorm._native")]
#[derive(Clone)]
pub struct Chart(retrystorm::Chart);

#[pymethods]
impl Chart {
    #[getter]
    fn name(&self) -> &str {
        self.0.name
    }

    #[getter]
    fn svg(&self) -> &str {
        &self.0.svg
    }

    fn png(&self, py: Python) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.png()).or_raise()
    }
}

type Saver = Box<dyn Fn(&mut Folder) -> Result<(), retrystorm::Error> + Send + Sync>;

/// What a command other than `run` gives.
#[pyclass(frozen, module = "retrystorm._native")]
pub struct Document {
    #[pyo3(get)]
    pub text: String,
    #[pyo3(get)]
    pub markdown: String,
    #[pyo3(get)]
    pub charts: Vec<Chart>,
    /// Empty where the command has no JSON.
    #[pyo3(get)]
    pub json: Vec<u8>,
    #[pyo3(get)]
    pub passed: bool,
    /// The text of a scenario that the command has made.
    #[pyo3(get)]
    pub scenario: Option<String>,
    #[pyo3(get)]
    pub warnings: Vec<String>,
    pub saver: Option<Saver>,
}

impl Document {
    pub fn of(page: &Page, charts: Vec<retrystorm::Chart>) -> Self {
        let charts = charts.into_iter().map(Chart).collect();
        Self {
            text: page.terminal(),
            markdown: page.markdown(&[]),
            charts,
            json: Vec::new(),
            passed: true,
            scenario: None,
            warnings: Vec::new(),
            saver: None,
        }
    }

    pub fn saved_by(
        self,
        saver: impl Fn(&mut Folder) -> Result<(), retrystorm::Error> + Send + Sync + 'static,
    ) -> Self {
        Self {
            saver: Some(Box::new(saver)),
            ..self
        }
    }
}

#[pymethods]
impl Document {
    fn save(&self, path: PathBuf) -> PyResult<()> {
        let mut folder = Folder::open(path).or_raise()?;
        match &self.saver {
            Some(saver) => saver(&mut folder).or_raise()?,
            None => folder
                .write("list.md", self.markdown.as_bytes())
                .or_raise()?,
        }
        folder.commit().or_raise()
    }
}

/// The fields of the Python package's `Look`.
#[derive(Default, FromPyObject)]
struct Look {
    charts: Vec<String>,
    policies: Vec<String>,
    at: Vec<(String, String)>,
    title: Option<String>,
    width: Option<u32>,
    height: Option<u32>,
    is_dark: bool,
    log_axis: bool,
}

impl From<Look> for ChartOptions {
    fn from(look: Look) -> Self {
        let mut options = Self::default();
        options.charts = look.charts;
        options.rows.policies = look.policies;
        options.rows.points = look.at;
        options.title = look.title;
        options.width = look.width;
        options.height = look.height;
        options.theme = if look.is_dark {
            Theme::Dark
        } else {
            Theme::Light
        };
        options.log_axis = look.log_axis;
        options
    }
}

#[pyclass(frozen, module = "retrystorm._native")]
pub struct Results {
    pub results: retrystorm::Results,
    /// `trials.csv`, unless the result was loaded.
    #[pyo3(get)]
    pub trials: Option<Vec<u8>>,
}

#[pymethods]
impl Results {
    #[staticmethod]
    fn load(path: PathBuf, trials: Option<Vec<u8>>) -> PyResult<Self> {
        Ok(Self {
            results: retrystorm::Results::load(path).or_raise()?,
            trials,
        })
    }

    /// Each shard comes with its name, as JSON.
    #[staticmethod]
    fn merge(shards: Vec<(String, String)>) -> PyResult<Self> {
        let read =
            |(name, json): (String, String)| Ok((name, retrystorm::Results::from_json(&json)?));
        let shards: Vec<_> = shards
            .into_iter()
            .map(read)
            .collect::<Result<_, retrystorm::Error>>()
            .or_raise()?;
        Ok(Self {
            results: retrystorm::Results::merge(shards).or_raise()?,
            trials: None,
        })
    }

    fn render(&self, format: &str) -> PyResult<String> {
        let format = match format {
            "json" => Format::Json,
            "csv" => Format::Csv,
            "markdown" => Format::Markdown,
            _ => Format::Table,
        };
        self.results.render(format).or_raise()
    }

    fn headline(&self) -> PyResult<String> {
        self.results.headline().or_raise()
    }

    fn passed(&self) -> bool {
        self.results.meets_requirements()
    }

    fn failures(&self) -> Vec<String> {
        self.results.failures()
    }

    fn warnings(&self) -> Vec<String> {
        self.results.warnings().to_vec()
    }

    /// For each row and varied key: the key, its value as text, and as a number if it is a quantity.
    fn varied_values(&self) -> Vec<(String, String, Option<f64>)> {
        let mut values = Vec::new();
        for row in self.results.rows() {
            for (key, text) in row.point() {
                let number = row.point_as_numbers().find(|(own, _)| *own == key);
                values.push((key.to_owned(), text, number.map(|(_, number)| number)));
            }
        }
        values
    }

    /// With the warnings about them.
    fn charts(&self, py: Python, look: Look) -> PyResult<(Vec<Chart>, Vec<String>)> {
        self.with_report(py, look, |report| {
            Ok((
                report.charts().iter().cloned().map(Chart).collect(),
                report.warnings(),
            ))
        })
    }

    fn html(&self, py: Python, look: Look) -> PyResult<String> {
        self.with_report(py, look, |report| Ok(report.html()))
    }

    /// As CSV.
    fn timeline(&self, py: Python, look: Look) -> PyResult<Vec<u8>> {
        let mut csv = Vec::new();
        self.with_report(py, look, |report| report.write_timeline(&mut csv))?;
        Ok(csv)
    }

    fn save(&self, py: Python, path: PathBuf, look: Look) -> PyResult<()> {
        self.with_report(py, look, |report| {
            let mut folder = Folder::open(path)?;
            if let Some(trials) = &self.trials {
                folder.write("trials.csv", trials)?;
            }
            report.add_to(&mut folder)?;
            folder.commit()
        })
    }
}

impl Results {
    fn with_report<T: Send>(
        &self,
        py: Python,
        look: Look,
        then: impl FnOnce(&Report) -> Result<T, retrystorm::Error> + Send,
    ) -> PyResult<T> {
        let options = ChartOptions::from(look);
        options.check().or_raise()?;
        Pace::default().run(py, |runner: &Runner| {
            then(&self.results.report(&options, runner)?)
        })
    }
}
