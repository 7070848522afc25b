//! A model in the making.

use indexmap::IndexMap;
use serde_json::Value;

use crate::policy::Factory;
use crate::scenario::document::Document;
use crate::server::limit::Charge;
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
    /// The units whose cost is known only once an attempt has been served.
    pub fn units_charged_after(&self) -> Vec<Unit> {
        let nodes = self.model.nodes.iter();
        let limits = nodes.flat_map(|node| node.settings.limit.values());
        let charged_after = limits.filter(|limit| limit.charge == Charge::After);
        charged_after.map(|limit| limit.unit_index).collect()
    }

    /// Gives each layer the mean costs of its own group, or for a hop those of the workload.
    pub fn add_estimates(&mut self) {
        let units = self.units_charged_after();
        for layer in &mut self.model.layers {
            let group = match layer.section {
                Section::Group(group) => &self.model.groups[group],
                _ => &self.model.groups[0],
            };
            let estimate = |unit: &Unit| (*unit, group.mean_cost(*unit).round() as u64);
            layer.estimates = units.iter().map(estimate).collect();
        }
    }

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
