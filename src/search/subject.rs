//! One policy of a scenario, wherever it is used, and trials with other settings in its place.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::judge::{Criteria, Requirement, Row, Score};
use crate::metrics::Metric;
use crate::policy::Policy;
use crate::results::metric_names;
use crate::run::{Evaluator, PlannedRow, Runner};
use crate::scenario::{
    Document, Guess, KeyPath, Override, Plan, Point, Scenario, as_typed, references_to,
};
use crate::server::ServerSettings;
use crate::settings::write;
use crate::trial::{Layer, Model};

/// The name under which the changed policy is defined.
pub(crate) const ADVISED: &str = "advised";
/// Trials whose figures are reported make about this many attempts in all, if the scenario asks for more.
const ATTEMPTS_FOR_FIGURES: f64 = 3e6;

/// The scenario in one variant, or under one guess changed for the worse.
pub(super) struct Case {
    pub label: String,
    pub point: Point,
    pub document: Document,
}

/// Which of the layers that share a policy keep their retries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum RetryingLayers {
    #[default]
    All,
    Clients,
    Innermost,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Changes {
    pub keys: Vec<KeyChange>,
    pub layers: RetryingLayers,
}

/// A new value for one whole key of a policy.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct KeyChange {
    pub key: String,
    /// `None` removes the key.
    pub value: Option<Value>,
}

impl KeyChange {
    /// `value` is what the policy's written-out table would have for `key`, and so null if it has no such key.
    pub fn to(key: &str, value: Value) -> Self {
        Self {
            key: key.to_owned(),
            value: (!value.is_null()).then_some(value),
        }
    }
}

impl Changes {
    /// These changes, and then `keys`.
    pub fn followed_by(&self, keys: &[KeyChange]) -> Self {
        Self {
            keys: [&self.keys, keys].concat(),
            layers: self.layers,
        }
    }

    /// The same with one attempt, if only the innermost layer is to retry.
    pub fn for_the_clients(&self) -> Self {
        let one_attempt =
            (self.layers == RetryingLayers::Innermost).then(|| KeyChange::to("attempts", 1.into()));
        self.followed_by(one_attempt.as_slice())
    }

    /// What they leave `key` at, if they set it.
    pub fn value_of(&self, key: &str) -> Option<&Value> {
        self.keys
            .iter()
            .rfind(|change| change.key == key)?
            .value
            .as_ref()
    }

    /// The overrides that make these changes to `policy`, which is named `name`.
    pub fn overrides_of(&self, name: &str, policy: &Policy) -> Vec<Override> {
        let old = write(policy);
        // Of several changes to one key, only the last counts.
        let last: IndexMap<_, _> = self
            .keys
            .iter()
            .map(|change| (&change.key, change.value.as_ref()))
            .collect();
        let replace = |(key, new): (&String, _)| {
            Override::replacing(KeyPath::of(["policy", name, key]), &old[key], new)
        };
        last.into_iter().map(replace).collect()
    }
}

