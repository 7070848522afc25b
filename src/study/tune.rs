//! Searching ranges for the best settings that meet the requirements.
//!
//! The first round covers the whole space. Each later one samples around the best so far, ever more
//! closely. A candidate gets all its trials only if a few have shown promise. All candidates share
//! seeds, so the winner is partly a lucky one: it is measured again on fresh seeds.

use std::cmp::Ordering;
use std::collections::HashSet;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use super::criteria::Criteria;
use super::goal::Objective;
use super::requirement::Requirement;
use super::row::Row;
use super::runner::{Runner, TrialBatch, stopped};
use super::values::TrialValues;
use crate::engine::{Random, Seed, mix};
use crate::error::{Error, Result};
use crate::scenario::{Plan, Point, Scale, Span, inspect};
use crate::trial::{Metric, MetricUnit, Model, Overrun};

const ROUNDS: usize = 10;
const FIRST_LOOK_TRIALS: u64 = 8;
const PARENTS: usize = 4;
/// Values are rounded to this many digits, so that the winner is one that a person would type.
pub(super) const DIGITS: usize = 3;

/// One setting of the searched keys, and how it did in the search.
#[derive(Clone, Debug, Serialize)]
pub struct Candidate {
    /// The value of each searched key.
    pub point: Point,
    /// The value of the goal; `None` if no trial has it.
    pub goal: Option<f64>,
    /// Whether it met every requirement.
    pub meets_requirements: bool,
    /// Mean rejections, or attempts if the server has no limit.
    pub load: f64,
    /// Mean completion time, or p99 latency in an open loop.
    pub time_s: f64,
    /// Mean calls lost.
    pub lost: f64,
    /// No other candidate has less load and less time without losing more calls.
    pub on_front: bool,
    #[serde(skip)]
    rank: Rank,
    /// Where it lies in the unit cube of the searched keys.
    #[serde(skip)]
    position: Vec<f64>,
}

/// Lower is better, field by field.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
struct Rank {
    distance_from_requirements: f64,
    is_doubtful: bool,
    goal: f64,
    load: f64,
}

/// The best settings that were found for one policy.
#[derive(Clone, Debug, Serialize)]
pub struct Tuned {
    /// The policy's name.
    pub policy: String,
    /// The metric or key that was aimed at.
    pub goal: String,
    /// Whether that was to be greatest, rather than least.
    pub maximize: bool,
    #[serde(skip)]
    pub(crate) goal_unit: MetricUnit,
    /// What a candidate's `load` is.
    pub load_metric: Metric,
    /// What a candidate's `time_s` is.
    pub time_metric: Metric,
    /// The winner's goal, on seeds that the search never saw.
    pub value: Option<f64>,
    /// The winner's point, and all its figures on those seeds.
    pub confirmed: Row,
    /// The `seed` that gives those figures.
    pub fresh_seed: u64,
    /// The winning policy's table, without the keys that are at their default.
    pub settings: Value,
    /// About the winner's settings.
    pub warnings: Vec<String>,
    /// Best first.
    pub candidates: Vec<Candidate>,
}

/// The values that one key may take.
enum Dimension {
    Range(Span),
    Choice(Vec<Value>),
}

impl Dimension {
    fn at(&self, t: f64) -> Value {
        match self {
            Self::Range(span) => {
                let value = span.scale.value(span.along(t), DIGITS);
                // Rounding must not step outside the range.
                match Scale::of(&value).map(|(_, size)| size) {
                    Some(size) if size < span.low || size > span.high => {
                        span.scale.value(size.clamp(span.low, span.high), 12)
                    }
                    _ => value,
                }
            }
            Self::Choice(values) => {
                values[((t * values.len() as f64) as usize).min(values.len() - 1)].clone()
            }
        }
    }
}

/// What is the same in the search for each policy.
pub(super) struct SearchSettings<'a> {
    pub plan: &'a Plan,
    pub objective: Objective,
    pub requirements: &'a [Requirement],
    /// How many settings to try.
    pub candidates: usize,
    pub runner: &'a Runner,
}

struct Search<'a> {
    search_settings: &'a SearchSettings<'a>,
    policy: &'a str,
    dimensions: Vec<(String, Dimension)>,
    tried: HashSet<String>,
    first_error: Option<Error>,
}

/// A position whose settings are valid.
struct Compiled {
    position: Vec<f64>,
    model: Model,
    trials: u64,
}

/// Tunes `policy` over the plan's varied keys.
pub(super) fn tune(search_settings: &SearchSettings, policy: &str) -> Result<Tuned> {
    let plan = search_settings.plan;
    let mut dimensions = Vec::new();
    for (key, written) in &plan.document.vary {
        let dimension = match Span::read(written) {
            Ok(Some(span)) if !span.has_step() => Dimension::Range(span),
            _ => Dimension::Choice(plan.varied_key(key, written)?.values),
        };
        dimensions.push((key.clone(), dimension));
    }
    let mut search = Search {
        search_settings,
        policy,
        dimensions,
        tried: HashSet::new(),
        first_error: None,
    };
    let mut random = Seed::new(plan.document.seed.0, 0).part("tune").stream(0);
    // A bad key is refused here, before any trial runs.
    let middle = search.compile(vec![0.5; search.dimensions.len()])?;
    search_settings
        .runner
        .install(middle.model.footprint(), || {
            let mut best: Vec<Candidate> = Vec::new();
            for round in 0..ROUNDS {
                let count = if round == 0 {
                    search_settings.candidates / 3
                } else {
                    search_settings.candidates * 2 / 3 / (ROUNDS - 1)
                };
                let positions = search.propose(round, count.max(2), &best, &mut random);
                best.extend(search.evaluate(positions)?);
                best.sort_by(by_rank);
            }
            search.confirm(best)
        })
}

