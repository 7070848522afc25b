//! The one value that every report is made from. It is also `result.json`.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use super::integrity::{SavedParts, flaw};
use super::observed::Observed;
use super::sensitivity::Sensitivity;
use super::setup::Setup;
use super::shard::Shard;
use crate::error::{Error, ErrorKind, Result};
#[cfg(feature = "serve")]
use crate::fit::ObservedLog;
use crate::judge::{Comparison, Row, Score, Verdict, full_name, rank};
use crate::lint::{Diagnostic, sentences};
use crate::metrics::Metric;
use crate::migration::{RESULT_FORMAT, check_result_format, upgrade_scenario};
use crate::record::Bottleneck;
use crate::scenario::{
    Attachments, Contents, Plan, RequireAt, Scenario, Sources, logs_named_in, read_file,
    rename_logs, rename_logs_under, resolved,
};
use crate::units::counted;

/// What a scenario's trials showed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Results {
    #[serde(deserialize_with = "known_format")]
    pub(crate) format: u64,
    pub(crate) version: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shard: Option<Shard>,
    /// Fully resolved: enough to run it again.
    pub(crate) scenario: Value,
    pub(crate) warnings: Vec<String>,
    #[serde(default)]
    pub(super) diagnostics: Vec<Diagnostic>,
    pub(crate) rows: Vec<Row>,
    pub(crate) comparisons: Vec<Comparison>,
    pub(crate) verdicts: Vec<Verdict>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) observed: Option<Observed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sensitivity: Option<Sensitivity>,
    /// Where the files are that `scenario` names.
    #[serde(skip)]
    pub(crate) sources: Sources,
    /// The `result.json` that it was read from, if it is still the same result.
    #[serde(skip)]
    pub(crate) saved_as: Option<PathBuf>,
    /// The paths of its logs, as that file gives them.
    #[serde(skip)]
    pub(super) logs_as_saved: Vec<String>,
    /// The scenario, checked. A result that was read back works it out when it is first needed.
    #[serde(skip)]
    plan: OnceLock<Arc<Plan>>,
    /// A run leaves this filled in. A result that was read back or merged works it out once.
    #[serde(skip)]
    pub(super) setup: OnceLock<Arc<Setup>>,
    /// They cost trials, so they are found only for a page, and only once.
    #[serde(skip)]
    pub(super) causes: OnceLock<Arc<[Cause]>>,
}

/// What went wrong in one trial of one row.
#[derive(Debug)]
pub(crate) struct Cause {
    /// The row's index.
    pub row: usize,
    pub trial: u64,
    /// The commonest first. There is at least one.
    pub bottlenecks: Vec<Bottleneck>,
}

impl Results {
    /// What it is called in a folder.
    pub const FILE_NAME: &str = "result.json";

    pub(crate) fn empty(plan: Arc<Plan>) -> Self {
        Self {
            format: RESULT_FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            shard: None,
            scenario: plan.tree.clone(),
            warnings: Vec::new(),
            diagnostics: Vec::new(),
            rows: Vec::new(),
            comparisons: Vec::new(),
            verdicts: Vec::new(),
            observed: None,
            sensitivity: None,
            sources: plan.sources(),
            saved_as: None,
            logs_as_saved: Vec::new(),
            plan: OnceLock::from(plan),
            setup: OnceLock::new(),
            causes: OnceLock::new(),
        }
    }

    /// The report of a live server, which has no prediction beside it.
    #[cfg(feature = "serve")]
    pub(crate) fn observed_alone(log: ObservedLog, plan: Arc<Plan>) -> Self {
        let mut observed = Observed::new(log, &plan);
        observed.alone = true;
        let mut results = Self {
            rows: vec![observed.row()],
            observed: Some(observed),
            ..Self::empty(plan)
        };
        results.record_observed();
        results
    }

