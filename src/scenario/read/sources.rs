//! The files that a scenario was read from, and their paths as seen from another folder.
//!
//! An absolute path names its user, and leads nowhere in another checkout. So every file that we write names a
//! log by a path relative to that file.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::origin::parse_value;

/// Where the inputs of a scenario are.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sources {
    /// The folder that the scenario's own paths are relative to.
    pub folder: PathBuf,
    /// The names of logs that a program gave as bytes. They are not paths.
    in_memory: Vec<String>,
    /// Every file that was read: the scenario, its configs and its logs.
    #[cfg_attr(
        target_family = "wasm",
        expect(dead_code, reason = "only `--out` asks")
    )]
    pub files: Vec<PathBuf>,
}

impl Sources {
    /// The paths are made absolute here, in case a program changes its working folder before it saves.
    pub fn new(folder: &Path, in_memory: Vec<String>, files: &[PathBuf]) -> Self {
        Self {
            folder: resolved(folder),
            in_memory,
            files: files.iter().map(|file| resolved(file)).collect(),
        }
    }

    /// The path from `folder` to the log that the scenario calls `name`.
    pub fn path_from(&self, folder: &Path, name: &str) -> String {
        if self.in_memory.iter().any(|known| known == name) {
            return name.to_owned();
        }
        relative_path(&locate(name, &self.folder), folder)
    }

    /// `scenario` with the path of each log made relative to `folder`.
    pub fn seen_from(&self, folder: &Path, scenario: &Value) -> Value {
        let mut moved = scenario.clone();
        rename_logs(&mut moved, |name| self.path_from(folder, name));
        moved
    }
}

/// Where the file is that a scenario in `folder` calls `name`.
pub(crate) fn locate(name: &str, folder: &Path) -> PathBuf {
    match name.strip_prefix("~/").zip(home()) {
        Some((rest, home)) => home.join(rest),
        None => folder.join(name),
    }
}

fn home() -> Option<PathBuf> {
    std::env::home_dir().map(|home| resolved(&home))
}

/// The path from `folder` to `file`. An empty `folder` is the working folder.
///
/// From outside the user's home to a file within it, the path would hold the user's name, so it starts with `~`.
pub(crate) fn relative_path(file: &Path, folder: &Path) -> String {
    // A log that is a link, such as `latest.log`, keeps its own name.
    let (parent, name) = (file.parent().unwrap_or(file), file.file_name());
    let file = resolved(parent).join(name.unwrap_or_default());
    let folder = resolved(folder);
    let from_home = home().and_then(|home| {
        let rest = file.strip_prefix(&home).ok()?;
        (!folder.starts_with(&home)).then(|| Path::new("~").join(rest))
    });
    let path = from_home
        .or_else(|| pathdiff::diff_paths(&file, folder))
        .unwrap_or(file);
    path.to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

/// An absolute path with no links and no `..`, as far as the path exists.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    let real = path.ancestors().find_map(|existing| {
        let mut real = existing.canonicalize().ok()?;
        real.extend(path.strip_prefix(existing).ok()?);
        Some(real)
    });
    real.unwrap_or(path)
}

/// The logs that `scenario` names, in its workloads, its sweep, its variants and its `set`.
pub(crate) fn logs_named_in(scenario: &Value) -> Vec<String> {
    let mut names = Vec::new();
    rename_logs(&mut scenario.clone(), |name| {
        if !names.iter().any(|known| known == name) {
            names.push(name.to_owned());
        }
        name.to_owned()
    });
    names
}

/// Replaces the path of each log in `scenario`.
pub(crate) fn rename_logs(scenario: &mut Value, mut new_path: impl FnMut(&str) -> String) {
    for key in ["workload", "background", "vary", "variant", "set"] {
        if let Some(value) = scenario.get_mut(key) {
            rename_logs_under(key, value, &mut new_path);
        }
    }
}

/// The same for `value`, which stands under `key`. A point of a sweep is a list of such pairs.
pub(crate) fn rename_logs_under(
    key: &str,
    value: &mut Value,
    new_path: &mut impl FnMut(&str) -> String,
) {
    match value {
        Value::Object(table) if key != "columns" => {
            for (key, inner) in table {
                rename_logs_under(key, inner, new_path);
            }
        }
        Value::Array(items) => {
            for item in items {
                rename_logs_under(key, item, new_path);
            }
        }
        Value::String(path) if is_the_key_of_a_log(key) => *path = new_path(path),
        Value::String(setting) if key == "set" => {
            if let Some((key, text)) = setting.split_once('=')
                && let Ok(old) = parse_value(text)
            {
                let mut new = old.clone();
                rename_logs_under(key, &mut new, new_path);
                if new != old
                    && let Ok(new) = toml::Value::try_from(&new)
                {
                    *setting = format!("{key}={new}");
                }
            }
        }
        _ => {}
    }
}

/// `key` is a plain key, or dotted paths joined by `+` as an override takes them.
fn is_the_key_of_a_log(key: &str) -> bool {
    key.split('+')
        .any(|path| path.trim().rsplit('.').next() == Some("file"))
}

/// For a file that goes to someone else: each path with only its last part. Files of one name from
/// different folders are numbered, as in `2-calls.csv`.
pub(crate) fn bare_names(paths: Vec<String>) -> IndexMap<String, String> {
    let mut names: IndexMap<String, String> = IndexMap::new();
    for path in IndexSet::<String>::from_iter(paths) {
        let own = file_name(&path);
        let name = match names.keys().filter(|other| file_name(other) == own).count() {
            0 => own.to_owned(),
            earlier => format!("{}-{own}", earlier + 1),
        };
        names.insert(path, name);
    }
    names
}

/// The last part of a path, from any system.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
