//! What a change to a scenario does: the settings that differ, and each row before and after.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::rerun::Rerun;
use super::saved::{Cause, Results};
use super::sweep::{Study, study_with_any_configs};
use crate::error::{Error, Result};
use crate::judge::{Contrast, Difference, Measure, Row, Score};
use crate::lint::check_accepted;
use crate::run::Runner;
use crate::scenario::{Plan, Point, Scenario, SettingChange, setting_changes};
use crate::settings::write;

/// Each costs a trial, and a paragraph.
const MOST_ROWS_EXPLAINED: usize = 2;

/// Two runs side by side. See [`Scenario::diff`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Diff {
    /// The result before the change.
    pub old: Results,
    /// The result after it.
    pub new: Results,
    /// Every setting that differs, once presets and imported configs are worked in.
    pub settings: Vec<SettingChange>,
    /// Those of the new result in order, and then those that only the old one has.
    pub rows: Vec<DiffRow>,
    /// Whether both were run, with the same seed. If not, saved figures were compared.
    pub is_paired: bool,
    /// For the new rows that matter most.
    pub(crate) causes: Vec<Cause>,
}

/// One row, before and after.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DiffRow {
    /// Its policy's name, in the new scenario if that has it.
    pub policy: String,
    /// The value of each varied key.
    pub point: Point,
    /// What the change does to it.
    pub effect: RowChange,
    /// The metric that decides that, by its full name.
    pub deciding_metric: Option<String>,
    /// New minus old, trial by trial, for each metric that rows are compared by.
    pub differences: IndexMap<String, Difference>,
    /// Its indexes among the rows of the old and of the new result.
    #[serde(skip)]
    pub(crate) indexes: [Option<usize>; 2],
    #[serde(skip)]
    pub(crate) measure: Option<Measure>,
}

/// What a change does to a row. Requirements play no part in this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RowChange {
    /// It does clearly worse.
    Worse,
    /// It does worse in these trials, but others might not show it.
    PerhapsWorse,
    /// Only the new scenario has it.
    Added,
    /// Only the old scenario has it.
    Removed,
    /// It does clearly better.
    Better,
    /// It does better in these trials, but others might not show it.
    PerhapsBetter,
    /// Chance explains any difference.
    Same,
}

/// A result, with the score of each row.
struct Side {
    results: Results,
    scores: Vec<Score>,
    was_run: bool,
}

/// See [`Scenario::diff`].
pub(crate) fn diff(old: &Scenario, new: &Scenario, runner: &Runner) -> Result<Diff> {
    // Both are checked before either runs.
    let old_study = Side::study(old)?;
    let new_study = Side::study(new)?;
    // Only the new scenario is the pull request's to edit, so it also accepts a field that it removes.
    let plans = [old_study.plan()?, new_study.plan()?];
    check_accepted(&plans, &plans[1].document.accept_unsimulated)?;
    let after = match new_study {
        SideSource::Study(study) => Side::run(&study, runner)?,
        SideSource::Saved(results) => Side::saved(*results)?,
    };
    let (old_tree, before) = match old_study {
        SideSource::Study(as_written) => {
            let paired =
                study_with_any_configs(&paired_with(old, &after.results)?)?.without_ranges();
            (
                write(&as_written.plan().document),
                Side::run(&paired, runner)?,
            )
        }
        SideSource::Saved(results) => (write(&results.plan()?.document), Side::saved(*results)?),
    };
    let new_tree = write(&after.results.plan()?.document);
    let names = new_names(
        &before.results.plan()?.document.compare,
        &after.results.plan()?.document.compare,
    );
    let rows = match_rows(&before, &after, &names)?;
    let mut diff = Diff {
        settings: setting_changes([&renamed(old_tree, &names), &new_tree]),
        rows,
        is_paired: before.was_run && after.was_run,
        causes: Vec::new(),
        old: before.results,
        new: after.results,
    };
    if !diff.has_requirements() && diff.rows.iter().all(|row| row.indexes.contains(&None)) {
        return Err(Error::new(
            "the two scenarios have no row in common, and the new one has no requirement, so there is nothing to judge it by",
        ));
    }
    if !diff.has_requirements() && diff.new.setup()?.trials == 1 {
        return Err(Error::new(
            "one trial cannot tell a difference from chance; pass `--trials 10`, or add a requirement",
        ));
    }
    diff.causes = diff.new.causes_in(&diff.rows_to_explain()?, runner)?;
    Ok(diff)
}

