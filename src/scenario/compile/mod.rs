//! Turning a scenario and one policy into a model. Whatever crosses actors is settled here.

mod builder;
mod groups;
mod horizon;
mod nodes;
mod pacers;
mod pool_rules;
mod server_rules;
mod stack;
mod stalling;
#[cfg(test)]
mod tests;

pub(crate) use nodes::MOST_DEPENDENCIES;

use indexmap::IndexSet;
use serde_json::Value;

use crate::scenario::read::attachments::Attachments;
use crate::scenario::read::document::Document;
use builder::ModelBuilder;

use crate::server::{ServerRules, ServerSettings};

use crate::settings::{Checked, Problem, Under, ensure};
use crate::trial::Model;
use crate::units::{Identity, Nanos, Unit};

const MOST_COUNTERS: u64 = 40_000_000;
const MOST_AT_ONCE: u64 = 20_000_000;
const MOST_CLASSES: usize = 100;

pub(crate) fn model(
    document: &Document,
    policy: Value,
    attachments: &Attachments,
    requirements: &[String],
) -> Checked<Model> {
    let units = units(document)?;
    let model = Model {
        seed: document.seed.0,
        // The default is worked out below, from the finished model.
        horizon: document.horizon.map_or(Nanos::LONGEST, |horizon| horizon.0),
        has_timing_noise: document.timing_noise,
        recovery: document.recovery.clone(),
        periods: document.period.clone(),
        units,
        class_names: class_names(document)?,
        member_names: member_names(document),
        ..Model::default()
    };
    let mut builder = ModelBuilder {
        document,
        attachments,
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
    builder.model.has_connections = builder
        .all_policies
        .iter()
        .any(|policy| policy.pool.is_some())
        || document
            .servers()
            .any(|(_, server)| server.connections.is_some())
        || document
            .groups()
            .any(|(_, group)| group.connected_until().is_some());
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
    let counters = |server: &ServerRules| {
        let each = server.limit.values().map(|limit| {
            limit
                .scope
                .count(identities.client.into(), identities.key.into())
        });
        each.sum::<u64>() * server.most_replicas()
    };
    let counters: u64 = model.nodes.iter().map(|node| counters(&node.rules)).sum();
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
    if document.horizon.is_none() {
        model.horizon = horizon::default_horizon(&model);
    }
    for (node, (path, _)) in model.nodes.iter().zip(document.servers()) {
        nodes::check_ticks(&node.rules, model.horizon).under(&path)?;
    }
    let model = model.complete(requirements);
    let open: u64 = model
        .layers
        .iter()
        .map(|layer| model.connections_at_start(layer))
        .sum();
    ensure(
        open <= MOST_AT_ONCE,
        "policy",
        &format!(
            "the pools' `min` opens {open} connections in all, past the limit of {MOST_AT_ONCE}"
        ),
    )?;
    Ok(model)
}

fn class_names(document: &Document) -> Checked<Vec<String>> {
    let classes = || document.groups().flat_map(|(_, group)| group.class.keys());
    ensure(
        classes().count() <= MOST_CLASSES,
        "class",
        "is past the limit of 100 classes, over all groups",
    )
    .under(&["workload"])?;
    let names: IndexSet<String> = classes().cloned().collect();
    Ok(names.into_iter().collect())
}

fn member_names(document: &Document) -> Vec<String> {
    let mixes = document.policy.values().map(|policy| &policy.mix);
    let names: IndexSet<&String> = mixes.flat_map(|mix| mix.keys()).collect();
    names.into_iter().cloned().collect()
}

/// `requests`, then every unit that a cost defines.
fn units(document: &Document) -> Checked<Vec<String>> {
    let mut units = IndexSet::from([Unit::default_name()]);
    for (_, workload) in document.groups() {
        units.extend(
            workload
                .cost
                .keys()
                .chain(workload.class.values().flat_map(|class| class.cost.keys()))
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
    server: &'d ServerSettings,
    path: &[&str],
    trail: &mut Vec<&'d str>,
    sound: &mut IndexSet<&'d str>,
) -> Checked {
    for name in server
        .depends_on
        .iter()
        .map(|dependency| &dependency.service)
    {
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
