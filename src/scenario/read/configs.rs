//! Policies from other systems' configuration: `use = "mesh.yaml#cart"`.

use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::text::{self, Contents};
use crate::error::{Error, Result};
use crate::interop::{Config, Imported, read_config};
use crate::logs::Source;
use crate::migration::upgrade_config_extract;

/// The name of a policy that is in a config.
#[derive(Clone, Copy)]
pub(crate) struct ConfigName<'a> {
    pub file: &'a str,
    /// What follows the `#`.
    pub choice: Option<&'a str>,
}

impl<'a> ConfigName<'a> {
    /// `None` for the name of a preset, or of one of the scenario's own policies.
    pub fn parse(name: &'a str) -> Option<Self> {
        let is_a_file = |file: &str| {
            [".json", ".yaml", ".yml"]
                .iter()
                .any(|ending| file.to_lowercase().ends_with(ending))
        };
        // A folder's name may have a `#` of its own.
        let mut ends = name
            .match_indices('#')
            .map(|(at, _)| at)
            .chain([name.len()]);
        let end = ends.find(|end| is_a_file(&name[..*end]))?;
        Some(Self {
            file: &name[..end],
            choice: name.get(end + 1..).filter(|choice| !choice.is_empty()),
        })
    }

    /// The same choice in another file.
    pub fn in_file(self, file: &str) -> String {
        self.choice
            .map_or(file.to_owned(), |choice| format!("{file}#{choice}"))
    }

    pub(super) fn import(self, source: &Source) -> Result<Imported> {
        let imported = match ConfigFile::read(source)? {
            ConfigFile::Whole(config) => config.choose(self.file, self.choice),
            ConfigFile::Extract(mut extract) => {
                let found = extract
                    .retrystorm_policies
                    .shift_remove(self.choice.unwrap_or_default());
                found.ok_or("only the policies that were in use came with this page or link; add the file itself".into())
            }
        };
        imported
            .map_err(|message| Error::new(format!("{}: {message}", self.in_file(&source.label()))))
    }
}

/// See [`Scenario::policies_in_config`](crate::Scenario::policies_in_config).
pub(crate) fn policies_in(name: &str) -> Result<Option<Vec<String>>> {
    let Some(ConfigName { file, choice }) = ConfigName::parse(name) else {
        return Ok(None);
    };
    let several = match ConfigFile::read(&Source::File(file.into())) {
        Ok(ConfigFile::Whole(config)) => config.alternatives(file, choice),
        Ok(ConfigFile::Extract(_)) => None,
        // A scenario or a saved result may be JSON too.
        Err(_) if name.to_lowercase().ends_with(".json") => return Ok(None),
        Err(error) => return Err(error),
    };
    Ok(Some(several.unwrap_or_else(|| vec![name.to_owned()])))
}

pub(crate) fn is_config(name: &str) -> bool {
    ConfigName::parse(name).is_some()
}

/// What a page or a link carries in place of a config: the policies in use, with none of its hosts, headers or secrets.
#[derive(Default, Serialize, Deserialize)]
struct ConfigExtract {
    /// By what follows the `#`.
    retrystorm_policies: IndexMap<String, Imported>,
}

enum ConfigFile {
    Whole(Config),
    Extract(ConfigExtract),
}

impl ConfigFile {
    fn read(source: &Source) -> Result<Self> {
        let label = source.label();
        let blame = |message: String| Error::new(format!("{label}: {message}"));
        let bytes = source
            .open()
            .map_err(Error::file("read", Path::new(&label)))?;
        let Contents::Text(text) = text::read(&label, bytes)? else {
            return Err(blame("it is past the limit of 1 MiB".into()));
        };
        match serde_json::from_str(&text)
            .map(upgrade_config_extract)
            .and_then(serde_json::from_value)
        {
            Ok(extract) => Ok(Self::Extract(extract)),
            Err(_) => read_config(&text).map(Self::Whole).map_err(blame),
        }
    }
}

/// A file in which these `names` are what they are in `config`, and that holds nothing else of it.
pub(super) fn extract(config: &Source, names: &[ConfigName]) -> Result<Vec<u8>> {
    let mut extract = ConfigExtract::default();
    for name in names {
        let choice = name.choice.unwrap_or_default().to_owned();
        extract
            .retrystorm_policies
            .insert(choice, name.import(config)?);
    }
    Ok(serde_json::to_vec(&extract).expect("it was read from text"))
}

/// Every policy of a config that `tree` names.
pub(crate) fn named_in(tree: &Value, key: &str) -> Vec<String> {
    let mut names = Vec::new();
    rename_configs(&mut tree.clone(), key, &mut |name| {
        names.push(name.to_owned());
        name.to_owned()
    });
    names
}

/// Replaces the name of each of those.
pub(super) fn rename_configs(
    tree: &mut Value,
    key: &str,
    new_name: &mut impl FnMut(&str) -> String,
) {
    match tree {
        Value::Object(table) => {
            for (key, value) in table {
                rename_configs(value, key, new_name);
            }
        }
        Value::Array(items) => {
            for item in items {
                rename_configs(item, key, new_name);
            }
        }
        Value::String(name)
            if is_config(name) && matches!(key, "use" | "policy" | "wraps" | "compare") =>
        {
            *name = new_name(name);
        }
        _ => {}
    }
}
