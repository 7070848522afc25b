//! What a search makes least or greatest.

use crate::error::{Error, Result};
use crate::judge::Concern;
use crate::judge::{Criteria, MetricNames, Requirement, Row, Score, Statistic, is_bounded};
use crate::run::Evaluation;
use crate::scenario::{Plan, Point, Scale};

/// What tuning aims for. The text is a metric such as `rejected.p95`, or a varied key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Goal {
    /// The least `completion_s.p95`, or in an open loop the least `lost`.
    #[default]
    Usual,
    /// The least value of this.
    Minimize(String),
    /// The greatest value of this.
    Maximize(String),
}

/// A goal, checked against a scenario.
#[derive(Clone, Debug)]
pub(crate) struct Objective {
    measured: Measured,
    pub maximize: bool,
}

#[derive(Clone, Debug)]
enum Measured {
    Statistic(Statistic),
    VariedKey(String),
}

impl Objective {
    pub(crate) fn new(goal: &Goal, plan: &Plan, metrics: &MetricNames) -> Result<Self> {
        let measured = match goal {
            Goal::Usual => {
                // A replay knows its duration only once its log is read.
                let workload = plan.at(&Point::new())?.workload;
                Measured::Statistic(Criteria::usual_goal(&workload))
            }
            Goal::Minimize(text) | Goal::Maximize(text) => Measured::parse(text, plan, metrics)?,
        };
        Ok(Self {
            measured,
            maximize: matches!(goal, Goal::Maximize(_)),
        })
    }

    pub fn name(&self) -> String {
        match &self.measured {
            Measured::Statistic(statistic) => statistic.to_string(),
            Measured::VariedKey(key) => key.clone(),
        }
    }

    /// `None` if the goal is a varied key.
    pub fn statistic(&self) -> Option<&Statistic> {
        match &self.measured {
            Measured::Statistic(statistic) => Some(statistic),
            Measured::VariedKey(_) => None,
        }
    }

    pub(super) fn value(&self, row: &Row) -> Option<f64> {
        match &self.measured {
            Measured::Statistic(statistic) => row.statistic(statistic),
            Measured::VariedKey(key) => Scale::of(&row.point[key]).map(|(_, size)| size),
        }
    }

    /// The row's score with this goal in it.
    pub(super) fn score(&self, evaluation: &Evaluation, requirements: &[Requirement]) -> Score {
        let sign = if self.maximize { -1.0 } else { 1.0 };
        let goal = self
            .value(&evaluation.row)
            .map_or(f64::INFINITY, |value| sign * value);
        // "The highest rate at which these requirements hold" means that only the requirements limit the workload's own failures.
        let seeks_a_boundary = self.statistic().is_none() && !requirements.is_empty();
        evaluation.score().with_goal(goal, |measure| {
            (seeks_a_boundary && measure.concern != Concern::Harm)
                || is_bounded(measure, requirements)
        })
    }
}

impl Measured {
    fn parse(text: &str, plan: &Plan, metrics: &MetricNames) -> Result<Self> {
        let is_named = |key: &&String| key.split('+').any(|part| part == text);
        if let Some(key) = plan.document.vary.keys().find(is_named) {
            return Ok(Self::VariedKey(key.clone()));
        }
        let statistic =
            Statistic::parse(text, Some(metrics)).map_err(|problem| Error::new(problem.message))?;
        Ok(Self::Statistic(statistic))
    }
}
