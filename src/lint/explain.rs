//! What a policy does, worked out from its settings without a trial.

use indexmap::IndexSet;

use super::diagnostic::{Code, Diagnostic};
use super::linter::lint;
use super::linter::lint_rows;
use super::pitfalls::{Pitfall, against_server, of_policy, outlasts_horizon};
use crate::analysis::{
    ChainLink, Floor, Patience, SAMPLES, WaitRange, links, most_attempts, waits_of,
};
use crate::error::Result;
use crate::scenario::{Plan, Scenario};
use crate::trial::{Model, Overrun, stopped};

/// What each compared policy does, at the first point of the scenario's sweep.
///
/// ```
/// let mut scenario = retrystorm::Scenario::load("herd")?;
/// let explanation = scenario.compare(["no-jitter"])?.explain()?;
/// let waits = &explanation.policies[0].waits[0];
/// assert_eq!([waits[0].mean, waits[1].mean, waits[9].mean], [0.5, 1.0, 8.0]);
/// # Ok::<(), retrystorm::Error>(())
/// ```
#[derive(Debug)]
pub struct Explanation {
    /// In the order of `compare`.
    pub policies: Vec<ExplainedPolicy>,
    /// The warnings that a run of that point would give, the policies' pitfalls among them. Empty if the policies are explained alone.
    pub diagnostics: Vec<Diagnostic>,
    /// `None` if the policies are explained apart from any workload and server.
    pub(crate) circumstances: Option<Circumstances>,
}

#[derive(Debug)]
pub(crate) struct Circumstances {
    pub scenario: String,
    /// Everything that holds the calls back, tightest first.
    pub bounds: Vec<Floor>,
}

/// One policy, with those that it wraps.
#[derive(Debug)]
pub struct ExplainedPolicy {
    /// The policy's name.
    pub name: String,
    /// For it and for each policy that it wraps: the wait before each of up to 64 retries, with no hint.
    pub waits: Vec<Vec<WaitRange>>,
    /// How long one call keeps trying, through all of them, before any fallback.
    pub patience: Patience,
    /// For each service that it reaches: the most attempts that one call can cause there. It may be infinite.
    pub attempts_at_services: Vec<(String, f64)>,
    /// What is likely to go wrong.
    pub pitfalls: Vec<Pitfall>,
    pub(crate) chain: Vec<ChainLink>,
    pub(crate) model: Model,
}

/// See [`Scenario::explain`].
pub(crate) fn explain(scenario: &Scenario) -> Result<Explanation> {
    let plan = Plan::new(scenario)?;
    let mut policies = explain_each(&plan)?;
    for policy in &mut policies {
        let mut found = against_server(&policy.model, SAMPLES);
        found.extend(outlasts_horizon(&policy.model, &policy.patience));
        found.retain(|pitfall| pitfall.is_worth_a_warning(&plan, &policy.name));
        policy.pitfalls.extend(found);
    }
    let model = &policies[0].model;
    let mut bounds = Floor::bounds(model, model.workload().calls());
    bounds.retain(|floor| floor.seconds > 0.0);
    let circumstances = Circumstances {
        scenario: plan.document.name.clone(),
        bounds,
    };
    Ok(Explanation {
        policies,
        diagnostics: lint_rows(&plan, &plan.points()?[..1], &plan.document.compare)?,
        circumstances: Some(circumstances),
    })
}

/// See [`Scenario::explain_policies`].
pub(crate) fn explain_policies(scenario: &Scenario) -> Result<Explanation> {
    let plan = Plan::new(scenario)?;
    // The other warnings are about a server, and there is none.
    let mut diagnostics = lint(&plan)?;
    diagnostics.retain(|own| matches!(own.code, Code::NotSimulated | Code::ConfigReading));
    Ok(Explanation {
        policies: explain_each(&plan)?,
        diagnostics,
        circumstances: None,
    })
}

fn explain_each(plan: &Plan) -> Result<Vec<ExplainedPolicy>> {
    let point = plan.points()?.swap_remove(0);
    let document = plan.at(&point)?;
    let explain = |name: &String| {
        let model = plan.model(&document, &point, name)?;
        explain_one(plan, name, model)
            .map_err(|failure| stopped(&format!("policy `{name}`"), failure))
    };
    // A mix has no waits of its own, so its policies are explained in its place.
    let mut names = IndexSet::new();
    for name in &document.compare {
        let mix = &document.policy[name].mix;
        names.extend(mix.keys().chain(mix.is_empty().then_some(name)));
    }
    names.into_iter().map(explain).collect()
}

fn explain_one(
    plan: &Plan,
    name: &str,
    model: Model,
) -> std::result::Result<ExplainedPolicy, Overrun> {
    let patience = Patience::of(&model, SAMPLES)?;
    let mut pitfalls = of_policy(&model, SAMPLES);
    pitfalls.retain(|pitfall| pitfall.is_worth_a_warning(plan, name));
    let by_node = model
        .nodes
        .iter()
        .zip(model.worst_case(&|layer| most_attempts(&layer.policy)));
    let attempts_at_services = by_node
        .skip(1)
        .filter(|(_, attempts)| *attempts > 0.0)
        .map(|(service, attempts)| (service.name.clone(), attempts))
        .collect();
    let waits = model
        .workload_stack()
        .map(|layer| waits_of(&layer.policy, SAMPLES));
    Ok(ExplainedPolicy {
        name: name.to_owned(),
        waits: waits.collect::<std::result::Result<_, _>>()?,
        patience,
        attempts_at_services,
        pitfalls,
        chain: links(&model),
        model,
    })
}
