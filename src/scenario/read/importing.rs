//! Other systems' files as policies of the scenario's own.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::attachments::Attachments;
use super::configs::{import_file, is_config, named_in, rename_configs};
use super::sources::relative_path;
use crate::error::{Error, Result};
use crate::logs::Source;
use crate::policy::Policy;
use crate::scenario::edit::draft::Draft;
use crate::scenario::edit::key_path::KeyPath;
use crate::settings::read;

/// Where the configs that a scenario names are read from.
pub(crate) struct Importer<'a> {
    pub folder: &'a Path,
    pub attachments: &'a Attachments,
}

impl Importer<'_> {
    /// What the policy that a user calls `name` is called in the scenario `written`. A config's policy is named
    /// by its path, and that path is made relative because the name appears in every report.
    pub fn policy_name(&self, written: &Value, name: &str) -> String {
        let is_known =
            written["policy"].get(name).is_some() || self.attachments.files.contains_key(name);
        if is_config(name) && Path::new(name).is_absolute() && !is_known {
            relative_path(Path::new(name), self.folder)
        } else {
            name.to_owned()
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
            let is_open = |table: &str| written.get(table).is_none_or(Value::is_object);
            if !written.is_object()
                || !is_open("policy")
                || !is_open("assumed")
                || written["policy"].get(&name).is_some()
            {
                continue;
            }
            let source = self.attachments.source(self.folder, &name);
            define_policy(written, &name, &source)?;
            if let Source::File(path) = source {
                files.push(path);
            }
        }
        Ok(files)
    }
}

fn define_policy(written: &mut Value, name: &str, config: &Source) -> Result {
    let imported = import_file(config)?;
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
    if !imported.left_out.is_empty() {
        let claim = format!(
            "these parts of {name} are not simulated: {}",
            imported.left_out.join(", ")
        );
        written["assumed"][KeyPath::of(["policy", name]).to_string()] = claim.into();
    }
    Ok(())
}
