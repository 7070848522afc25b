//! Advice, code, fitting and importing, for the page.

use std::sync::Arc;

use serde_json::{Value, json};

use super::request::PackedAsJson;
use super::run::chart;
use super::wording::without_flags;
use crate::error::{Error, Result};
use crate::fit::ObservedLog;
use crate::import::ImportedSystem;
use crate::run::Runner;
use crate::scenario::{Packed, Rewrite, Scenario, as_typed};
use crate::search::{Proposal, Target};

pub(super) fn advise(
    scenario: &Scenario,
    policy: Option<&str>,
    is_for_the_server: bool,
    runner: &Runner,
) -> Result<Value> {
    let advice = match is_for_the_server {
        true => scenario.advise_server(None, runner)?,
        false => scenario.advise(policy, None, runner)?,
    };
    let offer = |(label, proposal): (&str, &Proposal)| json!({ "label": label, "rewrites": rewrites(proposal) });
    let changed = advice
        .proposals()
        .into_iter()
        .filter(|(_, proposal)| !proposal.actions.is_empty());
    Ok(
        json!({ "html": without_flags(&advice.page().html_fragment()), "proposals": changed.map(offer).collect::<Vec<_>>() }),
    )
}

fn rewrites(proposal: &Proposal) -> Vec<Rewrite> {
    let changes = proposal.overrides.iter().flat_map(|edit| &edit.changes);
    changes
        .map(|change| Rewrite::Set {
            path: change.path.keys().to_vec(),
            value: as_typed(&change.value),
        })
        .collect()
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
    let log = ObservedLog::from_bytes(file, bytes_of(packed, file)?, &as_pairs(columns))?;
    let fit = log.fit(&[], runner)?;
    Ok(json!({
        "html": without_flags(&fit.page().html_fragment()),
        "warnings": Vec::from_iter(fit.warnings().iter().map(|warning| without_flags(warning))),
        "chart": fit.chart().as_ref().map(chart),
        "scenario": fit.scenario_text(),
    }))
}

/// The scenario's text, the configs that it reads, and a page on how well it matches the traces.
pub(super) fn import(packed: &Packed, runner: &Runner) -> Result<Value> {
    let imported = ImportedSystem::from_memory(&packed.files, runner)?;
    Ok(json!({
        "text": without_flags(&imported.text),
        "configs": imported.configs,
        "html": without_flags(&imported.page().html_fragment()),
    }))
}

/// Only what [`fit`] uses of the log.
pub(super) fn share_log(
    packed: &Packed,
    file: &str,
    columns: &[(String, String)],
) -> Result<Value> {
    let extract = ObservedLog::extract(file, bytes_of(packed, file)?, &as_pairs(columns))?;
    Ok(json!(PackedAsJson::of(&Packed {
        files: [(file.to_owned(), extract.into())].into(),
        ..Packed::default()
    })))
}

fn bytes_of(packed: &Packed, file: &str) -> Result<Arc<[u8]>> {
    let bytes = packed.files.get(file).cloned();
    bytes.ok_or_else(|| Error::new(format!("{file} is not here; drop it on the page again")))
}

fn as_pairs(columns: &[(String, String)]) -> Vec<(&str, &str)> {
    columns
        .iter()
        .map(|(role, name)| (role.as_str(), name.as_str()))
        .collect()
}
