//! Trying sets of remedies: each alone, and then one change at a time to the best.

use indexmap::IndexMap;

use super::remedies::{ATTEMPTS, Remedy, Setting};
use super::soundness::breaks;
use crate::error::Result;
use crate::judge::{Row, Score};
use crate::run::Runner;
use crate::search::subject::{Case, Changes, RetryingLayers, Subject};
use crate::settings::write;

/// The gain that makes up for failing under one wrong assumption, in the steps of [`Score::beats_by`].
const COST_PER_FAILED_ASSUMPTION: f64 = 7.0;
/// In each round, at most this many designs are tried with wrong assumptions.
const MOST_LEADERS_CHECKED: usize = 16;
const FINALISTS: usize = 6;
/// A design gets trials of about this many calls in all.
const CALLS_PER_DESIGN: f64 = 2000.0;
/// So small that it only breaks ties, in favour of fewer attempts.
const EFFORT_PER_RUNG: f64 = 0.01;
/// The search is shortened for trials of more than `LARGE` attempts, and again past `HEAVY`.
const LARGE: f64 = 2e4;
const HEAVY: f64 = 1e6;

/// Indexes into `Search::remedies`, at most one for each setting.
pub(super) type Design = Vec<usize>;

/// How one design did.
struct Tried {
    score: Score,
    /// Its row in the case that the worse cases start from.
    row: Row,
    /// The number of worse cases in which it fails, once that has been tried.
    broken: Option<usize>,
}

pub(super) struct Search<'a> {
    pub subject: &'a Subject,
    pub remedies: Vec<Remedy>,
    /// The first case, each time with one assumption made worse.
    pub worse_cases: Vec<Case>,
    /// The cases that every design is tried in. The first is the one that the worse cases start from.
    pub cases: Vec<&'a Case>,
    /// The attempts in a trial of the policy as it is.
    pub attempts: f64,
    pub runner: &'a Runner,
}

