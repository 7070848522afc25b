//! Searching ranges for the best settings that meet the requirements.
//!
//! It begins with sweeps of one key at a time, so that it does no worse than those. With several keys, a
//! round then covers the whole space. Each later round samples around the best so far, ever more closely.
//! All candidates share seeds, so the winner is partly a lucky one: it is measured again on fresh seeds.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::dimension::Dimension;
use super::goal::Objective;
use super::winner::{Candidate, Tuned};
use crate::engine::{Random, Seed};
use crate::error::{Error, Result};
use crate::judge::{Criteria, Row, rank};
use crate::lint::{Code, Diagnostic, lint_rows, of_figures, sentences};
use crate::run::{Evaluation, Evaluator, PlannedRow};
use crate::scenario::{Document, Plan, Point, Preset};
use crate::units::counted;

const ROUNDS: usize = 10;
const FIRST_LOOK_TRIALS: u64 = 8;
const PARENTS: usize = 4;
/// With several keys, each is first swept over at most this many values.
const VALUES_PER_LINE: usize = 24;
/// The ranks that are measured on fresh seeds, until one passes. Neighbours tend to fail together.
const RANKS_TO_CONFIRM: [usize; 8] = [0, 1, 2, 4, 8, 16, 32, 64];

/// What is the same in the search for each policy.
pub(super) struct SearchSettings<'a> {
    pub plan: &'a Plan,
    pub objective: Objective,
    pub evaluator: Evaluator<'a>,
    /// How many settings to try.
    pub candidates: usize,
}

struct TuningSearch<'a> {
    search_settings: &'a SearchSettings<'a>,
    policy: &'a str,
    dimensions: Vec<Dimension>,
    tried: HashSet<String>,
    first_error: Option<Error>,
    skipped: u64,
}

/// Tunes `policy` over the plan's varied keys.
pub(super) fn tune(search_settings: &SearchSettings, policy: &str) -> Result<Tuned> {
    let plan = search_settings.plan;
    let dimensions = plan
        .document
        .vary
        .iter()
        .map(|(key, written)| Dimension::new(plan, key, written));
    let mut search = TuningSearch {
        search_settings,
        policy,
        dimensions: dimensions.collect::<Result<_>>()?,
        tried: HashSet::new(),
        first_error: None,
        skipped: 0,
    };
    let mut random = Seed::new(plan.document.seed.0, 0).part("tune").stream(0);
    let sweeps = search.sweeps();
    let footprint = search.footprint(&sweeps);
    let candidates = search_settings.candidates;
    search_settings.evaluator.runner.install(footprint, || {
        let mut best = search.measure(sweeps, u64::MAX)?;
        if search.dimensions.len() > 1 || best.is_empty() {
            let anywhere = search.propose(0, candidates / 3, &[], &mut random);
            best.extend(search.evaluate(anywhere)?);
        }
        let count = (candidates * 2 / 3 / (ROUNDS - 1)).max(2);
        for round in 1..ROUNDS {
            best = best_first(best);
            let nearby = search.propose(round, count, &best, &mut random);
            best.extend(search.evaluate(nearby)?);
        }
        search.conclude(best_first(best))
    })
}

fn best_first(candidates: Vec<Candidate>) -> Vec<Candidate> {
    let order = rank(candidates.iter().map(|candidate| &candidate.score));
    order
        .into_iter()
        .map(|index| candidates[index].clone())
        .collect()
}

