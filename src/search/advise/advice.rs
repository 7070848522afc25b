//! All that `advise` finds.

use serde::Serialize;
use serde_json::Value;

use super::capacity::least_raise;
use super::fresh_check::{FreshCheck, Proposal, TRIALS_PER_WORSE_CASE};
use super::remedies::remedies;
use super::scenario_tree::comparing;
use super::search::{Design, Search};
use super::soundness::is_sound;
use crate::error::Result;
use crate::judge::{Criteria, Row, rank};
use crate::lint::{Diagnostic, against_server, lint, sentences};
use crate::metrics::Metric;
use crate::run::{Evaluation, Runner};
use crate::scenario::{Scenario, Sources};
use crate::search::export::exported::{Export, Target};
use crate::search::subject::{Case, Changes, RetryingLayers, Subject, inherits_the_policy};
use crate::settings::write;

/// A smaller gain is not worth advising. It is in the steps of `Score::beats_by`.
const WORTHWHILE: f64 = 3.0;
/// With more attempts than this in all of a scenario's variants, the search tries only the one that goes worst.
const MOST_ATTEMPTS_SEARCHED: f64 = 1e6;

/// What came of a search for advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum AdviceOutcome {
    /// The policy does well as it is.
    NothingWrong,
    /// The advice meets the requirements, or with none it loses next to nothing and does not collapse.
    Mended,
    /// No policy that was tried does that. The advice, if there is any, comes closest.
    OutOfReach,
}

/// What goes wrong with a policy, and the smallest change that fixes it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// The scenario's name.
    pub name: String,
    /// The policy's name.
    pub policy: String,
    /// What came of the search.
    pub outcome: AdviceOutcome,
    /// The policy as it is.
    pub current: Proposal,
    /// `None` if no change is worth making.
    pub advised: Option<Proposal>,
    /// Up to two that work in other ways.
    pub alternatives: Vec<Proposal>,
    /// If it is out of reach: the least change to the system that would do, if one was found.
    pub instead: Option<String>,
    /// The advised policy as code.
    pub export: Option<Export>,
    /// The scenario's variants, all of which must go well; one empty name if it has none.
    pub variants: Vec<String>,
    /// The values that the scenario's guesses could have instead, each as `KEY = VALUE`.
    pub doubts: Vec<String>,
    /// Settings of the scenario that are likely to mislead, as `run` would warn of them.
    pub warnings: Vec<String>,
    /// The same, each with its code and its key.
    pub diagnostics: Vec<Diagnostic>,
    /// The seed of the figures, which the search did not use.
    pub fresh_seed: u64,
    /// The trials behind each of them.
    pub trials: u64,
    /// The soonest that any policy could finish.
    pub floor_s: Option<f64>,
    #[serde(skip)]
    pub(crate) diagnosis: Diagnosis,
    /// That of `advised.toml`.
    #[serde(skip)]
    pub(crate) tree: Option<Value>,
    #[serde(skip)]
    pub(crate) sources: Sources,
}

/// What the report needs to say what goes wrong.
#[derive(Clone, Debug)]
pub(crate) struct Diagnosis {
    /// The place of the variant that goes worst.
    pub worst: usize,
    pub time_metric: Metric,
    pub has_requirements: bool,
    pub has_one_client: bool,
    /// The clients' policy, if the advice is for a server's.
    pub clients_policy: Option<String>,
    /// The servers that call their dependencies with the clients' policy, and so change with it.
    pub inheriting_servers: Vec<String>,
    /// The variants that set a key which the advice sets too.
    pub overruled_variants: Vec<String>,
    /// The value that each varied key was given.
    pub settled: Vec<String>,
    /// What `explain` would say.
    pub pitfall: Option<String>,
    /// The commonest kind of failed attempt, and how many there are.
    pub commonest_failure: Option<(Metric, f64)>,
    pub peak_amplification: Option<f64>,
}

impl Advice {
    /// Whether the advice, or the policy as it is, meets the scenario's requirements.
    pub fn meets_requirements(&self) -> bool {
        self.outcome != AdviceOutcome::OutOfReach || !self.diagnosis.has_requirements
    }
}