impl Search<'_> {
    /// The most promising designs, the best first. It includes designs that need state shared between processes.
    pub fn ranked(&self) -> Result<Vec<Design>> {
        let is_heavy = self.attempts > HEAVY;
        let (rounds, beam) = if is_heavy {
            (1, 1)
        } else if self.attempts > LARGE {
            (2, 1)
        } else {
            (3, 2)
        };
        let trials = self.trials();
        let mut scores = IndexMap::new();
        let mut next = self.openings(is_heavy);
        for _ in 0..=rounds {
            self.score(&mut scores, next, trials)?;
            let leaders = self
                .sorted(&scores)
                .into_iter()
                .filter(|design| !self.needs_sharing(design))
                .take(beam);
            next = leaders
                .flat_map(|design| self.neighbours(&design))
                .collect();
        }
        // A few trials flatter whatever was lucky in them, so the best run again with more.
        let sorted = self.sorted(&scores);
        let mut finalists: Vec<_> = sorted
            .iter()
            .filter(|design| !self.needs_sharing(design))
            .take(if is_heavy { 2 } else { FINALISTS })
            .cloned()
            .collect();
        let more_patient: Vec<_> = finalists
            .iter()
            .filter(|_| !is_heavy)
            .flat_map(|design| self.more_patient(design).take(2))
            .collect();
        finalists.extend(more_patient);
        finalists.push(Design::new());
        let mut finals = IndexMap::new();
        self.score(
            &mut finals,
            finalists,
            if is_heavy { 2 } else { 5 * trials },
        )?;
        let mut ranked = self.sorted(&finals);
        ranked.extend(sorted.into_iter().filter(|design| {
            let current = &scores[&Design::new()].score;
            !finals.contains_key(design)
                && scores[design].score.beats_by(current, self.effort(design))
        }));
        ranked[0] = self.with_margin(&ranked[0], trials)?;
        Ok(ranked)
    }

    fn trials(&self) -> u64 {
        let calls = self.subject.model.workload().calls();
        let least = (5.0 * LARGE / self.attempts).clamp(1.0, 3.0) as u64;
        ((CALLS_PER_DESIGN / calls) as u64).clamp(least, 12)
    }

    /// A slower pace or a longer wait often helps only with more attempts, so those start together.
    fn openings(&self, is_heavy: bool) -> Vec<Design> {
        let mut designs = vec![Design::new()];
        let patient = self
            .of_setting(Setting::Attempts)
            .last()
            .filter(|_| !is_heavy);
        let unhinted = self
            .of_setting(Setting::Hint)
            .find(|place| self.remedies[*place].changes.value_of("hint").is_none());
        for (place, remedy) in self
            .remedies
            .iter()
            .enumerate()
            .filter(|(_, remedy)| !(is_heavy && remedy.needs_sharing))
        {
            designs.push(vec![place]);
            if matches!(
                remedy.setting,
                Setting::Pace | Setting::Backoff | Setting::Hint | Setting::Concurrency
            ) {
                designs.extend(patient.map(|attempts| vec![place, attempts]));
            }
            // A hint that replaces the backoff hides what a new backoff would do.
            if remedy.setting == Setting::Backoff
                && let (Some(attempts), Some(hint)) = (patient, unhinted)
            {
                designs.push(vec![place, hint, attempts]);
            }
        }
        designs
    }

    fn of_setting(&self, setting: Setting) -> impl Iterator<Item = usize> + '_ {
        (0..self.remedies.len()).filter(move |place| self.remedies[*place].setting == setting)
    }

    fn with(&self, design: &Design, place: usize) -> Design {
        let setting = self.remedies[place].setting;
        let mut changed: Design = design
            .iter()
            .copied()
            .filter(|own| self.remedies[*own].setting != setting)
            .chain([place])
            .collect();
        changed.sort_by_key(|own| self.remedies[*own].setting);
        changed
    }

    fn neighbours(&self, design: &Design) -> Vec<Design> {
        let added = (0..self.remedies.len())
            .filter(|place| !self.remedies[*place].needs_sharing)
            .map(|place| self.with(design, place));
        let removed = design
            .iter()
            .map(|place| design.iter().copied().filter(|own| own != place).collect());
        added.chain(removed).collect()
    }

    /// The same design with ever more attempts.
    fn more_patient<'s>(&'s self, design: &'s Design) -> impl Iterator<Item = Design> + 's {
        let as_it_is = write(&self.subject.policy(self.cases[0]).attempts);
        let attempts = move |design: &Design| {
            self.changes(design)
                .value_of("attempts")
                .unwrap_or(&as_it_is)
                .as_u64()
        };
        let own = attempts(design).unwrap_or(u64::MAX);
        self.of_setting(Setting::Attempts)
            .map(|place| self.with(design, place))
            .filter(move |other| attempts(other) > Some(own))
    }

    /// In a closed loop, raises the advised attempts by one step, unless that scores worse. The fewest attempts that lose
    /// nothing in a few trials would lose a call in some later one.
    fn with_margin(&self, design: &Design, trials: u64) -> Result<Design> {
        let changes_attempts = design
            .iter()
            .any(|place| self.remedies[*place].setting == Setting::Attempts);
        let next = self
            .more_patient(design)
            .next()
            .filter(|_| changes_attempts && !self.subject.model.workload().is_open_loop());
        let Some(next) = next else {
            return Ok(design.clone());
        };
        let rows = self.rows(&[design.clone(), next.clone()], &self.cases, trials)?;
        let is_worse = self
            .subject
            .score(&rows[0])
            .beats_by(&self.subject.score(&rows[1]), 0.0);
        Ok(if is_worse { design.clone() } else { next })
    }

    pub fn needs_sharing(&self, design: &Design) -> bool {
        design
            .iter()
            .any(|place| self.remedies[*place].needs_sharing)
    }

    pub fn changes(&self, design: &Design) -> Changes {
        combined(design.iter().map(|place| &self.remedies[*place]))
    }

    pub fn effort(&self, design: &Design) -> f64 {
        // Among equals, the fewest attempts.
        let rung = |remedy: &Remedy| {
            let own = remedy.changes.value_of("attempts")?;
            ATTEMPTS.iter().position(|attempts| own == attempts)
        };
        design
            .iter()
            .map(|place| &self.remedies[*place])
            .map(|remedy| remedy.effort + EFFORT_PER_RUNG * rung(remedy).unwrap_or(0) as f64)
            .sum()
    }

    /// For each design, a row for each case. A design that is not valid counts as one that runs away.
    pub fn rows(&self, designs: &[Design], cases: &[&Case], trials: u64) -> Result<Vec<Vec<Row>>> {
        // Stop a design at this many attempts: it would not be advised, and finishing it is slow.
        let most_attempts = f64::max(
            4.0 * self.attempts,
            60.0 * self.subject.model.workload().calls(),
        ) as u64
            + 10_000;
        let pairs = designs
            .iter()
            .flat_map(|design| cases.iter().map(move |case| (design, *case)));
        let evaluator = self.subject.evaluator(self.runner);
        let outcomes = evaluator.try_each(&pairs.collect::<Vec<_>>(), |(design, case)| {
            let mut row = self.subject.planned(case, &self.changes(design), trials)?;
            if !design.is_empty() {
                row.model.max_trial_attempts = row.model.max_trial_attempts.min(most_attempts);
            }
            Ok(row)
        })?;
        let invalid = Row {
            runaway: Some("it is not valid".into()),
            ..Row::default()
        };
        let mut rows = outcomes
            .into_iter()
            .map(|outcome| outcome.map_or(invalid.clone(), |evaluation| evaluation.row));
        Ok(designs
            .iter()
            .map(|_| rows.by_ref().take(cases.len()).collect())
            .collect())
    }

    /// Runs each design that is new to `tried`.
    fn score(
        &self,
        tried: &mut IndexMap<Design, Tried>,
        mut designs: Vec<Design>,
        trials: u64,
    ) -> Result {
        designs.sort();
        designs.dedup();
        designs.retain(|design| !tried.contains_key(design));
        for (design, mut rows) in designs
            .iter()
            .zip(self.rows(&designs, &self.cases, trials)?)
        {
            let score = self.subject.score(&rows);
            let row = rows.swap_remove(0);
            tried.insert(
                design.clone(),
                Tried {
                    score,
                    row,
                    broken: None,
                },
            );
        }
        // The worse cases can only count against a design, so they are run only for one that would otherwise lead.
        let worse_cases: Vec<_> = self.worse_cases.iter().collect();
        for _ in 0..MOST_LEADERS_CHECKED {
            let mut own: Vec<_> = tried
                .keys()
                .filter(|design| !self.needs_sharing(design))
                .collect();
            let leader = self.take_best(&mut own, tried, 0).clone();
            if tried[&leader].broken.is_some() {
                break;
            }
            let worse_rows = self
                .rows(std::slice::from_ref(&leader), &worse_cases, trials)?
                .concat();
            let broken = worse_rows
                .iter()
                .filter(|row| breaks(self.subject, &tried[&leader].row, row));
            tried[&leader].broken = Some(broken.count());
        }
        Ok(())
    }

    /// Removes the best of `designs` and returns it. A larger change is better only if it gains more than it costs.
    ///
    /// A design that has not faced the worse cases is taken to fail `if_untried` of them.
    fn take_best<'d>(
        &self,
        designs: &mut Vec<&'d Design>,
        tried: &IndexMap<Design, Tried>,
        if_untried: usize,
    ) -> &'d Design {
        let cost = |design: &Design| {
            self.effort(design)
                + COST_PER_FAILED_ASSUMPTION * tried[design].broken.unwrap_or(if_untried) as f64
        };
        designs.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
        let mut best = 0;
        for (index, design) in designs.iter().enumerate().skip(1) {
            let extra_cost = cost(design) - cost(designs[best]);
            if tried[*design]
                .score
                .beats_by(&tried[designs[best]].score, extra_cost)
            {
                best = index;
            }
        }
        designs.remove(best)
    }

    fn sorted(&self, tried: &IndexMap<Design, Tried>) -> Vec<Design> {
        let mut left: Vec<_> = tried.keys().collect();
        (0..left.len())
            .map(|_| {
                self.take_best(&mut left, tried, self.worse_cases.len())
                    .clone()
            })
            .collect()
    }
}

pub(super) fn combined<'r>(remedies: impl Iterator<Item = &'r Remedy>) -> Changes {
    let mut changes = Changes::default();
    for remedy in remedies {
        changes.keys.extend(remedy.changes.keys.iter().cloned());
        if remedy.changes.layers != RetryingLayers::All {
            changes.layers = remedy.changes.layers;
        }
    }
    changes
}