pub(super) struct Subject {
    pub plan: Plan,
    pub name: String,
    /// The clients' policy. It is another if a server names this one as its own.
    pub row: String,
    pub is_the_clients: bool,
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
    /// Attempts for each call, at the server.
    pub attempts_per_call: f64,
    /// Attempts for each call at all services together, if there are any.
    pub service_attempts_per_call: Option<f64>,
    /// The share of trials that collapse, where that is judged.
    pub collapsed: Option<f64>,
    /// The calls of background traffic that are lost, if there is any.
    pub background_lost: Option<f64>,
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
        let is_the_clients = !scenario.is_named_by_a_server(&name);
        let other = scenario
            .compared()
            .iter()
            .find(|other| **other != name && !is_the_clients);
        let row = other.unwrap_or(&name).clone();
        let settled = scenario.settle_sweep()?;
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
        if !is_the_clients && cases.iter().any(uses_it) {
            cases.retain(uses_it);
        }
        if cases[0].document.policy[&name].custom {
            return Err(Error::new(format!(
                "`{name}` is code, which has no settings to work on"
            )));
        }
        if let Some(member) = cases[0].document.policy[&name].mix.keys().next() {
            return Err(Error::new(format!(
                "`{name}` is a mix, which has no settings of its own; `--policy {member}` works on that policy as if every client had it"
            )));
        }
        let models: Vec<_> = cases
            .iter()
            .map(|case| plan.model(&case.document, &case.point, &row))
            .collect::<Result<_>>()?;
        let requirements =
            Requirement::all(&plan, Some(&models.iter().flat_map(metric_names).collect()))?;
        Ok(Self {
            model: models[0].clone(),
            plan,
            name,
            row,
            is_the_clients,
            cases,
            requirements,
            settled,
        })
    }

    /// The policy before any change.
    pub fn policy<'c>(&self, case: &'c Case) -> &'c Policy {
        &case.document.policy[&self.name]
    }

    /// The policy's table after `changes`, with every default written out.
    pub fn table(&self, case: &Case, changes: &Changes) -> Result<Value> {
        let document = self.edited(case, changes.overrides_of(ADVISED, self.policy(case)))?;
        Ok(without_description(write(&document.policy[ADVISED])))
    }

    /// The scenario with the changed policy defined as [`ADVISED`], and its servers changed to match.
    pub fn document(&self, case: &Case, changes: &Changes) -> Result<Document> {
        let mut overrides = changes
            .for_the_clients()
            .overrides_of(ADVISED, self.policy(case));
        overrides.extend(self.server_overrides(case, changes)?);
        self.edited(case, overrides)
    }

    /// What makes the servers use [`ADVISED`] where they name the policy, or stop retrying where they inherit it.
    pub fn server_overrides(&self, case: &Case, changes: &Changes) -> Result<Vec<Override>> {
        let calls_others = |service: &str| !case.document.service[service].depends_on.is_empty();
        let mut overrides = Vec::new();
        for (table, server) in case.document.servers() {
            let at = |keys: &[String]| {
                KeyPath::of(table.iter().copied().chain(keys.iter().map(String::as_str)))
            };
            if !self.is_the_clients {
                for (keys, policy) in server.policies() {
                    for keys in references_to(&self.name, keys, policy) {
                        overrides.push(Override::replacing(
                            at(&keys),
                            &Value::Null,
                            Some(&ADVISED.into()),
                        ));
                    }
                }
            } else if changes.layers != RetryingLayers::All && inherits_the_policy(server) {
                let mut services = server.depends_on.iter();
                let is_innermost = !services.any(|dependency| calls_others(&dependency.service));
                let mut policy = self.table(case, changes)?;
                if !(is_innermost && changes.layers == RetryingLayers::Innermost) {
                    policy["attempts"] = 1.into();
                }
                overrides.push(Override::replacing(
                    at(&["policy".into()]),
                    &Value::Null,
                    Some(&policy),
                ));
            }
        }
        Ok(overrides)
    }

    fn edited(&self, case: &Case, overrides: Vec<Override>) -> Result<Document> {
        self.plan
            .at_with_copy(&case.point, [&self.name, ADVISED], overrides)
    }

    pub fn model_of(&self, case: &Case, changes: &Changes) -> Result<Model> {
        let row = if self.is_the_clients {
            ADVISED
        } else {
            &self.row
        };
        self.plan
            .model(&self.document(case, changes)?, &case.point, row)
    }

    /// Where `model`, which has these `changes`, first uses the policy.
    pub fn layer<'m>(&self, model: &'m Model, changes: &Changes) -> &'m Layer {
        let of_a_server = (!self.is_the_clients)
            .then(|| self.table(&self.cases[0], changes).ok())
            .flatten();
        let is_it = |layer: &&Layer| {
            let is_same = |table: &Value| *table == without_description(write(&layer.policy));
            layer.calling_node.is_some() && of_a_server.as_ref().is_some_and(is_same)
        };
        // A semaphore or a fallback puts an implied layer around the policy's own.
        let mut own = model.layers.iter().filter(|layer| !layer.is_implied);
        own.find(is_it)
            .or_else(|| model.workload_stack().next())
            .expect("the workload has a policy")
    }

    pub fn planned(&self, case: &Case, changes: &Changes, trials: u64) -> Result<PlannedRow> {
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
    pub fn run(&self, case: &Case, changes: &Changes, trials: u64, runner: &Runner) -> Result<Row> {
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

    /// `case` again for each end of each guess's range.
    pub fn with_wrong_guesses(&self, case: &Case) -> Result<Vec<Case>> {
        let guesses = [self.plan.guesses()?, self.plan.unstated_guesses()].concat();
        let wrong_case = |guess: &Guess, value: &Value| {
            let point = self.plan.point_with_guesses(&case.point, [(guess, value)]);
            // A value that other settings contradict is no possibility.
            let document = self.plan.at(&point).ok()?;
            self.plan.outline(&document, &point).ok()?;
            let label = format!("{} = {}", guess.key, as_typed(value));
            Some(Case {
                label,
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

pub(super) fn inherits_the_policy(server: &ServerSettings) -> bool {
    server.policy.is_none()
        && server
            .depends_on
            .iter()
            .any(|dependency| dependency.policy.is_none())
}

/// A policy's table without the words about it.
pub(super) fn without_description(mut table: Value) -> Value {
    if let Some(keys) = table.as_object_mut() {
        keys.shift_remove("description");
        keys.shift_remove("from_config");
    }
    table
}
