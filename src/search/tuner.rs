//! The two searches over a scenario's varied keys: for the best settings, and for a tipping point.

use serde::Serialize;
use serde_json::Value;

use super::goal::{Goal, Objective};
use super::optimize::{SearchSettings, tune};
use super::tipping::{Tipping, tipping_point};
use super::winner::Tuned;
use crate::error::{Error, Result};
use crate::judge::trials_to_show;
use crate::migration::RESULT_FORMAT;
use crate::results::study;
use crate::run::{Evaluator, Runner};
use crate::scenario::{Plan, Point, Scenario, Sources, VARIANT};
use crate::units::{Share, counted};

const CANDIDATES_PER_KEY: usize = 120;

/// A scenario whose varied keys are ranges to search.
///
/// ```
/// use retrystorm::{Goal, Runner, Scenario};
///
/// let mut scenario = Scenario::load("herd")?;
/// scenario.compare(["paced"])?.set("trials", "10")?;
/// scenario.vary("workload.clients", "21..200")?.require("completion_s <= 5s");
/// let most_clients = Goal::Maximize("workload.clients".into());
/// let searches = scenario.tuner()?.tune(&most_clients, None, &Runner::new())?;
/// // A burst of 20, and then 10 a second.
/// assert_eq!(searches.tuned[0].value, Some(70.0));
/// # Ok::<(), retrystorm::Error>(())
/// ```
#[derive(Debug)]
pub struct Tuner {
    scenario: Scenario,
    plan: Plan,
}

/// What was found for each policy. This is also `tune.json`.
#[derive(Clone, Debug, Serialize)]
pub struct Searches {
    format: u64,
    pub(crate) version: &'static str,
    pub(crate) scenario: Value,
    /// From [`Tuner::tune`].
    pub tuned: Vec<Tuned>,
    /// From [`Tuner::tipping_points`].
    pub tipping_points: Vec<Tipping>,
    #[serde(skip)]
    pub(crate) sources: Sources,
    #[serde(skip)]
    pub(crate) name: String,
    #[serde(skip)]
    pub(crate) seed: u64,
    #[serde(skip)]
    pub(crate) trials: u64,
}

/// See [`Scenario::tuner`].
pub(crate) fn tuner(original: &Scenario) -> Result<Tuner> {
    let mut scenario = original.clone();
    let mut plan = Plan::new(original)?;
    let variants: Vec<&str> = plan.document.variant.keys().map(String::as_str).collect();
    match variants[..] {
        [] => {}
        [only] => {
            let point = Point::from([(VARIANT.to_owned(), only.into())]);
            scenario = plan.scenario_at(&point)?;
            plan = Plan::new(&scenario)?;
        }
        _ => {
            return Err(Error::new(format!(
                "choose one of {} with --set variant=NAME",
                variants.join(", ")
            )));
        }
    }
    if plan.document.vary.is_empty() {
        return Err(Error::new(
            "there is nothing to tune; give a range such as --vary 'policy.*.backoff.base=100ms..10s'",
        ));
    }
    Ok(Tuner { scenario, plan })
}

impl Tuner {
    /// Finds the settings that do best at `goal` and meet the requirements, and measures them on fresh seeds.
    ///
    /// `candidates` is about how many settings it tries for each policy; by default 120 for each varied key.
    pub fn tune(
        &self,
        goal: &Goal,
        candidates: Option<usize>,
        runner: &Runner,
    ) -> Result<Searches> {
        let without_sweep = study(self.scenario.clone().clear_sweep())?;
        let search_settings = SearchSettings {
            plan: &self.plan,
            objective: Objective::new(goal, &self.plan, &without_sweep.metrics)?,
            evaluator: Evaluator {
                runner,
                requirements: &without_sweep.requirements,
            },
            candidates: candidates.unwrap_or(CANDIDATES_PER_KEY * self.plan.document.vary.len()),
        };
        let mut searches = Searches::new(&self.plan);
        for policy in self.policies() {
            searches.tuned.push(tune(&search_settings, policy)?);
        }
        Ok(searches)
    }

    /// Finds the value of the one varied key at which the chance of collapse passes `risk`.
    ///
    /// A low risk needs many trials. It runs enough, or refuses if the scenario itself sets too few.
    pub fn tipping_points(&self, risk: f64, runner: &Runner) -> Result<Searches> {
        if !(risk > 0.0 && risk < 1.0) {
            return Err(Error::new(format!(
                "the risk must lie between 0 and 1, but this is {risk}"
            )));
        }
        let needed = trials_to_show(risk);
        let trials = self.plan.document.trials.0;
        if trials < needed && self.scenario.given().get("trials").is_none() {
            let mut scenario = self.scenario.clone();
            scenario.set("trials", &needed.to_string())?;
            return tuner(&scenario)?.tipping_points(risk, runner);
        }
        if trials < needed {
            let message = format!(
                "{} cannot show that the risk of collapse is under {}, even if none collapses; \
                 that takes {needed}. Pass --trials {needed}, or a higher --risk",
                counted(trials, "trial"),
                Share(risk)
            );
            return Err(Error::new(message).at_key("trials"));
        }
        let mut searches = Searches::new(&self.plan);
        for policy in self.policies() {
            searches
                .tipping_points
                .push(tipping_point(&self.plan, policy, risk, runner)?);
        }
        Ok(searches)
    }

    /// Where every varied key belongs to some of the compared policies, the others have nothing to tune.
    fn policies(&self) -> Vec<&String> {
        let document = &self.plan.document;
        let owners: Option<Vec<_>> = document
            .vary
            .keys()
            .map(|key| self.plan.policies_of(key))
            .collect();
        let owners = owners.unwrap_or_default().concat();
        let named: Vec<&String> = document
            .compare
            .iter()
            .filter(|policy| owners.contains(policy))
            .collect();
        if named.is_empty() {
            document.compare.iter().collect()
        } else {
            named
        }
    }
}

impl Searches {
    fn new(plan: &Plan) -> Self {
        Self {
            format: RESULT_FORMAT,
            sources: plan.sources(),
            version: env!("CARGO_PKG_VERSION"),
            scenario: plan.tree.clone(),
            tuned: Vec::new(),
            tipping_points: Vec::new(),
            name: plan.document.name.clone(),
            seed: plan.document.seed.0,
            trials: plan.document.trials.0,
        }
    }

    /// Whether every winner meets every requirement on fresh seeds.
    pub fn meets_requirements(&self) -> bool {
        self.tuned
            .iter()
            .all(|tuned| tuned.confirmed.meets_requirements())
    }
}
