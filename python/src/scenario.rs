//! A scenario, and all that can be done with one.

use std::path::PathBuf;

use pyo3::prelude::*;
use retrystorm::{
    Folder, Goal, ObservedLog, Overrides, Point, Shard, Target, TraceFormat, TraceWriter,
    TrialsWriter,
};

use crate::driven::CodeTrial;
use crate::results::{Document, Results};
use crate::work::{InputError, OrRaise, Pace};

/// Points and overrides pass to and from Python as JSON.
#[pyclass(module = "retrystorm._native")]
pub struct Scenario(retrystorm::Scenario);

fn point_of(json: &str) -> PyResult<Point> {
    serde_json::from_str(json).or_raise()
}

fn overrides_of(json: &str) -> PyResult<Overrides> {
    serde_json::from_str(json).or_raise()
}

#[pymethods]
impl Scenario {
    #[staticmethod]
    fn open(name_or_path: PathBuf) -> PyResult<Self> {
        retrystorm::Scenario::open(name_or_path)
            .or_raise()
            .map(Self)
    }

    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        retrystorm::Scenario::from_json(text).or_raise().map(Self)
    }

    #[staticmethod]
    fn from_toml(text: &str) -> PyResult<Self> {
        retrystorm::Scenario::from_toml(text).or_raise().map(Self)
    }

    #[staticmethod]
    fn default_for(overrides: &str) -> PyResult<Self> {
        overrides_of(overrides)?
            .default_scenario()
            .or_raise()
            .map(Self)
    }

    fn compared(&self) -> Vec<String> {
        self.0.compared().to_vec()
    }

    fn apply(&mut self, overrides: &str) -> PyResult<()> {
        overrides_of(overrides)?.apply(&mut self.0).or_raise()
    }

    /// Checks the whole study. For each point of `shard`, or else of the sweep: the point, its trials and its seed.
    fn plan(&self, py: Python, shard: Option<&str>) -> PyResult<Vec<(String, u64, u64)>> {
        let study = py.detach(|| self.study(shard))?;
        let planned = |point: &Point| {
            let (trials, seed) = self.0.trials_and_seed(point).or_raise()?;
            Ok((serde_json::to_string(point).or_raise()?, trials, seed))
        };
        study.points().iter().map(planned).collect()
    }

    fn drive(&self, name: &str, point: &str, number: u64) -> PyResult<CodeTrial> {
        self.0
            .drive(name, &point_of(point)?, number)
            .or_raise()
            .map(|trial| CodeTrial(retrystorm::CodeTrial::new(trial)))
    }

    fn attach_scripts(&mut self, name: &str, point: &str, scripts: Vec<String>) -> PyResult<()> {
        let scripts = scripts
            .iter()
            .map(|script| serde_json::from_str(script).or_raise());
        self.0
            .attach_scripts(name, &point_of(point)?, scripts.collect::<PyResult<_>>()?);
        Ok(())
    }

    fn run(
        &self,
        py: Python,
        pace: Pace,
        shard: Option<&str>,
        observed: Option<PathBuf>,
        columns: Vec<(String, String)>,
    ) -> PyResult<Results> {
        let mut study = py.detach(|| self.study(shard))?;
        if let Some(path) = observed {
            let columns: Vec<_> = columns
                .iter()
                .map(|(role, name)| (role.as_str(), name.as_str()))
                .collect();
            study = study.observe(py.detach(|| ObservedLog::load(path, &columns)).or_raise()?);
        }
        let mut trials = Vec::new();
        let mut writer = TrialsWriter::new(&mut trials, &study).or_raise()?;
        let results = pace.run(py, |runner| {
            study.run_with_trials(runner, |row, trials| writer.write(row, trials))
        })?;
        drop(writer);
        if results.shard().is_none() && results.rows().iter().all(|row| row.runaway().is_some()) {
            results.runaway().map_or(Ok(()), Err).or_raise()?;
        }
        Ok(Results {
            results,
            trials: Some(trials),
        })
    }

    /// As CSV.
    fn trace(&self, py: Python, trial: u64, call: Option<u32>) -> PyResult<Vec<u8>> {
        let mut csv = Vec::new();
        let mut writer = TraceWriter::new(&mut csv, TraceFormat::Csv);
        let traced = Pace::default().run(py, |runner| {
            self.0
                .trace(trial, call, runner, |event| writer.write(event))
        })?;
        writer.finish(&traced).or_raise()?;
        Ok(csv)
    }

    fn explain(&self, py: Python, policies_alone: bool) -> PyResult<Document> {
        let explanation = py
            .detach(|| {
                if policies_alone {
                    self.0.explain_policies()
                } else {
                    self.0.explain()
                }
            })
            .or_raise()?;
        Ok(Document::of(&explanation.page(), vec![explanation.chart()])
            .saved_by(move |folder: &mut Folder| explanation.add_to(folder)))
    }

    fn advise(
        &self,
        py: Python,
        pace: Pace,
        policy: Option<&str>,
        target: Option<&str>,
        server: bool,
    ) -> PyResult<Document> {
        let target = target.map(str::parse::<Target>).transpose().or_raise()?;
        let advice = pace.run(py, |runner| {
            if server {
                return self.0.advise_server(target, runner);
            }
            self.0.advise(policy, target, runner)
        })?;
        let mut json = Vec::new();
        advice.write_json(&mut json).or_raise()?;
        let document = Document {
            json,
            passed: advice.meets_requirements(),
            scenario: advice.scenario_text(),
            ..Document::of(&advice.page(), Vec::new())
        };
        Ok(document.saved_by(move |folder: &mut Folder| advice.add_to(folder)))
    }

    /// What changes from this scenario to the `new` one.
    fn diff(&self, py: Python, pace: Pace, new: PyRef<Self>) -> PyResult<Document> {
        let new = &new.0;
        let diff = pace.run(py, |runner| self.0.diff(new, runner))?;
        let mut json = Vec::new();
        diff.write_json(&mut json).or_raise()?;
        let document = Document {
            json,
            passed: diff.passes(),
            warnings: diff.new.warnings().to_vec(),
            ..Document::of(&diff.page().or_raise()?, Vec::new())
        };
        let markdown = document.markdown.clone();
        Ok(document
            .saved_by(move |folder: &mut Folder| folder.write("diff.md", markdown.as_bytes())))
    }

    /// The code, and what it leaves out.
    fn export(
        &self,
        py: Python,
        pace: Pace,
        policy: Option<&str>,
        target: &str,
        server: bool,
    ) -> PyResult<(String, Vec<String>)> {
        let target = target.parse::<Target>().or_raise()?;
        let export = pace.run(py, |runner| {
            if server {
                return self.0.export_server(target, runner);
            }
            self.0.export(policy, target, runner)
        })?;
        Ok((export.code(), export.warnings()))
    }

    /// With a `risk` it finds tipping points. Otherwise it makes `goal` least, or greatest.
    fn tune(
        &self,
        py: Python,
        pace: Pace,
        goal: Option<String>,
        maximize: bool,
        candidates: Option<usize>,
        risk: Option<f64>,
    ) -> PyResult<Document> {
        let goal = goal.map_or(
            Goal::Usual,
            if maximize {
                Goal::Maximize
            } else {
                Goal::Minimize
            },
        );
        let searches = pace.run(py, |runner| {
            let tuner = self.0.tuner()?;
            match risk {
                Some(risk) => tuner.tipping_points(risk, runner),
                None => tuner.tune(&goal, candidates, runner),
            }
        })?;
        let mut json = Vec::new();
        searches.write_json(&mut json).or_raise()?;
        let document = Document {
            json,
            passed: searches.meets_requirements(),
            ..Document::of(&searches.page(), vec![searches.chart()])
        };
        Ok(document.saved_by(move |folder: &mut Folder| searches.add_to(folder)))
    }
}

impl Scenario {
    fn study(&self, shard: Option<&str>) -> PyResult<retrystorm::Study> {
        let study = self.0.study().or_raise()?;
        let Some(shard) = shard else { return Ok(study) };
        let shard: Shard = shard
            .parse()
            .map_err(|error| InputError::new_err(format!("shard: {error}")))?;
        study.shard(shard).or_raise()
    }
}
