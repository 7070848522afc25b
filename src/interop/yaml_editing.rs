//! Changing values in YAML or JSON, and keeping its comments and layout.

use std::str::FromStr;

use serde_json::{Value, json};
use yaml_edit::{Document, Mapping, YamlFile, YamlNode};

use super::fields::Parsed;
use super::reading::documents_in;
use super::text::{drop_nulls, pretty_yaml};

/// `text`, whose documents are `old`, with the edits that make them `new`. There a null removes a key.
pub(super) fn edited(text: &str, old: &[Value], new: &[Value]) -> Parsed<String> {
    let file = YamlFile::from_str(text).map_err(|error| error.to_string())?;
    // A document that has only comments is not among `old`.
    let has_content = |document: &Document| {
        documents_in(&document.to_string()).is_ok_and(|values| !values.is_empty())
    };
    for (document, (old, new)) in file
        .documents()
        .filter(has_content)
        .zip(old.iter().zip(new))
    {
        let root = document
            .as_mapping()
            .map(YamlNode::Mapping)
            .or(document.as_sequence().map(YamlNode::Sequence));
        if let Some(root) = root {
            edit(&root, old, new);
        }
    }
    let text = file.to_string();
    let [mut written, mut wanted] = [documents_in(&text)?, new.to_vec()].map(Value::from);
    drop_nulls(&mut written);
    drop_nulls(&mut wanted);
    if written != wanted {
        return Err("it could not be edited safely; a YAML anchor is one cause".into());
    }
    Ok(text)
}

/// Returns false if the node has to be replaced as a whole.
fn edit(node: &YamlNode, old: &Value, new: &Value) -> bool {
    match (node, old, new) {
        _ if old == new => true,
        (YamlNode::Mapping(mapping), Value::Object(was), Value::Object(is)) => {
            for key in is
                .keys()
                .chain(was.keys().filter(|key| !is.contains_key(*key)))
            {
                edit_key(mapping, key, &old[key], &new[key]);
            }
            true
        }
        (YamlNode::Sequence(items), Value::Array(was), Value::Array(is))
            if was.len() == is.len() =>
        {
            items
                .values()
                .zip(was.iter().zip(is))
                .all(|(item, (old, new))| edit(&item, old, new))
        }
        _ => false,
    }
}

fn edit_key(mapping: &Mapping, key: &str, old: &Value, new: &Value) {
    let present = mapping.get(key);
    if old == new || present.as_ref().is_some_and(|node| edit(node, old, new)) {
        return;
    }
    if new.is_null() {
        mapping.remove(key);
        return;
    }
    // Within braces it is written as JSON, which suits both formats.
    let entry = if mapping.is_flow_style() {
        format!("{}: {new}", json!(key))
    } else {
        pretty_yaml(json!({ key: new }))
    };
    let entry = Document::from_str(&entry).expect("it was just written");
    let (own_key, value) = entry
        .keys()
        .next()
        .zip(entry.get(key))
        .expect("it has that key");
    match present {
        Some(_) => mapping.set(key, value),
        None => mapping.set(own_key, value),
    };
}
