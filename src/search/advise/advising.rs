//! The steps from a scenario to its advice.

use super::advice::Advice;
use super::adviser::Adviser;
use super::budget::Budget;
use super::designs::Designs;
use super::diagnosis::Diagnosis;
use super::examiner::Examiner;
use super::harder_cases::{ShortTrial, harder_cases, ordinary_day};
use super::lab::{Lab, Outage};
use super::patience::AssumedPatience;
use super::remedies::{for_policies, for_servers};
use crate::error::Result;
use crate::interop::Format;
use crate::judge::{Row, Score, rank};
use crate::lint::sentences;
use crate::metrics::Section;
use crate::run::Runner;
use crate::scenario::{Plan, Scenario};
use crate::search::changes::Change;
use crate::search::export::origin::Origin;
use crate::search::export::target::Target;
use crate::search::subject::{Case, Subject};
use crate::settings::write;
use crate::trial::Model;

/// The first look at a small scenario has trials of about this many calls in all.
const CALLS_IN_A_FIRST_LOOK: f64 = 2000.0;

/// What advice may change.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    /// Every policy that the workload's calls pass through.
    AllPolicies,
    Policy(&'a str),
    Server,
}

/// See [`Scenario::advise`].
pub(crate) fn advise(
    scenario: &Scenario,
    scope: Scope,
    target: Option<Target>,
    runner: &Runner,
) -> Result<Advice> {
    let name = if let Scope::Policy(name) = scope {
        Some(name)
    } else {
        None
    };
    // nginx takes no policy, so it can only mean the server.
    let scope = if target == Some(Target::Nginx) {
        Scope::Server
    } else {
        scope
    };
    if let (Scope::Server, Some(target)) = (scope, target) {
        target.check_for_a_server()?;
    }
    let as_written = Subject::new(scenario, name)?;
    runner.install(as_written.model.footprint(), || {
        let today = first_look(&as_written, runner)?;
        let patience = AssumedPatience::of(&today);
        let mut with_patience = scenario.clone();
        if let Some(patience) = patience {
            with_patience.set("workload.latency_slo", &patience.time.to_string())?;
        }
        let subject = Subject::new(&with_patience, name)?;
        let to_fix = variants_to_fix(&today);
        let worst = worst_of(&as_written, &today, &to_fix);
        let model = subject.model_of(&subject.cases[worst], &[])?;
        let diagnosis = Diagnosis {
            patience,
            ..Diagnosis::new(&subject, worst, &model, &today[worst].1, runner)?
        };
        let lab = Lab {
            subject: &subject,
            runner,
            budget: budget_for(scenario, &today, worst)?,
            is_for_the_server: matches!(scope, Scope::Server),
            ordinary_day: ordinary_day(&subject, &subject.cases[worst], &model),
            outage: ShortTrial::of_total_outage(
                &subject,
                &subject.cases[worst],
                &model,
                diagnosis.node,
            )
            .filter(|_| !matches!(scope, Scope::Server))
            .map(|trial| Outage {
                trial,
                node: diagnosis.node,
                calls_at_node: diagnosis.calls_at_node,
            }),
        };
        let designs = designs_for(&subject, scope, target, &model, &diagnosis)?;
        let examiner = Examiner {
            lab: &lab,
            designs: &designs,
            to_fix,
            worst,
            harder_cases: harder_cases(&subject, designs.case),
            wrong_guesses: subject.with_wrong_guesses(designs.case)?,
        };
        let mut advice = Adviser {
            examiner: &examiner,
            diagnosis,
            model: &model,
        }
        .advice()?;
        // The assumed `latency_slo` is no setting of the user's to warn of.
        advice.diagnostics = as_written.diagnostics()?;
        advice.warnings = sentences(&advice.diagnostics);
        Ok(advice)
    })
}

/// Each variant as it is.
fn first_look(subject: &Subject, runner: &Runner) -> Result<Vec<(Model, Row)>> {
    let trials = ((CALLS_IN_A_FIRST_LOOK / subject.model.workload().calls()) as u64).clamp(1, 10);
    let evaluations = subject
        .evaluator(runner)
        .each(&subject.cases, |case: &Case| {
            subject.planned(case, &[], trials)
        })?;
    Ok(evaluations
        .into_iter()
        .map(|evaluation| (evaluation.model, evaluation.row))
        .collect())
}

