//! Trying sets of remedies: each alone, and then one change at a time to the best.

use indexmap::IndexMap;
use rayon::prelude::*;

use super::badness::{RUNAWAY, badness, breaks};
use super::remedies::{ATTEMPTS, Lever, Remedy};
use crate::error::Result;
use crate::judge::Row;
use crate::run::Runner;
use crate::search::subject::{Case, Changes, RetryingLayers, Subject};

/// What it counts for that a design breaks under one doubt, in units of badness.
const BREAKING: f64 = 1.0;
/// In each round, at most so many designs are tried under the doubts.
const MOST_DOUBTED: usize = 16;
const FINALISTS: usize = 6;
/// A design gets trials of about so many calls in all.
const CALLS_PER_DESIGN: f64 = 2000.0;
/// In units of badness: what each step up in attempts counts for, and a difference that is none.
const EFFORT_PER_RUNG: f64 = 0.002;
const NO_WORSE: f64 = 0.02;
/// From so many attempts in a trial the search is cut down, and then cut down again.
const LARGE: f64 = 2e4;
const HEAVY: f64 = 1e6;

/// The places of its remedies in the list of all, by lever.
pub(super) type Design = Vec<usize>;

#[derive(Clone, Copy)]
struct Score {
    /// Its badness and its effort.
    cost: f64,
    /// The doubts under which it breaks, once that has been tried.
    broken: Option<usize>,
}

pub(super) struct Search<'a> {
    pub subject: &'a Subject,
    pub remedies: Vec<Remedy>,
    pub doubts: Vec<Case>,
    /// The cases that every design is tried in. The first is the one that the doubts vary.
    pub cases: Vec<&'a Case>,
    /// The attempts in a trial of the policy as it is.
    pub attempts: f64,
    pub runner: &'a Runner,
}