impl Diff {
    /// Whether the new scenario meets its requirements or, if it has none, does clearly worse in no row.
    pub fn passes(&self) -> bool {
        if self.has_requirements() {
            self.new.meets_requirements() && self.new.runaway().is_none()
        } else {
            self.rows.iter().all(|row| row.effect != RowChange::Worse)
                && self.new.runaway().is_none()
        }
    }

    pub(crate) fn has_requirements(&self) -> bool {
        !self.new.rows[0].requirements.is_empty()
    }

    /// The row before the change, and after it.
    pub(crate) fn sides(&self, row: &DiffRow) -> [Option<&Row>; 2] {
        let [old, new] = row.indexes;
        [
            old.map(|index| &self.old.rows[index]),
            new.map(|index| &self.new.rows[index]),
        ]
    }

    /// The worst of the new rows that lose calls, and that fail a requirement or do worse than before.
    fn rows_to_explain(&self) -> Result<Vec<usize>> {
        let is_of_concern = |row: &DiffRow| {
            let new = &self.new.rows[row.indexes[1]?];
            row.indexes[1].filter(|_| {
                new.loses_calls() && (row.effect == RowChange::Worse || !new.meets_requirements())
            })
        };
        let ranked = self.new.setup()?.ranked(
            &self.new.rows,
            self.rows.iter().filter_map(is_of_concern).collect(),
        );
        Ok(ranked.into_iter().rev().take(MOST_ROWS_EXPLAINED).collect())
    }
}

enum SideSource {
    Study(Box<Study>),
    Saved(Box<Results>),
}

impl SideSource {
    fn plan(&self) -> Result<&Plan> {
        match self {
            Self::Study(study) => Ok(study.plan()),
            Self::Saved(results) => Ok(results.plan()?),
        }
    }
}

impl Side {
    /// A saved result keeps no trials, so it runs again. Only if its log or its code is not here do its saved figures serve.
    fn study(scenario: &Scenario) -> Result<SideSource> {
        let error = match study_with_any_configs(scenario) {
            Ok(study) => return Ok(SideSource::Study(Box::new(study))),
            Err(error) => error,
        };
        let cannot_run = |results: &Results| {
            let lacks_a_model = |plan| {
                results
                    .rows
                    .iter()
                    .any(|row| Rerun::new(plan, row).is_ok_and(|rerun| rerun.model.is_none()))
            };
            results.plan().is_ok_and(|plan| lacks_a_model(plan))
        };
        let saved = scenario
            .unedited_file()
            .and_then(|file| Results::load(file).ok());
        saved
            .filter(cannot_run)
            .map(|results| SideSource::Saved(Box::new(results)))
            .ok_or(error)
    }

    fn run(study: &Study, runner: &Runner) -> Result<Self> {
        let mut scores = Vec::new();
        let results = study.run_with_trials(runner, |row, trials| {
            let (model, values) = trials.parts();
            scores.push(
                Score::of_summaries(row, model)
                    .with_trials(row, model, values)
                    .without_requirements(),
            );
            Ok(())
        })?;
        Ok(Self {
            results,
            scores,
            was_run: true,
        })
    }

    fn saved(results: Results) -> Result<Self> {
        let setup = results.setup()?;
        let scores = results
            .rows
            .iter()
            .map(|row| setup.score(row).without_requirements())
            .collect();
        Ok(Self {
            results,
            scores,
            was_run: false,
        })
    }
}

/// `old` with the seed and the trials of `new`, so that trial N of both meets the same traffic.
fn paired_with(old: &Scenario, new: &Results) -> Result<Scenario> {
    let mut paired = old.clone();
    let plan = new.plan()?;
    for (key, value) in [
        ("trials", plan.document.trials.0),
        ("seed", plan.document.seed.0),
    ] {
        if !plan.is_varied(key)
            && old.given()["vary"].get(key).is_none()
            && old.in_full()?[key] != value
        {
            paired.set(key, &value.to_string())?;
        }
    }
    Ok(paired)
}

