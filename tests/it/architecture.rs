//! The rules of `docs/architecture.md` on who may import whom.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;

/// From the top down. A module imports only from the rows below its own.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["ui"],
    &["live", "output"],
    &["report"],
    &["study"],
    &["scenario"],
    &["trial"],
    &["workload", "policy", "server"],
    &["logs", "migration"],
    &["protocol"],
    &["error"],
    &["units"],
    &["settings"],
    &["engine"],
];

/// The code of each file under `folder`, without comments and unit tests.
fn sources(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut sources = BTreeMap::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            sources.extend(self::sources(&path));
        } else if path.extension().is_some_and(|ending| ending == "rs")
            && !path.ends_with("tests.rs")
        {
            let text = std::fs::read_to_string(&path).unwrap();
            let code: Vec<_> = text
                .lines()
                .take_while(|line| *line != "mod tests {")
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect();
            sources.insert(path, code.join("\n"));
        }
    }
    sources
}

/// The word after each `prefix::` in `code`.
fn names_after<'a>(prefix: &str, code: &'a str) -> BTreeSet<&'a str> {
    let pattern = Regex::new(&format!(r"\b{prefix}::(\w+)")).unwrap();
    let found = pattern.captures_iter(code);
    found.map(|found| found.get(1).unwrap().as_str()).collect()
}

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

/// Each file of `module` that names another top-level module, and that module.
fn imports_of(module: &str) -> Vec<(PathBuf, String)> {
    let mut imports = Vec::new();
    for (path, code) in sources(Path::new("src")) {
        if !path.with_extension("").starts_with(format!("src/{module}")) {
            continue;
        }
        for name in names_after("crate", &code) {
            if name != module && layer_of(name).is_some() {
                imports.push((path.clone(), name.to_owned()));
            }
        }
    }
    imports
}

#[test]
fn every_module_has_a_layer() {
    for entry in std::fs::read_dir("src").unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        let is_root = ["lib", "main"].contains(&module);
        assert!(is_root || layer_of(module).is_some(), "{module}");
    }
}

#[test]
fn imports_point_only_down() {
    let mut upward = Vec::new();
    for module in LAYERS.concat() {
        let imports = imports_of(module).into_iter();
        upward.extend(imports.filter(|(_, imported)| layer_of(imported) <= layer_of(module)));
    }
    assert_eq!(upward, []);
}

#[test]
fn the_command_line_reaches_studies_only_through_the_public_api() {
    let mut imports = imports_of("cli");
    assert!(!imports.is_empty());
    imports
        .retain(|(_, module)| !["error", "live", "settings", "ui", "units"].contains(&&**module));
    assert_eq!(imports, []);
}

#[test]
fn files_do_not_import_each_other_in_a_circle() {
    let sources = sources(Path::new("src"));
    let mut imports: BTreeMap<&Path, Vec<PathBuf>> = BTreeMap::new();
    for (path, code) in &sources {
        let names = names_after("super", code).into_iter();
        let siblings = names.map(|name| path.with_file_name(format!("{name}.rs")));
        imports.insert(path, siblings.collect());
    }
    // Strike out files that import nothing that is left. A circle can never be struck out.
    loop {
        let left: BTreeSet<&Path> = imports.keys().copied().collect();
        imports.retain(|_, imported| imported.iter().any(|file| left.contains(file.as_path())));
        if imports.len() == left.len() {
            break;
        }
    }
    assert!(imports.is_empty(), "{:#?}", imports.keys());
}
