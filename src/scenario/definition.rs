//! The public face of a scenario, and the edits that it takes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::policy::{Factory, RetryPolicy};
use crate::scenario::edit::draft::Draft;
use crate::scenario::edit::edits::{Edit, Override, VARIANT};
use crate::scenario::edit::key_path::KeyPath;
use crate::scenario::edit::sweep;
use crate::scenario::read::attachments::{Attachments, Scripts};
use crate::scenario::read::configs::{DEPLOYMENT, named_in};
use crate::scenario::read::document::Document;
use crate::scenario::read::importing::Importer;
use crate::scenario::read::origin::{Origin, parse_value};
use crate::scenario::read::schema;
use crate::scenario::read::sources::{Sources, locate, logs_named_in};
use crate::settings::{Checked, Problem, unknown, write};
use crate::trial::Script;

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
    pub(super) draft: Draft,
    pub(super) origin: Origin,
    /// Where the files that it names are.
    pub(super) folder: PathBuf,
    /// Its own file, and the configs that it has imported.
    pub(super) files_read: Vec<PathBuf>,
    pub(super) attachments: Attachments,
}

impl Scenario {
    /// The JSON Schema of scenario files.
    pub fn schema() -> Value {
        schema::published()
    }

    /// The names of the policies that it compares.
    pub fn compared(&self) -> &[String] {
        &self.draft.resolved.policies.compared
    }

    /// Chooses the policies to compare: this scenario's own, or presets.
    pub fn compare(
        &mut self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<&mut Self> {
        let names = names
            .into_iter()
            .map(|name| self.policy_name(name.as_ref()));
        let names: Vec<_> = names.collect();
        self.import_configs_in(&json!(names), "compare")?;
        let edit = Edit::Compare(names);
        self.draft
            .push([edit])
            .map_err(|problem| Error::new(problem.message).at_key("compare"))?;
        Ok(self)
    }

    /// Overrides the value at a dotted path, such as `policy.*.backoff.cap`.
    ///
    /// `value` is TOML, or text without its quotes. It is checked when the scenario runs.
    /// Setting a varied key takes it out of the sweep, and setting `variant` chooses one.
    pub fn set(&mut self, key: &str, value: &str) -> Result<&mut Self> {
        let source = format!("`{key}={value}`");
        let key = key.trim();
        let edited = if key == VARIANT {
            self.choose_variant(value)
        } else {
            let mut value = parse_value(value).map_err(blame(key, &source))?;
            let last_key = key.rsplit('.').next().unwrap_or(key);
            self.importer()
                .rename_in(&self.draft.written, &mut value, last_key);
            self.import_configs_in(&value, last_key)?;
            let (key, value) = self.with_servers_imported(key, value)?;
            self.set_value(key, &value, &source)
        };
        edited.map_err(blame(key, &source))?;
        Ok(self)
    }

    /// Sweeps a key over `"A,B,C"` or `"LO..HI"`. Several keys make a grid.
    pub fn vary(&mut self, key: &str, values: &str) -> Result<&mut Self> {
        let source = format!("`{key}={values}`");
        let key = key.trim();
        let blame = blame(key, &source);
        KeyPath::parse_all(key, &self.draft.resolved.policies).map_err(&blame)?;
        let values = sweep::parse_values(values).map_err(&blame)?;
        self.draft
            .push([Edit::Vary {
                key: key.to_owned(),
                values,
            }])
            .map_err(&blame)?;
        self.origin
            .note_override(&KeyPath::of(["vary", key]), &source);
        Ok(self)
    }

    /// Stops varying every key. Variants stay.
    pub fn clear_sweep(&mut self) -> &mut Self {
        self.draft
            .push([Edit::ClearSweep])
            .expect("this edit cannot fail");
        self
    }

    /// Adds a condition that every compared policy must meet, such as `"completion_s.p95 < 10"`.
    pub fn require(&mut self, condition: &str) -> &mut Self {
        self.draft
            .push([Edit::Require(condition.to_owned())])
            .expect("this edit cannot fail");
        let count = self.draft.resolved.tree["require"]
            .as_array()
            .map_or(1, Vec::len);
        let path = KeyPath::of(["require", &(count - 1).to_string()]);
        self.origin.note_override(&path, &format!("`{condition}`"));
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
        self.define_custom(name)?;
        let factory = Factory(Arc::new(move || Box::new(make())));
        self.attachments.policies.insert(name.to_owned(), factory);
        self.compare_last(name)
    }

    /// Compares a row whose calls a program drives, through a [`DrivenTrial`](crate::DrivenTrial) for each trial.
    ///
    /// The scenario can be run once [`Self::attach_scripts`] has been given what came of those.
    pub fn add_driven(&mut self, name: &str) -> Result<&mut Self> {
        self.define_custom(name)?;
        self.attachments.driven.insert(name.to_owned(), Vec::new());
        self.compare_last(name)
    }

    /// Gives the script of each trial of the driven row `name`, in order, at one point of the sweep.
    pub fn attach_scripts(
        &mut self,
        name: &str,
        point: &IndexMap<String, Value>,
        scripts: Vec<Script>,
    ) -> &mut Self {
        let scripts = Scripts {
            point: write(point),
            by_trial: scripts.into(),
        };
        self.attachments
            .driven
            .entry(name.to_owned())
            .or_default()
            .insert(0, scripts);
        self
    }

    fn define_custom(&mut self, name: &str) -> Result {
        match self.draft.resolved.tree["policy"].get(name) {
            Some(policy) if policy["custom"] == true => {}
            Some(_) => {
                return Err(Error::new(format!(
                    "this scenario already has a policy named `{name}`"
                )));
            }
            None => self
                .draft
                .define_policy(name, json!({ "use": false, "custom": true })),
        }
        Ok(())
    }

    fn compare_last(&mut self, name: &str) -> Result<&mut Self> {
        let mut names = self.compared().to_vec();
        names.retain(|other| other != name);
        names.push(name.to_owned());
        self.compare(names)
    }

    /// The keys that the file itself gives.
    pub(crate) fn as_written(&self) -> Value {
        self.draft.as_a_file()
    }

    /// The keys that the file, its presets and its overrides give.
    pub(crate) fn given(&self) -> &Value {
        &self.draft.resolved.tree
    }

    /// The same with every default written out.
    pub(crate) fn in_full(&self) -> Result<Value> {
        Ok(write(&self.document()?))
    }

    /// Gives the bytes of a log, so that a `replay` whose `file` is `name` reads no file.
    pub fn attach_log(&mut self, name: &str, bytes: impl Into<Arc<[u8]>>) -> &mut Self {
        self.attachments.files.insert(name.to_owned(), bytes.into());
        self
    }

    /// The dotted keys of the server's limits that are buckets, and so have a `burst` and a `rate`.
    pub fn bucket_keys(&self) -> Vec<String> {
        let limits = self.draft.resolved.tree["server"]["limit"]
            .as_object()
            .into_iter()
            .flatten();
        let is_bucket = |limit: &Value| {
            matches!(
                limit["kind"].as_str(),
                None | Some("token-bucket" | "leaky-bucket")
            )
        };
        let buckets = limits.filter(|(_, limit)| is_bucket(limit));
        buckets
            .map(|(name, _)| KeyPath::of(["server", "limit", name]).to_string())
            .collect()
    }

    /// Makes `unit` one that limits may count. An attempt that gives no cost in it pays the usual one, or nothing.
    #[cfg(feature = "serve")]
    pub(crate) fn define_unit(&mut self, unit: &str) -> Result {
        if self.draft.resolved.tree["server"]["default_cost"]
            .get(unit)
            .is_none()
        {
            self.set(
                &KeyPath::of(["server", "default_cost", unit]).to_string(),
                "0",
            )?;
        }
        Ok(())
    }

    /// Every file that it reads: its own, its configs and its logs.
    pub fn input_files(&self) -> Vec<PathBuf> {
        let logs = logs_named_in(&self.draft.resolved.tree).into_iter();
        let on_disk = logs.filter(|name| !self.attachments.files.contains_key(name));
        let mut files = self.files_read.clone();
        files.extend(on_disk.map(|name| locate(&name, &self.folder)));
        files
    }

    /// The file that it was read from, if nothing has been overridden since.
    pub(crate) fn unedited_file(&self) -> Option<&Path> {
        let is_unedited = self.draft.edits.len() == self.draft.settings.len();
        Some(self.files_read.last()?.as_path()).filter(|_| is_unedited)
    }

    pub(crate) fn sources(&self) -> Sources {
        let in_memory = self.attachments.files.keys().cloned().collect();
        Sources::new(&self.folder, in_memory, &self.input_files())
    }

    /// The name that it gives to the policy that a user calls `name`.
    pub(crate) fn policy_name(&self, name: &str) -> String {
        self.importer()
            .policy_name(&self.draft.written, name.trim())
    }

    /// A config that an edit names is relative to the working folder.
    fn importer(&self) -> Importer<'_> {
        Importer::new(Path::new(""), &self.attachments)
    }