fn by_rank(a: &Candidate, b: &Candidate) -> Ordering {
    a.rank.partial_cmp(&b.rank).expect("ranks are never NaN")
}

impl Search<'_> {
    fn point(&self, position: &[f64]) -> Point {
        let settings = self.dimensions.iter().zip(position);
        settings
            .map(|((key, dimension), along)| (key.clone(), dimension.at(*along)))
            .collect()
    }

    fn compile(&self, position: Vec<f64>) -> Result<Compiled> {
        let point = self.point(&position);
        let document = self.search_settings.plan.at(&point)?;
        let model = self
            .search_settings
            .plan
            .model(&document, &point, self.policy)?;
        Ok(Compiled {
            position,
            model,
            trials: document.trials.0,
        })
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
            let is_new = self.tried.insert(format!("{:?}", self.point(&position)));
            if is_new {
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
        for ((_, dimension), along) in self.dimensions.iter().zip(parent) {
            // Choices have no neighbours, so now and then any value may follow.
            let jumps = matches!(dimension, Dimension::Choice(_)) && random.chance(0.2);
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
        let mut promising = self.measure(positions, FIRST_LOOK_TRIALS)?;
        promising.sort_by(by_rank);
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
        let compiled: Vec<_> = positions
            .into_par_iter()
            .map(|position| self.compile(position))
            .collect();
        let valid: Vec<Compiled> = compiled
            .into_iter()
            .filter_map(|compiled| self.keep_valid(compiled))
            .collect();
        let batches: Vec<_> = valid
            .iter()
            .map(|compiled| TrialBatch {
                model: &compiled.model,
                trials: compiled.trials.min(most_trials),
            })
            .collect();
        self.search_settings
            .runner
            .expect(batches.iter().map(|batch| batch.trials).sum());
        let mut finished = Vec::new();
        for (compiled, outcome) in valid
            .iter()
            .zip(self.search_settings.runner.run_each(&batches))
        {
            if let Err(Overrun::Cancelled) = outcome {
                return Err(self.stopped(Overrun::Cancelled));
            }
            let outcome = outcome.map_err(|overrun| self.stopped(overrun));
            finished.extend(self.keep_valid(outcome).map(|values| (compiled, values)));
        }
        Ok(finished
            .par_iter()
            .map(|(compiled, values)| self.candidate(compiled, values))
            .collect())
    }

    /// Remembers the first error, to report if no candidate is left.
    fn keep_valid<T>(&mut self, outcome: Result<T>) -> Option<T> {
        match outcome {
            Ok(valid) => Some(valid),
            Err(error) => {
                self.first_error.get_or_insert(error);
                None
            }
        }
    }

    fn stopped(&self, overrun: Overrun) -> Error {
        stopped(&format!("policy `{}`", self.policy), overrun)
    }

    fn candidate(&self, compiled: &Compiled, values: &TrialValues) -> Candidate {
        let model = &compiled.model;
        let point = self.point(&compiled.position);
        let mut distance_from_requirements = 0.0;
        let mut is_doubtful = false;
        for requirement in self.search_settings.requirements {
            let check = requirement.check(model, values);
            distance_from_requirements += requirement.shortfall(&check);
            is_doubtful |= check.too_few_trials;
        }
        let mean = |metric| {
            let summary = model
                .place(metric)
                .and_then(|place| values.summary(model, place));
            summary.map_or(f64::INFINITY, |summary| summary.mean)
        };
        let criteria = Criteria::of(model);
        let load = mean(criteria.load);
        let goal = self.search_settings.objective.value(&point, model, values);
        let sign = if self.search_settings.objective.maximize {
            -1.0
        } else {
            1.0
        };
        Candidate {
            point,
            goal,
            meets_requirements: distance_from_requirements == 0.0,
            load,
            time_s: mean(criteria.time),
            lost: mean(Metric::Lost),
            on_front: false,
            rank: Rank {
                distance_from_requirements,
                is_doubtful,
                goal: goal.map_or(f64::INFINITY, |value| sign * value),
                load,
            },
            position: compiled.position.clone(),
        }
    }

    fn confirm(self, mut candidates: Vec<Candidate>) -> Result<Tuned> {
        mark_front(&mut candidates);
        let Some(winner) = candidates.first() else {
            return Err(self
                .first_error
                .unwrap_or(Error::new("no candidate could be run")));
        };
        let SearchSettings {
            plan,
            objective,
            requirements,
            runner,
            ..
        } = self.search_settings;
        let Compiled {
            mut model, trials, ..
        } = self.compile(winner.position.clone())?;
        // Kept to 32 bits, so that it is easy to pass to --seed.
        model.seed = mix(model.seed) >> 32;
        runner.expect(trials);
        let values = runner
            .run_one(TrialBatch {
                model: &model,
                trials,
            })
            .map_err(|overrun| self.stopped(overrun))?;
        let warnings = inspect(&plan.at(&winner.point)?, self.policy, &model);
        let criteria = Criteria::of(&model);
        Ok(Tuned {
            policy: self.policy.to_owned(),
            goal: objective.name(),
            maximize: objective.maximize,
            goal_unit: objective.unit(),
            load_metric: criteria.load,
            time_metric: criteria.time,
            value: objective.value(&winner.point, &model, &values),
            confirmed: Row::new(self.policy, &winner.point, &model, &values, requirements),
            fresh_seed: model.seed,
            settings: model.layers[0].policy.without_defaults(),
            warnings: warnings.into_iter().map(|warning| warning.text).collect(),
            candidates,
        })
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
