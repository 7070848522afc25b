//! What imported configs say that the simulation does not do.

use indexmap::IndexSet;
use serde_json::Value;

use super::diagnostic::{Code, Diagnostic};
use crate::error::{Error, Result};
use crate::policy::FromConfig;
use crate::scenario::Plan;
use crate::settings::read;
use crate::trial::Model;

pub(super) fn of_row(model: &Model) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for config in model
        .layers
        .iter()
        .filter_map(|layer| layer.policy.from_config.as_ref())
    {
        if !config.not_simulated.is_empty() {
            let message = format!(
                "{}: {}",
                config.name,
                are_not_simulated(&config.not_simulated)
            );
            warnings.push(Diagnostic::new(Code::NotSimulated, "", message));
        }
        warnings.extend(config.notes.iter().map(|note| {
            Diagnostic::new(Code::ConfigReading, "", format!("{}: {note}", config.name))
        }));
    }
    warnings
}

/// Refuses to judge `plans` while a config has a field that is neither simulated nor `accepted`.
///
/// A gate would otherwise pass a change to that field, whatever it does in production.
pub(crate) fn check_accepted(plans: &[&Plan], accepted: &[String]) -> Result {
    let mut configs = Vec::new();
    for plan in plans {
        collect_configs(&plan.tree, &mut configs);
    }
    let mut to_accept: IndexSet<String> = accepted.iter().cloned().collect();
    let mut sentences = IndexSet::new();
    for mut config in configs {
        config.not_simulated.retain(|path| !accepted.contains(path));
        if !config.not_simulated.is_empty() {
            sentences.insert(format!(
                "{}: {}.",
                config.name,
                are_not_simulated(&config.not_simulated)
            ));
            to_accept.extend(config.not_simulated);
        }
    }
    if sentences.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!(
        "{}\nSuch fields could change the verdict. Model those that matter with the scenario's own keys, and then add this at the top of the scenario:\naccept_unsimulated = {}",
        Vec::from_iter(sentences).join("\n"),
        toml::Value::from(Vec::from_iter(to_accept))
    )))
}

/// A policy may stand in a server, a background or a variant too.
fn collect_configs(tree: &Value, configs: &mut Vec<FromConfig>) {
    configs.extend(tree.get("from_config").and_then(|own| read(own).ok()));
    let entries = tree
        .as_object()
        .into_iter()
        .flat_map(|table| table.values());
    for inner in entries.chain(tree.as_array().into_iter().flatten()) {
        collect_configs(inner, configs);
    }
}

fn are_not_simulated(paths: &[String]) -> String {
    let quoted: Vec<String> = paths.iter().map(|path| format!("`{path}`")).collect();
    let verb = if paths.len() == 1 { "is" } else { "are" };
    format!("{} {verb} not simulated", quoted.join(", "))
}
