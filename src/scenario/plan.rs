//! A checked scenario, ready to yield the models of each sweep point.

use std::path::Path;
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::origin::with_advice;
use super::overrides::{self, KeyPath};
use super::sweep::MOST_POINTS;
use super::{Axis, Document, Scenario, compile};
use crate::error::{Error, Result};
use crate::logs::{Columns, LogSource};
use crate::policy::Factory;
use crate::settings::{Checked, Problem, Under, write};
use crate::trial::Model;
use crate::workload::{LoggedCalls, Workload, WorkloadKind};

const MOST_ROWS: usize = 500_000;
/// The key under which a point names its variant.
const VARIANT: &str = "variant";

/// The value of each varied key.
pub(crate) type Point = IndexMap<String, Value>;

type LogKey = (String, Columns, Vec<String>);

#[derive(Debug)]
pub(crate) struct Plan {
    pub document: Document,
    /// `document` with every default written out: enough to run it again.
    pub tree: Value,
    scenario: Scenario,
    logs: Mutex<Vec<(LogKey, Arc<LoggedCalls>)>>,
}

impl Plan {
    pub fn new(scenario: &Scenario) -> Result<Self> {
        let mut document = scenario.document()?;
        let used = used_policies(&scenario.tree, &document);
        document.policy.retain(|name, _| used.contains(name));
        for workload in [&mut document.workload]
            .into_iter()
            .chain(document.background.values_mut())
        {
            if let WorkloadKind::Replay(replay) = &mut workload.pattern {
                let file = scenario.folder.join(&replay.file);
                replay.file = std::path::absolute(&file)
                    .unwrap_or(file)
                    .display()
                    .to_string();
            }
        }
        Ok(Self {
            tree: write(&document),
            document,
            scenario: scenario.clone(),
            logs: Mutex::default(),
        })
    }

    /// Variants first, then each varied key. Refuses a grid that is too large.
    pub fn axes(&self) -> Result<Vec<Axis>> {
        let names: Vec<Value> = self
            .document
            .variant
            .keys()
            .map(|name| name.as_str().into())
            .collect();
        let mut axes = Vec::from_iter((!names.is_empty()).then(|| Axis {
            key: VARIANT.into(),
            values: names,
        }));
        for (key, written) in &self.document.vary {
            axes.push(self.axis(key, written)?);
        }
        let points: f64 = axes.iter().map(|axis| axis.values.len() as f64).product();
        let rows = points * self.document.compare.len() as f64;
        if points > MOST_POINTS as f64 || rows > MOST_ROWS as f64 {
            let sides: Vec<_> = axes
                .iter()
                .map(|axis| axis.values.len().to_string())
                .collect();
            return Err(Error::new(format!(
                "the grid of {} = {points} points, {rows} rows, is past the limit of {MOST_POINTS} points or {MOST_ROWS} rows",
                sides.join(" × ")
            )));
        }
        Ok(axes)
    }

    pub fn axis(&self, key: &str, written: &Value) -> Result<Axis> {
        let checked = || {
            if KeyPath::parse_all(key, &self.tree)?
                .iter()
                .any(|path| matches!(path.first(), "require" | "name" | "description"))
            {
                return Err("only what is simulated can be varied".into());
            }
            Axis::read(key, written)
        };
        checked()
            .under(&["vary", key])
            .map_err(|problem| self.locate(problem))
    }

    /// The whole grid, the last axis changing fastest. Without a sweep, one empty point.
    pub fn points(&self) -> Result<Vec<Point>> {
        let extend = |points: Vec<Point>, axis: Axis| {
            let with = |point: &Point, value: &Value| {
                point
                    .clone()
                    .into_iter()
                    .chain([(axis.key.clone(), value.clone())])
                    .collect()
            };
            points
                .iter()
                .flat_map(|point| axis.values.iter().map(|value| with(point, value)))
                .collect()
        };
        Ok(self.axes()?.into_iter().fold(vec![Point::new()], extend))
    }

    /// The policies that `key` names, if it changes nothing else.
    pub fn policies_of(&self, key: &str) -> Option<Vec<String>> {
        KeyPath::parse_all(key, &self.tree)
            .ok()?
            .iter()
            .map(|path| path.policy().map(String::from))
            .collect()
    }

    /// The scenario at `point`, with its logs read.
    pub fn at(&self, point: &Point) -> Result<Document> {
        let mut tree = Value::Null;
        let mut read = || {
            let mut document = if point.is_empty() {
                self.document.clone()
            } else {
                tree = self.tree.clone();
                point
                    .iter()
                    .try_for_each(|(key, value)| self.apply(&mut tree, key, value))?;
                Document::read(&tree)?
            };
            self.read_logs(&mut document)?;
            Ok(document)
        };
        read().map_err(|problem| self.locate_at(with_advice(problem, &tree), point))
    }

    /// The model of one row. `document` is the scenario at `point`.
    pub fn model(&self, document: &Document, point: &Point, policy: &str) -> Result<Model> {
        compile::model(document, policy.into(), &self.scenario.custom)
            .map_err(|problem| self.locate_at(problem, point))
    }

    /// The model of all that the rows at `point` share, with one attempt per call in place of their policies.
    pub fn outline(&self, document: &Document, point: &Point) -> Result<Model> {
        let policy = json!({ "attempts": 1, "hint": {} });
        compile::model(document, policy, &self.scenario.custom)
            .map_err(|problem| self.locate_at(problem, point))
    }