/// The new name of each old policy that was renamed. Names that only one side has are matched in order, if they are equally many.
fn new_names(old: &[String], new: &[String]) -> IndexMap<String, String> {
    let only_in = |own: &[String], other: &[String]| -> Vec<String> {
        own.iter()
            .filter(|name| !other.contains(name))
            .cloned()
            .collect()
    };
    let (gone, come) = (only_in(old, new), only_in(new, old));
    if gone.len() == come.len() {
        gone.into_iter().zip(come).collect()
    } else {
        IndexMap::new()
    }
}

fn renamed(mut tree: Value, names: &IndexMap<String, String>) -> Value {
    for (old, new) in names {
        let table = tree["policy"]
            .as_object_mut()
            .and_then(|policies| policies.shift_remove(old));
        tree["policy"][new] = table.unwrap_or_default();
    }
    tree
}

fn match_rows(old: &Side, new: &Side, names: &IndexMap<String, String>) -> Result<Vec<DiffRow>> {
    let identity = |policy: &String, point: &Point| {
        let mut settings: Vec<String> = point
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        settings.sort();
        (policy.clone(), settings)
    };
    let of_old = |(index, row): (usize, &Row)| {
        (
            identity(names.get(&row.policy).unwrap_or(&row.policy), &row.point),
            index,
        )
    };
    let mut unmatched: IndexMap<_, usize> =
        old.results.rows.iter().enumerate().map(of_old).collect();
    let distinct = &new.results.setup()?.layout.distinct;
    let mut rows = Vec::new();
    for (index, row) in new.results.rows.iter().enumerate() {
        let before = unmatched.swap_remove(&identity(&row.policy, &row.point));
        if distinct.binary_search(&index).is_ok() {
            rows.push(match before {
                Some(before) => DiffRow::of_pair([(old, before), (new, index)])?,
                None => DiffRow::alone(row, RowChange::Added, [None, Some(index)]),
            });
        }
    }
    unmatched.sort_by(|_, a, _, b| a.cmp(b));
    let removed = |index: usize| {
        DiffRow::alone(
            &old.results.rows[index],
            RowChange::Removed,
            [Some(index), None],
        )
    };
    rows.extend(unmatched.into_values().map(removed));
    Ok(rows)
}

impl DiffRow {
    fn alone(row: &Row, effect: RowChange, indexes: [Option<usize>; 2]) -> Self {
        Self {
            policy: row.policy.clone(),
            point: row.point.clone(),
            effect,
            deciding_metric: None,
            differences: IndexMap::new(),
            indexes,
            measure: None,
        }
    }

    fn of_pair([(old, before), (new, after)]: [(&Side, usize); 2]) -> Result<Self> {
        let row = &new.results.rows[after];
        let (own, theirs) = (&new.scores[after], &old.scores[before]);
        let contrast = own.contrast(theirs);
        let effect = match &contrast {
            None => RowChange::Same,
            // The calls that succeed can be quicker because more fail, though too few more to be sure of.
            Some(gain) if gain.is_better && own.fails_more_before(theirs, &gain.measure) => {
                if gain.is_sure {
                    RowChange::PerhapsBetter
                } else {
                    RowChange::Same
                }
            }
            Some(Contrast {
                is_better: true,
                is_sure: true,
                ..
            }) => RowChange::Better,
            Some(Contrast {
                is_better: true, ..
            }) => RowChange::PerhapsBetter,
            Some(Contrast { is_sure: true, .. }) => RowChange::Worse,
            Some(_) => RowChange::PerhapsWorse,
        };
        let measures = Measure::all_of(row, &new.results.setup()?.model);
        let difference =
            |measure: &Measure| measure.column_in(row).zip(own.difference(theirs, measure));
        let measure = contrast.map(|contrast| contrast.measure);
        Ok(Self {
            deciding_metric: measure.as_ref().and_then(|measure| measure.column_in(row)),
            differences: measures.iter().filter_map(difference).collect(),
            measure,
            ..Self::alone(row, effect, [Some(before), Some(after)])
        })
    }
}
