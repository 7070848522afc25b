//! Advice, code and fitting, for the page.

use serde_json::{Value, json};

use super::run::chart;
use crate::error::{Error, Result};
use crate::scenario::{Packed, Rewrite, Scenario, as_typed};
use crate::study::{ObservedLog, Proposal, Runner, Target};

pub(super) fn advise(scenario: &Scenario, policy: &str, runner: &Runner) -> Result<Value> {
    let advice = scenario.advise(Some(policy), None, runner)?;
    let offer = |(label, proposal): (&str, &Proposal)| json!({ "label": label, "rewrites": rewrites(proposal) });
    let changed = advice
        .proposals()
        .into_iter()
        .filter(|(_, proposal)| !proposal.actions.is_empty());
    Ok(
        json!({ "html": advice.page().html_fragment(), "proposals": changed.map(offer).collect::<Vec<_>>() }),
    )
}

/// A proposal replaces whole keys, where an override would merge tables. So each table is first taken away.
fn rewrites(proposal: &Proposal) -> Vec<Rewrite> {
    let mut rewrites = Vec::new();
    for (path, value) in &proposal.settings {
        let set = |value: String| Rewrite::Set {
            path: path.clone(),
            value,
        };
        if value.is_null() || value.is_object() {
            rewrites.push(set("false".into()));
        }
        if !value.is_null() {
            rewrites.push(set(as_typed(value)));
        }
    }
    rewrites
}

pub(super) fn export(
    scenario: &Scenario,
    policy: &str,
    target: &str,
    runner: &Runner,
) -> Result<Value> {
    let target: Target = target.parse()?;
    let export = scenario.export(Some(policy), target, runner)?;
    Ok(
        json!({ "code": export.code(), "fileName": target.file_name(), "warnings": export.warnings() }),
    )
}

pub(super) fn fit(
    packed: &Packed,
    file: &str,
    columns: &[(String, String)],
    runner: &Runner,
) -> Result<Value> {
    let bytes = packed
        .files
        .get(file)
        .ok_or_else(|| Error::new(format!("{file} is not here; drop it on the page again")))?;
    let columns: Vec<_> = columns
        .iter()
        .map(|(role, name)| (role.as_str(), name.as_str()))
        .collect();
    let fit = ObservedLog::from_bytes(file, bytes.clone(), &columns)?.fit(&[], runner)?;
    Ok(json!({
        "html": fit.page().html_fragment(),
        "warnings": fit.warnings(),
        "chart": fit.chart().as_ref().map(chart),
        "scenario": fit.scenario_text(),
    }))
}
