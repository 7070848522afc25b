//! What imported configs say that the simulation does not do.

use indexmap::IndexSet;

use super::diagnostic::{Code, Diagnostic};
use crate::error::{Error, Result};
use crate::scenario::Plan;
use crate::settings::FromConfig;
use crate::trial::Model;

pub(super) fn of_row(model: &Model) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for config in configs_in(model) {
        if !config.not_simulated.is_empty() {
            let message = not_simulated_in(&config);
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
        // Most scenarios have no config, and need not be compiled again.
        if !plan.tree.to_string().contains("\"from_config\"") {
            continue;
        }
        for point in plan.points()? {
            let document = plan.at(&point)?;
            for policy in &document.compare {
                configs.extend(configs_in(&plan.model(&document, &point, policy)?));
            }
        }
    }
    let mut to_accept: IndexSet<String> = accepted.iter().cloned().collect();
    let mut sentences = IndexSet::new();
    for mut config in configs {
        config.not_simulated.retain(|path| !accepted.contains(path));
        if !config.not_simulated.is_empty() {
            sentences.insert(not_simulated_in(&config) + ".");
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

/// Those of its policies and servers. A policy's field counts as simulated if the server that it calls has read it,
/// and a server's if a policy that calls it has.
fn configs_in(model: &Model) -> Vec<FromConfig> {
    let of_server = |node: usize| model.nodes[node].settings.from_config.as_ref();
    let of_policies = model.layers.iter().filter_map(|layer| {
        let mut config = layer.policy.from_config.clone()?;
        if let Some(server) = of_server(layer.node) {
            config
                .not_simulated
                .retain(|path| !server.read_for_callers.contains(path));
        }
        Some(config)
    });
    let of_servers = (0..model.nodes.len()).filter_map(|node| {
        let mut config = of_server(node)?.clone();
        let callers = model.layers.iter().filter(|layer| layer.node == node);
        let mut of_callers = callers.filter_map(|layer| layer.policy.from_config.as_ref());
        if of_callers.any(|own| own.has_bounds) {
            config.left_to_callers.clear();
        }
        config
            .not_simulated
            .extend_from_slice(&config.left_to_callers);
        Some(config)
    });
    of_policies.chain(of_servers).collect()
}

fn not_simulated_in(config: &FromConfig) -> String {
    let paths = &config.not_simulated;
    let quoted: Vec<String> = paths.iter().map(|path| format!("`{path}`")).collect();
    let verb = if paths.len() == 1 { "is" } else { "are" };
    let remedy = if paths
        .iter()
        .any(|path| config.left_to_callers.contains(path))
    {
        ". To simulate its bounds, read the callers' policy from this file too, as in `use = \"routes.yaml+rules.yaml#cart\"`"
    } else {
        ""
    };
    format!(
        "{}: {} {verb} not simulated{remedy}",
        config.name,
        quoted.join(", ")
    )
}
