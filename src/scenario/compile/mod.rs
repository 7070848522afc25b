//! Turning a scenario and one policy into a model. Whatever crosses actors is settled here.

mod builder;
mod pacers;
mod stack;
mod stalling;
#[cfg(test)]
mod tests;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::document::Document;
use crate::policy::Factory;
use crate::server::Settings;

use crate::settings::{Checked, Problem, Under, ensure};
use crate::trial::{Group, Model, Node};
use crate::units::{Cost, Draw, Identity, Unit};
use crate::workload::Workload;
use builder::{Caller, ModelBuilder};

const MOST_COUNTERS: u64 = 40_000_000;
const MOST_AT_ONCE: u64 = 20_000_000;

pub(super) fn model(
    document: &Document,
    policy: Value,
    custom: &IndexMap<String, Factory>,
) -> Checked<Model> {
    let units = units(document)?;
    let model = Model {
        seed: document.seed.0,
        horizon: document.horizon.0,
        recovery: document.recovery.clone(),
        periods: document.period.clone(),
        units,
        ..Model::default()
    };
    let mut builder = ModelBuilder {
        document,
        custom,
        row: policy,
        all_policies: document.all_policies(),
        model,
        next_identity: Identity::default(),
    };
    for (path, server) in document.servers() {
        builder
            .add_node(path.get(1).unwrap_or(&""), server)
            .under(&path)?;
    }
    builder.model.fallback_nodes = builder.fallback_nodes();
    check_dependencies(
        document,
        &document.server,
        &["server"],
        &mut Vec::new(),
        &mut IndexSet::new(),
    )?;
    for (path, workload) in document.groups() {
        builder.add_group(&path, workload)?;
    }
    for (node, (path, server)) in document.servers().enumerate() {
        builder.add_dependencies(node, &path, server)?;
    }
    builder.add_estimates();
    let mut model = builder.model;
    check_fallback_cycles(document, &model)?;
    if model.at_once() > MOST_AT_ONCE {
        return Err(Problem::at(
            "workload",
            format!(
                "{} calls at once are past the limit of {MOST_AT_ONCE}",
                model.at_once()
            ),
        ));
    }
    let identities = builder.next_identity;
    let counters = |server: &Settings| {
        let each = server.limit.values().map(|limit| {
            limit
                .scope
                .count(identities.client.into(), identities.key.into())
        });
        each.sum::<u64>() * server.replicas.0
    };
    let counters: u64 = model
        .nodes
        .iter()
        .map(|node| counters(&node.settings))
        .sum();
    ensure(
        counters <= MOST_COUNTERS,
        "server",
        &format!(
            "`replicas` times the clients and keys in each `scope` makes {counters} counters, past the limit of {MOST_COUNTERS}"
        ),
    )?;
    let calls: f64 = model
        .groups
        .iter()
        .map(|group| group.workload.calls())
        .sum();
    let opening = 2 * model.at_once() * model.layers.len().min(4) as u64;
    model.max_in_flight = document
        .max_in_flight
        .map_or(2_000_000 + opening, |most| most.0);
    model.max_trial_attempts = document
        .max_trial_attempts
        .map_or(100_000_000 + 50 * calls as u64, |most| most.0);
    Ok(model.complete())
}

/// `requests`, then every unit that a cost defines.
fn units(document: &Document) -> Checked<Vec<String>> {
    let mut units = IndexSet::from([Unit::default_name()]);
    for (_, workload) in document.groups() {
        units.extend(
            workload
                .cost
                .keys()
                .chain(workload.recorded().iter().flat_map(|calls| &calls.0.units))
                .cloned(),
        );
    }
    units.extend(
        document
            .servers()
            .flat_map(|(_, server)| server.default_cost.keys().chain(server.write_cost.keys()))
            .cloned(),
    );
    ensure(
        units.len() <= Unit::MOST,
        "cost",
        "is past the limit of 7 units besides `requests`",
    )
    .under(&["workload"])?;
    Ok(units.into_iter().collect())
}

/// Refuses an unknown service or a cycle below `server`, which `trail` has led to.
fn check_dependencies<'d>(
    document: &'d Document,
    server: &'d Settings,
    path: &[&str],
    trail: &mut Vec<&'d str>,
    sound: &mut IndexSet<&'d str>,
) -> Checked {
    for name in server.depends_on.iter() {
        if trail.contains(&name.as_str()) {
            return Err(Problem::at(
                "depends_on",
                format!("goes in a cycle: {} → {name}", trail.join(" → ")),
            ))
            .under(path);
        }
        if let Some(service) = document
            .service
            .get(name)
            .filter(|_| !sound.contains(name.as_str()))
        {
            trail.push(name);
            check_dependencies(document, service, &["service", name], trail, sound)?;
            trail.pop();
            sound.insert(name);
        }
    }
    Ok(())
}

/// Refuses a fallback that lets an attempt at a service lead to another there.
fn check_fallback_cycles(document: &Document, model: &Model) -> Checked {
    if !model.has_fallbacks() {
        return Ok(());
    }
    for (node, (path, _)) in document.servers().enumerate() {
        let message =
            "goes in a cycle: with the fallbacks on the way, its calls can come back to it";
        ensure(!model.leads_back_to(node), "depends_on", message).under(&path)?;
    }
    Ok(())
}

