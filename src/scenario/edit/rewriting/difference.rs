//! Where two trees of settings differ.

use serde_json::Value;

/// `None` means a key that is not there.
#[derive(Debug)]
pub(crate) struct KeyDifference<'t> {
    pub path: Vec<String>,
    pub old: Option<&'t Value>,
    pub new: Option<&'t Value>,
}

/// Each difference at the deepest key that both trees can reach.
pub(crate) fn differences<'t>(old: &'t Value, new: &'t Value) -> Vec<KeyDifference<'t>> {
    let mut found = Vec::new();
    collect(Some(old), Some(new), &[], &mut found);
    found
}

fn collect<'t>(
    old: Option<&'t Value>,
    new: Option<&'t Value>,
    path: &[String],
    found: &mut Vec<KeyDifference<'t>>,
) {
    let below = |key: &str| [path, &[key.to_owned()]].concat();
    match (old, new) {
        _ if old == new => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            let added = new.keys().filter(|key| !old.contains_key(*key));
            for key in old.keys().chain(added) {
                collect(old.get(key), new.get(key), &below(key), found);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                collect(Some(old), Some(new), &below(&index.to_string()), found);
            }
        }
        _ => found.push(KeyDifference {
            path: path.to_vec(),
            old,
            new,
        }),
    }
}
