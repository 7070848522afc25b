//! Other systems' files as the scenario's own policies, and as keys of its servers.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::attachments::Attachments;
use super::configs::{
    ConfigCache, ConfigName, DEPLOYMENT, Part, is_config, named_in, rename_configs,
};
use super::sources::relative_path;
use crate::error::{Error, Result};
use crate::interop::Imported;
use crate::logs::Source;
use crate::policy::Policy;
use crate::scenario::edit::draft::Draft;
use crate::scenario::edit::merge::merge;
use crate::server::ServerSettings;
use crate::settings::{Problem, Several, read, write};

/// Where the configs that a scenario names are read from.
pub(crate) struct Importer<'a> {
    folder: &'a Path,
    attachments: &'a Attachments,
    cache: ConfigCache,
    pub files_read: Vec<PathBuf>,
}

impl<'a> Importer<'a> {
    pub fn new(folder: &'a Path, attachments: &'a Attachments) -> Self {
        Self {
            folder,
            attachments,
            cache: ConfigCache::default(),
            files_read: Vec::new(),
        }
    }

    /// What the policy that a user calls `name` is called in the scenario `written`. A config's policy is named
    /// by its path, and that path is made relative because the name appears in every report.
    pub fn policy_name(&self, written: &Value, name: &str) -> String {
        let is_known = |config: &ConfigName| {
            written["policy"].get(name).is_some()
                || self.attachments.files.contains_key(config.file)
        };
        match ConfigName::parse(name) {
            Some(config) if !is_known(&config) => {
                let relative = |file: &str| match Path::new(file) {
                    path if path.is_absolute() && !self.attachments.files.contains_key(file) => {
                        relative_path(path, self.folder)
                    }
                    _ => file.to_owned(),
                };
                config.in_file(&Vec::from_iter(config.files().into_iter().map(relative)).join("+"))
            }
            _ => name.to_owned(),
        }
    }

    /// Gives each config in `value`, which stands under `key`, the name of its policy.
    pub fn rename_in(&self, written: &Value, value: &mut Value, key: &str) {
        rename_configs(value, key, &mut |_, name| self.policy_name(written, name));
    }

    /// Defines a policy in `written` for each policy of a config that `named` has under `key`.
    pub fn import_policies(&mut self, written: &mut Value, named: &Value, key: &str) -> Result {
        for (part, name) in named_in(named, key) {
            let is_open = written.is_object() && written.get("policy").is_none_or(Value::is_object);
            if part == Part::Policy && is_open && written["policy"].get(&name).is_none() {
                define_policy(written, &name, self.read(&name, part)?)?;
            }
        }
        Ok(())
    }

    /// Replaces each `deployment` in `tree` with the keys that its configs give.
    pub fn import_servers(&mut self, tree: &mut Value) -> Result {
        let Some(table) = tree.as_object_mut() else {
            return Ok(());
        };
        let mut expanded = Map::new();
        // These go first, so that the table's own keys are laid over theirs.
        for (key, value) in table.clone() {
            if Part::under(&key) == Some(Part::Server)
                && let Some(keys) = self.server_keys(&value)?
            {
                table.shift_remove(&key);
                let path = key.trim_end_matches(DEPLOYMENT);
                expanded.extend(
                    keys.into_iter()
                        .map(|(name, value)| (format!("{path}{name}"), value)),
                );
            }
        }
        for (key, mut own) in std::mem::take(table) {
            self.import_servers(&mut own)?;
            match expanded.get_mut(&key) {
                Some(imported) => merge(imported, &own, &mut vec!["server".into(), key]),
                None => drop(expanded.insert(key, own)),
            }
        }
        *table = expanded;
        Ok(())
    }

    /// The keys for `deployment = value`; `None` unless `value` names configs.
    pub fn server_keys(&mut self, value: &Value) -> Result<Option<Map<String, Value>>> {
        let names: Several<String> = read(value).unwrap_or_default();
        if names.is_empty() || !names.iter().all(|name| is_config(name)) {
            return Ok(None);
        }
        let mut server = self.read(&names[0], Part::Server)?;
        for name in &names[1..] {
            server.add(self.read(name, Part::Server)?);
        }
        let name = names.join(" and ");
        let mut alone = json!({});
        merge(&mut alone, &server.keys, &mut vec!["server".into()]);
        read::<ServerSettings>(&alone).map_err(|problem| invalid(&name, "server", problem))?;
        if let Some(remarks) = server.remarks(&name) {
            server.keys["from_config"] = write(&remarks);
        }
        Ok(server.keys.as_object().cloned())
    }

    fn read(&mut self, name: &str, part: Part) -> Result<Imported> {
        let name = ConfigName::parse(name).expect("it was found by its ending");
        let sources = name.sources(self.folder, self.attachments);
        let imported = self.cache.import(name, part, &sources)?;
        for source in sources {
            if let Source::File(path) = source {
                self.files_read.push(path);
            }
        }
        Ok(imported)
    }
}

fn invalid(name: &str, part: &str, problem: Problem) -> Error {
    Error::new(format!(
        "{name}: as a {part}, its `{}`: {}",
        problem.path.join("."),
        problem.message
    ))
}

fn define_policy(written: &mut Value, name: &str, imported: Imported) -> Result {
    let checked = read::<Policy>(&imported.keys).and_then(|policy| policy.check());
    checked.map_err(|problem| invalid(name, "policy", problem))?;
    Draft::keep_compared(written);
    let remarks = imported.remarks(name);
    written["policy"][name] = imported.keys;
    if let Some(remarks) = remarks {
        written["policy"][name]["from_config"] = write(&remarks);
    }
    Ok(())
}
