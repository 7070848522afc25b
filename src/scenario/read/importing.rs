//! Other systems' files as policies of the scenario's own.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::attachments::Attachments;
use super::configs::{ConfigName, named_in, rename_configs};
use super::sources::relative_path;
use crate::error::{Error, Result};
use crate::interop::Imported;
use crate::logs::Source;
use crate::policy::{FromConfig, Policy};
use crate::scenario::edit::draft::Draft;
use crate::settings::{read, write};

/// Where the configs that a scenario names are read from.
pub(crate) struct Importer<'a> {
    pub folder: &'a Path,
    pub attachments: &'a Attachments,
}

impl Importer<'_> {
    /// What the policy that a user calls `name` is called in the scenario `written`. A config's policy is named
    /// by its path, and that path is made relative because the name appears in every report.
    pub fn policy_name(&self, written: &Value, name: &str) -> String {
        let is_known = |config: &ConfigName| {
            written["policy"].get(name).is_some()
                || self.attachments.files.contains_key(config.file)
        };
        match ConfigName::parse(name) {
            Some(config) if Path::new(config.file).is_absolute() && !is_known(&config) => {
                config.in_file(&relative_path(Path::new(config.file), self.folder))
            }
            _ => name.to_owned(),
        }
    }

    /// Gives each config in `value`, which stands under `key`, the name of its policy.
    pub fn rename_in(&self, written: &Value, value: &mut Value, key: &str) {
        rename_configs(value, key, &mut |name| self.policy_name(written, name));
    }

    /// Defines a policy in `written` for each of these configs, and returns the files that it read.
    pub fn import(&self, written: &mut Value, named: &Value, key: &str) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for name in named_in(named, key) {
            let is_open = written.is_object() && written.get("policy").is_none_or(Value::is_object);
            let config = ConfigName::parse(&name);
            let Some(config) = config.filter(|_| is_open && written["policy"].get(&name).is_none())
            else {
                continue;
            };
            let source = self.attachments.source(self.folder, config.file);
            define_policy(written, &name, config.import(&source)?)?;
            if let Source::File(path) = source {
                files.push(path);
            }
        }
        Ok(files)
    }
}

fn define_policy(written: &mut Value, name: &str, imported: Imported) -> Result {
    let checked = read::<Policy>(&imported.policy).and_then(|policy| policy.check());
    checked.map_err(|problem| {
        Error::new(format!(
            "{name}: as a policy, its `{}`: {}",
            problem.path.join("."),
            problem.message
        ))
    })?;
    Draft::keep_compared(written);
    written["policy"][name] = imported.policy;
    if !imported.not_simulated.is_empty() || !imported.notes.is_empty() {
        written["policy"][name]["from_config"] = write(&FromConfig {
            name: name.to_owned(),
            not_simulated: imported.not_simulated,
            notes: imported.notes,
        });
    }
    Ok(())
}
