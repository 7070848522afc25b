//! Searching ranges for the best settings that meet the requirements.
//!
//! The first round covers the whole space. Each later one samples around the best so far, ever more
//! closely. A candidate gets all its trials only if a few have shown promise. All candidates share
//! seeds, so the winner is partly a lucky one: it is measured again on fresh seeds.

use std::collections::HashSet;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use super::criteria::Criteria;
use super::row::Row;
use super::runner::Runner;
use super::statistic::Statistic;
use super::sweep::Study;
use super::values::TrialValues;
use crate::engine::{Random, Seed, mix};
use crate::error::{Error, Result};
use crate::scenario::{Plan, Point, Scale, Span, inspect};
use crate::settings::Checked;
use crate::trial::{Metric, MetricUnit, Model};

const ROUNDS: usize = 10;
const FIRST_LOOK_TRIALS: u64 = 8;
const PARENTS: usize = 4;
/// Values are rounded to this many digits, so that the winner is one that a person would type.
pub(super) const DIGITS: usize = 3;

/// What to make least or greatest.
pub(crate) struct Goal {
    target: Target,
    pub maximize: bool,
}

enum Target {
    Metric(Statistic),
    Key(String),
}

impl Goal {
    pub fn parse(text: &str, maximize: bool, study: &Study, plan: &Plan) -> Checked<Self> {
        let key = plan
            .document
            .vary
            .keys()
            .find(|key| key.split('+').any(|part| part == text));
        let target = key.map_or_else(
            || Statistic::parse(text, &study.columns).map(Target::Metric),
            |key| Ok(Target::Key(key.clone())),
        )?;
        Ok(Self { target, maximize })
    }

    pub fn name(&self) -> String {
        match &self.target {
            Target::Metric(measure) => measure.to_string(),
            Target::Key(key) => key.clone(),
        }
    }

    fn value(&self, point: &Point, model: &Model, table: &TrialValues) -> Option<f64> {
        match &self.target {
            Target::Metric(measure) => measure.value(model, table),
            Target::Key(key) => Scale::of(&point[key]).map(|(_, size)| size),
        }
    }
}

/// One setting of the searched keys, and how it did in the search.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Candidate {
    pub point: Point,
    pub goal: Option<f64>,
    pub meets_requirements: bool,
    /// Mean rejections, or attempts if the server has no limit.
    pub load: f64,
    /// Mean completion time, or p99 latency in an open loop.
    pub time_s: f64,
    pub lost: f64,
    /// No other candidate has less load and less time without losing more calls.
    pub on_front: bool,
    /// Lower is better: distance from the requirements, doubt about them, the goal, and then load.
    #[serde(skip)]
    rank: [f64; 4],
    #[serde(skip)]
    position: Vec<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Tuned {
    pub policy: String,
    pub goal: String,
    pub maximize: bool,
    #[serde(skip)]
    pub goal_unit: MetricUnit,
    pub load_metric: Metric,
    pub time_metric: Metric,
    /// The winner's goal, and all its figures, on seeds that the search never saw.
    pub value: Option<f64>,
    pub confirmed: Row,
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

struct Search<'a> {
    plan: &'a Plan,
    study: &'a Study,
    runner: &'a Runner<'a>,
    policy: &'a str,
    goal: &'a Goal,
    dimensions: Vec<(String, Dimension)>,
    tried: HashSet<String>,
    first_error: Option<Error>,
}

/// Tunes `policy` over the varied keys of `plan`. `study` is the same scenario without its sweep.
pub(crate) fn tune(
    plan: &Plan,
    study: &Study,
    policy: &str,
    goal: &Goal,
    candidates: usize,
    runner: &Runner,
) -> Result<Tuned> {
    let mut dimensions = Vec::new();
    for (key, written) in &plan.document.vary {
        let dimension = match Span::read(written) {
            Ok(Some(span)) if !span.has_step() => Dimension::Range(span),
            _ => Dimension::Choice(plan.varied_key(key, written)?.values),
        };
        dimensions.push((key.clone(), dimension));
    }
    let mut search = Search {
        plan,
        study,
        runner,
        policy,
        goal,
        dimensions,
        tried: HashSet::new(),
        first_error: None,
    };
    let mut random = Seed::new(plan.document.seed.0, 0).part("tune").stream(0);
    // A bad key is refused here, before any trial runs.
    let middle = search.point(&vec![0.5; search.dimensions.len()]);
    let footprint = search.model(&middle)?.0.footprint();
    runner.install(footprint, || {
        let mut best: Vec<Candidate> = Vec::new();
        for round in 0..ROUNDS {
            let count = if round == 0 {
                candidates / 3
            } else {
                candidates * 2 / 3 / (ROUNDS - 1)
            };
            let positions = search.propose(round, count.max(2), &best, &mut random);
            best.extend(search.evaluate(positions));
            best.sort_by(by_rank);
        }
        search.confirm(best)
    })
}

fn by_rank(a: &Candidate, b: &Candidate) -> std::cmp::Ordering {
    a.rank.partial_cmp(&b.rank).expect("ranks are never NaN")
}

