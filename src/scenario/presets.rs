//! The presets and shipped scenarios, compiled in from `scenarios/`.

use include_dir::{Dir, include_dir};
use serde_json::Value;

use super::origin::Origin;

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

/// The name and text of each TOML file in `folder`, by name.
fn files(folder: &'static Dir) -> impl Iterator<Item = (&'static str, &'static str)> {
    let named = |file: &'static include_dir::File| {
        Some((
            file.path().file_name()?.to_str()?.strip_suffix(".toml")?,
            file.contents_utf8()?,
        ))
    };
    let mut files: Vec<_> = folder.files().filter_map(named).collect();
    files.sort_unstable();
    files.into_iter()
}

fn presets(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
    files(SHIPPED.get_dir(folder).expect("the folder is compiled in"))
}

pub(crate) fn scenarios() -> impl Iterator<Item = (&'static str, &'static str)> {
    files(&SHIPPED)
}

pub(crate) fn policies() -> impl Iterator<Item = (&'static str, &'static str)> {
    presets("presets/policies")
}

pub(crate) fn providers() -> impl Iterator<Item = (&'static str, &'static str)> {
    presets("presets/providers")
}

pub(crate) fn scenario(name: &str) -> Option<&'static str> {
    SHIPPED.get_file(format!("{name}.toml"))?.contents_utf8()
}

pub(crate) fn table(text: &str) -> Value {
    Origin::parse("a preset", text)
        .expect("shipped files are valid TOML")
        .0
}

pub(super) fn policy(name: &str) -> Option<Value> {
    policies()
        .find(|(known, _)| *known == name)
        .map(|(_, text)| table(text))
}

pub(super) fn provider(name: &str) -> Option<Value> {
    providers()
        .find(|(known, _)| *known == name)
        .map(|(_, text)| table(text))
}
