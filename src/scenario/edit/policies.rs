//! Working out a policy's table: its preset or parent, then its own keys, then its overrides.

use std::cell::RefCell;

use serde_json::{Map, Value, json};

use super::edits::{BASED_ON, Override, ValueChange};
use super::merge::merge;
use super::put::put;
use crate::scenario::read::configs::is_config;
use crate::scenario::read::presets::{self, Preset};
use crate::settings::{Checked, Problem, Under, read, unknown};

const LONGEST_CHAIN: usize = 32;

/// Which names mean the scenario's own policies, rather than presets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Own {
    /// In the file, only those that it defines.
    Written,
    /// In an override, also the presets that have been compared.
    Defined,
}

/// Records that a table was copied from the policy `parent`, whose overrides must reach it too.
#[derive(Clone, Debug)]
pub(crate) struct Inheritance {
    pub parent: String,
    /// The policies that it was copied into, outermost first.
    pub children: Vec<String>,
}

pub(crate) struct Policies<'a> {
    written: &'a Map<String, Value>,
    /// The written policies, and the presets that have been compared.
    defined: &'a [String],
    overrides: &'a [&'a Override],
    inheritances: RefCell<Vec<Inheritance>>,
}

/// Takes `use` out of a table. `use = false` starts from nothing, as no `use` does.
pub(super) fn take_use(table: &mut Value) -> Checked<Option<String>> {
    let name = table
        .as_object_mut()
        .and_then(|table| table.shift_remove("use"));
    let name = name.filter(|name| *name != false);
    name.map(|name| read(&name)).transpose().under(&["use"])
}

/// The items of a list that may be written as its only element.
pub(super) fn one_or_several(value: Option<&mut Value>) -> &mut [Value] {
    match value {
        Some(Value::Array(several)) => several,
        Some(only) => std::slice::from_mut(only),
        None => &mut [],
    }
}

/// The table of the preset of this name, if there is one.
fn preset(name: &str) -> Checked<Option<Value>> {
    let none = Map::new();
    let presets_alone = Policies::new(&none, &[], &[]);
    let expanded =
        presets::policy(name).map(|table| presets_alone.expand(table, &[], Own::Written));
    Ok(expanded.transpose()?.map(|table| based_on(name, table)))
}

/// Every table that starts from this one inherits the mark.
fn based_on(name: &str, mut table: Value) -> Value {
    if table.is_object() {
        table[BASED_ON] = name.into();
    }
    table
}

/// A policy that has a preset's name and no `use` starts from that preset.
pub(super) fn with_implied_use(name: &str, table: &Value) -> Value {
    let mut table = table.clone();
    if table.is_object() && table.get("use").is_none() && Preset::is_a_policy(name) {
        table["use"] = name.into();
    }
    table
}

fn forget_description(policy: &mut Value) {
    if let Some(table) = policy.as_object_mut() {
        table.shift_remove("description");
    }
}

