//! The scenario that advice or an export is about, and trials of it with some keys changed.

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::Value;

use super::changes::{Change, overrides_of};
use super::sites::{Site, sites_of};
use crate::error::{Error, Result};
use crate::judge::{Criteria, Requirement, Row, Score};
use crate::lint::{Diagnostic, lint_rows};
use crate::metrics::Metric;
use crate::results::metric_names;
use crate::run::{Evaluator, PlannedRow, Runner};
use crate::scenario::{Document, Guess, Plan, Point, Scenario};
use crate::trial::Model;

/// Trials whose figures are reported make about this many attempts in all, if the scenario asks for more.
const ATTEMPTS_FOR_FIGURES: f64 = 3e6;

/// The scenario in one variant, or with something changed for the worse.
#[derive(Clone)]
pub(super) struct Case {
    pub label: String,
    pub point: Point,
    pub document: Document,
}

pub(super) struct Subject {
    /// The scenario with its other policies still compared. `plan` has only `row`.
    with_all_policies: Scenario,
    pub plan: Plan,
    /// The policy that the user named, or else the clients'.
    pub name: String,
    /// The clients' policy. It is another if a server or a mix names this one.
    pub row: String,
    /// One for each variant.
    pub cases: Vec<Case>,
    pub requirements: Vec<Requirement>,
    /// The first case, unchanged.
    pub model: Model,
    /// The value that each varied key was given.
    pub settled: Vec<String>,
}

/// The means by which advice and exports are judged.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// The workload's calls.
    pub calls: f64,
    /// Those that never succeed, or that take longer than the workload's `latency_slo`.
    pub lost: f64,
    /// The completion time, or in an open loop the p99 latency.
    pub time_s: Option<f64>,
    /// In a closed loop that runs for a set time: the calls that succeed each second.
    pub goodput: Option<f64>,
    /// Whether calls still pile up when the traffic stops.
    pub backlog_grows: bool,
    /// The attempts that a limit rejects, if the workload can meet one.
    pub rejected: Option<f64>,
    /// Attempts for each call, at the server.
    pub attempts_per_call: f64,
    /// Attempts for each call at all services together, if there are any.
    pub service_attempts_per_call: Option<f64>,
    /// The share of trials that collapse, where that is judged.
    pub collapsed: Option<f64>,
    /// The calls of background traffic that are lost, if there is any.
    pub background_lost: Option<f64>,
    /// The successes that lacked an optional dependency, if there is one.
    pub degraded: Option<f64>,
    /// Each requirement that fails, with its value.
    pub failures: Vec<String>,
    /// Whether a trial ran away, which leaves no other figure.
    pub ran_away: bool,
}

impl Subject {
    /// Without a `name`, the first policy that the scenario compares.
    pub fn new(scenario: &Scenario, name: Option<&str>) -> Result<Self> {
        let name = scenario.policy_name(name.unwrap_or(&scenario.compared()[0]));
        let mut scenario = scenario.clone();
        scenario.define(&name)?;
        let is_a_servers = scenario.is_named_by_a_server(&name);
        let other = scenario
            .compared()
            .iter()
            .find(|other| **other != name && is_a_servers);
        let row = scenario
            .mix_with(&name)
            .or(other.cloned())
            .unwrap_or(name.clone());
        let settled = scenario.settle_sweep()?;
        let mut with_all_policies = scenario.clone();
        with_all_policies.compare(IndexSet::<&String>::from_iter(
            scenario.compared().iter().chain([&row]),
        ))?;
        let plan = Plan::new(scenario.compare([&row])?)?;
        let case = |point: Point| {
            Ok(Case {
                label: point.values().filter_map(Value::as_str).collect(),
                document: plan.at(&point)?,
                point,
            })
        };
        let mut cases: Vec<_> = plan
            .points()?
            .into_iter()
            .map(case)
            .collect::<Result<_>>()?;
        // A change to a server's policy makes no difference in the variants that do not use it.
        let uses_it = |case: &Case| case.document.has_a_server_that_names(&name);
        if is_a_servers && row != name && cases.iter().any(uses_it) {
            cases.retain(uses_it);
        }
        if cases[0].document.policy[&name].custom {
            return Err(Error::new(format!(
                "`{name}` is code, which has no settings to work on"
            )));
        }
        let models: Vec<_> = cases
            .iter()
            .map(|case| plan.model(&case.document, &case.point, &row))
            .collect::<Result<_>>()?;
        let requirements =
            Requirement::all(&plan, Some(&models.iter().flat_map(metric_names).collect()))?;
        Ok(Self {
            with_all_policies,
            model: models[0].clone(),
            plan,
            name,
            row,
            cases,
            requirements,
            settled,
        })
    }

    /// Those that `run` gives for its row. A service that only another policy falls back to is not unused.
    pub fn diagnostics(&self) -> Result<Vec<Diagnostic>> {
        let plan = Plan::new(&self.with_all_policies)?;
        lint_rows(&plan, &plan.points()?, std::slice::from_ref(&self.row))
    }

    /// The scenario in `case`, with these further `keys` set.
    pub fn case_with(&self, case: &Case, label: &str, keys: Point) -> Result<Case> {
        let mut point = case.point.clone();
        for (key, value) in keys {
            point.shift_remove(&key);
            point.insert(key, value);
        }
        Ok(Case {
            label: label.to_owned(),
            document: self.plan.at(&point)?,
            point,
        })
    }

