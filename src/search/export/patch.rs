//! Advice as a patch to the user's own configs. The files themselves are never changed.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Serialize;
use similar::TextDiff;

use super::origin::Origin;
use super::translation::{layer_at, portable_for};
use crate::error::Result;
use crate::interop::{Format, patched};
use crate::scenario::{relative_path, resolved};
use crate::trial::Model;

/// Changes to the configs that a scenario names.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Patch {
    /// A unified diff, which `git apply` takes. It is empty if no file could be patched.
    pub diff: String,
    /// The folder that its paths start from, as seen from the working folder. It is empty if they are the same.
    pub folder: String,
    /// For each policy that it does not change: its name, and the reason.
    pub left_out: Vec<(String, String)>,
    #[serde(skip)]
    pub(crate) is_for_spring: bool,
}

impl Patch {
    /// For those of the `origins` that are configs, from their policies in one model to those in another. `None` if none is.
    pub(in crate::search) fn of(
        origins: &[&Origin],
        before: &Model,
        after: &Model,
    ) -> Result<Option<Self>> {
        let mut patch = Self::default();
        let mut texts: IndexMap<PathBuf, [String; 2]> = IndexMap::new();
        let mut done = Vec::new();
        for origin in origins {
            let Origin::Config { file, format, site } = origin else {
                continue;
            };
            if done.contains(&&site.table) {
                continue;
            }
            done.push(&site.table);
            patch.is_for_spring |= *format == Format::Spring;
            let paths = Vec::from_iter(file.paths.iter().map(|path| resolved(path)));
            for path in &paths {
                // A patch has to match the file byte for byte.
                if !texts.contains_key(path)
                    && let Ok(text) = std::fs::read_to_string(path)
                {
                    texts.insert(path.clone(), [text.clone(), text]);
                }
            }
            let so_far: Option<Vec<&str>> = paths
                .iter()
                .map(|path| Some(texts.get(path)?[1].as_str()))
                .collect();
            let was = portable_for(*format, layer_at(site, before)?, before);
            let is = portable_for(*format, layer_at(site, after)?, after);
            let so_far = so_far.ok_or("the file is not UTF-8".to_owned());
            match so_far.and_then(|so_far| patched(&so_far, file.choice.as_deref(), &was, &is)) {
                Ok(new) => paths
                    .iter()
                    .zip(new)
                    .for_each(|(path, new)| texts[path][1] = new),
                Err(reason) => patch.left_out.push((file.name.clone(), reason)),
            }
        }
        // `git apply` takes no path that leads out of the folder in which it runs.
        let here = resolved(Path::new(""));
        let holds_all = |folder: &&Path| texts.keys().all(|path| path.starts_with(folder));
        let first = texts.keys().next().map(PathBuf::as_path);
        let folder = [here.as_path()]
            .into_iter()
            .chain(first.into_iter().flat_map(|path| path.ancestors().skip(1)))
            .find(holds_all)
            .unwrap_or(&here);
        if folder != here {
            patch.folder = relative_path(folder, &here);
        }
        for (path, [old, new]) in &texts {
            let name = path
                .strip_prefix(folder)
                .unwrap_or(path)
                .to_string_lossy()
                .replace(std::path::MAIN_SEPARATOR, "/");
            // The tab ends a name that has spaces.
            let end = if name.contains(' ') { "\t" } else { "" };
            let diff = TextDiff::from_lines(old, new);
            patch.diff += &diff
                .unified_diff()
                .header(&format!("a/{name}{end}"), &format!("b/{name}{end}"))
                .to_string();
        }
        Ok((!done.is_empty()).then_some(patch))
    }
}