impl ModelBuilder<'_> {
    fn add_node(&mut self, name: &str, server: &Settings) -> Checked {
        let mut settings = server.clone();
        settings.bind(|unit| self.unit(unit))?;
        self.model.nodes.push(Node {
            name: name.to_owned(),
            settings,
            dependency_layers: Vec::new(),
        });
        Ok(())
    }

    fn add_group(&mut self, path: &[&str], workload: &Workload) -> Checked {
        workload.check().under(path)?;
        if workload.pattern.last_start() > self.model.horizon {
            let last = workload.pattern.last_start();
            let horizon = self.model.horizon;
            return Err(format!(
                "calls start until {last}, which is past the `horizon` of {horizon}"
            )
            .into())
            .under(path);
        }
        let name = path.get(1).map_or(String::new(), |name| (*name).to_owned());
        let mut workload = workload.clone();
        let first_identity = self.identities_for(&mut workload).under(path)?;
        let caller = Caller {
            name: path.join("."),
            group: Some(self.model.groups.len()),
            may_fall_back: true,
            node: 0,
            first_identity,
            keys: workload.keys.0,
            writes: workload.write,
        };
        let policy = match &workload.policy {
            None if path.len() == 1 => self.row.clone(),
            policy => policy
                .clone()
                .ok_or(Problem::from("needs `policy`"))
                .under(path)?,
        };
        let layer = self.add_stack(&policy, path, &caller)?;
        let mut group = Group {
            name,
            workload: workload.clone(),
            layer,
            cost: Cost::ONE_REQUEST,
            random_costs: Vec::new(),
            logged_costs: Vec::new(),
        };
        // A call has one cost wherever it goes. The last default wins, so those of other providers come first.
        let behind_server = self.nodes_behind(0);
        let mut nodes: Vec<usize> = (0..self.model.nodes.len()).collect();
        nodes.sort_by_key(|node| behind_server.contains(node));
        let servers = || nodes.iter().map(|node| &self.model.nodes[*node].settings);
        let write_costs = servers()
            .flat_map(|server| &server.write_cost)
            .filter(|_| workload.write);
        for (unit, amount) in servers()
            .flat_map(|server| &server.default_cost)
            .chain(write_costs)
        {
            group.cost.set(self.unit(unit)?, amount.0);
        }
        for (name, draw) in &workload.cost {
            // The least is checked against the limits below, and a random draw then replaces it.
            group.cost.set(self.unit(name)?, draw.least().0);
            if let Draw::Random(_) = draw {
                group.random_costs.push((self.unit(name)?, *draw));
            }
        }
        for name in workload.recorded().iter().flat_map(|calls| &calls.0.units) {
            group.cost.set(self.unit(name)?, 0);
            group.logged_costs.push(self.unit(name)?);
        }
        self.check_costs(&group).under(path)?;
        self.model.groups.push(group);
        Ok(())
    }

    /// The first of a group's clients and keys. With `same_keys`, it is given those of the workload.
    fn identities_for(&mut self, group: &mut Workload) -> Checked<Identity> {
        if group.has_same_keys() {
            let theirs = self.document.workload.keys;
            ensure(
                [1, theirs.0].contains(&group.keys.0),
                "keys",
                "contradicts `same_keys`, which gives it the workload's keys",
            )?;
            group.keys = theirs;
            let own = self.new_identities(group.client_count(), 0);
            return Ok(Identity { key: 0, ..own });
        }
        let can_rotate = self
            .all_policies
            .iter()
            .any(|policy| policy.rotate_keys.is_some());
        ensure(
            can_rotate || group.keys.0 <= group.client_count(),
            "keys",
            "there are more `keys` than `clients` to use them, and no policy has `rotate_keys`",
        )?;
        Ok(self.new_identities(group.client_count(), group.keys.0))
    }

    fn check_costs(&self, group: &Group) -> Checked {
        // What is too large for one provider may go to another.
        if self.model.has_fallbacks() {
            return Ok(());
        }
        for (node, (path, _)) in self.model.nodes.iter().zip(self.document.servers()) {
            for (name, limit) in &node.settings.limit {
                let cost = limit.needed_for(&group.cost);
                let size = limit.rule.size();
                let unit = &limit.unit;
                let message = format!(
                    "every call costs at least {cost} {unit}, more than the {size} that `{}.limit.{name}` can ever hold",
                    path.join(".")
                );
                ensure(!limit.is_too_small_for(&group.cost), unit, &message).under(&["cost"])?;
            }
        }
        Ok(())
    }

    fn add_dependencies(&mut self, node: usize, path: &[&str], server: &Settings) -> Checked {
        ensure(
            server.depends_on.len() <= 100,
            "depends_on",
            "is past the limit of 100 calls",
        )
        .under(path)?;
        let mut layers: IndexMap<usize, usize> = IndexMap::new();
        for name in server.depends_on.iter() {
            let service = self
                .service_node(name)
                .map_err(|message| Problem::at("depends_on", message))
                .under(path)?;
            if !layers.contains_key(&service) {
                let name = format!("{} → {name}", path[path.len() - 1]);
                let caller = Caller {
                    name,
                    group: None,
                    may_fall_back: server.policy.is_some(),
                    node: service,
                    first_identity: self.new_identities(server.replicas.0, 1),
                    keys: 1,
                    writes: self.document.workload.write,
                };
                let policy = server.policy.clone().unwrap_or(self.row.clone());
                layers.insert(service, self.add_stack(&policy, path, &caller)?);
            }
            self.model.nodes[node]
                .dependency_layers
                .push(layers[&service]);
        }
        Ok(())
    }
}
