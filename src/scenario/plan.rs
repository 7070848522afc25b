//! A checked scenario, ready to yield the models of each sweep point.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::compile;
use super::definition::Scenario;
use super::record::record;
use super::usual_ranges;
use crate::error::{Error, ErrorKind, Result};
use crate::interop::Format;
use crate::scenario::edit::authorship::Authorship;
use crate::scenario::edit::draft::Draft;
use crate::scenario::edit::edits::{ASSUMED, BASED_ON, Edit, Override, VARIANT};
use crate::scenario::edit::incident::incident_of;
use crate::scenario::edit::key_path::{KeyPath, PolicyNames};
use crate::scenario::edit::sweep::{MOST_POINTS, VariedKey};
use crate::scenario::read::attachments::Attachments;

use crate::scenario::read::configs::ConfigOnDisk;
use crate::scenario::read::document::Document;
use crate::scenario::read::log_cache::LogCache;
use crate::scenario::read::mistakes::with_advice;
use crate::scenario::read::sources::Sources;
use crate::settings::{Checked, Problem, Under, write};
use crate::trial::{Model, Script};

const MOST_ROWS: usize = 500_000;

/// The value of each varied key.
pub type Point = IndexMap<String, Value>;

#[derive(Debug)]
pub(crate) struct Plan {
    pub document: Document,
    /// The scenario as a result records it: enough to run it again.
    pub tree: Value,
    pub authorship: Authorship,
    /// The record without its sweep. Each point is this, and the point's own overrides.
    base: Draft,
    scenario: Scenario,
    pub(crate) logs: LogCache,
}

impl Plan {
    pub fn new(scenario: &Scenario) -> Result<Self> {
        let logs = LogCache::new(scenario.folder.clone(), scenario.attachments.clone());
        let mut document = scenario.document()?;
        usual_ranges::fill_in(&mut document);
        let tree = record(&mut document, &scenario.draft);
        let mut without_sweep = tree.clone();
        without_sweep["vary"] = json!({});
        without_sweep[VARIANT] = json!({});
        let base =
            Draft::new(without_sweep).map_err(|problem| scenario.origin.locate(problem, &tree))?;
        Ok(Self {
            document,
            tree,
            authorship: Authorship::of(&scenario.draft),
            base,
            scenario: scenario.clone(),
            logs,
        })
    }

    /// For a finished run. Its logs may be gone, and its models are then good only for describing it.
    pub fn of_result(scenario: &Scenario) -> Result<Self> {
        let mut plan = Self::new(scenario)?;
        plan.logs.may_lack_logs = true;
        Ok(plan)
    }

    /// The keys that an override sets, and that the sweep then sets again.
    pub fn keys_set_and_varied(&self) -> Vec<String> {
        let draft = &self.scenario.draft;
        let paths_of =
            |key: &String| KeyPath::parse_all(key, &draft.resolved.policies).unwrap_or_default();
        let varied: Vec<KeyPath> = draft
            .entries("vary")
            .flat_map(|(key, _)| paths_of(key))
            .collect();
        let set = draft.overrides().flat_map(|edit| &edit.given);
        set.filter(|path| varied.iter().any(|other| other.overlaps(path)))
            .map(ToString::to_string)
            .collect()
    }

    /// Whether the file, a preset or an override gives this key of the server, rather than leave it at its default.
    pub fn server_gives(&self, key: &str) -> bool {
        self.scenario.draft.resolved.tree["server"]
            .get(key)
            .is_some()
    }

    pub fn sources(&self) -> Sources {
        self.scenario.sources()
    }

    pub fn attachments(&self) -> &Attachments {
        &self.scenario.attachments
    }

    /// The values of one key of `vary`, which are `written` as a list or a range.
    pub fn varied_key(&self, key: &str, written: &Value) -> Result<VariedKey> {
        let read = self
            .simulated_paths(key)
            .and_then(|_| VariedKey::read(key, written));
        read.under(&["vary", key])
            .map_err(|problem| self.locate(problem))
    }