/// See [`Scenario::advise`].
pub(crate) fn advise(
    scenario: &Scenario,
    policy: Option<&str>,
    target: Option<Target>,
    runner: &Runner,
) -> Result<Advice> {
    let subject = Subject::new(scenario, policy)?;
    runner.install(subject.model.footprint(), || {
        advise_on(&subject, target, runner)
    })
}

/// See [`Scenario::usual_target`].
pub(crate) fn usual_target(scenario: &Scenario, policy: Option<&str>) -> Result<Target> {
    Ok(target_for(&Subject::new(scenario, policy)?))
}

fn advise_on(subject: &Subject, target: Option<Target>, runner: &Runner) -> Result<Advice> {
    let as_it_is = |case: &Case| subject.planned(case, &Changes::default(), 1);
    let evaluations = subject.evaluator(runner).each(&subject.cases, as_it_is)?;
    let worst = rank(
        &evaluations
            .iter()
            .map(Evaluation::score)
            .collect::<Vec<_>>(),
    )[evaluations.len() - 1];
    let (models, first_look): (Vec<_>, Vec<_>) = evaluations
        .into_iter()
        .map(|evaluation| (evaluation.model, evaluation.row))
        .unzip();
    let (case, row) = (&subject.cases[worst], &first_look[worst]);
    let attempts = first_look
        .iter()
        .map(Row::all_attempts)
        .fold(subject.model.workload().calls(), f64::max);
    let is_light = attempts * models.len() as f64 <= MOST_ATTEMPTS_SEARCHED;
    let others = subject
        .cases
        .iter()
        .filter(|other| is_light && other.label != case.label);
    let mut remedies = remedies(subject, case, &models[worst], row);
    remedies.retain(|remedy| {
        target.is_none_or(|target| {
            remedy
                .changes
                .keys
                .iter()
                .all(|change| target.can_express(change))
        })
    });
    let search = Search {
        subject,
        remedies,
        worse_cases: subject.with_wrong_guesses(case)?,
        cases: [case].into_iter().chain(others).collect(),
        attempts,
        runner,
    };
    let check = FreshCheck::new(&search, worst);
    let current = check.rows(&Design::new())?;
    let is_sound = |rows: &[Row]| rows.iter().all(|row| is_sound(subject, row));

    let is_settled = !subject.requirements.is_empty() && is_sound(&current);
    let ranked = if is_settled {
        Vec::new()
    } else {
        search.ranked()?
    };
    let is_better = |rows: &[Row]| {
        subject
            .score(rows)
            .beats_by(&subject.score(&current), WORTHWHILE)
            || (is_sound(rows) && !is_sound(&current))
    };
    let mut best = None;
    // Should the winner fail on fresh seeds, a runner-up may not.
    for design in ranked
        .iter()
        .filter(|design| !design.is_empty() && !search.needs_sharing(design))
        .take(if is_light { 3 } else { 1 })
    {
        let rows = check.rows(design)?;
        let is_done = is_sound(&rows) || subject.requirements.is_empty();
        if is_better(&rows) && (best.is_none() || is_done) {
            best = Some((design, rows));
        }
        if is_done {
            break;
        }
    }
    let final_rows = best.as_ref().map_or(&current, |(_, rows)| rows);
    let outcome = match (is_sound(final_rows), &best) {
        (true, None) => AdviceOutcome::NothingWrong,
        (true, Some(_)) => AdviceOutcome::Mended,
        (false, _) => AdviceOutcome::OutOfReach,
    };
    let design = best
        .as_ref()
        .map_or(Design::new(), |(design, _)| (*design).clone());
    let mut alternatives = Vec::new();
    for other in other_ways(&search, &ranked, &design)
        .into_iter()
        .filter(|_| outcome != AdviceOutcome::NothingWrong)
    {
        let rows = check.rows(other)?;
        if is_better(&rows) && alternatives.len() < 2 {
            alternatives.push(check.proposal(other, &rows)?);
        }
    }
    let failing = final_rows
        .iter()
        .position(|row| !is_sound(std::slice::from_ref(row)));
    let instead = failing
        .map(|place| {
            least_raise(
                &search,
                &design,
                &subject.cases[place],
                row,
                check.trials.min(TRIALS_PER_WORSE_CASE),
            )
        })
        .transpose()?;
    let changes = search.changes(&design);
    let target = target.unwrap_or_else(|| target_for(subject));
    let diagnostics = lint(&subject.plan)?;
    Ok(Advice {
        name: subject.plan.document.name.clone(),
        policy: subject.name.clone(),
        outcome,
        current: check.proposal(&Design::new(), &current)?,
        advised: best
            .as_ref()
            .map(|(design, rows)| check.proposal(design, rows))
            .transpose()?,
        alternatives,
        instead: instead.flatten(),
        export: best
            .as_ref()
            .map(|_| Export::of(subject, &changes, target, runner))
            .transpose()?,
        variants: subject
            .cases
            .iter()
            .map(|case| case.label.clone())
            .collect(),
        doubts: search
            .worse_cases
            .iter()
            .map(|case| case.label.clone())
            .collect(),
        warnings: sentences(&diagnostics),
        diagnostics,
        fresh_seed: check.seed,
        trials: check.trials,
        floor_s: row.floor_seconds(),
        diagnosis: diagnosis(subject, &changes, worst, &current[worst]),
        sources: subject.plan.sources(),
        tree: best
            .as_ref()
            .map(|_| comparing(subject, &changes))
            .transpose()?,
    })
}