impl TuningSearch<'_> {
    fn point(&self, position: &[f64]) -> Point {
        let settings = self.dimensions.iter().zip(position);
        settings
            .map(|(dimension, along)| (dimension.key.clone(), dimension.at(*along)))
            .collect()
    }

    fn is_new(&mut self, position: &[f64]) -> bool {
        self.tried.insert(format!("{:?}", self.point(position)))
    }

    /// Each key in turn over its range, with the others as the scenario has them.
    fn sweeps(&mut self) -> Vec<Vec<f64>> {
        let SearchSettings {
            plan, candidates, ..
        } = self.search_settings;
        let as_written = |dimension: &Dimension| {
            let value = plan.value_of(&dimension.key, self.policy);
            value
                .and_then(|value| dimension.position_of(value))
                .unwrap_or(0.5)
        };
        let start: Vec<f64> = self.dimensions.iter().map(as_written).collect();
        let mut positions = vec![start.clone()];
        for (index, dimension) in self.dimensions.iter().enumerate() {
            let line = if self.dimensions.len() == 1 {
                [dimension.sweep(*candidates), dimension.grid(*candidates)].concat()
            } else {
                dimension.sweep(VALUES_PER_LINE.min(*candidates))
            };
            for along in line {
                let mut position = start.clone();
                position[index] = along;
                positions.push(position);
            }
        }
        positions.retain(|position| self.is_new(position));
        positions
    }

    /// The most memory that a trial needs at any of these positions.
    fn footprint(&self, positions: &[Vec<f64>]) -> u64 {
        let valid = positions
            .iter()
            .filter_map(|position| self.compile(position).ok());
        valid
            .map(|compiled| compiled.model.footprint())
            .max()
            .unwrap_or(0)
    }

    fn compile(&self, position: &[f64]) -> Result<PlannedRow> {
        PlannedRow::new(
            self.search_settings.plan,
            &self.point(position),
            self.policy,
        )
    }

    /// Up to `count` positions in the unit cube whose points have not been tried.
    fn propose(
        &mut self,
        round: usize,
        count: usize,
        best: &[Candidate],
        random: &mut Random,
    ) -> Vec<Vec<f64>> {
        let reach = 0.25 * libm::pow(0.6, round as f64 - 1.0);
        let parents = &best[..best.len().min(PARENTS)];
        let mut positions = Vec::new();
        for draw in 0..count * 20 {
            let position = match parents.get(draw % parents.len().max(1)) {
                Some(parent) => self.draw_near(&parent.position, reach, random),
                None => self.draw_anywhere(random),
            };
            if positions.len() >= count {
                continue;
            }
            if self.is_new(&position) {
                positions.push(position);
            }
        }
        positions
    }

    /// The draw reaches a little past each end, so that the ends themselves are tried.
    fn draw_anywhere(&self, random: &mut Random) -> Vec<f64> {
        self.dimensions
            .iter()
            .map(|_| random.between(-0.05, 1.05).clamp(0.0, 1.0))
            .collect()
    }

    fn draw_near(&self, parent: &[f64], reach: f64, random: &mut Random) -> Vec<f64> {
        let mut position = Vec::new();
        for (dimension, along) in self.dimensions.iter().zip(parent) {
            // Choices have no neighbours, so now and then any value may follow.
            let jumps = dimension.is_choice() && random.chance(0.2);
            position.push(if jumps {
                random.unit()
            } else {
                (along + reach * random.normal()).clamp(0.0, 1.0)
            });
        }
        position
    }

    /// Gives each position a first look, and the better half all their trials.
    fn evaluate(&mut self, positions: Vec<Vec<f64>>) -> Result<Vec<Candidate>> {
        let mut promising = best_first(self.measure(positions, FIRST_LOOK_TRIALS)?);
        promising.truncate(promising.len().div_ceil(2).max(PARENTS * 2));
        self.measure(
            promising
                .into_iter()
                .map(|candidate| candidate.position)
                .collect(),
            u64::MAX,
        )
    }

    /// Settings that contradict each other, or that run away, drop out.
    fn measure(&mut self, positions: Vec<Vec<f64>>, most_trials: u64) -> Result<Vec<Candidate>> {
        let outcomes = self
            .search_settings
            .evaluator
            .try_each(&positions, |position| {
                let row = self.compile(position)?;
                let trials = row.trials.min(most_trials);
                Ok(row.with_trials(trials))
            })?;
        let mut candidates = Vec::new();
        for (position, outcome) in positions.into_iter().zip(outcomes) {
            match outcome.and_then(Evaluation::unless_it_ran_away) {
                Ok(evaluation) => candidates.push(self.candidate(position, &evaluation)),
                Err(error) => {
                    self.skipped += 1;
                    self.first_error.get_or_insert(error);
                }
            }
        }
        Ok(candidates)
    }

    fn candidate(&self, position: Vec<f64>, evaluation: &Evaluation) -> Candidate {
        let SearchSettings {
            objective,
            evaluator,
            ..
        } = self.search_settings;
        let row = &evaluation.row;
        let criteria = Criteria::of(&evaluation.model);
        Candidate {
            point: row.point.clone(),
            goal: objective.value(row),
            meets_requirements: row.meets_requirements(),
            load: row.mean_or_worst(criteria.load),
            time_s: row.mean_or_worst(criteria.time),
            lost: row.mean_or_worst(row.loss_metric("")),
            on_front: false,
            score: objective.score(evaluation, evaluator.requirements),
            position,
        }
    }

    /// Measures the best candidates on fresh seeds, until one meets the requirements there too.
    fn conclude(self, mut candidates: Vec<Candidate>) -> Result<Tuned> {
        mark_front(&mut candidates);
        if candidates.is_empty() {
            return Err(self
                .first_error
                .unwrap_or(Error::new("no candidate could be run")));
        }
        let mut winner = self.confirm(&candidates[0])?;
        let mut passed_over = vec![winner.row.clone()];
        let runners_up = RANKS_TO_CONFIRM[1..]
            .iter()
            .filter_map(|rank| candidates.get(*rank));
        for runner_up in runners_up.filter(|candidate| candidate.meets_requirements) {
            if winner.row.meets_requirements() {
                break;
            }
            let confirmed = self.confirm(runner_up)?;
            passed_over.push(confirmed.row.clone());
            if confirmed.row.meets_requirements() {
                winner = confirmed;
            }
        }
        passed_over.retain(|row| winner.row.meets_requirements() && !row.meets_requirements());
        self.report(winner, passed_over, candidates)
    }

    fn confirm(&self, candidate: &Candidate) -> Result<Evaluation> {
        let row = self.compile(&candidate.position)?.on_fresh_seed();
        self.search_settings
            .evaluator
            .one(row)?
            .unless_it_ran_away()
    }

    fn report(
        &self,
        winner: Evaluation,
        passed_over: Vec<Row>,
        candidates: Vec<Candidate>,
    ) -> Result<Tuned> {
        let SearchSettings {
            plan,
            objective,
            evaluator,
            ..
        } = self.search_settings;
        let document = plan.at(&winner.row.point)?;
        let point = std::slice::from_ref(&winner.row.point);
        let mut diagnostics = lint_rows(plan, point, &[self.policy.to_owned()])?;
        diagnostics.extend(of_figures(plan, std::slice::from_ref(&winner.row)));
        if let Some(error) = &self.first_error {
            let text = error.to_string();
            let cause = text.lines().next().unwrap_or_default();
            let message = format!(
                "skipped {} that could not be run, such as: {cause}",
                counted(self.skipped, "candidate")
            );
            diagnostics.push(Diagnostic::new(Code::SkippedCandidates, "vary", message));
        }
        let tables = self.changed_tables(&document);
        let criteria = Criteria::of(&winner.model);
        Ok(Tuned {
            policy: self.policy.to_owned(),
            goal: objective.name(),
            maximize: objective.maximize,
            objective: objective.clone(),
            requirements: evaluator.requirements.to_vec(),
            load_metric: criteria.load,
            time_metric: criteria.time,
            value: objective.value(&winner.row),
            confirmed: winner.row,
            fresh_seed: winner.model.seed,
            settings: tables[0].clone(),
            tables,
            passed_over,
            skipped: self.skipped,
            warnings: sentences(&diagnostics),
            diagnostics,
            candidates,
        })
    }

    /// The policies that the searched keys change, the compared one first; or else that one alone.
    fn changed_tables(&self, document: &Document) -> IndexMap<String, Value> {
        let plan = self.search_settings.plan;
        let keys = self.dimensions.iter().map(|dimension| &dimension.key);
        let mut names: Vec<String> = keys
            .flat_map(|key| plan.policies_changed_by(key, self.policy))
            .collect();
        names.retain(|name| document.policy.contains_key(name));
        names.sort_by_key(|name| name != self.policy);
        if names.is_empty() {
            names.push(self.policy.to_owned());
        }
        let table = |name: String| {
            let mut table = document.policy[&name].without_defaults();
            // Pasted under a preset's name, it would otherwise start from that preset.
            if let (Value::Object(keys), true) = (&mut table, Preset::is_a_policy(&name)) {
                keys.shift_insert(0, "use".into(), false.into());
            }
            (name, table)
        };
        names.into_iter().map(table).collect()
    }
}

fn mark_front(candidates: &mut [Candidate]) {
    let figures: Vec<_> = candidates
        .iter()
        .map(|candidate| [candidate.load, candidate.time_s, candidate.lost])
        .collect();
    let beats = |other: &[f64; 3], own: &[f64; 3]| {
        other != own && other.iter().zip(own).all(|(theirs, ours)| theirs <= ours)
    };
    for (candidate, own) in candidates.iter_mut().zip(&figures) {
        candidate.on_front = !figures.iter().any(|other| beats(other, own));
    }
}
