//! The soonest that any policy could get every call through.

use crate::server::Settings;
use crate::server::limit::Charge;
use crate::trial::{Model, Node};
use crate::units::Scope;

#[derive(Debug)]
pub(crate) struct Floor {
    /// Infinite if the calls cannot all succeed.
    pub seconds: f64,
    /// What sets it.
    pub cause: String,
    /// If not, random costs or times count at their mean, and a lucky trial can beat it.
    pub is_exact: bool,
}

impl Floor {
    /// `None` for an open loop, which has no end to hurry to, and where nothing holds calls back.
    pub fn of(model: &Model) -> Option<Self> {
        if model.workload().is_open_loop() {
            return None;
        }
        Self::bounds(model, model.workload().calls())
            .into_iter()
            .next()
    }

    /// Every bound on so many `calls` of the workload alone, the one that binds first.
    pub fn bounds(model: &Model, calls: f64) -> Vec<Self> {
        let workload = model.workload();
        let server = model.server();
        let mut waits = Vec::new();
        for (node, visits) in model.nodes.iter().zip(model.visits()) {
            waits.extend(of_node(model, node, calls * visits));
        }
        if let Some(think) = workload.pattern.think() {
            let rounds =
                (calls / workload.pattern.at_once(workload.client_count()) as f64 - 1.0).max(0.0);
            let round =
                service_seconds(server) + (2.0 * server.latency.mean() + think.mean()) / 1e9;
            let is_exact = [&server.service, &server.latency, think]
                .iter()
                .all(|draw| draw.is_constant());
            waits.push(Self {
                seconds: rounds * round,
                cause: "the batch's workers".into(),
                is_exact,
            });
        }
        let last_trip = 2.0 * server.latency.least().as_secs() + server.service.least().as_secs();
        waits.iter_mut().for_each(|wait| wait.seconds += last_trip);
        waits.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        waits
    }
}

fn service_seconds(server: &Settings) -> f64 {
    (server.service.mean() + server.slowdown.as_f64()) / 1e9
}

/// The least wait before the last of `attempts` gets past each of a node's limits, and its workers.
fn of_node(model: &Model, node: &Node, attempts: f64) -> Vec<Floor> {
    let group = &model.groups[0];
    let server = &node.settings;
    let replicas = server.replicas.0 as f64;
    let service = service_seconds(server);
    let of = if node.name.is_empty() {
        String::new()
    } else {
        format!(" of `{}`", node.name)
    };
    // Attempts in service together all pass a limit that charges afterwards, so it bounds nothing.
    let limits = server
        .limit
        .iter()
        .filter(|(_, limit)| limit.charge == Charge::Before || !server.takes_time());
    // A service's clients are its callers, whose number does not matter to a shared limit alone.
    let limits = limits
        .filter(|(_, limit)| node.name.is_empty() || limit.scope == Scope::Shared)
        .map(|(name, limit)| {
            let counters = limit
                .scope
                .count(group.workload.client_count(), group.workload.keys.0);
            let total = limit.must_admit(
                (attempts / counters as f64).ceil(),
                group.mean_cost(limit.unit_index),
            ) / replicas;
            let varies = group
                .random_costs
                .iter()
                .any(|(unit, _)| *unit == limit.unit_index);
            let is_exact =
                !varies && (server.service.is_constant() || !limit.rule.counts_in_progress());
            Floor {
                seconds: limit.rule.least_seconds(total, service),
                cause: format!("limit `{name}`{of}"),
                is_exact,
            }
        });
    let workers = server.workers.map(|workers| Floor {
        seconds: (attempts / (workers.0 as f64 * replicas) - 1.0).max(0.0) * service,
        cause: format!("the workers{of}"),
        is_exact: server.service.is_constant(),
    });
    limits.chain(workers).collect()
}
