//! One export, and what it leaves out.

use std::str::FromStr;

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::Value;

use super::sdk::Sdk;
use crate::error::{Error, Result};
use crate::interop::{MOST_GRPC_ATTEMPTS, Portable, Retried, read_config};
use crate::judge::{Criteria, Row, Score, rank};
use crate::lint::{Diagnostic, lint};
use crate::metrics::Metric;
use crate::policy::Policy;
use crate::run::Runner;
use crate::scenario::Scenario;
use crate::search::subject::{Case, Changes, Figures, KeyChange, Subject, without_description};
use crate::settings::{read, unknown, write};
use crate::trial::{Layer, Model};
use crate::units::Scope;

/// A generous guess, for the policy and its export together. It only sets how many trials there is time for.
const GUESSED_ATTEMPTS_PER_CALL: f64 = 20.0;

/// What a policy can be exported as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Target {
    /// An SDK's own options if the policy is that SDK's, and otherwise tenacity.
    Python,
    /// A loop around `fetch`.
    Typescript,
    /// A service config.
    Grpc,
    /// A route and its cluster.
    Envoy,
    /// A virtual service.
    Istio,
}

impl Target {
    /// Each target's name, and the name of a file that holds its code.
    pub(crate) const ALL: [(Self, &str, &str); 5] = [
        (Self::Python, "python", "policy.py"),
        (Self::Typescript, "typescript", "policy.ts"),
        (Self::Grpc, "grpc", "service-config.json"),
        (Self::Envoy, "envoy", "envoy.yaml"),
        (Self::Istio, "istio", "virtual-service.yaml"),
    ];

    /// As `--to` takes it.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// Whether advice that makes this change to a policy is of any use to it.
    pub(in crate::search) fn can_express(self, change: &KeyChange) -> bool {
        let (key, Some(value)) = (change.key.as_str(), &change.value) else {
            return true;
        };
        let lacks: &[&str] = match self {
            Self::Python | Self::Typescript => &["breaker", "retry_elsewhere"],
            Self::Grpc => &[
                "pace",
                "concurrency",
                "breaker",
                "hint",
                "timeout",
                "retry_elsewhere",
            ],
            Self::Envoy => &["pace", "concurrency", "breaker"],
            Self::Istio => &["pace", "concurrency", "breaker", "hint", "budget"],
        };
        let is_too_many = self == Self::Grpc
            && key == "attempts"
            && value.as_u64() > Some(MOST_GRPC_ATTEMPTS.into());
        !(lacks.contains(&key) || is_too_many)
    }

    /// A name for a file that holds the code.
    pub fn file_name(self) -> &'static str {
        Self::ALL[self as usize].2
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = Self::ALL
            .iter()
            .find(|(_, name, _)| text.eq_ignore_ascii_case(name));
        found
            .map(|(target, ..)| *target)
            .ok_or_else(|| Error::new(unknown("target", text, Self::ALL.map(|(_, name, _)| name))))
    }
}

/// A policy as code or configuration.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Export {
    /// The policy's name.
    pub policy: String,
    /// What it is exported as.
    pub target: Target,
    /// The keys that the target cannot express as they are.
    pub omissions: Vec<Omission>,
    /// If there are any: the figures of the policy, and then of what was exported.
    pub figures: Option<[Figures; 2]>,
    /// Of a scenario with variants, the one that those figures are for: where the omissions do most harm.
    pub variant: Option<String>,
    /// The policy that the export amounts to, as a scenario would write it.
    pub carried: Value,
    /// The warnings about the scenario. In advice they are the advice's own, and this is empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diagnostics: Vec<Diagnostic>,
    #[serde(skip)]
    pub(crate) scenario: String,
    #[serde(skip)]
    pub(crate) time_metric: Metric,
    #[serde(skip)]
    pub(crate) portable: Portable,
    #[serde(skip)]
    pub(crate) sdk: Option<&'static Sdk>,
    /// The whole text, for a target that is configuration.
    #[serde(skip)]
    pub(crate) config: Option<String>,
}

/// A key that an export drops or changes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Omission {
    /// Such as `budget`.
    pub key: String,
    /// Its value in the policy; null if it had none.
    pub was: Value,
    /// Its value in the export; null if it is dropped.
    pub becomes: Value,
    /// The scenario's figures with this alone changed.
    pub figures: Figures,
}

/// See [`Scenario::export`].
pub(crate) fn export(
    scenario: &Scenario,
    policy: Option<&str>,
    target: Target,
    runner: &Runner,
) -> Result<Export> {
    let subject = Subject::new(scenario, policy)?;
    runner.install(subject.model.footprint(), || {
        Ok(Export {
            diagnostics: lint(&subject.plan)?,
            ..Export::of(&subject, &Changes::default(), target, runner)?
        })
    })
}

