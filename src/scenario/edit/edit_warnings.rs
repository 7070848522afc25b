//! Warnings about how overrides and the sweep combine.

use super::draft::Draft;
use super::key_path::KeyPath;

pub(crate) fn edit_warnings(draft: &Draft) -> Vec<String> {
    let edited: Vec<&KeyPath> = draft.overrides().flat_map(|edit| &edit.given).collect();
    let paths_of =
        |key: &String| KeyPath::parse_all(key, &draft.resolved.policies).unwrap_or_default();
    let varied: Vec<KeyPath> = draft
        .entries("vary")
        .flat_map(|(key, _)| paths_of(key))
        .collect();
    let mut warnings = Vec::new();
    for path in &edited {
        if varied.iter().any(|other| other.overlaps(path)) {
            warnings.push(format!(
                "{path}: the sweep sets this too, and comes after --set"
            ));
        }
    }
    warnings
}
