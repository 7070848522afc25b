//! A scenario's text together with the files that it names. It can travel, and opening it reads nothing else.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::attachments::Attachments;
use super::configs::named_in;
use super::definition::Scenario;
use super::origin::Origin;
use super::sources::logs_named_in;
use crate::error::{Error, ErrorKind, Result};
use crate::settings::write;

/// The most bytes in all the files that travel with one scenario.
pub(crate) const LARGEST_FILES: usize = 24 << 20;

#[derive(Clone, Debug, Default)]
pub(crate) struct Packed {
    /// Its name, unless the text gives another.
    pub name: String,
    /// TOML.
    pub text: String,
    pub files: IndexMap<String, Arc<[u8]>>,
}

impl Packed {
    /// Packs a scenario as it was opened, without the edits that were made to it since.
    pub fn of(scenario: &Scenario) -> Result<Self> {
        let tree = &scenario.draft.resolved.tree;
        let text = match scenario.origin.toml() {
            Some(text) => text.to_owned(),
            None => toml::to_string(&write(&scenario.draft.as_a_file()))
                .map_err(|error| Error::new(format!("cannot write it as TOML: {error}")))?,
        };
        let mut names = IndexSet::from_iter(logs_named_in(tree));
        if scenario.origin.toml().is_some() {
            let (written, _) = Origin::parse_toml("the scenario", &text)?;
            names.extend(
                named_in(&written, "")
                    .into_iter()
                    .filter(|name| written["policy"].get(name).is_none()),
            );
        }
        let name = tree["name"].as_str().unwrap_or_default().to_owned();
        Ok(Self {
            name,
            text,
            files: read_files(scenario, names)?,
        })
    }

    /// Its values are left unchecked, as by [`Scenario::open`].
    pub fn open(&self) -> Result<Scenario> {
        let (tree, origin) = Origin::parse_toml(&format!("{}.toml", self.name), &self.text)?;
        let attachments = Attachments {
            files: self.files.clone(),
            is_sealed: true,
            ..Attachments::default()
        };
        Scenario::from_written(tree, origin, &self.name, PathBuf::new(), attachments)
    }
}

fn read_files(scenario: &Scenario, names: IndexSet<String>) -> Result<IndexMap<String, Arc<[u8]>>> {
    let mut files = IndexMap::new();
    let mut room = LARGEST_FILES;
    for name in names {
        let source = scenario.attachments.source(&scenario.folder, &name);
        let mut bytes = Vec::new();
        let read = source
            .open()
            .and_then(|file| file.take(room as u64 + 1).read_to_end(&mut bytes));
        read.map_err(Error::file("read", Path::new(&source.label())))?;
        room = room.checked_sub(bytes.len()).ok_or_else(|| {
            let message = format!(
                "{name} is past the playground's limit of {} MiB for files; gzip it, \
                 or use `retrystorm run`",
                LARGEST_FILES >> 20
            );
            Error::of_kind(ErrorKind::TooLarge, message)
        })?;
        files.insert(name, bytes.into());
    }
    Ok(files)
}
