//! The best designs again, on a seed that the search never saw. Those are the figures that are reported.

use super::designs::{Design, Designs};
use super::harder_cases::HARSHER;
use super::lab::{Lab, Trials};
use super::proposal::{Proposal, WorseCase};
use super::remedies::{Remedy, Setting, backoff_in_words};
use super::standards::{OutageLoad, breaks, is_sound, is_stable, is_worse};
use crate::error::Result;
use crate::judge::Row;
use crate::run::fresh_seed;
use crate::search::changes::{Change, overrides_of};
use crate::search::subject::{Case, Figures};
use crate::settings::write;

/// The share of the budget for one design's figures in all variants, and for its worse cases.
const SHARE_FOR_FIGURES: f64 = 0.04;
const SHARE_FOR_WORSE_CASES: f64 = 0.03;
const MOST_TRIALS_PER_WORSE_CASE: u64 = 20;
/// A smaller gain is not worth advising. It is in the steps of `Score::beats_by`.
const WORTHWHILE: f64 = 3.0;
/// A limiter that processes share is a service to run, which is more work than any change within a process.
const EFFORT_OF_SHARING: f64 = 100.0;

pub(super) struct Examiner<'a> {
    pub lab: &'a Lab<'a>,
    pub designs: &'a Designs<'a>,
    /// The places of the variants that have the first one's policies. Any other is a design of the user's own, to do no harm in.
    pub to_fix: Vec<usize>,
    /// The place of the one among them that goes worst.
    pub worst: usize,
    /// That variant with more traffic, and with a harsher incident.
    pub harder_cases: Vec<Case>,
    /// That variant at each end of each guess's range.
    pub wrong_guesses: Vec<Case>,
}

/// One design's figures.
pub(super) struct Examined {
    pub design: Design,
    pub changes: Vec<Change>,
    /// For each variant.
    pub rows: Vec<Row>,
    /// For each of the harder cases, once it has been tried in them.
    pub harder: Vec<Row>,
    pub outage: Option<OutageLoad>,
    pub with_no_incident: Option<Figures>,
}

