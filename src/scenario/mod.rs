//! From TOML, presets and overrides to validated models, with errors that point at the line.

mod advice;
mod compile;
mod document;
mod floor;
mod heirs;
mod merge;
mod origin;
mod overrides;
mod plan;
pub(crate) mod presets;
mod resolve;
pub(crate) mod schema;
mod sweep;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};

pub(crate) use advice::{Warning, inspect};
pub(crate) use document::{Document, FORMAT};
pub(crate) use floor::Floor;
pub(crate) use origin::read_text;
pub(crate) use plan::{Plan, Point};
pub(crate) use sweep::{Axis, Scale, Span};

use crate::error::{Error, Result};
use crate::policy::{Factory, RetryPolicy};
use crate::settings::{Problem, unknown};
use origin::Origin;
use overrides::KeyPath;

/// A problem in a table that stands alone, in the words of scenario files.
pub(crate) fn plainly(problem: Problem) -> Problem {
    let Problem { path, message, .. } =
        origin::with_advice(problem.under("columns").under("workload"), &Value::Null);
    Problem::new(path[2..].to_vec(), message)
}

/// What to simulate: a workload, a server and the policies to compare.
///
/// Keys and values are those of scenario files and of `--set`.
///
/// ```
/// let mut scenario = retrystorm::Scenario::load("herd")?;
/// scenario.compare(["no-jitter"])?.set("workload.clients", "30")?.set("trials", "5")?;
/// let results = scenario.run()?;
/// // Ten calls wait 0.5 s; five of those wait another second.
/// assert_eq!(results.rows()[0].metric("rejected").unwrap().mean, 15.0);
/// # Ok::<(), retrystorm::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Scenario {
    /// With every `use` worked in.
    tree: Value,
    /// The file as written, to find the policies that inherit an overridden key.
    written: Value,
    /// Every override so far.
    edits: Vec<(KeyPath, Value)>,
    origin: Origin,
    /// Where the files that it names are.
    folder: PathBuf,
    custom: IndexMap<String, Factory>,
}

