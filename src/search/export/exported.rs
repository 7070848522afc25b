//! One export, and what it leaves out.

use serde::Serialize;
use serde_json::{Value, json};

use super::target::Target;
use super::translation::{Output, Translation};
use crate::error::Result;
use crate::judge::{Criteria, Row, Score, rank};
use crate::lint::Diagnostic;
use crate::metrics::Metric;
use crate::run::Runner;
use crate::scenario::Scenario;
use crate::search::changes::Change;
use crate::search::sites::{Site, without_description};
use crate::search::subject::{Case, Figures, Subject};
use crate::settings::write;

/// A generous guess, for the policy and its export together. It only sets how many trials there is time for.
const GUESSED_ATTEMPTS_PER_CALL: f64 = 20.0;

/// A policy, or a server's limits, as code or configuration.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Export {
    /// The policy's name, or `server`.
    pub policy: String,
    /// What it is exported as.
    pub target: Target,
    /// The keys that the target cannot express as they are.
    pub omissions: Vec<Omission>,
    /// If there are any: the figures of the policy, and then of what was exported.
    pub figures: Option<[Figures; 2]>,
    /// Of a scenario with variants, the one that those figures are for: where the omissions do most harm.
    pub variant: Option<String>,
    /// The policy or the limits that the export amounts to, as a scenario would write them.
    pub carried: Value,
    /// The warnings about the scenario. In advice they are the advice's own, and this is empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub diagnostics: Vec<Diagnostic>,
    #[serde(skip)]
    pub(crate) time_metric: Metric,
    #[serde(skip)]
    pub(crate) output: Output,
}

/// A key that an export drops or changes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Omission {
    /// Such as `budget`, `wraps.pool` or `limit.tokens`.
    pub key: String,
    /// Its value in the policy; null if it had none.
    pub was: Value,
    /// Its value in the export; null if it is dropped.
    pub becomes: Value,
    /// The scenario's figures with this alone changed.
    pub figures: Figures,
}

/// See [`Scenario::export`] and [`Scenario::export_server`].
pub(crate) fn export(
    scenario: &Scenario,
    policy: Option<&str>,
    is_of_the_server: bool,
    target: Target,
    runner: &Runner,
) -> Result<Export> {
    let subject = Subject::new(scenario, policy)?;
    let site = (!is_of_the_server && target != Target::Nginx)
        .then(|| subject.own_site())
        .transpose()?;
    runner.install(subject.model.footprint(), || {
        Ok(Export {
            diagnostics: subject.diagnostics()?,
            ..Export::of(
                &subject,
                &subject.cases[0],
                site.as_ref(),
                &[],
                target,
                runner,
            )?
        })
    })
}

impl Export {
    /// The policy at `site` in `case`, after `changes`. With no `site`, the server's limits.
    pub(in crate::search) fn of(
        subject: &Subject,
        case: &Case,
        site: Option<&Site>,
        changes: &[Change],
        target: Target,
        runner: &Runner,
    ) -> Result<Self> {
        let model = subject.model_of(case, changes)?;
        let Translation {
            output,
            differences,
        } = match site {
            Some(site) => Translation::new(subject, case, &model, site, target)?,
            None => Translation::of_limiter(&model, target)?,
        };
        let carried = subject.model_of(case, &[changes, &differences].concat())?;
        let server = &carried.nodes[0].settings;
        let mut export = Self {
            policy: site.map_or("server".into(), |site| {
                site.table
                    .policy()
                    .map_or(site.table.to_string(), String::from)
            }),
            target,
            omissions: Vec::new(),
            diagnostics: Vec::new(),
            figures: None,
            variant: None,
            carried: match site {
                Some(site) => site.layer(&carried).map_or(Value::Null, |layer| {
                    without_description(write(&layer.policy))
                }),
                None => json!({ "limit": server.limit, "retry_after": server.retry_after }),
            },
            time_metric: Criteria::of(&model).time,
            output,
        };
        if !differences.is_empty() {
            // A server's limits are those of one variant, so they would make no sense in another.
            let case = if site.is_some() {
                most_harmed(subject, changes, &differences, runner)?
            } else {
                case
            };
            export.variant = (subject.cases.len() > 1).then(|| case.label.clone());
            let rows = rows_with(subject, case, changes, &differences, runner)?;
            export.figures = Some([subject.figures(&rows[0]), subject.figures(&rows[1])]);
            let depth = site.map_or(1, |site| site.table.keys().len());
            let omission = |(change, row): (&Change, &Row)| Omission {
                key: change.path().keys()[depth..].join("."),
                was: change.old.clone(),
                becomes: change.new.clone(),
                figures: subject.figures(row),
            };
            export.omissions = differences
                .iter()
                .zip(&rows[rows.len() - differences.len()..])
                .map(omission)
                .collect();
            // Every real client retries a call that is too large, so that is worth a word only where there is such a call.
            let attempts = subject.figures(&rows[0]).attempts_per_call;
            export.omissions.retain(|own| {
                !own.key.ends_with("retry_too_large") || own.figures.attempts_per_call != attempts
            });
            if export.omissions.is_empty() {
                (export.figures, export.variant) = (None, None);
            }
        }
        Ok(export)
    }
}

/// With none of the `differences`, with all, and if there are several with each alone.
fn rows_with(
    subject: &Subject,
    case: &Case,
    changes: &[Change],
    differences: &[Change],
    runner: &Runner,
) -> Result<Vec<Row>> {
    let calls = subject.model.workload().calls();
    let attempts = subject
        .run(case, changes, 1, runner)?
        .all_attempts()
        .max(calls);
    let mut key_sets = vec![&[][..], differences];
    key_sets.extend(differences.chunks(1).filter(|_| differences.len() > 1));
    let trials = subject.trials_for_figures(attempts * key_sets.len() as f64);
    let with = |keys: &[Change]| subject.planned(case, &[changes, keys].concat(), trials);
    // Some keys make no sense without others, and so cannot be changed alone.
    let evaluations = subject
        .evaluator(runner)
        .each(&key_sets, |keys| with(keys).or_else(|_| with(differences)))?;
    Ok(evaluations
        .into_iter()
        .map(|evaluation| evaluation.row)
        .collect())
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
