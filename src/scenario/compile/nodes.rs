//! The server and its services: their settings over time, and their calls to each other.

use serde_json::Value;

use super::builder::{Caller, ModelBuilder};
use super::server_rules;
use crate::server::{Dependency, ServerRules, ServerSettings};
use crate::settings::{Checked, Problem, Under, ensure};
use crate::trial::{Hop, Node};
use crate::units::{Identity, Nanos};

pub(crate) const MOST_DEPENDENCIES: usize = 100;
pub(super) const MOST_TICKS: u64 = 1_000_000;

/// A stack of layers that a server already has, for calls to one service under one policy.
struct KnownStack {
    service: usize,
    policy: Value,
    first_layer: usize,
    first_identity: Identity,
}

impl ModelBuilder<'_> {
    pub(super) fn add_node(&mut self, name: &str, server: &ServerSettings) -> Checked {
        let rules = server_rules::compile(server, &|unit| self.unit(unit))?;
        let index = self.model.nodes.len() as u8;
        self.model.nodes.push(Node {
            name: name.to_owned(),
            index,
            rules,
            settings: server.clone(),
            hops: Vec::new(),
        });
        Ok(())
    }

    pub(super) fn add_dependencies(
        &mut self,
        node: usize,
        path: &[&str],
        server: &ServerSettings,
    ) -> Checked {
        ensure(
            server.depends_on.len() <= MOST_DEPENDENCIES,
            "depends_on",
            "is past the limit of 100 calls",
        )
        .under(path)?;
        let changed = server_rules::after_each_change(server)?;
        let stages = [server]
            .into_iter()
            .chain(changed.iter().map(|(_, settings)| settings));
        let policies: Vec<_> = stages.map(|stage| &stage.policy).collect();
        let mut known = Vec::new();
        for dependency in server.depends_on.iter() {
            let mut layers = Vec::new();
            for of_server in &policies {
                let policy = dependency.policy.as_ref().or(of_server.as_ref());
                let earlier_layers = self.model.layers.len();
                layers.push(self.stack_for(node, path, dependency, policy, &mut known)?);
                for layer in &mut self.model.layers[earlier_layers..] {
                    layer.starts_later = layers.len() > 1;
                }
            }
            let is_for_class = self
                .classes_that_call(dependency)
                .under(&["depends_on"])
                .under(path)?;
            self.model.nodes[node].hops.push(Hop {
                layers,
                share: dependency.share.0,
                is_optional: dependency.optional,
                is_for_class,
            });
        }
        Ok(())
    }

    /// The first layer for `node`'s calls to `dependency`, under its `own` policy or else the row's.
    fn stack_for(
        &mut self,
        node: usize,
        path: &[&str],
        dependency: &Dependency,
        own: Option<&Value>,
        known: &mut Vec<KnownStack>,
    ) -> Checked<usize> {
        let service = self.service_node(&dependency.service);
        let service = service
            .map_err(|message| Problem::at("depends_on", message))
            .under(path)?;
        let policy = own.unwrap_or(&self.row).clone();
        let earlier: Vec<_> = known
            .iter()
            .filter(|stack| stack.service == service)
            .collect();
        if let Some(same) = earlier.iter().find(|stack| stack.policy == policy) {
            return Ok(same.first_layer);
        }
        let mut name = format!("{} → {}", path[path.len() - 1], dependency.service);
        if !dependency.class.is_empty() {
            name += &format!(" for {}", dependency.class.join(" and "));
        }
        if self.model.layers.iter().any(|layer| layer.caller == name) {
            name += &format!(" ({})", earlier.len() + 1);
        }
        let rules = &self.model.nodes[node].rules;
        let passes_through = rules.passes_through();
        let (clients, replicas) = (rules.fleet.replicas, rules.most_replicas());
        // A replica is the same client of a service, whichever policy it calls with.
        let first_identity = match earlier.first() {
            Some(stack) => stack.first_identity,
            None => self.new_identities(replicas, 1),
        };
        let caller = Caller {
            name,
            group: None,
            calling_node: Some(node),
            passes_through,
            may_fall_back: own.is_some(),
            node: service,
            first_identity,
            clients,
            keys: 1,
            stays_connected: false,
            writes: self.document.workload.has_calls_that_write(true),
            reads: self.document.workload.has_calls_that_write(false),
        };
        let first_layer = self.add_stack(&policy, path, &caller)?;
        known.push(KnownStack {
            service,
            policy,
            first_layer,
            first_identity,
        });
        Ok(first_layer)
    }

    /// By class number.
    fn classes_that_call(&self, dependency: &Dependency) -> Checked<Vec<bool>> {
        let mut calls = vec![dependency.class.is_empty(); self.model.class_names.len() + 1];
        for name in dependency.class.iter() {
            calls[self.class_number(name)?] = true;
        }
        Ok(calls)
    }
}

pub(super) fn check_ticks(server: &ServerRules, horizon: Nanos) -> Checked {
    let mut rules = server
        .in_each_stage()
        .filter_map(|stage| stage.fleet.autoscale.as_ref());
    let message = "is so short that the `horizon` holds more than the limit of 1000000 ticks";
    ensure(
        rules.all(|rule| horizon.0 / rule.every.0.0 <= MOST_TICKS),
        "every",
        message,
    )
    .under(&["autoscale"])
}
