//! The soonest that any policy could get every call through.

use crate::server::limit::{Demand, Limit};
use crate::server::{Effect, Settings};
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
    /// Whether calls that come too soon are turned away, rather than kept waiting.
    pub needs_retries: bool,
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
            if visits > 0.0 {
                waits.extend(of_node(model, node, calls, visits));
            }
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
                needs_retries: false,
                is_exact,
            });
        }
        let last_trip = 2.0 * server.latency.least().as_secs() + server.service.least().as_secs();
        let can_hurry = model
            .nodes
            .iter()
            .any(|node| has_speeding_fault(&node.settings));
        for wait in &mut waits {
            wait.seconds += last_trip;
            wait.is_exact &= !can_hurry;
        }
        waits.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        waits
    }
}

fn service_seconds(server: &Settings) -> f64 {
    (server.service.mean() + server.slowdown.as_f64()) / 1e9
}

/// Whether a `slow` fault has a factor under 1.
fn has_speeding_fault(server: &Settings) -> bool {
    let mut effects = server.fault.values().map(|fault| &fault.effect);
    effects.any(|effect| matches!(effect, Effect::Slow(slow) if slow.factor.0 < 1.0))
}

/// The least wait before the last of `calls` gets past each of a node's limits, and its workers.
fn of_node(model: &Model, node: &Node, calls: f64, visits: f64) -> Vec<Floor> {
    let server = &node.settings;
    let of = if node.name.is_empty() {
        String::new()
    } else {
        format!(" of `{}`", node.name)
    };
    let mut floors = Vec::new();
    for (name, limit) in &server.limit {
        // A service's clients are its callers, whose number does not matter to a shared limit alone.
        if node.name.is_empty() || limit.scope == Scope::Shared {
            let mut random_costs = model.groups[0].random_costs.iter();
            let varies = random_costs.any(|(unit, _)| *unit == limit.unit_index);
            let seconds = limit
                .rule
                .least_seconds(&demand(model, node, limit, calls, visits));
            floors.push(Floor {
                seconds,
                needs_retries: seconds > 0.0,
                cause: format!("limit `{name}`{of}"),
                is_exact: !varies
                    && (server.service.is_constant() || !limit.rule.counts_in_progress()),
            });
        }
    }
    if let Some(workers) = server.workers {
        let per_replica = calls * visits / server.replicas.0 as f64;
        let seconds = (per_replica / workers.0 as f64 - 1.0).max(0.0) * service_seconds(server);
        let queued = per_replica - workers.0 as f64;
        let overflows = server.queue.size.is_some_and(|size| queued > size.0 as f64);
        let expires = server
            .queue
            .max_wait
            .is_some_and(|wait| seconds > wait.0.as_secs());
        floors.push(Floor {
            seconds,
            cause: format!("the workers{of}"),
            is_exact: server.service.is_constant(),
            needs_retries: overflows || expires,
        });
    }
    floors
}

/// What `calls`, which each visit `node` so often, ask of one counter of its `limit`.
fn demand(model: &Model, node: &Node, limit: &Limit, calls: f64, visits: f64) -> Demand {
    let workload = model.workload();
    let server = &node.settings;
    let counters = limit.scope.count(workload.client_count(), workload.keys.0);
    let together = if server.answers_on_arrival() {
        1.0
    } else {
        workload.pattern.at_once(workload.client_count()) as f64 * visits
    };
    let mut first_arrival = model.server().latency.least();
    if !node.name.is_empty() {
        first_arrival += model.server().service.least();
    }
    Demand {
        total: limit.must_admit(
            (calls * visits / counters as f64).ceil(),
            model.groups[0].mean_cost(limit.unit_index),
            server.replicas.0 as f64,
            together,
        ),
        stay: service_seconds(server),
        first_arrival,
    }
}