    /// Where `key` leads, with `policy.*` spelt out. Refuses a key that changes no trial.
    pub(super) fn simulated_paths(&self, key: &str) -> Checked<Vec<KeyPath>> {
        let paths = self.paths(key)?;
        let is_not_simulated = |path: &KeyPath| {
            matches!(
                path.first(),
                "require" | "require_at" | "accept_unsimulated" | "name" | "description"
            )
        };
        if paths.iter().any(is_not_simulated) {
            return Err("only what is simulated can be varied".into());
        }
        Ok(paths
            .iter()
            .flat_map(|path| path.expanded(&self.base.resolved.policies))
            .collect())
    }

    /// Each key that the sweep sets, with `policy.*` spelt out, after the name of its entry in `vary`.
    pub fn varied_paths(&self) -> Vec<(&String, KeyPath)> {
        let paths = |key: &String| self.simulated_paths(key).unwrap_or_default();
        let keys = self.document.vary.keys();
        keys.flat_map(|key| paths(key).into_iter().map(move |path| (key, path)))
            .collect()
    }

    /// Whether the sweep sets `key`, or a table that holds it.
    pub fn is_varied(&self, key: &str) -> bool {
        let own = self.paths(key).unwrap_or_default();
        let mut varied = self
            .document
            .vary
            .keys()
            .flat_map(|key| self.paths(key).unwrap_or_default());
        varied.any(|path| own.iter().any(|own| own.overlaps(&path)))
    }

    /// The whole grid, the last key changing fastest. Without a sweep, one empty point.
    pub fn points(&self) -> Result<Vec<Point>> {
        let mut points = vec![Point::new()];
        for varied in self.varied_keys()? {
            let mut longer = Vec::new();
            for point in &points {
                for value in &varied.values {
                    let mut point = point.clone();
                    point.insert(varied.key.clone(), value.clone());
                    longer.push(point);
                }
            }
            points = longer;
        }
        Ok(points)
    }

    /// The policies that `key` names, if it changes nothing else.
    pub fn policies_of(&self, key: &str) -> Option<Vec<String>> {
        let paths = self.paths(key).ok()?;
        paths
            .iter()
            .map(|path| path.policy().map(String::from))
            .collect()
    }

    /// The policies whose tables `key` changes in the row of `policy`.
    pub fn policies_changed_by(&self, key: &str, policy: &str) -> Vec<String> {
        let paths = self.paths_in_row(key, policy);
        paths
            .iter()
            .filter_map(KeyPath::policy)
            .map(String::from)
            .collect()
    }

    /// What `key` is in the row of `policy` when it is not varied, if it is set at all.
    pub fn value_of(&self, key: &str, policy: &str) -> Option<&Value> {
        self.paths_in_row(key, policy)
            .first()?
            .find(&self.base.resolved.tree)
    }

    /// Where `key` leads, leaving out the other compared policies that `policy.*` reaches.
    fn paths_in_row(&self, key: &str, policy: &str) -> Vec<KeyPath> {
        let only_this = PolicyNames {
            defined: Vec::new(),
            compared: vec![policy.to_owned()],
        };
        let paths = self.paths(key).unwrap_or_default();
        paths
            .iter()
            .flat_map(|path| path.expanded(&only_this))
            .collect()
    }

    /// The name of the preset or the config that the policy at `table` starts from.
    pub fn base_of_policy(&self, point: &Point, table: &KeyPath) -> Option<String> {
        // The record has every table written out, so this goes by the scenario as it was given.
        let tree = self
            .scenario
            .draft
            .tree_with(self.overrides_at(point).ok()?)
            .ok()?;
        let step = |parent, key: &String| step_in(&tree, parent, key);
        let policy = table.keys().iter().fold(&tree, step);
        policy[BASED_ON].as_str().map(String::from)
    }

    /// The file of the config's policy `name`, and its format. `None` for any other name, and where the file is not at hand.
    pub fn config_on_disk(&self, name: &str) -> Option<(ConfigOnDisk, Format)> {
        ConfigOnDisk::read(name, &self.scenario.folder, &self.scenario.attachments)
    }