impl<'a> Policies<'a> {
    pub fn new(
        written: &'a Map<String, Value>,
        defined: &'a [String],
        overrides: &'a [&'a Override],
    ) -> Self {
        Self {
            written,
            defined,
            overrides,
            inheritances: RefCell::default(),
        }
    }

    /// The copies that have been made since this was last called.
    pub fn take_inheritances(&self) -> Vec<Inheritance> {
        self.inheritances.take()
    }

    /// The finished table of a defined policy. `children` are the policies whose `use` led here.
    pub fn table(&self, name: &str, children: &[String]) -> Checked<Value> {
        let chain = [children, &[name.to_owned()]].concat();
        let changes = self.changes_to(name, children);
        // A policy of the file has had its `use` changed there. Any other starts from the last that it is given.
        let (new_bases, changes): (Vec<_>, Vec<_>) = changes
            .into_iter()
            .partition(|change| change.restarts_policy());
        let mut table = match (new_bases.last(), self.written.get(name)) {
            (Some(_), _) => json!({}),
            (None, Some(written)) => {
                let table = self.expand(with_implied_use(name, written), &chain, Own::Written)?;
                if is_config(name) {
                    based_on(name, table)
                } else {
                    table
                }
            }
            (None, None) => preset(name)?.ok_or_else(|| self.unknown(name))?,
        };
        for change in new_bases.last().into_iter().chain(&changes) {
            // A changed policy is no longer what its preset describes.
            forget_description(&mut table);
            let path = &mut vec!["policy".to_owned(), name.to_owned()];
            let copy = |other: &str| self.copy_of_own(other, &chain);
            put(
                &mut table,
                change.keys_in_policy(),
                &change.value,
                &copy,
                path,
            )?;
            table = self.expand(table, &chain, Own::Defined)?;
        }
        Ok(table)
    }

    /// For an override that reaches into a policy that is given by name.
    pub fn copy_of_own(&self, name: &str, chain: &[String]) -> Checked<Option<Value>> {
        self.is_own(name, Own::Defined)
            .then(|| self.copy(name, chain, Own::Defined))
            .transpose()
    }

    /// Expands the policy at `key` of `table`. A name of the scenario's own stays, to be looked up later.
    pub fn expand_reference(
        &self,
        table: &mut Value,
        key: &str,
        chain: &[String],
        own: Own,
    ) -> Checked {
        let Some(reference) = table.get_mut(key) else {
            return Ok(());
        };
        *reference = match reference.take() {
            Value::String(name) if self.is_own(&name, own) && chain.last() != Some(&name) => {
                Ok(name.into())
            }
            Value::String(name) => self.copy(&name, chain, own),
            inline => self.expand(inline, chain, own),
        }
        .under(&[key])?;
        Ok(())
    }

    /// An override may name both a policy and one that starts from it, as `policy.*` does.
    /// It is then made once, in the latter.
    fn changes_to(&self, name: &str, children: &[String]) -> Vec<&'a ValueChange> {
        let mut changes = Vec::new();
        for edit in self.overrides {
            let applies = |change: &&ValueChange| {
                change.path.policy() == Some(name) && !edit.repeats_in(change, children)
            };
            changes.extend(edit.changes.iter().filter(applies));
        }
        changes
    }

    /// Works in the `use` of `table`, and of the policies within it. `chain` ends with the policy that it belongs to.
    fn expand(&self, mut table: Value, chain: &[String], own: Own) -> Checked<Value> {
        let mut base = match take_use(&mut table)? {
            Some(name) => self.copy(&name, chain, own).under(&["use"])?,
            None => json!({}),
        };
        if table.as_object().is_some_and(|keys| !keys.is_empty()) {
            forget_description(&mut base);
        }
        merge(&mut base, &table, &mut vec!["policy".into(), String::new()]);
        self.expand_reference(&mut base, "wraps", chain, own)?;
        for fallback in one_or_several(base.get_mut("fallback")) {
            self.expand_reference(fallback, "policy", chain, own)
                .under(&["fallback"])?;
        }
        Ok(base)
    }

    /// The table that `use = name` starts from.
    fn copy(&self, name: &str, chain: &[String], own: Own) -> Checked<Value> {
        // A policy may start from the preset whose name it takes.
        let is_itself = chain.last().is_some_and(|last| last == name);
        if (is_itself || !self.is_own(name, own))
            && let Some(table) = preset(name)?
        {
            return Ok(table);
        }
        if !self.is_own(name, own) {
            return Err(self.unknown(name));
        }
        if chain.iter().any(|link| link == name) {
            return Err(format!("`use` goes in a cycle: {} → {name}", chain.join(" → ")).into());
        }
        if chain.len() >= LONGEST_CHAIN {
            return Err(format!("`use` is past the limit of {LONGEST_CHAIN} steps").into());
        }
        let inheritance = Inheritance {
            parent: name.to_owned(),
            children: chain.to_vec(),
        };
        self.inheritances.borrow_mut().push(inheritance);
        // The problem's path is within the parent, which is not where this `use` stands.
        self.table(name, chain)
            .map_err(|problem| problem.message.into())
    }

    fn is_own(&self, name: &str, own: Own) -> bool {
        self.written.contains_key(name)
            || (own == Own::Defined && self.defined.iter().any(|known| known == name))
    }

    fn unknown(&self, name: &str) -> Problem {
        let written = self.written.keys().map(String::as_str);
        unknown(
            "policy",
            name,
            written.chain(Preset::policies().iter().map(|preset| preset.name)),
        )
        .into()
    }
}
