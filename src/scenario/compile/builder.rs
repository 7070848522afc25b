//! A model in the making.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::metrics::Section;
use crate::policy::{Fallback, Policy};
use crate::scenario::read::attachments::Attachments;
use crate::scenario::read::document::Document;
use crate::server::limit::{Charge, Limit};
use crate::settings::{Checked, unknown};
use crate::trial::Model;
use crate::units::{Estimate, Identity, Unit};

/// Who calls through a stack of layers.
pub(super) struct Caller {
    pub name: String,
    /// `None` for a server that calls a dependency.
    pub group: Option<usize>,
    /// A server that borrows the row's policy does not take its fallbacks, which are alternatives to that server.
    pub may_fall_back: bool,
    pub node: usize,
    /// The first of its clients and keys, as servers number them.
    pub first_identity: Identity,
    /// For a server, the replicas that it has at first.
    pub clients: u64,
    pub keys: u64,
    pub stays_connected: bool,
    /// Whether some of its calls are writes, and whether some are not. A server's are as the workload's.
    pub writes: bool,
    pub reads: bool,
    pub calling_node: Option<usize>,
    /// Whether it hands its answers on, hints and all.
    pub passes_through: bool,
}

pub(super) struct ModelBuilder<'a> {
    pub document: &'a Document,
    pub attachments: &'a Attachments,
    /// The row's policy: a name or a table.
    pub row: Value,
    /// Those of every row, since rows must agree on what is valid and on which figures they yield.
    pub all_policies: Vec<Policy>,
    pub model: Model,
    pub next_identity: Identity,
}

impl ModelBuilder<'_> {
    /// Sets aside numbers for the given counts of clients and keys, and returns the first of each.
    pub fn new_identities(&mut self, clients: u64, keys: u64) -> Identity {
        let first = self.next_identity;
        self.next_identity.client += clients as u32;
        self.next_identity.key += keys as u32;
        first
    }

    /// `node` and every service that it depends on, directly or not.
    pub fn nodes_behind(&self, node: usize) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        let mut unfollowed = vec![node];
        while let Some(node) = unfollowed.pop() {
            if found.insert(node) {
                let names = self.model.nodes[node].settings.depends_on.iter();
                unfollowed
                    .extend(names.flat_map(|dependency| self.service_node(&dependency.service)));
            }
        }
        found
    }

    /// The limits that an attempt at `node` can meet, and that learn its cost only once it has been served.
    pub fn limits_settled_later(&self, node: usize) -> impl Iterator<Item = &Limit> {
        let nodes = self.nodes_behind(node).into_iter();
        let limits = nodes.flat_map(|node| self.model.nodes[node].rules.limit.values());
        limits.filter(|limit| limit.charge != Charge::Before)
    }

    /// Gives each layer what such limits reserve, or else the mean costs of its own group, or for a hop those
    /// of the workload.
    pub fn add_estimates(&mut self) {
        let unknown_at = |node| -> Vec<_> {
            let limits = self.limits_settled_later(node);
            limits
                .map(|limit| (limit.unit_index, limit.reservation))
                .collect()
        };
        let unknown: Vec<_> = (0..self.model.nodes.len()).map(unknown_at).collect();
        for layer in &mut self.model.layers {
            let group = match layer.section {
                Section::Group(group) => &self.model.groups[group],
                _ => &self.model.groups[0],
            };
            for (unit, reservation) in &unknown[layer.node] {
                let mean = Estimate::Fixed(group.mean_cost(*unit).round() as u64);
                layer.estimates.push((*unit, reservation.unwrap_or(mean)));
            }
        }
    }

    /// The node of the service of this name, or else a message.
    pub fn service_node(&self, name: &str) -> Result<usize, String> {
        let services = &self.document.service;
        let index = services
            .get_index_of(name)
            .ok_or_else(|| unknown("service", name, services.keys()))?;
        Ok(index + 1)
    }

    /// The nodes that the policy of any row falls back to. An unknown name is an error only in its own row.
    pub fn fallback_nodes(&self) -> Vec<usize> {
        let links = self
            .all_policies
            .iter()
            .flat_map(|policy| Fallback::chain(&policy.fallback));
        let mut nodes: BTreeSet<_> = links
            .flat_map(|link| self.service_node(link.service))
            .collect();
        if !self.attachments.driven.is_empty() {
            // A program's own code may fall back to any service that is no dependency.
            let dependencies = self
                .model
                .nodes
                .iter()
                .flat_map(|node| node.settings.depends_on.iter());
            let behind: BTreeSet<_> = dependencies
                .flat_map(|dependency| self.service_node(&dependency.service))
                .collect();
            nodes.extend((1..self.model.nodes.len()).filter(|node| !behind.contains(node)));
        }
        Vec::from_iter(nodes)
    }

    pub fn is_driven(&self, reference: &Value) -> bool {
        reference
            .as_str()
            .is_some_and(|name| self.attachments.driven.contains_key(name))
    }

    pub fn class_number(&self, name: &str) -> Checked<usize> {
        let names = &self.model.class_names;
        let place = names.iter().position(|own| own == name);
        Ok(1 + place.ok_or_else(|| unknown("class", name, names))?)
    }

    pub fn unit(&self, name: &str) -> Checked<Unit> {
        let place = self.model.units.iter().position(|unit| unit == name);
        place.map(|place| Unit(place as u8)).ok_or_else(|| {
            let known = unknown("unit", name, &self.model.units);
            format!(
                "{known} (no `cost` defines it; set `workload.cost.{name}` to what a call costs)"
            )
            .into()
        })
    }
}
