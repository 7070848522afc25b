//! The rules of `docs/reference/architecture.md` on who may import whom.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;

/// From the top down. A module imports only from the rows below its own.
const LAYERS: &[&[&str]] = &[
    &["cli"],
    &["ui"],
    &["operations"],
    &["live", "output"],
    &["report"],
    &["search", "import"],
    &["results"],
    &["fit", "record"],
    &["run"],
    &["lint"],
    &["judge"],
    &["scenario"],
    &["interop"],
    &["analysis"],
    &["trial"],
    &["metrics"],
    &["workload", "policy", "connection", "server"],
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

/// Each path in `code` that begins with `crate` or `super`, with groups such as `a::{b, c::{d, e}}` spelt out.
fn paths_in(code: &str) -> Vec<Vec<&str>> {
    let token = Regex::new(r"\w+|::|\S").unwrap();
    let tokens: Vec<&str> = token.find_iter(code).map(|found| found.as_str()).collect();
    let mut paths = Vec::new();
    for start in 1..tokens.len().saturating_sub(1) {
        if ["crate", "super"].contains(&tokens[start])
            && tokens[start - 1] != "::"
            && ["::", "as"].contains(&tokens[start + 1])
        {
            read_tree(&mut &tokens[start..], Vec::new(), &mut paths);
        }
    }
    paths
}

fn read_tree<'a>(tokens: &mut &[&'a str], mut path: Vec<&'a str>, paths: &mut Vec<Vec<&'a str>>) {
    let first = *tokens.split_off_first().unwrap();
    if first == "{" {
        while tokens[0] != "}" {
            read_tree(tokens, path.clone(), paths);
            let skipped = tokens
                .iter()
                .position(|token| [",", "}"].contains(token))
                .unwrap();
            *tokens = &tokens[skipped + usize::from(tokens[skipped] == ",")..];
        }
        tokens.split_off_first();
        return;
    }
    path.push(first);
    if tokens.first() == Some(&"::") {
        tokens.split_off_first();
        read_tree(tokens, path, paths);
    } else {
        paths.push(path);
    }
}

/// Those paths as seen from the crate's root, such as `judge/row/Row`, if `code` is that of `file`.
fn imports_in(file: &Path, code: &str) -> BTreeSet<PathBuf> {
    let mut module = file.strip_prefix("src").unwrap().with_extension("");
    if module.ends_with("mod") {
        module.pop();
    }
    let resolve = |path: Vec<&str>| {
        let mut resolved = module.clone();
        for name in path {
            match name {
                "crate" => resolved.clear(),
                "super" => drop(resolved.pop()),
                name => resolved.push(name),
            }
        }
        resolved
    };
    paths_in(code).into_iter().map(resolve).collect()
}

fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

/// Each file of `module` that names something outside it, and the first word of that name: a module, or an item
/// of the public API.
fn imports_of(module: &str) -> Vec<(PathBuf, String)> {
    let mut imports = Vec::new();
    for (path, code) in sources(Path::new("src")) {
        if !path.with_extension("").starts_with(format!("src/{module}")) {
            continue;
        }
        for import in imports_in(&path, &code) {
            let name = import.iter().next().unwrap_or_default().to_str().unwrap();
            if name != module {
                imports.push((path.clone(), name.to_owned()));
            }
        }
    }
    imports
}

#[test]
fn every_form_of_import_is_seen() {
    let code = "use crate::{a::{self, B as C}, d::*}; use super::super::e::F; use super::{g, h};
        fn f() { crate::Runner::new(); $crate::i::j!(); } pub(crate) use crate as root;";
    let seen = imports_in(Path::new("src/judge/row.rs"), code);
    let expected = [
        "a/self",
        "a/B",
        "d/*",
        "e/F",
        "judge/g",
        "judge/h",
        "Runner/new",
        "i/j",
        "",
    ];
    assert_eq!(seen, expected.map(PathBuf::from).into());
}

/// A method that a higher layer adds could be called from a lower one, with no import to show it.
#[test]
fn only_one_file_outside_its_folder_adds_methods_to_a_scenario() {
    let mut sources = sources(Path::new("src"));
    sources
        .retain(|path, code| code.contains("impl Scenario {") && !path.starts_with("src/scenario"));
    assert!(
        sources.keys().eq([Path::new("src/operations.rs")]),
        "{:?}",
        sources.keys()
    );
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
        // What has no layer comes through the crate's root, which only the front ends may use.
        upward.extend(imports.filter(|(_, imported)| match layer_of(imported) {
            None => !["cli", "ui"].contains(&module),
            layer => layer <= layer_of(module),
        }));
    }
    assert_eq!(upward, []);
}

#[test]
fn the_command_line_reaches_studies_only_through_the_public_api() {
    let mut imports = imports_of("cli");
    assert!(!imports.is_empty());
    imports.retain(|(_, module)| layer_of(module).is_some());
    imports
        .retain(|(_, module)| !["error", "live", "settings", "ui", "units"].contains(&&**module));
    assert_eq!(imports, []);
}

#[test]
fn files_do_not_import_each_other_in_a_circle() {
    let sources = sources(Path::new("src"));
    let mut imports: BTreeMap<&Path, Vec<PathBuf>> = BTreeMap::new();
    for (path, code) in &sources {
        let files_of = |import: &PathBuf| {
            let modules = import.ancestors();
            modules
                .map(|module| Path::new("src").join(module).with_extension("rs"))
                .collect::<Vec<_>>()
        };
        let mut files: Vec<_> = imports_in(path, code).iter().flat_map(files_of).collect();
        files.retain(|file| file != path);
        imports.insert(path, files);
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
