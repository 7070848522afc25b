//! Policies and servers from other systems' configuration: `use = "mesh.yaml#cart"`, `deployment = "k8s.yaml#cart"`.

use std::collections::hash_map::{Entry, HashMap};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::attachments::Attachments;
use super::text::{self, Contents};
use crate::error::{Error, Result};
use crate::interop::{Config, Format, Imported, config_of, documents_in};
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
    /// One file, or several that are read as one, as in `routes.yaml+rules.yaml`.
    pub file: &'a str,
    /// What follows the `#`.
    pub choice: Option<&'a str>,
}

impl<'a> ConfigName<'a> {
    /// `None` for the name of a preset, or of one of the scenario's own policies.
    pub fn parse(name: &'a str) -> Option<Self> {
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

    /// Each of its files. A `+` that follows no file's ending is part of a name.
    pub fn files(self) -> Vec<&'a str> {
        let (mut files, mut start) = (Vec::new(), 0);
        for (at, _) in self.file.match_indices('+') {
            if is_a_file(&self.file[start..at]) {
                files.push(&self.file[start..at]);
                start = at + 1;
            }
        }
        files.push(&self.file[start..]);
        files
    }

    /// A page or a link carries one extract for all of its files.
    pub(super) fn sources(self, folder: &Path, attachments: &Attachments) -> Vec<Source> {
        let files = if attachments.files.contains_key(self.file) {
            vec![self.file]
        } else {
            self.files()
        };
        files
            .into_iter()
            .map(|file| attachments.source(folder, file))
            .collect()
    }

    /// The same choice in another file.
    pub fn in_file(self, file: &str) -> String {
        self.choice
            .map_or(file.to_owned(), |choice| format!("{file}#{choice}"))
    }
}

fn is_a_file(name: &str) -> bool {
    [".json", ".yaml", ".yml"]
        .iter()
        .any(|ending| name.to_lowercase().ends_with(ending))
}

fn label_of(sources: &[Source]) -> String {
    Vec::from_iter(sources.iter().map(Source::label)).join("+")
}

/// The configs that have been read, by their labels. A scenario may name one large file many times.
#[derive(Default)]
pub(super) struct ConfigCache(HashMap<String, ConfigFile>);

impl ConfigCache {
    pub fn import(&mut self, name: ConfigName, part: Part, sources: &[Source]) -> Result<Imported> {
        let file = match self.0.entry(label_of(sources)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(ConfigFile::read(sources)?),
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
        imported.map_err(|message| {
            Error::new(format!("{}: {message}", name.in_file(&label_of(sources))))
        })
    }
}

/// A policy in a user's own files.
pub(crate) struct ConfigOnDisk {
    /// As the scenario names it.
    pub name: String,
    pub choice: Option<String>,
    pub paths: Vec<PathBuf>,
}

impl ConfigOnDisk {
    pub(in crate::scenario) fn read(
        name: &str,
        folder: &Path,
        attachments: &Attachments,
    ) -> Option<(Self, Format)> {
        let config = ConfigName::parse(name)?;
        let sources = config.sources(folder, attachments);
        let path_of = |source: &Source| match source {
            Source::File(path) => Some(path.clone()),
            _ => None,
        };
        let own = Self {
            name: name.to_owned(),
            choice: config.choice.map(String::from),
            paths: sources.iter().map(path_of).collect::<Option<_>>()?,
        };
        let places = load_config(&sources).ok()?.places_of(config.choice);
        Some((own, places.first()?.format))
    }
}

/// The config in these `files`, for a caller that has yet to choose from it.
pub(crate) fn load_config(files: &[Source]) -> Result<Config> {
    match ConfigFile::read(files)? {
        ConfigFile::Whole(config) => Ok(config),
        ConfigFile::Extract(_) => Err(Error::new(format!(
            "{} is only an extract of a config",
            label_of(files)
        ))),
    }
}

/// See [`Scenario::policies_in_config`](crate::Scenario::policies_in_config).
pub(crate) fn policies_in(name: &str) -> Result<Option<Vec<String>>> {
    let Some(config @ ConfigName { file, choice }) = ConfigName::parse(name) else {
        return Ok(None);
    };
    let sources = Vec::from_iter(
        config
            .files()
            .into_iter()
            .map(|file| Source::File(file.into())),
    );
    let several = match ConfigFile::read(&sources) {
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
    fn read(sources: &[Source]) -> Result<Self> {
        let mut documents = Vec::new();
        for source in sources {
            let label = source.label();
            let blame = |message: String| Error::new(format!("{label}: {message}"));
            let bytes = source
                .open()
                .map_err(Error::file("read", Path::new(&label)))?;
            let Contents::Text(text) = text::read(&label, bytes)? else {
                return Err(blame("it is past the limit of 1 MiB".into()));
            };
            let extract = serde_json::from_str(&text)
                .map(upgrade_config_extract)
                .and_then(serde_json::from_value);
            if let (Ok(extract), [_]) = (extract, sources) {
                return Ok(Self::Extract(extract));
            }
            let own = documents_in(&text).map_err(blame)?;
            // The other files would still give a policy, with nothing to show that this one had no part in it.
            if sources.len() > 1 && config_of(own.clone()).map_err(blame)?.is_empty() {
                return Err(blame("it has no route, destination rule, cluster or other setting that retrystorm reads".into()));
            }
            documents.extend(own);
        }
        config_of(documents)
            .map(Self::Whole)
            .map_err(|message| Error::new(format!("{}: {message}", label_of(sources))))
    }
}

/// A file in which these `names` are what they are in `config`, and that holds nothing else of it.
pub(super) fn extract(config: &[Source], names: &[(Part, ConfigName)]) -> Result<Vec<u8>> {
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