/// The best design that needs sharing, and the best that leads with each setting that `chosen` does not lead with.
fn other_ways<'d>(search: &Search, ranked: &'d [Design], chosen: &Design) -> Vec<&'d Design> {
    let lead = |design: &Design| design.first().map(|place| search.remedies[*place].setting);
    let mut ways = Vec::from_iter(ranked.iter().find(|design| search.needs_sharing(design)));
    let mut leads = vec![None, lead(chosen)];
    for design in ranked.iter().filter(|design| !search.needs_sharing(design)) {
        let repeats_it = design
            .iter()
            .any(|place| Some(search.remedies[*place].setting) == lead(chosen));
        if !leads.contains(&lead(design)) && !repeats_it && ways.len() < 2 {
            leads.push(lead(design));
            ways.push(design);
        }
    }
    ways
}

fn target_for(subject: &Subject) -> Target {
    let caller = subject
        .layer(&subject.model, &Changes::default())
        .calling_node;
    if caller.is_some_and(|node| subject.model.nodes[node].rules.passes_through()) {
        Target::Envoy
    } else {
        Target::Python
    }
}

fn diagnosis(subject: &Subject, changes: &Changes, worst: usize, row: &Row) -> Diagnosis {
    let count = |metric| Some((metric, row.get(metric)?.mean)).filter(|(_, count)| *count > 0.0);
    let failures = [Metric::Rejected, Metric::Errors, Metric::Timeouts]
        .into_iter()
        .filter_map(count);
    let pitfalls = if subject.is_the_clients {
        against_server(&subject.model, 500)
    } else {
        Vec::new()
    };
    let changes_every_layer = subject.is_the_clients && changes.layers == RetryingLayers::All;
    let nodes = subject.model.nodes.iter();
    let inheriting =
        nodes.filter(|node| changes_every_layer && inherits_the_policy(&node.settings));
    let as_written = write(&subject.plan.document.policy[&subject.name]);
    let is_overruled = |case: &&Case| {
        let own = write(subject.policy(case));
        changes
            .keys
            .iter()
            .any(|change| own[&change.key] != as_written[&change.key])
    };
    Diagnosis {
        inheriting_servers: inheriting.map(|node| node.label().to_owned()).collect(),
        overruled_variants: subject
            .cases
            .iter()
            .filter(is_overruled)
            .map(|case| case.label.clone())
            .collect(),
        worst,
        time_metric: Criteria::of(&subject.model).time,
        has_one_client: subject.is_the_clients && subject.model.workload().client_count() == 1,
        has_requirements: !subject.requirements.is_empty(),
        clients_policy: (!subject.is_the_clients).then(|| subject.row.clone()),
        settled: subject.settled.clone(),
        pitfall: pitfalls.first().map(ToString::to_string),
        commonest_failure: failures.max_by(|a, b| a.1.total_cmp(&b.1)),
        peak_amplification: row
            .get(Metric::PeakAmplification)
            .map(|summary| summary.mean),
    }
}