    /// What `point` does to the faults and to the traffic. Equal texts mean the same incident.
    pub fn incident_at(&self, point: &Point) -> String {
        incident_of(&self.overrides_at(point).unwrap_or_default())
    }

    /// The scenario at `point`, with its logs read.
    pub fn at(&self, point: &Point) -> Result<Document> {
        if point.is_empty() {
            self.with_logs(self.document.clone(), point)
        } else {
            self.read(&self.tree_at(point)?, point)
        }
    }

    /// The scenario at `point`, and then with `overrides` applied.
    pub fn at_with(&self, point: &Point, overrides: Vec<Override>) -> Result<Document> {
        let tree = self
            .overrides_at(point)
            .and_then(|own| self.base.tree_with([own, overrides].concat()));
        self.read(
            &tree.map_err(|problem| self.locate_at(problem, point))?,
            point,
        )
    }

    /// The same as [`Self::at`], without its logs, and with a problem that is not yet blamed on anything.
    pub(super) fn read_at(&self, point: &Point) -> Checked<Document> {
        Document::read(&self.base.tree_with(self.overrides_at(point)?)?)
    }

    /// Whether `point` sets the guess at `key`, directly or through a preset or a rate that it follows.
    pub(super) fn changes_at(&self, point: &Point, key: &str) -> bool {
        let (usual, Ok(there)) = (&self.base.resolved.tree, self.tree_at(point)) else {
            return false;
        };
        let paths = self.simulated_paths(key).unwrap_or_default();
        usual[ASSUMED].get(key) != there[ASSUMED].get(key)
            || paths
                .iter()
                .any(|path| path.find(usual) != path.find(&there))
    }

    fn tree_at(&self, point: &Point) -> Result<Value> {
        let unchanged = &self.base.resolved.tree;
        if point.is_empty() {
            return Ok(unchanged.clone());
        }
        self.overrides_at(point)
            .and_then(|overrides| self.base.tree_with(overrides))
            .map_err(|problem| self.locate_at(with_advice(problem, unchanged), point))
    }

    fn read(&self, tree: &Value, point: &Point) -> Result<Document> {
        let document = Document::read(tree)
            .map_err(|problem| self.locate_at(with_advice(problem, tree), point))?;
        self.with_logs(document, point)
    }

    fn with_logs(&self, mut document: Document, point: &Point) -> Result<Document> {
        self.logs
            .load(&mut document)
            .map_err(|problem| self.locate_at(problem, point))?;
        Ok(document)
    }

    /// The model of one row. `document` is the scenario at `point`.
    pub fn model(&self, document: &Document, point: &Point, policy: &str) -> Result<Model> {
        self.compile(document, point, policy.into())
    }

    /// The model of all that the rows at `point` share, with one attempt per call in place of their policies.
    pub fn outline(&self, document: &Document, point: &Point) -> Result<Model> {
        self.compile(document, point, json!({ "attempts": 1, "hint": {} }))
    }

    /// The scenario with the values of `point` set, and those keys no longer varied.
    pub fn scenario_at(&self, point: &Point) -> Result<Scenario> {
        let fix = || {
            let mut draft = Draft::new(self.tree.clone())?;
            let settled = point.keys().map(|key| {
                if key == VARIANT {
                    Edit::KeepVariant(None)
                } else {
                    Edit::StopVarying(key.clone())
                }
            });
            draft.push(settled.chain(self.overrides_at(point)?.into_iter().map(Edit::Set)))?;
            Ok(draft)
        };
        // This blames a bad value on the point that gives it.
        self.at(point)?;
        let draft = fix().map_err(|problem| self.locate_at(problem, point))?;
        Ok(Scenario {
            draft,
            ..self.scenario.clone()
        })
    }

    pub fn locate(&self, problem: Problem) -> Error {
        self.scenario
            .origin
            .locate(problem, &self.base.resolved.tree)
    }

