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
use crate::search::changes::Change;
use crate::search::sites::{Site, without_description};
use crate::search::subject::{Case, Figures, Subject};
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
    pub(in crate::search) fn can_express(self, change: &Change) -> bool {
        let (key, value) = (change.keys[0].as_str(), &change.new);
        if value.is_null() {
            return true;
        }
        if ["pool", "start_delay", "fallback", "deadline_check"].contains(&key) {
            return false;
        }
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
            ..Export::of(
                &subject,
                &subject.cases[0],
                &subject.own_site()?,
                &[],
                target,
                runner,
            )?
        })
    })
}

/// A policy in a target's terms.
pub(in crate::search) struct Translation {
    portable: Portable,
    sdk: Option<&'static Sdk>,
    config: Option<String>,
    /// What makes the policy into the one that the target carries out.
    pub differences: Vec<Change>,
}

impl Translation {
    /// Of the policy at `site` in `model`.
    pub fn new(subject: &Subject, model: &Model, site: &Site, target: Target) -> Result<Self> {
        let layer = site
            .layer(model)
            .ok_or_else(|| Error::new(format!("nothing uses {}", site.title)))?;
        let name = site.table.policy().unwrap_or(&layer.caller);
        let table = without_description(write(&layer.policy));
        let sdk = Sdk::of(&table).filter(|_| target == Target::Python);
        let mut portable = Portable::of(layer, model);
        if let (Some(_), Some(slots)) = (sdk, &mut portable.slots) {
            slots.holds_call = true;
        }
        let config = match target {
            Target::Python | Target::Typescript => None,
            Target::Grpc => Some(portable.as_grpc()),
            Target::Envoy => Some(portable.as_envoy(name)),
            Target::Istio => Some(portable.as_istio(name)),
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
        let site = Site {
            keys: table,
            ..site.clone()
        };
        let mut differences = differences(&site, layer, &carried);
        differences.retain(|change| match change.keys[0].as_str() {
            "pace" => !(is_code && paces_plainly(layer, model)),
            "concurrency" => true,
            _ => sdk.is_none(),
        });
        Ok(Self {
            portable,
            sdk,
            config,
            differences,
        })
    }
}

impl Export {
    /// The policy at `site` in `case`, after `changes`.
    pub(in crate::search) fn of(
        subject: &Subject,
        case: &Case,
        site: &Site,
        changes: &[Change],
        target: Target,
        runner: &Runner,
    ) -> Result<Self> {
        let model = subject.model_of(case, changes)?;
        let Translation {
            portable,
            sdk,
            config,
            differences,
        } = Translation::new(subject, &model, site, target)?;
        let carried = subject.model_of(case, &[changes, &differences].concat())?;
        let mut export = Self {
            policy: site
                .table
                .policy()
                .map_or(site.table.to_string(), String::from),
            target,
            omissions: Vec::new(),
            diagnostics: Vec::new(),
            figures: None,
            variant: None,
            carried: site.layer(&carried).map_or(Value::Null, |layer| {
                without_description(write(&layer.policy))
            }),
            scenario: subject.plan.document.name.clone(),
            time_metric: Criteria::of(&model).time,
            portable,
            sdk,
            config,
        };
        if !differences.is_empty() {
            export.simulate(subject, changes, &differences, runner)?;
        }
        Ok(export)
    }

    fn simulate(
        &mut self,
        subject: &Subject,
        changes: &[Change],
        differences: &[Change],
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
        let with = |keys: &[Change]| subject.planned(case, &[changes, keys].concat(), trials);
        // Some keys make no sense without others, and so cannot be changed alone.
        let evaluations = subject
            .evaluator(runner)
            .each(&key_sets, |keys| with(keys).or_else(|_| with(differences)))?;
        let rows: Vec<Row> = evaluations
            .into_iter()
            .map(|evaluation| evaluation.row)
            .collect();
        self.figures = Some([subject.figures(&rows[0]), subject.figures(&rows[1])]);
        for (change, row) in differences.iter().zip(&rows[2..]) {
            self.omissions.push(Omission {
                key: change.keys[0].clone(),
                was: change.old.clone(),
                becomes: change.new.clone(),
                figures: subject.figures(row),
            });
        }
        Ok(())
    }
}

/// The variant that the `differences` harm most; of equals, the first.
fn most_harmed<'s>(
    subject: &'s Subject,
    changes: &[Change],
    differences: &[Change],
    runner: &Runner,
) -> Result<&'s Case> {
    if let [only] = &subject.cases[..] {
        return Ok(only);
    }
    let calls = subject.model.workload().calls() * subject.cases.len() as f64;
    let trials = subject.trials_for_figures(calls * GUESSED_ATTEMPTS_PER_CALL);
    let harm_in = |case: &Case| {
        let before = subject.run(case, changes, trials, runner)?;
        let after = subject.run(case, &[changes, differences].concat(), trials, runner)?;
        Ok(subject
            .score(&[after])
            .harm_against(&subject.score(&[before])))
    };
    let cases: Vec<&Case> = subject.cases.iter().rev().collect();
    let harms: Vec<Score> = cases.iter().copied().map(harm_in).collect::<Result<_>>()?;
    Ok(cases[rank(&harms)[cases.len() - 1]])
}

/// Each key in which `carried` differs from the layer's policy, with its value there.
fn differences(site: &Site, layer: &Layer, carried: &Policy) -> Vec<Change> {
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
        .map(|key| site.change(key, other[key].clone()))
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
