//! Reading a scenario from a name, a file, a stream or a text.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::attachments::Attachments;
use super::importing::Importer;
use super::origin::Origin;
use super::presets::{self, Preset};
use super::text::{self, Contents, is_json, read_file};
use crate::error::{Error, Result};
use crate::migration::{check_result_format, upgrade_scenario};
use crate::scenario::definition::Scenario;
use crate::scenario::edit::draft::Draft;
use crate::settings::unknown;

impl Scenario {
    /// Reads a scenario file in TOML or JSON, a saved `result.json`, or a shipped scenario such as `"herd"`.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self> {
        let scenario = Self::open(name_or_path)?;
        scenario.document()?;
        Ok(scenario)
    }

    /// Like [`Self::load`], but leaves the values unchecked until it runs, so that overrides can complete it.
    pub fn open(name_or_path: impl AsRef<Path>) -> Result<Self> {
        let path = name_or_path.as_ref();
        let label = path.display().to_string();
        if !path.is_file()
            && let Some(text) = presets::scenario(&label)
        {
            return Self::parse(&label, &label, text, PathBuf::new());
        }
        let is_bare_name = path.extension().is_none() && path.components().count() == 1;
        if is_bare_name && !path.exists() {
            return Err(no_such_scenario(path, &label));
        }
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let folder = path.parent().unwrap_or(Path::new(""));
        let mut scenario = Self::of_contents(&label, &name, read_file(path)?, folder.to_owned())?;
        scenario.files_read.push(path.to_owned());
        Ok(scenario)
    }

    /// Like [`Self::open`], but from a stream such as standard input, which errors call `label`.
    ///
    /// The files that it names are in the current folder.
    pub fn read(label: &str, source: impl Read + 'static) -> Result<Self> {
        Self::of_contents(
            label,
            "scenario",
            text::read(label, source)?,
            PathBuf::new(),
        )
    }

    /// Reads a scenario from JSON, which has the same keys as a TOML file.
    pub fn from_json(text: &str) -> Result<Self> {
        let (tree, origin) = Origin::parse_json("scenario", text.trim_start_matches('\u{feff}'))?;
        let scenario = Self::from_written(
            tree,
            origin,
            "scenario",
            PathBuf::new(),
            Attachments::default(),
        )?;
        scenario.document()?;
        Ok(scenario)
    }

    /// Reads a scenario from the text of a file.
    pub fn from_toml(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let scenario = Self::parse("scenario", "scenario", text, PathBuf::new())?;
        scenario.document()?;
        Ok(scenario)
    }

    /// The scenario that a result records. The paths of its logs are relative to `folder`.
    pub(crate) fn recorded(tree: &Value, folder: &Path, attachments: &Attachments) -> Result<Self> {
        let scenario = Self::from_tree(
            tree.clone(),
            Origin::named("the saved scenario"),
            folder.to_owned(),
        )?;
        Ok(Self {
            attachments: attachments.clone(),
            ..scenario
        })
    }

    fn of_contents(
        label: &str,
        default_name: &str,
        contents: Contents,
        folder: PathBuf,
    ) -> Result<Self> {
        match contents {
            Contents::Text(text) if text.trim().is_empty() => Err(Error::new(format!(
                "{label} is empty; `retrystorm init` writes a scenario to start from"
            ))),
            Contents::Text(text) if !is_json(text.as_bytes()) => {
                Self::parse(label, default_name, &text, folder)
            }
            Contents::Text(text) if !is_saved_result(&text) => {
                let (tree, origin) = Origin::parse_json(label, &text)?;
                Self::from_written(tree, origin, default_name, folder, Attachments::default())
            }
            result => Self::of_saved_result(label, result, folder),
        }
    }

    pub(crate) fn parse(
        label: &str,
        default_name: &str,
        text: &str,
        folder: PathBuf,
    ) -> Result<Self> {
        let (tree, origin) = Origin::parse_toml(label, text)?;
        Self::from_written(tree, origin, default_name, folder, Attachments::default())
    }

    pub(super) fn from_written(
        mut tree: Value,
        origin: Origin,
        default_name: &str,
        folder: PathBuf,
        attachments: Attachments,
    ) -> Result<Self> {
        if let Some(table) = tree.as_object_mut() {
            table.entry("name").or_insert(default_name.into());
        }
        let mut importer = Importer::new(&folder, &attachments);
        let mut renamed = tree.clone();
        importer.rename_in(&tree, &mut renamed, "");
        let mut with_configs = renamed.clone();
        importer.import_policies(&mut with_configs, &renamed, "")?;
        importer.import_servers(&mut with_configs)?;
        let files_read = importer.files_read;
        let scenario = Self::from_tree(with_configs, origin, folder)?;
        Ok(Self {
            files_read,
            attachments,
            ..scenario
        })
    }

    fn of_saved_result(label: &str, contents: Contents, folder: PathBuf) -> Result<Self> {
        #[derive(Deserialize)]
        struct Saved {
            format: u64,
            scenario: Value,
        }
        let saved: Saved = contents.parse_json(label)?;
        check_result_format(saved.format)
            .map_err(|why| Error::new(format!("{label} cannot be read: {why}")))?;
        Self::from_tree(saved.scenario, Origin::named(label), folder)
    }

    fn from_tree(mut written: Value, mut origin: Origin, folder: PathBuf) -> Result<Self> {
        upgrade_scenario(&mut written);
        let draft =
            Draft::new(written.clone()).map_err(|problem| origin.locate(problem, &written))?;
        for (index, edit) in draft.overrides().enumerate() {
            let source = format!("`set` has {}", written["set"][index]);
            for path in &edit.given {
                origin.note_override(path, &source);
            }
        }
        Ok(Self {
            draft,
            origin,
            folder,
            files_read: Vec::new(),
            attachments: Attachments::default(),
        })
    }
}

/// A result holds its scenario under a key that no scenario has.
fn is_saved_result(json: &str) -> bool {
    let keys = serde_json::from_str::<HashMap<String, IgnoredAny>>(json);
    keys.is_ok_and(|keys| keys.contains_key("scenario"))
}

fn no_such_scenario(path: &Path, label: &str) -> Error {
    if path.with_extension("toml").is_file() {
        return Error::new(format!(
            "no such file as `{label}`; did you mean `{label}.toml`?"
        ));
    }
    if presets::policy(label).is_some() {
        return Error::new(format!(
            "`{label}` is a policy, not a scenario; try --policy {label}"
        ));
    }
    let message = unknown(
        "scenario",
        label,
        Preset::scenarios().iter().map(|preset| preset.name),
    );
    Error::new(format!("no such file, and an {message}"))
}