impl Search<'_> {
    /// The most promising designs, the best first. Those that need sharing are among them.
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
            !finals.contains_key(design) && scores[design].cost < scores[&Design::new()].cost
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
        let patient = self.of_lever(Lever::Attempts).last().filter(|_| !is_heavy);
        let unhinted = self
            .of_lever(Lever::Hint)
            .find(|place| self.remedies[*place].changes.keys[0].1.is_null());
        for (place, remedy) in self
            .remedies
            .iter()
            .enumerate()
            .filter(|(_, remedy)| !(is_heavy && remedy.needs_sharing))
        {
            designs.push(vec![place]);
            if matches!(
                remedy.lever,
                Lever::Pace | Lever::Backoff | Lever::Hint | Lever::Concurrency
            ) {
                designs.extend(patient.map(|attempts| vec![place, attempts]));
            }
            // A hint that replaces the backoff hides what a new backoff would do.
            if remedy.lever == Lever::Backoff
                && let (Some(attempts), Some(hint)) = (patient, unhinted)
            {
                designs.push(vec![place, hint, attempts]);
            }
        }
        designs
    }

    fn of_lever(&self, lever: Lever) -> impl Iterator<Item = usize> + '_ {
        (0..self.remedies.len()).filter(move |place| self.remedies[*place].lever == lever)
    }

    fn with(&self, design: &Design, place: usize) -> Design {
        let lever = self.remedies[place].lever;
        let mut changed: Design = design
            .iter()
            .copied()
            .filter(|own| self.remedies[*own].lever != lever)
            .chain([place])
            .collect();
        changed.sort_by_key(|own| self.remedies[*own].lever);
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
        let attempts = |design: &Design| {
            self.subject.table(self.cases[0], &self.changes(design))["attempts"].as_u64()
        };
        let own = attempts(design).unwrap_or(u64::MAX);
        self.of_lever(Lever::Attempts)
            .map(|place| self.with(design, place))
            .filter(move |other| attempts(other) > Some(own))
    }

    /// The fewest attempts that lose nothing in a few trials will lose a call in some later one.
    fn with_margin(&self, design: &Design, trials: u64) -> Result<Design> {
        let changes_attempts = design
            .iter()
            .any(|place| self.remedies[*place].lever == Lever::Attempts);
        let next = self
            .more_patient(design)
            .next()
            .filter(|_| changes_attempts && !self.subject.model.workload().is_open_loop());
        let Some(next) = next else {
            return Ok(design.clone());
        };
        let rows = self.rows(&[design.clone(), next.clone()], &self.cases, trials)?;
        Ok(
            if self.badness(&rows[1]) <= self.badness(&rows[0]) + NO_WORSE {
                next
            } else {
                design.clone()
            },
        )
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
            ATTEMPTS.iter().position(|attempts| {
                remedy
                    .changes
                    .keys
                    .iter()
                    .any(|(key, value)| key == "attempts" && value == attempts)
            })
        };
        design
            .iter()
            .map(|place| &self.remedies[*place])
            .map(|remedy| remedy.effort + EFFORT_PER_RUNG * rung(remedy).unwrap_or(0) as f64)
            .sum()
    }

    /// Over all cases. Each must go well, so the worst counts most.
    pub fn badness(&self, rows: &[Row]) -> f64 {
        let each = || rows.iter().map(|row| badness(self.subject, row));
        f64::midpoint(
            each().fold(f64::MIN, f64::max),
            each().sum::<f64>() / rows.len() as f64,
        )
    }

    /// For each design, a row for each case. A design that is not valid counts as one that runs away.
    pub fn rows(&self, designs: &[Design], cases: &[&Case], trials: u64) -> Result<Vec<Vec<Row>>> {
        // No advice makes this many attempts, and finding out how many more would take most of the time.
        let most_attempts = f64::max(
            4.0 * self.attempts,
            60.0 * self.subject.model.workload().calls(),
        ) as u64
            + 10_000;
        let model = |design: &Design, case: &Case| {
            let mut model = self.subject.model_of(case, &self.changes(design)).ok()?;
            if !design.is_empty() {
                model.max_trial_attempts = model.max_trial_attempts.min(most_attempts);
            }
            Some(model)
        };
        let models: Vec<Option<Vec<_>>> = designs
            .par_iter()
            .map(|design| cases.iter().map(|case| model(design, case)).collect())
            .collect();
        let valid: Vec<_> = models.iter().flatten().flatten().cloned().collect();
        let mut rows = self.subject.run(&valid, trials, self.runner)?.into_iter();
        let invalid = Row {
            runaway: Some("it is not valid".into()),
            ..Row::default()
        };
        Ok(models
            .iter()
            .map(|own| {
                if own.is_some() {
                    rows.by_ref().take(cases.len()).collect()
                } else {
                    vec![invalid.clone(); cases.len()]
                }
            })
            .collect())
    }

    fn score(
        &self,
        scores: &mut IndexMap<Design, Score>,
        mut designs: Vec<Design>,
        trials: u64,
    ) -> Result {
        designs.sort();
        designs.dedup();
        designs.retain(|design| !scores.contains_key(design));
        let rows = self.rows(&designs, &self.cases, trials)?;
        let cost = |place: usize| self.badness(&rows[place]) + self.effort(&designs[place]);
        let mut order: Vec<_> = (0..designs.len()).collect();
        order.sort_by(|a, b| cost(*a).total_cmp(&cost(*b)));
        for place in &order {
            scores.insert(
                designs[*place].clone(),
                Score {
                    cost: cost(*place),
                    broken: None,
                },
            );
        }
        let doubts: Vec<_> = self.doubts.iter().collect();
        order.retain(|place| !self.needs_sharing(&designs[*place]) && cost(*place) < RUNAWAY);
        for place in order.into_iter().take(MOST_DOUBTED) {
            // Doubts can only add to a cost.
            let own = scores
                .iter()
                .filter(|(design, _)| !self.needs_sharing(design));
            if own
                .map(|(_, score)| self.total(*score))
                .any(|total| total < cost(place))
            {
                break;
            }
            let doubted = self
                .rows(&designs[place..=place], &doubts, trials)?
                .concat();
            scores[&designs[place]].broken = Some(
                doubted
                    .iter()
                    .filter(|row| breaks(self.subject, &rows[place][0], row))
                    .count(),
            );
        }
        Ok(())
    }

    fn total(&self, score: Score) -> f64 {
        score.cost + BREAKING * score.broken.unwrap_or(self.doubts.len()) as f64
    }

    fn sorted(&self, scores: &IndexMap<Design, Score>) -> Vec<Design> {
        let mut designs: Vec<_> = scores.keys().cloned().collect();
        designs.sort_by(|a, b| self.total(scores[a]).total_cmp(&self.total(scores[b])));
        designs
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