impl Search<'_> {
    fn point(&self, position: &[f64]) -> Point {
        self.dimensions
            .iter()
            .zip(position)
            .map(|((key, dimension), t)| (key.clone(), dimension.at(*t)))
            .collect()
    }

    fn model(&self, point: &Point) -> Result<(Model, u64)> {
        let document = self.plan.at(point)?;
        Ok((
            self.plan.model(&document, point, self.policy)?,
            document.trials.0,
        ))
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
        let mut positions = Vec::new();
        for draw in 0..count * 20 {
            let parent = best
                .get(draw % PARENTS.min(best.len()).max(1))
                .filter(|_| round > 0);
            let coordinate = |axis: usize| match parent {
                // Choices have no neighbours, so now and then any value may follow.
                Some(_)
                    if matches!(self.dimensions[axis].1, Dimension::Choice(_))
                        && random.chance(0.2) =>
                {
                    random.unit()
                }
                Some(parent) => (parent.position[axis] + reach * random.normal()).clamp(0.0, 1.0),
                None => random.between(-0.05, 1.05).clamp(0.0, 1.0),
            };
            let position: Vec<f64> = (0..self.dimensions.len()).map(coordinate).collect();
            if positions.len() < count && self.tried.insert(format!("{:?}", self.point(&position)))
            {
                positions.push(position);
            }
        }
        positions
    }

    /// Gives each position a first look, and the better half all their trials.
    fn evaluate(&mut self, positions: Vec<Vec<f64>>) -> Vec<Candidate> {
        let mut promising = self.measure(positions, FIRST_LOOK_TRIALS);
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

    /// Settings that contradict each other, or that overrun, drop out.
    fn measure(&mut self, positions: Vec<Vec<f64>>, most_trials: u64) -> Vec<Candidate> {
        let compiled: Vec<_> = positions
            .par_iter()
            .map(|position| self.model(&self.point(position)))
            .collect();
        let mut valid = Vec::new();
        for (position, compiled) in positions.into_iter().zip(compiled) {
            match compiled {
                Ok((model, trials)) => valid.push((position, model, trials.min(most_trials))),
                Err(error) => drop(self.first_error.get_or_insert(error)),
            }
        }
        let models: Vec<_> = valid
            .iter()
            .map(|(_, model, trials)| (model, *trials))
            .collect();
        self.runner
            .progress
            .expect(models.iter().map(|(_, trials)| trials).sum());
        let tables = self.runner.run(&models, false);
        if let Some(Err((_, overrun))) = tables.iter().find(|table| table.is_err()) {
            self.first_error
                .get_or_insert(Error::new(format!("policy `{}`: {overrun}", self.policy)));
        }
        valid
            .par_iter()
            .zip(tables)
            .filter_map(|((position, model, _), table)| {
                Some(self.candidate(position, model, &table.ok()?))
            })
            .collect()
    }

    fn candidate(&self, position: &[f64], model: &Model, table: &TrialValues) -> Candidate {
        let point = self.point(position);
        let checks: Vec<_> = self
            .study
            .requirements
            .iter()
            .map(|requirement| (requirement, requirement.check(model, table)))
            .collect();
        let shortfall: f64 = checks
            .iter()
            .map(|(requirement, check)| requirement.shortfall(check))
            .sum();
        let doubt = checks.iter().any(|(_, check)| check.too_few_trials);
        let mean = |metric| {
            model
                .place(metric)
                .and_then(|place| table.summary(model, place))
                .map_or(f64::INFINITY, |summary| summary.mean)
        };
        let criteria = Criteria::of(model);
        let load = mean(criteria.load);
        let time_s = mean(criteria.time);
        let goal = self.goal.value(&point, model, table);
        let score = goal.map_or(f64::INFINITY, |value| {
            if self.goal.maximize { -value } else { value }
        });
        Candidate {
            point,
            goal,
            meets_requirements: shortfall == 0.0,
            load,
            time_s,
            lost: mean(Metric::Lost),
            on_front: false,
            rank: [shortfall, doubt.into(), score, load],
            position: position.to_vec(),
        }
    }

    fn confirm(self, mut candidates: Vec<Candidate>) -> Result<Tuned> {
        let Some(winner) = candidates.first() else {
            return Err(self
                .first_error
                .unwrap_or(Error::new("no candidate could be run")));
        };
        let (mut model, trials) = self.model(&winner.point)?;
        // Kept to 32 bits, so that it is easy to pass to --seed.
        model.seed = mix(model.seed) >> 32;
        self.runner.progress.expect(trials);
        let table = self.runner.run(&[(&model, trials)], true).remove(0);
        let table = table
            .map_err(|(_, overrun)| Error::new(format!("policy `{}`: {overrun}", self.policy)))?;
        let confirmed = Row::new(
            self.policy,
            &winner.point,
            &model,
            &table,
            &self.study.requirements,
        );
        let value = self.goal.value(&winner.point, &model, &table);
        let warnings = inspect(&self.plan.at(&winner.point)?, self.policy, &model)
            .into_iter()
            .map(|warning| warning.text)
            .collect();
        let figures: Vec<_> = candidates
            .iter()
            .map(|candidate| [candidate.load, candidate.time_s, candidate.lost])
            .collect();
        for (candidate, own) in candidates.iter_mut().zip(&figures) {
            candidate.on_front = !figures.iter().any(|other| {
                other != own && other.iter().zip(own).all(|(theirs, ours)| theirs <= ours)
            });
        }
        let criteria = Criteria::of(&model);
        Ok(Tuned {
            policy: self.policy.to_owned(),
            goal: self.goal.name(),
            maximize: self.goal.maximize,
            goal_unit: match &self.goal.target {
                Target::Metric(statistic) => statistic.metric.unit(),
                Target::Key(_) => MetricUnit::Count,
            },
            load_metric: criteria.load,
            time_metric: criteria.time,
            value,
            confirmed,
            fresh_seed: model.seed,
            settings: model.layers[0].policy.without_defaults(),
            warnings,
            candidates,
        })
    }
}