impl Examiner<'_> {
    pub fn trials(&self) -> Trials {
        let subject = self.lab.subject;
        let asked = subject.plan.document.trials.0;
        let affordable = self.lab.budget.trials_for(SHARE_FOR_FIGURES) / subject.cases.len() as f64;
        Trials {
            count: (affordable as u64).clamp(
                asked.min(if subject.requirements.is_empty() {
                    1
                } else {
                    2
                }),
                asked,
            ),
            seed: fresh_seed(subject.model.seed),
            patience_with_storms: f64::INFINITY,
        }
    }

    /// A harder case takes about twice as long as the usual one.
    fn trials_for_worse_cases(&self) -> Trials {
        let trials = self.trials();
        let count = (2 * self.harder_cases.len() + self.wrong_guesses.len()).max(1);
        let affordable = self.lab.budget.trials_for(SHARE_FOR_WORSE_CASES) as u64 / count as u64;
        Trials {
            count: affordable.clamp(1, MOST_TRIALS_PER_WORSE_CASE),
            patience_with_storms: 5.0,
            ..trials
        }
    }

    /// In every variant.
    pub fn examine(&self, design: &Design) -> Result<Examined> {
        let changes = self.designs.changes(design)?;
        let cases: Vec<&Case> = self.lab.subject.cases.iter().collect();
        let rows = self.lab.rows_of(&changes, &cases, self.trials())?;
        Ok(Examined {
            design: design.clone(),
            changes,
            rows,
            harder: Vec::new(),
            outage: None,
            with_no_incident: None,
        })
    }

    /// In the harder cases, in a total outage, and on an ordinary day.
    pub fn stress(&self, examined: &mut Examined) -> Result {
        let cases: Vec<&Case> = self.harder_cases.iter().collect();
        examined.harder =
            self.lab
                .rows_of(&examined.changes, &cases, self.trials_for_worse_cases())?;
        examined.outage = self.lab.outage_load(&examined.changes)?;
        examined.with_no_incident = self.lab.with_no_incident(&examined.changes)?;
        Ok(())
    }

    /// Its rows in the variants that advice has to fix, with their places.
    pub fn rows_to_fix<'e>(
        &'e self,
        examined: &'e Examined,
    ) -> impl Iterator<Item = (usize, &'e Row)> {
        self.to_fix
            .iter()
            .map(|place| (*place, &examined.rows[*place]))
    }

    pub fn is_sound(&self, examined: &Examined) -> bool {
        self.rows_to_fix(examined)
            .all(|(_, row)| self.is_sound_in(row))
    }

    pub fn is_sound_in(&self, row: &Row) -> bool {
        if self.lab.is_for_the_server {
            return is_sound(self.lab.subject, &row.over_all_clients());
        }
        is_sound(self.lab.subject, row)
    }

    /// Whether it is stable, and no worse than `today`, in every variant.
    pub fn does_no_harm(&self, new: &Examined, today: &Examined) -> bool {
        let mut pairs = new.rows.iter().zip(&today.rows);
        pairs.all(|(new, old)| is_stable(new) && !is_worse(self.lab.subject, new, old))
    }

    /// Whether it is clearly better than `today`. Both have been stressed.
    pub fn is_worth_it(&self, new: &Examined, today: &Examined) -> bool {
        let [new_score, old_score] = [new, today].map(|design| {
            self.lab.score(
                &self
                    .rows_to_fix(design)
                    .map(|(_, row)| row.clone())
                    .collect::<Vec<_>>(),
            )
        });
        let is_a_storm = |design: &Examined| design.outage.is_some_and(|load| load.is_a_storm());
        if !self.is_sound(new) {
            // Being quicker or lighter is no advice for a scenario that still fails as much as it did.
            return new_score
                .without_time_and_load()
                .beats_by(&old_score.without_time_and_load(), WORTHWHILE)
                || (is_a_storm(today) && !is_a_storm(new));
        }
        !self.is_sound(today)
            || new_score.beats_by(&old_score, WORTHWHILE)
            || (is_a_storm(today) && !is_a_storm(new))
    }

    /// Both have been stressed. Longer traffic must not bring a collapse or a backlog, but a harsher incident may, if it does today too.
    pub fn holds_when_worse(&self, new: &Examined, today: &Examined) -> bool {
        let subject = self.lab.subject;
        let holds = |((new, old), case): ((&Row, &Row), &Case)| {
            let may_be_unstable = case.label == HARSHER && !is_stable(old);
            !is_worse(subject, new, old) && (is_stable(new) || may_be_unstable)
        };
        new.harder
            .iter()
            .zip(&today.harder)
            .zip(&self.harder_cases)
            .all(holds)
            && new
                .outage
                .zip(today.outage)
                .is_none_or(|(own, today)| own.is_acceptable(&today))
    }

    /// The wrong guesses, but for those at a key that the design sets.
    pub fn doubts_about(&self, examined: &Examined) -> Vec<&Case> {
        let is_set = |case: &Case| {
            examined
                .changes
                .iter()
                .any(|change| case.label.starts_with(&change.path().to_string()))
        };
        self.wrong_guesses
            .iter()
            .filter(|case| !is_set(case))
            .collect()
    }

    /// The labels of the wrong guesses under which it fails.
    pub fn breaks_under(&self, examined: &Examined) -> Result<Vec<String>> {
        let cases = self.doubts_about(examined);
        let rows = self
            .lab
            .rows_of(&examined.changes, &cases, self.trials_for_worse_cases())?;
        let broken = cases
            .iter()
            .zip(&rows)
            .filter(|(_, row)| breaks(self.lab.subject, &examined.rows[self.worst], row));
        Ok(broken.map(|(case, _)| case.label.clone()).collect())
    }

    pub fn proposal(&self, examined: &Examined) -> Proposal {
        let subject = self.lab.subject;
        let name = |change: &Change| match change.path().keys() {
            [_, _, below @ ..] if change.table.policy() == Some(&subject.name) => below.join("."),
            _ => change.path().to_string(),
        };
        let figures = |row: &Row| self.lab.figures(row);
        let worse_case = |(case, row): (&Case, &Row)| WorseCase {
            name: case.label.clone(),
            figures: figures(row),
        };
        Proposal {
            actions: self.actions(examined),
            changes: examined
                .changes
                .iter()
                .map(|change| (name(change), change.new.clone()))
                .collect(),
            overrides: overrides_of(&examined.changes, &self.designs.case.document, &subject.row),
            figures: examined.rows.iter().map(figures).collect(),
            effort: self.designs.effort(&examined.design)
                + EFFORT_OF_SHARING * f64::from(self.designs.needs_sharing(&examined.design)),
            breaks_under: Vec::new(),
            worse_cases: self
                .harder_cases
                .iter()
                .zip(&examined.harder)
                .map(worse_case)
                .collect(),
            outage_rate: examined
                .outage
                .map(|load| load.attempts / load.seconds)
                .filter(|rate| rate.is_finite()),
            with_no_incident: examined.with_no_incident.clone(),
            gains: Vec::new(),
            costs: Vec::new(),
        }
    }

    /// Those for one place stand together, and the first of them names it.
    fn actions(&self, examined: &Examined) -> Vec<String> {
        let mut remedies: Vec<_> = self.designs.remedies_of(&examined.design).collect();
        remedies.sort_by_key(|remedy| &remedy.place);
        let in_words = |remedy: &Remedy| {
            self.backoff_as_given(remedy, &examined.changes)
                .unwrap_or(remedy.action.clone())
        };
        let mut actions = Vec::new();
        for together in remedies.chunk_by(|a, b| a.place == b.place) {
            let start = together[0]
                .place
                .as_ref()
                .map_or(String::new(), |place| format!("in {place}, "));
            actions.push(start + &in_words(together[0]));
            actions.extend(together[1..].iter().map(|remedy| in_words(remedy)));
        }
        actions
    }

    /// A config may have another jitter or cap than the `remedy` asks for, and the advice must name the one that the user gets.
    fn backoff_as_given(&self, remedy: &Remedy, changes: &[Change]) -> Option<String> {
        let own = remedy
            .changes
            .first()
            .filter(|_| remedy.setting == Setting::Backoff)?;
        let site = self
            .designs
            .sites
            .iter()
            .find(|site| site.table == own.table)?;
        let model = self.lab.subject.model_of(self.designs.case, changes).ok()?;
        backoff_in_words(&write(&site.layer(&model)?.policy.backoff))
    }
}
