//! A model in the making.

use indexmap::IndexMap;
use serde_json::Value;

use crate::policy::Factory;
use crate::scenario::document::Document;
use crate::settings::{Checked, Problem, unknown};
use crate::trial::{Model, Section};
use crate::units::{Identity, Unit};

/// Who calls through a stack of layers.
pub(super) struct Caller {
    pub name: String,
    pub section: Section,
    pub node: usize,
    pub clients: u64,
    pub keys: u64,
}

pub(super) struct ModelBuilder<'a> {
    pub document: &'a Document,
    pub custom: &'a IndexMap<String, Factory>,
    /// The row's policy: a name or a table.
    pub row: Value,
    pub model: Model,
    pub next_identity: Identity,
}

impl ModelBuilder<'_> {
    pub fn unit(&self, name: &str) -> Checked<Unit> {
        let place = self.model.units.iter().position(|unit| unit == name);
        place.map(|place| Unit(place as u8)).ok_or_else(|| {
            let known = unknown("unit", name, &self.model.units);
            Problem::at(
                "unit",
                format!(
                    "{known} (no `cost` defines it; add `cost = {{ {name} = ... }}` to [workload])"
                ),
            )
        })
    }
}
