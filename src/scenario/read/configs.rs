//! Policies and servers from other systems' configuration: `use = "mesh.yaml#cart"`, `deployment = "k8s.yaml#cart"`.

use std::collections::hash_map::{Entry, HashMap};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::attachments::Attachments;
use super::text::{self, Contents};
use crate::error::{Error, Result};
use crate::interop::{Config, Format, Imported, read_config};
use crate::logs::Source;
use crate::migration::upgrade_config_extract;

/// A server's key that names its configs.
pub(crate) const DEPLOYMENT: &str = "deployment";

/// What a scenario takes from a config.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Policy,
    Server,
}

impl Part {
    /// What a config under `key` stands for. In a variant, a key may be a whole dotted path.
    pub(super) fn under(key: &str) -> Option<Self> {
        match key.rsplit('.').next()? {
            "use" | "policy" | "wraps" | "compare" => Some(Self::Policy),
            DEPLOYMENT => Some(Self::Server),
            _ => None,
        }
    }
}

/// The name of a policy or a server that is in a config.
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
}

/// The configs that have been read, by their labels. A scenario may name one large file many times.
#[derive(Default)]
pub(super) struct ConfigCache(HashMap<String, ConfigFile>);

impl ConfigCache {
    pub fn import(&mut self, name: ConfigName, part: Part, source: &Source) -> Result<Imported> {
        let file = match self.0.entry(source.label()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(ConfigFile::read(source)?),
        };
        let imported = match (file, part) {
            (ConfigFile::Whole(config), Part::Policy) => config.choose(name.file, name.choice),
            (ConfigFile::Whole(config), Part::Server) => {
                config.choose_server(name.file, name.choice)
            }
            (ConfigFile::Extract(extract), _) => {
                let found = extract.list_of(part).get(name.choice.unwrap_or_default());
                found.cloned().ok_or("only the parts that were in use came with this page or link; add the file itself".into())
            }
        };
        imported
            .map_err(|message| Error::new(format!("{}: {message}", name.in_file(&source.label()))))
    }
}

/// A policy in a user's own file.
pub(crate) struct ConfigOnDisk {
    /// As the scenario names it.
    pub name: String,
    pub choice: Option<String>,
    pub path: PathBuf,
    /// The whole file, which a patch has to match byte for byte. `None` if it has another encoding.
    pub utf8: Option<String>,
}

impl ConfigOnDisk {
    pub(in crate::scenario) fn read(
        name: &str,
        folder: &Path,
        attachments: &Attachments,
    ) -> Option<(Self, Format)> {
        let ConfigName { file, choice } = ConfigName::parse(name)?;
        let Source::File(path) = attachments.source(folder, file) else {
            return None;
        };
        let format = load_config(&Source::File(path.clone()))
            .ok()?
            .places_of(choice)
            .first()?
            .format;
        let utf8 = std::fs::read_to_string(&path).ok();
        Some((
            Self {
                name: name.to_owned(),
                choice: choice.map(String::from),
                path,
                utf8,
            },
            format,
        ))
    }
}

/// The config at `path`, for a caller that has yet to choose from it.
pub(crate) fn load_config(file: &Source) -> Result<Config> {
    match ConfigFile::read(file)? {
        ConfigFile::Whole(config) => Ok(config),
        ConfigFile::Extract(_) => Err(Error::new(format!(
            "{} is only an extract of a config",
            file.label()
        ))),
    }
}

/// See [`Scenario::policies_in_config`](crate::Scenario::policies_in_config).
pub(crate) fn policies_in(name: &str) -> Result<Option<Vec<String>>> {
    let Some(ConfigName { file, choice }) = ConfigName::parse(name) else {
        return Ok(None);
    };
    let several = match ConfigFile::read(&Source::File(file.into())) {
        Ok(ConfigFile::Whole(config)) if !config.services().is_empty() => {
            config.alternatives(file, choice)
        }
        Ok(ConfigFile::Extract(_)) => None,
        // A scenario or a saved result may be JSON too.
        _ if name.to_lowercase().ends_with(".json") => return Ok(None),
        Ok(ConfigFile::Whole(_)) => None,
        Err(error) => return Err(error),
    };
    Ok(Some(several.unwrap_or_else(|| vec![name.to_owned()])))
}

pub(crate) fn is_config(name: &str) -> bool {
    ConfigName::parse(name).is_some()
}

/// What a page or a link carries in place of a config: the parts in use, with none of its hosts, headers or secrets.
#[derive(Default, Serialize, Deserialize)]
struct ConfigExtract {
    /// By what follows the `#`.
    retrystorm_policies: IndexMap<String, Imported>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    retrystorm_servers: IndexMap<String, Imported>,
}

impl ConfigExtract {
    fn list_of(&mut self, part: Part) -> &mut IndexMap<String, Imported> {
        match part {
            Part::Policy => &mut self.retrystorm_policies,
            Part::Server => &mut self.retrystorm_servers,
        }
    }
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
pub(super) fn extract(config: &Source, names: &[(Part, ConfigName)]) -> Result<Vec<u8>> {
    let mut extract = ConfigExtract::default();
    let mut cache = ConfigCache::default();
    for (part, name) in names {
        let choice = name.choice.unwrap_or_default().to_owned();
        extract
            .list_of(*part)
            .insert(choice, cache.import(*name, *part, config)?);
    }
    Ok(serde_json::to_vec(&extract).expect("it was read from text"))
}

/// Every policy and every server of a config that `tree` names.
pub(crate) fn named_in(tree: &Value, key: &str) -> Vec<(Part, String)> {
    let mut names = Vec::new();
    rename_configs(&mut tree.clone(), key, &mut |part, name| {
        names.push((part, name.to_owned()));
        name.to_owned()
    });
    names
}

/// Replaces the name of each of those.
pub(super) fn rename_configs(
    tree: &mut Value,
    key: &str,
    new_name: &mut impl FnMut(Part, &str) -> String,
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
        Value::String(name) if is_config(name) => {
            if let Some(part) = Part::under(key) {
                *name = new_name(part, name);
            }
        }
        _ => {}
    }
}
