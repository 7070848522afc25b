//! A scenario's text together with the files that it names. It can travel, and opening it reads nothing else.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;

use super::attachments::Attachments;
use super::configs::{self, ConfigName, Part, named_in};
use super::origin::Origin;
use super::sources::{bare_names, logs_named_in};
use crate::error::{Error, ErrorKind, Result};
use crate::logs::{Extract, Source};
use crate::scenario::definition::Scenario;
use crate::scenario::plan::Plan;
use crate::settings::write;

/// The page shows no more points of a sweep than this.
pub(crate) const MOST_POINTS_IN_A_PAGE: usize = 1_000;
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
    /// Packs a scenario as it was opened, without the edits that were made to it since, to go to someone else.
    ///
    /// Of each file it keeps only what the engine uses, and of each path that leaves the scenario's folder
    /// only the file's name.
    pub fn of(scenario: &Scenario) -> Result<Self> {
        let text = match scenario.origin.toml() {
            Some(text) => text.to_owned(),
            None => toml::to_string(&write(&scenario.draft.as_a_file()))
                .map_err(|error| Error::new(format!("cannot write it as TOML: {error}")))?,
        };
        let (written, _) = Origin::parse_toml("the scenario", &text)?;
        let mut files = extracts_of_logs(scenario)?;
        let mut names = named_in(&written, "");
        names.retain(|(part, name)| *part == Part::Server || written["policy"].get(name).is_none());
        let mut by_file: IndexMap<&str, Vec<(Part, ConfigName)>> = IndexMap::new();
        for (part, name) in &names {
            if let Some(name) = ConfigName::parse(name) {
                by_file.entry(name.file).or_default().push((*part, name));
            }
        }
        for (file, names) in by_file {
            let config = names[0].1.sources(&scenario.folder, &scenario.attachments);
            files.insert(file.to_owned(), configs::extract(&config, &names)?.into());
        }
        if files.values().map(|bytes| bytes.len()).sum::<usize>() > LARGEST_FILES {
            let message = format!(
                "the attempts in its logs are past the playground's limit of {} MiB; use `retrystorm run`",
                LARGEST_FILES >> 20
            );
            return Err(Error::of_kind(ErrorKind::TooLarge, message));
        }
        let name = scenario.given()["name"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        Self { name, text, files }.without_outside_paths()
    }

    /// As a link may carry it. If it does not open, as when it lacks a config, the link has no file.
    pub fn for_a_link(&self) -> Result<Self> {
        match self.open() {
            Ok(scenario) => Self::of(&scenario),
            Err(_) => Self {
                files: IndexMap::new(),
                ..self.clone()
            }
            .without_outside_paths(),
        }
    }

    fn without_outside_paths(mut self) -> Result<Self> {
        let (written, _) = Origin::parse_toml("the scenario", &self.text)?;
        let mut paths = logs_named_in(&written);
        let configs = named_in(&written, "");
        paths.extend(
            configs
                .iter()
                .filter_map(|(_, name)| Some(ConfigName::parse(name)?.file.to_owned())),
        );
        // A path that stays keeps its name, so it has the first claim on it.
        paths.sort_by_key(|path| leaves_the_folder(path));
        let mut names = bare_names(paths);
        names.retain(|path, _| leaves_the_folder(path));
        // One path may be the start of another.
        names.sort_by(|a, _, b, _| b.len().cmp(&a.len()));
        for (path, name) in names {
            for written in [path.replace('\\', "\\\\"), path.clone()] {
                // A path follows a quote, or the `=` of an override. Elsewhere it is the end of another path.
                for before in ['"', '\'', '='] {
                    self.text = self
                        .text
                        .replace(&format!("{before}{written}"), &format!("{before}{name}"));
                }
            }
            if let Some(bytes) = self.files.shift_remove(&path) {
                self.files.insert(name, bytes);
            }
        }
        Ok(self)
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

/// On any system, since the page may run on another than the one that wrote the path.
fn leaves_the_folder(path: &str) -> bool {
    // A config may be several files, with a `+` between them.
    path.split('+').any(|path| {
        path.starts_with(['/', '\\', '~']) || path.starts_with("..") || path.get(1..2) == Some(":")
    })
}

/// A log that the scenario cannot read as it stands is left out. The page then says why, once it is dropped there.
fn extracts_of_logs(scenario: &Scenario) -> Result<IndexMap<String, Arc<[u8]>>> {
    let names = logs_named_in(scenario.given());
    let mut files = IndexMap::new();
    for name in &names {
        // In the page, a log that the user has not dropped yet is no error.
        if let Source::File(path) = scenario.attachments.source(&scenario.folder, name) {
            File::open(&path).map_err(Error::file("read", &path))?;
        }
    }
    if names.is_empty() {
        return Ok(files);
    }
    let Ok(plan) = Plan::of_result(scenario) else {
        return Ok(files);
    };
    for point in plan
        .points()
        .unwrap_or_default()
        .iter()
        .take(MOST_POINTS_IN_A_PAGE)
    {
        // This reads the point's logs.
        let _ = plan.at(point);
    }
    for name in names {
        let extracts = plan.logs.extracts_of(&name);
        if !extracts.is_empty() {
            files.insert(name, Extract::file_of(extracts).into());
        }
    }
    Ok(files)
}