/// See [`Examiner::to_fix`].
fn variants_to_fix(today: &[(Model, Row)]) -> Vec<usize> {
    let policies = |model: &Model| {
        let of_workload = model
            .layers
            .iter()
            .filter(|layer| !matches!(layer.section, Section::Group(1..)));
        of_workload
            .map(|layer| write(&layer.policy))
            .collect::<Vec<_>>()
    };
    (0..today.len())
        .filter(|place| policies(&today[*place].0) == policies(&today[0].0))
        .collect()
}

/// The first variant is usually the system as it is. So another counts as the worst only if it is clearly worse.
fn worst_of(subject: &Subject, today: &[(Model, Row)], among: &[usize]) -> usize {
    let scores: Vec<Score> = among
        .iter()
        .map(|place| subject.score(std::slice::from_ref(&today[*place].1)))
        .collect();
    let last = rank(&scores)[among.len() - 1];
    among[if scores[0].beats_by(&scores[last], 2.0) {
        last
    } else {
        0
    }]
}

fn budget_for(scenario: &Scenario, today: &[(Model, Row)], worst: usize) -> Result<Budget> {
    let attempts = |(model, row): &(Model, Row)| row.all_attempts().max(model.workload().calls());
    let plan = Plan::new(scenario)?;
    let mean = today.iter().map(attempts).sum::<f64>() / today.len() as f64;
    // The other policies and points are not run here, so they are taken to make few retries.
    let (model, _) = &today[worst];
    let of_another_row =
        mean.min(1.3 * model.workload().calls() * model.worst_case(&|_| 1.0).iter().sum::<f64>());
    let rows = plan.points()?.len() * plan.document.compare.len();
    let of_all_rows =
        mean * today.len() as f64 + of_another_row * rows.saturating_sub(today.len()) as f64;
    Ok(Budget::new(
        attempts(&today[worst]),
        of_all_rows * plan.document.trials.0 as f64,
    ))
}

fn designs_for<'a>(
    subject: &'a Subject,
    scope: Scope,
    target: Option<Target>,
    model: &Model,
    diagnosis: &Diagnosis,
) -> Result<Designs<'a>> {
    let case = &subject.cases[diagnosis.worst];
    let mut sites = subject.sites(case)?;
    match scope {
        Scope::AllPolicies => {}
        Scope::Server => sites.clear(),
        Scope::Policy(_) if !case.document.policy[&subject.name].mix.is_empty() => {}
        Scope::Policy(_) => {
            subject.own_site()?;
            sites.retain(|site| {
                site.is_in(&subject.name) || (site.is_inherited && subject.name == subject.row)
            });
        }
    }
    let origins: Vec<Origin> = sites
        .iter()
        .map(|site| Origin::of(subject, case, site))
        .collect();
    // One instance of Resilience4j is two layers here, but one thing to its user.
    for (place, origin) in origins.iter().enumerate() {
        if let Origin::Config {
            format: Format::Spring,
            site: outer,
            ..
        } = origin
            && let Some(outer) = sites.iter().find(|site| site.table == outer.table)
        {
            sites[place].title = outer.title.clone();
        }
    }
    let mut remedies = match scope {
        Scope::Server => for_servers(&case.document, model, diagnosis),
        _ => for_policies(&sites, &origins, &subject.row, model, diagnosis),
    };

    let is_of_use = |change: &Change| {
        let origin = sites
            .iter()
            .zip(&origins)
            .find(|(site, _)| site.table == change.table);
        match (target, origin) {
            (Some(_), None) => change.is_of_the_limiter(),
            (Some(target), _) if !target.can_express(change) => false,
            (_, Some((own, Origin::Config { format, site, .. }))) => {
                // Resilience4j retries in its outer layer, and times out in the inner one.
                let is_inner = own.depth > site.depth;
                let is_misplaced = if is_inner {
                    change.is_of("attempts")
                } else {
                    change.is_of("timeout") && !own.keys["wraps"].is_null()
                };
                change.suits(*format) && !(*format == Format::Spring && is_misplaced)
            }
            _ => true,
        }
    };
    remedies.retain(|remedy| remedy.changes.iter().all(is_of_use));
    Ok(Designs {
        subject,
        case,
        today: model.clone(),
        remedies,
        sites,
        origins,
        target,
    })
}