impl Export {
    pub(in crate::search) fn of(
        subject: &Subject,
        changes: &Changes,
        target: Target,
        runner: &Runner,
    ) -> Result<Self> {
        // The layer that keeps its retries has the policy as it is.
        let changes = &Changes {
            keys: changes.keys.clone(),
            ..Changes::default()
        };
        let model = subject.model_of(&subject.cases[0], changes)?;
        let layer = subject.layer(&model, changes);
        let table = without_description(write(&layer.policy));
        let sdk = Sdk::of(&table).filter(|_| target == Target::Python);
        let mut portable = Portable::of(layer, &model);
        if let (Some(_), Some(slots)) = (sdk, &mut portable.slots) {
            slots.holds_call = true;
        }
        let config = match target {
            Target::Python | Target::Typescript => None,
            Target::Grpc => Some(portable.as_grpc()),
            Target::Envoy => Some(portable.as_envoy(&subject.name)),
            Target::Istio => Some(portable.as_istio(&subject.name)),
        };
        let carried = match &config {
            Some(text) => {
                let imported = read_config(text).and_then(|config| config.choose("", None));
                imported.map_err(Error::new)?.keys
            }
            None => portable.as_code(),
        };
        let carried: Policy = read(&carried).map_err(|problem| subject.plan.locate(problem))?;
        let is_code = config.is_none();
        let mut differences = differences(layer, &carried);
        differences.retain(|change| match change.key.as_str() {
            "pace" => !(is_code && paces_plainly(layer, &model)),
            "concurrency" => true,
            _ => sdk.is_none(),
        });
        let mut export = Self {
            policy: subject.name.clone(),
            target,
            omissions: Vec::new(),
            diagnostics: Vec::new(),
            figures: None,
            variant: None,
            carried: subject.table(&subject.cases[0], &changes.followed_by(&differences))?,
            scenario: subject.plan.document.name.clone(),
            time_metric: Criteria::of(&model).time,
            portable,
            sdk,
            config,
        };
        if !differences.is_empty() {
            export.simulate(subject, changes, &differences, &table, runner)?;
        }
        Ok(export)
    }

    fn simulate(
        &mut self,
        subject: &Subject,
        changes: &Changes,
        differences: &[KeyChange],
        table: &Value,
        runner: &Runner,
    ) -> Result {
        let case = most_harmed(subject, changes, differences, runner)?;
        self.variant = (subject.cases.len() > 1).then(|| case.label.clone());
        let calls = subject.model.workload().calls();
        let attempts = subject
            .run(case, changes, 1, runner)?
            .all_attempts()
            .max(calls);
        let mut key_sets = vec![&[][..], differences];
        key_sets.extend(differences.chunks(1));
        let trials = subject.trials_for_figures(attempts * key_sets.len() as f64);
        let with = |keys: &[KeyChange]| subject.planned(case, &changes.followed_by(keys), trials);
        // Some keys make no sense without others, and so cannot be changed alone.
        let evaluations = subject
            .evaluator(runner)
            .each(&key_sets, |keys| with(keys).or_else(|_| with(differences)))?;
        let rows: Vec<Row> = evaluations
            .into_iter()
            .map(|evaluation| evaluation.row)
            .collect();
        self.figures = Some([subject.figures(&rows[0]), subject.figures(&rows[1])]);
        for (KeyChange { key, value }, row) in differences.iter().zip(&rows[2..]) {
            self.omissions.push(Omission {
                key: key.clone(),
                was: table[key].clone(),
                becomes: value.clone().into(),
                figures: subject.figures(row),
            });
        }
        Ok(())
    }
}

/// The variant that the `differences` harm most; of equals, the first.
fn most_harmed<'s>(
    subject: &'s Subject,
    changes: &Changes,
    differences: &[KeyChange],
    runner: &Runner,
) -> Result<&'s Case> {
    if let [only] = &subject.cases[..] {
        return Ok(only);
    }
    let calls = subject.model.workload().calls() * subject.cases.len() as f64;
    let trials = subject.trials_for_figures(calls * GUESSED_ATTEMPTS_PER_CALL);
    let harm_in = |case: &Case| {
        let before = subject.run(case, changes, trials, runner)?;
        let after = subject.run(case, &changes.followed_by(differences), trials, runner)?;
        Ok(subject
            .score(&[after])
            .harm_against(&subject.score(&[before])))
    };
    let cases: Vec<&Case> = subject.cases.iter().rev().collect();
    let harms: Vec<Score> = cases.iter().copied().map(harm_in).collect::<Result<_>>()?;
    Ok(cases[rank(&harms)[cases.len() - 1]])
}

/// Each key in which `carried` differs from the layer's policy, with its value there.
fn differences(layer: &Layer, carried: &Policy) -> Vec<KeyChange> {
    let [own, other] = [&layer.policy, carried].map(|policy| without_description(write(policy)));
    let retries_alike = Retried::of(&layer.policy) == Retried::of(carried);
    let matters = |key: &str| match key {
        "retry_on" | "never_retry" => !retries_alike,
        "deadline_check" => carried.deadline.is_some(),
        _ => true,
    };
    let keys: IndexSet<_> = [&own, &other]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|table| table.keys())
        .collect();
    keys.into_iter()
        .filter(|key| own[*key] != other[*key] && matters(key))
        .map(|key| KeyChange::to(key, other[key].clone()))
        .collect()
}

/// Whether its pacers are buckets that each process has to itself, with nothing special about them.
fn paces_plainly(layer: &Layer, model: &Model) -> bool {
    let is_plain = |pace: Value| {
        let is_selective = pace["retries_only"] == true || pace["writes_only"] == true;
        pace["kind"] == "token-bucket"
            && pace["jitter"] == "none"
            && pace.get("max_wait").is_none()
            && !is_selective
    };
    let is_own = |scope: Scope| model.sharers(layer, scope) == 1;
    layer.policy.pace.iter().map(write).all(is_plain)
        && layer
            .pacers
            .iter()
            .all(|pacer| is_own(pacer.scope) && pacer.estimate.is_none())
}
