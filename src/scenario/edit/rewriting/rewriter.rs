//! A scenario's text while it is being rewritten.

use serde_json::{Value, json};
use toml_edit::DocumentMut;

use super::difference::differences;
use super::toml_tree::{copy, remove};
use crate::error::{Error, Result};
use crate::scenario::definition::Scenario;
use crate::scenario::read::origin::Origin;
use crate::scenario::read::packed::Packed;

#[derive(Clone)]
pub(super) struct Rewriter<'a> {
    original: &'a Packed,
    pub document: DocumentMut,
}

impl<'a> Rewriter<'a> {
    pub fn new(original: &'a Packed) -> Result<Self> {
        // The scenario's own reader points at a mistake better.
        Origin::parse_toml(&format!("{}.toml", original.name), &original.text)?;
        let document = original
            .text
            .parse()
            .map_err(|error: toml_edit::TomlError| Error::new(error.to_string()))?;
        Ok(Self { original, document })
    }

    /// What the text now means.
    pub fn open(&self) -> Result<Scenario> {
        Packed {
            text: self.document.to_string(),
            ..self.original.clone()
        }
        .open()
    }

    /// What the text now says, with no preset worked in.
    pub fn written(&self) -> Result<Value> {
        Ok(Origin::parse_toml(&self.original.name, &self.document.to_string())?.0)
    }

    /// Makes the text say `value` at `path`, whatever that comes to mean.
    pub fn write(&mut self, path: &[&str], value: Value) -> Result {
        let written = self.written()?;
        let mut wanted = written.clone();
        let mut place = &mut wanted;
        for key in path {
            if !place.is_object() {
                *place = json!({});
            }
            place = &mut place[key];
        }
        *place = value;
        for difference in differences(&written, &wanted) {
            if difference.new.is_none() {
                self.remove(&difference.path);
            } else {
                copy(self.document.as_item_mut(), &wanted, &difference.path)?;
            }
        }
        Ok(())
    }

    /// Whether the text had this key.
    pub fn remove(&mut self, path: &[String]) -> bool {
        let root = self.document.as_item_mut();
        match path {
            // A varied key may be written in quotes, or as tables within tables.
            [table, key] if table == "vary" => {
                let unquoted: Vec<String> = ["vary"]
                    .into_iter()
                    .chain(key.split('.'))
                    .map(String::from)
                    .collect();
                remove(root, path) || remove(root, &unquoted)
            }
            _ => remove(root, path),
        }
    }

    /// Gives a compared preset a table that starts from it, so that it has somewhere to take keys.
    pub fn define_policy(&mut self, name: &str) -> Result {
        if self.written()?["policy"].get(name).is_none() {
            let compared = json!(self.open()?.compared());
            self.write(&["compare"], compared)?;
            self.write(&["policy", name, "use"], name.into())?;
        }
        Ok(())
    }
}