impl Scenario {
    /// Reads a scenario file, a saved `result.json`, or a shipped scenario such as `"herd"`.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self> {
        let scenario = Self::open(name_or_path.as_ref())?;
        scenario.document()?;
        Ok(scenario)
    }

    /// Reads a scenario from the text of a file.
    pub fn from_toml(text: &str) -> Result<Self> {
        let scenario = Self::parse(
            "scenario",
            "scenario",
            text.trim_start_matches('\u{feff}'),
            PathBuf::new(),
        )?;
        scenario.document()?;
        Ok(scenario)
    }

    /// Chooses the policies to compare: this scenario's own, or presets.
    pub fn compare(
        &mut self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<&mut Self> {
        let names: Vec<String> = names
            .into_iter()
            .map(|name| name.as_ref().trim().to_owned())
            .collect();
        let mut tree = self.tree.clone();
        tree["compare"] = json!(names);
        resolve::compared(&mut tree).map_err(|problem| Error::new(problem.message))?;
        self.tree = tree;
        Ok(self)
    }

    /// Overrides the value at a dotted path, such as `policy.*.backoff.cap`.
    ///
    /// `value` is TOML, or text without its quotes. It is checked when the scenario runs.
    /// Setting a varied key takes it out of the sweep, and setting `variant` chooses one.
    pub fn set(&mut self, key: &str, value: &str) -> Result<&mut Self> {
        let source = format!("`{key}={value}`");
        let fail = |problem: Problem| Error::new(format!("{source}: {}", problem.message));
        let mut tree = self.tree.clone();
        let parsed = overrides::parse_value(value).map_err(fail)?;
        if let Some(variants) = tree["variant"]
            .as_object_mut()
            .filter(|_| key.trim() == "variant")
        {
            let chosen = variants.shift_remove_entry(parsed.as_str().unwrap_or(value));
            let chosen =
                chosen.ok_or_else(|| fail(unknown("variant", value, variants.keys()).into()))?;
            self.tree["variant"] = Value::from_iter([chosen]);
            return Ok(self);
        }
        // A key that is set is no longer varied.
        tree["vary"]
            .as_object_mut()
            .and_then(|sweep| sweep.shift_remove(key.trim()));
        for path in KeyPath::parse_all(key, &tree).map_err(fail)? {
            overrides::apply(&mut tree, &path, &parsed).map_err(fail)?;
            path.policy()
                .map_or(Ok(()), |parent| self.update_heirs(&mut tree, parent))
                .map_err(fail)?;
            self.origin.note_override(&path, &source);
            self.edits.push((path, parsed.clone()));
        }
        self.tree = tree;
        Ok(self)
    }

    /// Sweeps a key over `"A,B,C"` or `"LO..HI"`. Several keys make a grid.
    pub fn vary(&mut self, key: &str, values: &str) -> Result<&mut Self> {
        let fail = |problem: Problem| Error::new(format!("`{key}={values}`: {}", problem.message));
        KeyPath::parse_all(key, &self.tree).map_err(fail)?;
        let axis = sweep::parse_values(values).map_err(fail)?;
        self.tree["vary"][key.trim()] = axis;
        self.origin.note_override(
            &KeyPath::of(["vary", key.trim()]),
            &format!("`{key}={values}`"),
        );
        Ok(self)
    }

    /// Adds a condition that every compared policy must meet, such as `"completion_s.p95 < 10"`.
    pub fn require(&mut self, condition: &str) -> &mut Self {
        let mut all = match self.tree["require"].take() {
            Value::Array(all) => all,
            Value::Null => Vec::new(),
            one => vec![one],
        };
        self.origin.note_override(
            &KeyPath::of(["require", &all.len().to_string()]),
            &format!("`{condition}`"),
        );
        all.push(condition.into());
        self.tree["require"] = all.into();
        self
    }

    /// Compares a policy of your own with the others. `make` is called once per client and trial.
    ///
    /// It decides the waits and when to give up. Other blocks, such as `timeout` or `pace`, can be
    /// [`set`](Self::set) on it as on any policy.
    pub fn add_policy<P: RetryPolicy + 'static>(
        &mut self,
        name: &str,
        make: impl Fn() -> P + Send + Sync + 'static,
    ) -> Result<&mut Self> {
        if self.tree["policy"]
            .get(name)
            .is_some_and(|policy| policy["custom"] != true)
        {
            return Err(Error::new(format!(
                "this scenario already has a policy named `{name}`"
            )));
        }
        if self.tree["policy"].get(name).is_none() {
            self.tree["policy"][name] = json!({ "custom": true });
        }
        self.custom
            .insert(name.to_owned(), Factory(Arc::new(move || Box::new(make()))));
        let others = self.compared().into_iter().filter(|other| other != name);
        self.compare(others.chain([name.to_owned()]))
    }

    /// Like [`Self::load`], but leaves checking until the overrides are in.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let label = path.display().to_string();
        if !path.is_file()
            && let Some(text) = presets::scenario(&label)
        {
            return Self::parse(&label, &label, text, PathBuf::new());
        }
        if !path.exists() && path.extension().is_none() && path.components().count() == 1 {
            if path.with_extension("toml").is_file() {
                return Err(Error::new(format!(
                    "no such file as `{label}`; did you mean `{label}.toml`?"
                )));
            } else if presets::policy(&label).is_some() {
                return Err(Error::new(format!(
                    "`{label}` is a policy, not a scenario; try --policy {label}"
                )));
            }
            let message = unknown(
                "scenario",
                &label,
                presets::scenarios().map(|(name, _)| name),
            );
            return Err(Error::new(format!("no such file, and an {message}")));
        }
        let text = read_text(path)?;
        if text.trim().is_empty() {
            return Err(Error::new(format!(
                "{label} is empty; `retrystorm init` writes a scenario to start from"
            )));
        } else if text.trim_start().starts_with('{') {
            #[derive(serde::Deserialize)]
            struct Saved {
                scenario: Value,
            }
            let saved: Saved = serde_json::from_str(&text)
                .map_err(|error| Error::new(format!("{label} is not a saved result: {error}")))?;
            return Self::from_tree(saved.scenario, Origin::named(&label), PathBuf::new());
        }
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::parse(
            &label,
            &name,
            &text,
            path.parent().unwrap_or(Path::new("")).to_owned(),
        )
    }

    fn parse(label: &str, default_name: &str, text: &str, folder: PathBuf) -> Result<Self> {
        let (mut tree, origin) = Origin::parse(label, text)?;
        if tree.get("name").is_none() {
            tree["name"] = default_name.into();
        }
        Self::from_tree(tree, origin, folder)
    }

    /// The scenario that a result records.
    pub(crate) fn recorded(tree: &Value) -> Result<Self> {
        Self::from_tree(
            tree.clone(),
            Origin::named("the saved scenario"),
            PathBuf::new(),
        )
    }

    fn from_tree(written: Value, origin: Origin, folder: PathBuf) -> Result<Self> {
        let tree =
            resolve::scenario(&written).map_err(|problem| origin.locate(problem, &written))?;
        Ok(Self {
            tree,
            written,
            edits: Vec::new(),
            origin,
            folder,
            custom: IndexMap::new(),
        })
    }

    pub(crate) fn compared(&self) -> Vec<String> {
        resolve::compare_list(&self.tree)
    }

    pub(crate) fn clear_sweep(&mut self) {
        self.tree["vary"] = json!({});
    }

    /// Makes the one variant part of the scenario itself. It is an error if there are several.
    pub(crate) fn settle_variant(&mut self) -> Result {
        let plan = Plan::new(self)?;
        match Vec::from_iter(plan.document.variant.keys().map(String::as_str))[..] {
            [] => {}
            [only] => {
                let fixed = plan.fixed_at(&Point::from([("variant".to_owned(), only.into())]))?;
                self.tree = fixed.tree;
                self.tree["vary"] = plan.tree["vary"].clone();
            }
            ref several => {
                return Err(Error::new(format!(
                    "choose one of {} with --set variant=NAME",
                    several.join(", ")
                )));
            }
        }
        Ok(())
    }

    /// Makes `unit` one that limits may count. An attempt that gives no cost in it pays the usual one, or nothing.
    #[cfg(feature = "serve")]
    pub(crate) fn define_unit(&mut self, unit: &str) -> Result {
        if self.tree["server"]["default_cost"].get(unit).is_none() {
            self.set(
                &KeyPath::of(["server", "default_cost", unit]).to_string(),
                "0",
            )?;
        }
        Ok(())
    }

    /// The keys of the limits that are buckets.
    pub(crate) fn bucket_keys(&self) -> Vec<String> {
        let limits = self.tree["server"]["limit"]
            .as_object()
            .into_iter()
            .flatten();
        let is_bucket = |limit: &Value| {
            limit["kind"]
                .as_str()
                .is_none_or(|kind| kind.ends_with("-bucket"))
        };
        limits
            .filter(|(_, limit)| is_bucket(limit))
            .map(|(name, _)| KeyPath::of(["server", "limit", name]).to_string())
            .collect()
    }

    fn document(&self) -> Result<Document> {
        Document::read(&self.tree).map_err(|problem| self.origin.locate(problem, &self.tree))
    }
}