    /// Reads a saved `result.json`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let label = path.display().to_string();
        let mut results: Self = read_file(path)?.parse_json(&label)?;
        let folder = path.parent().unwrap_or(Path::new(""));
        results.sources = Sources::new(folder, Vec::new(), &[]);
        results.saved_as = Some(path.to_owned());
        results.logs_as_saved = logs_named_in(&results.scenario);
        // Shards from different folders then name their logs alike.
        results.move_to(Path::new(""));
        results.checked(&label)
    }

    /// Reads the text of a `result.json`. The logs that it names are relative to the working folder.
    pub fn from_json(text: &str) -> Result<Self> {
        let results: Self = Contents::Text(text.to_owned()).parse_json("the text")?;
        results.checked("the text")
    }

    /// A result that `plan` gave. It reads no file that the JSON names.
    pub(crate) fn of_plan(json: &str, plan: Plan) -> Result<Self> {
        let mut results: Self = Contents::Text(json.to_owned()).parse_json("the result")?;
        results.plan = OnceLock::from(Arc::new(plan));
        results.checked("the result")
    }

    /// The rows, by sweep point and then in the order of `compare`.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// How the policies rank, at each point.
    pub fn verdicts(&self) -> &[Verdict] {
        &self.verdicts
    }

    /// The paired differences between the policies, at each point.
    pub fn comparisons(&self) -> &[Comparison] {
        &self.comparisons
    }

    /// The share of a sweep that it holds, if it is not the whole.
    pub fn shard(&self) -> Option<Shard> {
        self.shard
    }

    /// The scenario that gave it, which runs again to the same figures.
    pub fn scenario(&self) -> Result<Scenario> {
        let none = Attachments::default();
        let attachments = self.plan.get().map_or(&none, |plan| plan.attachments());
        Scenario::recorded(&self.scenario, &self.sources.folder, attachments)
    }

    /// The same result for a file in `folder`, with the path of each log relative to that.
    pub(crate) fn seen_from(&self, folder: &Path) -> Cow<'_, Self> {
        let mut moved = Cow::Borrowed(self);
        if !logs_named_in(&self.scenario).is_empty() {
            moved.to_mut().move_to(folder);
        }
        moved
    }

    fn move_to(&mut self, folder: &Path) {
        let sources = self.sources.clone();
        self.rename_logs(|name| sources.path_from(folder, name));
        self.sources.folder = resolved(folder);
    }

    pub(super) fn rename_logs(&mut self, mut new_path: impl FnMut(&str) -> String) {
        rename_logs(&mut self.scenario, &mut new_path);
        let rows = self.rows.iter_mut().map(|row| &mut row.point);
        let comparisons = self.comparisons.iter_mut().map(|pair| &mut pair.point);
        let verdicts = self.verdicts.iter_mut().map(|verdict| &mut verdict.point);
        for (key, value) in rows.chain(comparisons).chain(verdicts).flatten() {
            rename_logs_under(key, value, &mut new_path);
        }
    }

    /// Settings that could have no effect, or are likely to mislead.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The same, each with its code and its key. A result that was saved in format 1 has only the sentences.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// Whether every policy meets every requirement: in a sweep at one point or at all, as `require_at` says.
    pub fn meets_requirements(&self) -> bool {
        let passes = |rows: &[Row]| rows.iter().all(Row::meets_requirements);
        match self.require_at() {
            RequireAt::Any => self.by_point().any(passes),
            RequireAt::Every => self.by_point().all(passes),
        }
    }

    /// If a trial of any row ran away: an error of kind [`ErrorKind::Runaway`] that names the first such row.
    pub fn runaway(&self) -> Option<Error> {
        let mut rows = self
            .rows
            .iter()
            .filter_map(|row| Some((row, row.runaway()?)));
        let (row, how) = rows.next()?;
        let mut message = format!("{}: {how}", full_name(&row.policy, &row.point));
        match rows.count() {
            0 => {}
            others => {
                message += &format!(" ({} ran away too)", counted(others as u64, "other row"))
            }
        }
        Some(Error::of_kind(ErrorKind::Runaway, message))
    }

    pub(crate) fn require_at(&self) -> RequireAt {
        RequireAt::deserialize(&self.scenario["require_at"]).unwrap_or(RequireAt::Every)
    }

    pub(super) fn warn(&mut self, diagnostics: Vec<Diagnostic>) {
        self.warnings.extend(sentences(&diagnostics));
        self.diagnostics.extend(diagnostics);
    }

    pub(crate) fn is_sweep(&self) -> bool {
        !self.rows[0].point.is_empty()
    }

    pub(crate) fn judges_collapse(&self) -> bool {
        self.rows
            .iter()
            .any(|row| row.get(Metric::Collapsed).is_some())
    }

    pub(crate) fn by_point(&self) -> impl Iterator<Item = &[Row]> + Clone {
        self.rows.chunk_by(|a, b| a.point == b.point)
    }

    pub(crate) fn setup(&self) -> Result<&Setup> {
        if let Some(setup) = self.setup.get() {
            return Ok(setup);
        }
        let setup = Setup::new(self.plan()?.clone(), &self.rows)?;
        Ok(self.setup.get_or_init(|| Arc::new(setup)))
    }

    pub(crate) fn plan(&self) -> Result<&Arc<Plan>> {
        if let Some(plan) = self.plan.get() {
            return Ok(plan);
        }
        let plan = Plan::of_result(&self.scenario()?)?;
        Ok(self.plan.get_or_init(|| Arc::new(plan)))
    }

    fn checked(mut self, label: &str) -> Result<Self> {
        upgrade_scenario(&mut self.scenario);
        match flaw(&self.parts(), self.plan()?)? {
            None => Ok(self),
            Some(flaw) => Err(Error::new(format!("{label} {flaw}; has it been edited?"))),
        }
    }

    fn parts(&self) -> SavedParts<'_> {
        SavedParts {
            rows: &self.rows,
            verdicts: &self.verdicts,
            observed: self.observed.as_ref(),
            sensitivity: self.sensitivity.as_ref(),
            shard: self.shard,
        }
    }
}

fn known_format<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<u64, D::Error> {
    check_result_format(u64::deserialize(from)?).map_err(de::Error::custom)?;
    Ok(RESULT_FORMAT)
}

impl Results {
    /// Of the rows that collapse or lose calls, the one that does so most: the one to ask for advice on.
    pub fn row_in_most_trouble(&self) -> Option<&Row> {
        let setup = self.setup().ok()?;
        // Of equals, the first.
        let mut rows: Vec<_> = self.rows.iter().rev().collect();
        rows.retain(|row| {
            row.runaway.is_none()
                && !row.is_observed()
                && row.mix.is_empty()
                && setup.score(row).has_failures()
        });
        let scores: Vec<_> = rows
            .iter()
            .map(|row| Score::of_means(row, &setup.model))
            .collect();
        rank(&scores).pop().map(|place| rows[place])
    }
}
