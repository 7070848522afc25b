//! What someone else needs to run a result again: its scenario, a command and any logs.

use indexmap::IndexSet;
use serde_json::Value;

use crate::study::Results;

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
        let mut paths = Paths::default();
        paths.shorten_within(&mut tree, "");
        let mut logs = paths.names();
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

/// The last part of a path, from any system.
pub(super) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The paths of a scenario's logs. They say who ran it and where, and lead nowhere on another machine.
#[derive(Default)]
struct Paths(IndexSet<String>);

impl Paths {
    /// Turns each path in `value`, which stands under `key`, into a bare name.
    fn shorten_within(&mut self, value: &mut Value, key: &str) {
        let is_of_a_file = |key: &str| {
            key.split('+')
                .any(|path| path.trim().rsplit('.').next() == Some("file"))
        };
        match value {
            Value::Object(table) => {
                for (key, inner) in table {
                    self.shorten_within(inner, key);
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.shorten_within(item, key);
                }
            }
            Value::String(path) if is_of_a_file(key) => *path = self.name_for(path),
            Value::String(setting) if key == "set" => {
                if let Some((key, path)) =
                    setting.split_once('=').filter(|(key, _)| is_of_a_file(key))
                {
                    let name = self.name_for(path.trim_matches(['"', '\'']));
                    *setting = format!("{key}={}", Value::from(name));
                }
            }
            _ => {}
        }
    }

    fn name_for(&mut self, path: &str) -> String {
        let (index, _) = self.0.insert_full(path.to_owned());
        self.names().swap_remove(index)
    }

    /// Logs of one name from different folders are numbered.
    fn names(&self) -> Vec<String> {
        let name = |(index, path): (usize, &String)| {
            let own = file_name(path);
            match self
                .0
                .iter()
                .take(index)
                .filter(|earlier| file_name(earlier) == own)
                .count()
            {
                0 => own.to_owned(),
                earlier => format!("{}-{own}", earlier + 1),
            }
        };
        self.0.iter().enumerate().map(name).collect()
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