    /// The plan of one point alone.
    pub fn fixed_at(&self, point: &Point) -> Result<Self> {
        let document = Document {
            vary: IndexMap::new(),
            variant: IndexMap::new(),
            ..self.at(point)?
        };
        Ok(Self {
            tree: write(&document),
            document,
            scenario: self.scenario.clone(),
            logs: Mutex::default(),
        })
    }

    /// Lends the Rust policies that a result cannot record.
    pub fn factories(&self) -> &IndexMap<String, Factory> {
        &self.scenario.custom
    }

    pub fn with_factories(mut self, custom: &IndexMap<String, Factory>) -> Self {
        self.scenario.custom = custom.clone();
        self
    }

    pub fn locate(&self, problem: Problem) -> Error {
        self.scenario.origin.locate(problem, &self.tree)
    }

    fn locate_at(&self, problem: Problem, point: &Point) -> Error {
        if point.is_empty() {
            return self.locate(problem);
        }
        let settings: Vec<_> = point
            .iter()
            .map(|(key, value)| format!("{key} = {value}"))
            .collect();
        let in_variant = point.get(VARIANT).and_then(Value::as_str).filter(|name| {
            problem
                .path
                .iter()
                .try_fold(&self.tree[VARIANT][name], |node, key| node.get(key))
                .is_some()
        });
        let is_varied = |key: &String| {
            KeyPath::parse_all(key, &self.tree)
                .is_ok_and(|paths| paths.iter().any(|path| path.touches(&problem.path)))
        };
        let message = format!("{} (at {})", problem.message, settings.join(", "));
        let problem = Problem::new(problem.path.clone(), message);
        self.locate(
            match (point.keys().find(|key| is_varied(key)), in_variant) {
                (Some(key), _) => Problem::at(key, problem.message).under("vary"),
                (None, Some(name)) => problem.under(name).under(VARIANT),
                (None, None) => problem,
            },
        )
    }

    fn apply(&self, tree: &mut Value, key: &str, value: &Value) -> Checked {
        let variant = value
            .as_str()
            .filter(|_| key == VARIANT)
            .and_then(|name| self.document.variant.get(name));
        let Some(variant) = variant else {
            return KeyPath::parse_all(key, tree)?
                .iter()
                .try_for_each(|path| overrides::apply(tree, path, value));
        };
        for (key, value) in variant {
            match value.as_object().filter(|_| key == "policy") {
                Some(policies) => {
                    for (name, changes) in policies {
                        let path = KeyPath::of([key, name]).checked(tree).under(&[key, name])?;
                        overrides::apply(tree, &path, changes)?;
                    }
                }
                None => self.apply(tree, key, value)?,
            }
        }
        Ok(())
    }

    fn read_logs(&self, document: &mut Document) -> Checked {
        let limits = document
            .servers()
            .flat_map(|(_, server)| server.limit.values());
        let mut units: Vec<String> = limits
            .map(|limit| limit.unit.clone())
            .filter(|unit| unit != crate::units::Unit::DEFAULT_NAME)
            .collect();
        units.sort();
        units.dedup();
        self.read_log(&mut document.workload, &units)
            .under(&["workload", "file"])?;
        document
            .background
            .iter_mut()
            .try_for_each(|(name, group)| {
                self.read_log(group, &units)
                    .under(&["background", name, "file"])
            })
    }

    /// Each log is read once, however many rows replay it.
    fn read_log(&self, workload: &mut Workload, units: &[String]) -> Checked {
        let WorkloadKind::Replay(replay) = &mut workload.pattern else {
            return Ok(());
        };
        let units: Vec<_> = units
            .iter()
            .filter(|unit| !workload.cost.contains_key(*unit))
            .cloned()
            .collect();
        let key = (replay.file.clone(), replay.columns.clone(), units);
        let mut logs = self.logs.lock().expect("reading a log does not panic");
        if logs.iter().all(|(known, _)| *known != key) {
            let log = LogSource::File(self.scenario.folder.join(Path::new(&key.0)))
                .read(&key.1, &key.2)?;
            logs.push((key.clone(), Arc::new(LoggedCalls::from_attempts(log))));
        }
        replay.calls = logs
            .iter()
            .find(|(known, _)| *known == key)
            .map(|(_, calls)| calls.clone());
        Ok(())
    }
}

/// The compared policies, and those that anything in use names.
fn used_policies(tree: &Value, document: &Document) -> Vec<String> {
    fn mentions(value: &Value, name: &str) -> bool {
        match value {
            Value::String(text) => text == name,
            Value::Array(items) => items.iter().any(|item| mentions(item, name)),
            Value::Object(table) => table
                .iter()
                .any(|(key, value)| key == name || mentions(value, name)),
            _ => false,
        }
    }
    let mut used = document.compare.clone();
    let is_varied = |name: &str| document.vary.keys().any(|key| key.contains(name));
    loop {
        let places = ["server", "service", "background", "vary", VARIANT].map(|key| &tree[key]);
        let places: Vec<_> = places
            .into_iter()
            .chain(used.iter().map(|name| &tree["policy"][name]["wraps"]))
            .collect();
        let mut unused = tree["policy"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
            .filter(|name| !used.contains(name));
        match unused
            .find(|name| is_varied(name) || places.iter().any(|place| mentions(place, name)))
        {
            Some(name) => used.push(name.clone()),
            None => return used,
        }
    }
}