    /// Variants first, then each key of `vary`. Refuses a grid that is too large.
    fn varied_keys(&self) -> Result<Vec<VariedKey>> {
        let mut keys = Vec::new();
        if !self.document.variant.is_empty() {
            let values = self
                .document
                .variant
                .keys()
                .map(|name| name.as_str().into())
                .collect();
            keys.push(VariedKey {
                key: VARIANT.into(),
                values,
            });
        }
        for (key, written) in &self.document.vary {
            keys.push(self.varied_key(key, written)?);
        }
        let points: f64 = keys
            .iter()
            .map(|varied| varied.values.len() as f64)
            .product();
        let rows = points * self.document.compare.len() as f64;
        if points > MOST_POINTS as f64 || rows > MOST_ROWS as f64 {
            let sides: Vec<_> = keys
                .iter()
                .map(|varied| varied.values.len().to_string())
                .collect();
            let message = format!(
                "the grid of {} = {points} points, {rows} rows, is past the limit of {MOST_POINTS} points or {MOST_ROWS} rows",
                sides.join(" × ")
            );
            return Err(Error::of_kind(ErrorKind::TooLarge, message));
        }
        Ok(keys)
    }

    fn paths(&self, key: &str) -> Checked<Vec<KeyPath>> {
        KeyPath::parse_all(key, &self.base.resolved.policies)
    }

    fn overrides_at(&self, point: &Point) -> Checked<Vec<Override>> {
        let policies = &self.base.resolved.policies;
        let mut overrides = Vec::new();
        for (key, value) in point {
            match value.as_str().filter(|_| key == VARIANT) {
                Some(name) => overrides.extend(Override::of_variant(
                    name,
                    &self.document.variant,
                    policies,
                )?),
                None => overrides.push(Override::parse(key, value, policies)?),
            }
        }
        Ok(overrides)
    }

    fn compile(&self, document: &Document, point: &Point, policy: Value) -> Result<Model> {
        let attachments = &self.scenario.attachments;
        let driven = policy
            .as_str()
            .and_then(|name| attachments.driven.get(name));
        let model = compile::model(document, policy, attachments, &self.document.require);
        let mut model = model
            .map_err(|problem| self.locate_at(with_advice(problem, &write(document)), point))?;
        if let Some(scripts) = driven
            .into_iter()
            .flatten()
            .find(|scripts| scripts.point == write(point))
        {
            model.scripts = scripts.by_trial.clone();
            model.has_outside_calls = model.scripts.iter().any(Script::starts_calls);
        }
        Ok(model)
    }

    /// Points at the varied key or the variant that is to blame, if one is.
    fn locate_at(&self, mut problem: Problem, point: &Point) -> Error {
        if point.is_empty() {
            return self.locate(problem);
        }
        let settings: Vec<_> = point
            .iter()
            .map(|(key, value)| format!("{key} = {value}"))
            .collect();
        problem.message += &format!(" (at {})", settings.join(", "));
        let sets_it = |key: &&String| {
            let paths = self.paths(key).unwrap_or_default();
            paths.iter().any(|path| path.touches(&problem.path))
        };
        if let Some(key) = point.keys().find(sets_it) {
            return self.locate(Problem::at(key, problem.message).under("vary"));
        }
        if let Some(name) = point.get(VARIANT).and_then(Value::as_str) {
            let variant = &self.tree[VARIANT][name];
            if problem
                .path
                .iter()
                .try_fold(variant, |node, key| node.get(key))
                .is_some()
            {
                return self.locate(problem.under(name).under(VARIANT));
            }
        }
        self.locate(problem)
    }
}

/// What is at `key` of `parent`. A name leads on to that policy of `tree`, and a list of one may be written as its only item.
fn step_in<'t>(tree: &'t Value, parent: &'t Value, key: &str) -> &'t Value {
    let found = match key.parse::<usize>() {
        Ok(index) if parent.is_array() => &parent[index],
        Ok(0) if parent.get(key).is_none() => parent,
        _ => &parent[key],
    };
    found.as_str().map_or(found, |name| &tree["policy"][name])
}
