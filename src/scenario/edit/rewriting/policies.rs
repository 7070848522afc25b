//! Adding, copying and removing the policies in a scenario's text.

use serde_json::{Value, json};

use super::rewriter::Rewriter;
use crate::error::{Error, Result};
use crate::scenario::edit::key_path::key_of;

impl Rewriter<'_> {
    /// Compares a preset, or one of the scenario's own policies. One that is compared already is copied.
    pub fn add_policy(&mut self, name: &str) -> Result {
        let mut scenario = self.open()?;
        let mut compared = scenario.compared().to_vec();
        if compared.iter().any(|other| other == name) {
            return self.copy_policy(name);
        }
        compared.push(name.to_owned());
        scenario.compare(&compared)?;
        self.write(&["compare"], json!(compared))
    }

    /// The copy has every key written out, so that later changes to the one leave the other alone.
    pub fn copy_policy(&mut self, name: &str) -> Result {
        let scenario = self.open()?;
        let policies = &scenario.given()["policy"];
        let mut table = self.policy(name)?.as_object().cloned().unwrap_or_default();
        table.shift_remove("description");
        let mut names = (2..).map(|number| format!("{name}-{number}"));
        let copy = names
            .find(|copy| policies.get(copy).is_none())
            .unwrap_or_default();

        let mut compared = scenario.compared().to_vec();
        compared.push(copy.clone());
        self.write(&["compare"], json!(compared))?;
        self.write(&["policy", &copy], table.into())
    }

    /// Stops comparing it. Its table goes too, unless anything else names it.
    pub fn remove_policy(&mut self, name: &str) -> Result {
        let mut compared = self.open()?.compared().to_vec();
        compared.retain(|other| other != name);
        if compared.is_empty() {
            return Err(Error::new(
                "a scenario compares at least one policy; add another first",
            ));
        }
        self.define_policy(name)?;
        self.write(&["compare"], json!(compared))?;
        let mut without = self.clone();
        without.remove(&["policy".to_owned(), name.to_owned()]);
        if !mentions(&without.written()?, name) {
            *self = without;
        }
        Ok(())
    }

    pub(super) fn policy(&self, name: &str) -> Result<Value> {
        let table = self.open()?.given()["policy"].get(name).cloned();
        table.ok_or_else(|| Error::new(format!("this scenario has no policy named `{name}`")))
    }
}

/// Whether any key or text in `tree` could lead to the policy `name`.
fn mentions(tree: &Value, name: &str) -> bool {
    let leads_to_it =
        |text: &str| text == name || text.contains(&format!("{}.", key_of(["policy", name])));
    match tree {
        Value::Object(table) => table
            .iter()
            .any(|(key, inner)| leads_to_it(key) || mentions(inner, name)),
        Value::Array(items) => items.iter().any(|item| mentions(item, name)),
        Value::String(text) => leads_to_it(text),
        _ => false,
    }
}