    /// Before an edit that gives `value` to `key`.
    pub(super) fn import_configs_in(&mut self, value: &Value, key: &str) -> Result {
        if !named_in(value, key).is_empty() {
            let mut written = self.draft.written.clone();
            let mut importer = self.importer();
            importer.import_policies(&mut written, value, key)?;
            let files = importer.files_read;
            self.files_read.extend(files);
            self.draft.written = written;
            self.draft
                .push([])
                .map_err(|problem| Error::new(problem.message))?;
        }
        Ok(())
    }

    /// An override in which each `deployment` is replaced with the keys that its configs give.
    fn with_servers_imported<'k>(
        &mut self,
        key: &'k str,
        value: Value,
    ) -> Result<(&'k str, Value)> {
        let (key, mut value) = match key.rsplit_once('.') {
            Some((server, DEPLOYMENT)) => (server, json!({ DEPLOYMENT: value })),
            _ => (key, value),
        };
        let mut importer = self.importer();
        importer.import_servers(&mut value)?;
        let files = importer.files_read;
        self.files_read.extend(files);
        Ok((key, value))
    }

    pub(crate) fn document(&self) -> Result<Document> {
        let tree = &self.draft.resolved.tree;
        Document::read(tree).map_err(|problem| self.origin.locate(problem, tree))
    }

    pub(super) fn set_value(&mut self, key: &str, value: &Value, source: &str) -> Checked {
        let edit = Override::parse(key, value, &self.draft.resolved.policies)?;
        let paths = edit.given.clone();
        self.draft
            .push([Edit::StopVarying(key.to_owned()), Edit::Set(edit)])?;
        for path in &paths {
            self.origin.note_override(path, source);
        }
        Ok(())
    }

    fn choose_variant(&mut self, value: &str) -> Checked {
        let parsed = parse_value(value)?;
        let name = parsed.as_str().unwrap_or(value);
        let known = || self.draft.entries(VARIANT).map(|(known, _)| known);
        if known().all(|known| known != name) {
            return Err(unknown("variant", value, known()).into());
        }
        self.draft.push([Edit::KeepVariant(Some(name.to_owned()))])
    }
}

/// For `map_err`: blames an edit of `key`, which the user wrote as `source`.
fn blame(key: &str, source: &str) -> impl Fn(Problem) -> Error {
    move |problem| Error::new(format!("{source}: {}", problem.message)).at_key(key)
}
