//! What someone else needs to run a result again: its scenario, a command and any logs.

use crate::results::Results;
use crate::scenario::{bare_names, logs_named_in, rename_logs};

pub(super) struct Recipe {
    pub scenario: String,
    pub command: String,
    /// The names of the logs that must lie beside the scenario.
    pub logs: Vec<String>,
    pub has_rust_policy: bool,
}

impl Recipe {
    pub fn of(results: &Results) -> Self {
        let mut tree = results.scenario.clone();
        let names = bare_names(logs_named_in(&tree));
        rename_logs(&mut tree, |path| names[path].clone());
        let mut logs: Vec<String> = names.into_values().collect();
        let mut command = "retrystorm run scenario.toml".to_owned();
        match &results.observed {
            Some(observed) if observed.alone => command = command.replace("run", "serve"),
            Some(observed) => {
                logs.push(observed.source.clone());
                command += &format!(" --observed {}", for_a_shell(&observed.source));
                for (role, name) in &observed.columns {
                    command += &format!(" --column {}", for_a_shell(&format!("{role}={name}")));
                }
            }
            None => {}
        }
        if let Some(shard) = results.shard {
            command += &format!(" --shard {shard}");
        }
        let mut policies = tree["policy"]
            .as_object()
            .into_iter()
            .flat_map(|policies| policies.values());
        Self {
            scenario: toml::to_string(&tree).unwrap_or_else(|_| format!("{tree:#}")),
            command: command + " --out out",
            logs,
            has_rust_policy: policies.any(|policy| policy["custom"] == true),
        }
    }
}

fn for_a_shell(word: &str) -> String {
    if word
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._-=".contains(c))
    {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