    /// Every policy that the workload's calls pass through in `case`.
    pub fn sites(&self, case: &Case) -> Result<Vec<Site>> {
        Ok(sites_of(
            &case.document,
            &self.model_of(case, &[])?,
            &self.row,
        ))
    }

    /// Where the policy that the user named is used.
    pub fn own_site(&self) -> Result<Site> {
        let case = &self.cases[0];
        if let Some(member) = case.document.policy[&self.name].mix.keys().next() {
            return Err(Error::new(format!(
                "`{}` is a mix, which has no settings of its own; choose one of its policies, as in `--policy {member}`",
                self.name
            )));
        }
        let site = self
            .sites(case)?
            .into_iter()
            .find(|site| site.is_in(&self.name));
        site.ok_or_else(|| {
            Error::new(format!(
                "`{}` is not the policy of the clients, or of a service that their calls reach",
                self.name
            ))
        })
    }

    pub fn document(&self, case: &Case, changes: &[Change]) -> Result<Document> {
        self.plan.at_with(
            &case.point,
            overrides_of(changes, &case.document, &self.row),
        )
    }

    pub fn model_of(&self, case: &Case, changes: &[Change]) -> Result<Model> {
        if changes.is_empty() {
            return self.plan.model(&case.document, &case.point, &self.row);
        }
        self.plan
            .model(&self.document(case, changes)?, &case.point, &self.row)
    }

    pub fn planned(&self, case: &Case, changes: &[Change], trials: u64) -> Result<PlannedRow> {
        Ok(PlannedRow {
            policy: self.row.clone(),
            point: Point::new(),
            model: self.model_of(case, changes)?,
            trials,
        })
    }

    pub fn evaluator<'a>(&'a self, runner: &'a Runner) -> Evaluator<'a> {
        Evaluator {
            runner,
            requirements: &self.requirements,
        }
    }

    /// Runs the changed policy in one case.
    pub fn run(
        &self,
        case: &Case,
        changes: &[Change],
        trials: u64,
        runner: &Runner,
    ) -> Result<Row> {
        Ok(self
            .evaluator(runner)
            .one(self.planned(case, changes, trials)?)?
            .row)
    }

    /// Over all of the `rows`, which are one design's in several cases.
    pub fn score(&self, rows: &[Row]) -> Score {
        let scores = rows.iter().map(|row| Score::of_means(row, &self.model));
        Score::mean_of(&scores.collect::<Vec<_>>())
    }

    /// The number of trials behind reported figures. `attempts` is the number that one trial makes.
    pub fn trials_for_figures(&self, attempts: f64) -> u64 {
        let asked = self.plan.document.trials.0;
        ((ATTEMPTS_FOR_FIGURES / attempts) as u64).clamp(asked.min(2), asked)
    }

    /// The scenario's own, and what it takes for granted.
    pub fn guesses(&self) -> Result<Vec<Guess>> {
        Ok([self.plan.guesses()?, self.plan.unstated_guesses()].concat())
    }

    /// `case` again for each end of each guess's range.
    pub fn with_wrong_guesses(&self, case: &Case) -> Result<Vec<Case>> {
        let guesses = self.guesses()?;
        let wrong_case = |guess: &Guess, value: &Value| {
            let point = self.plan.point_with_guesses(&case.point, [(guess, value)]);
            // A value that other settings contradict is no possibility.
            let document = self.plan.at(&point).ok()?;
            self.plan.outline(&document, &point).ok()?;
            Some(Case {
                label: guess.as_setting(value),
                point,
                document,
            })
        };
        let values = guesses
            .iter()
            .flat_map(|guess| guess.others.iter().map(move |value| (guess, value)));
        Ok(values
            .filter_map(|(guess, value)| wrong_case(guess, value))
            .collect())
    }

    pub fn figures(&self, row: &Row) -> Figures {
        let mean = |metric| row.get(metric).map(|summary| summary.mean);
        let failed = self
            .requirements
            .iter()
            .zip(row.checks())
            .filter(|(_, check)| !check.met);
        let failures = failed.map(|(requirement, check)| {
            let value = check.value.map_or("no value".into(), |value| {
                requirement.statistic.metric.unit().show(value)
            });
            format!("`{}` ({value}{})", check.condition, check.hidden_cause())
        });
        let at_services = row
            .services
            .values()
            .filter_map(|service| service.get(Metric::Attempts));
        let of_background = row
            .background
            .values()
            .filter_map(|group| group.get(Metric::Lost));
        Figures {
            calls: mean(Metric::Calls).unwrap_or(0.0),
            lost: row.failed_calls(),
            degraded: mean(Metric::Degraded),
            goodput: mean(Metric::Goodput).filter(|_| self.model.workload().is_polling()),
            backlog_grows: row.backlog_grows(),
            rejected: mean(Metric::Rejected).filter(|_| self.model.can_reject()),
            time_s: mean(Criteria::of(&self.model).time),
            attempts_per_call: mean(Metric::AttemptsPerCall).unwrap_or(0.0),
            service_attempts_per_call: at_services
                .map(|summary| summary.mean / mean(Metric::Calls).unwrap_or(1.0))
                .reduce(|a, b| a + b),
            collapsed: mean(Metric::Collapsed),
            background_lost: of_background
                .map(|summary| summary.mean)
                .reduce(|a, b| a + b),
            failures: failures.collect(),
            ran_away: row.runaway().is_some(),
        }
    }
}
