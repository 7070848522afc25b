//! The soonest that any policy could get every call through.

use crate::server::limit::{Demand, Limit};
use crate::server::{Effect, FanOut, ServerRules};
use crate::trial::{Group, Model, Node};
use crate::units::{Estimate, Scope};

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
    /// `None` for an open loop or connected clients, which have no end to hurry to, where calls can go round a limit by falling back,
    /// and where nothing holds them back.
    pub fn of(model: &Model) -> Option<Self> {
        let workload = model.workload();
        if workload.is_open_loop() || workload.connected_until().is_some() || model.has_fallbacks()
        {
            return None;
        }
        Self::bounds(model, model.workload().calls())
            .into_iter()
            .next()
    }

    /// Every bound on the time that `calls` of the workload's calls need, with no other traffic. The bottleneck comes first.
    pub fn bounds(model: &Model, calls: f64) -> Vec<Self> {
        let workload = model.workload();
        let server = model.server();
        // Each bound takes a server to stay as it is.
        let can_grow =
            |node: &Node| !node.rules.stages.is_empty() || node.rules.fleet.autoscale.is_some();
        if model.nodes.iter().any(can_grow) {
            return Vec::new();
        }
        let mut waits = Vec::new();
        for (node, visits) in model.nodes.iter().zip(model.visits()) {
            if visits > 0.0 {
                waits.extend(of_node(model, node, calls, visits));
            }
        }
        if let Some(think) = workload.pattern.think() {
            let rounds =
                (calls / workload.pattern.at_once(workload.client_count()) as f64 - 1.0).max(0.0);
            let waiting = Waiting::at(model, &model.nodes[0]);
            let round = service_seconds(model, server)
                + waiting.seconds
                + (2.0 * server.latency.mean() + think.mean()) / 1e9;
            let is_exact = has_constant_service(model, server)
                && waiting.is_exact
                && server.latency.is_constant()
                && think.is_constant();
            waits.push(Self {
                seconds: rounds * round + waiting.seconds,
                cause: "the batch's workers".into(),
                needs_retries: false,
                is_exact,
            });
        }
        let least_service =
            server.work.service.least() + server.work.time_for(&model.groups[0].least_cost());
        let last_trip = 2.0 * server.latency.least().as_secs() + least_service.as_secs();
        let can_hurry = model
            .nodes
            .iter()
            .any(|node| has_speeding_fault(&node.rules));
        for wait in &mut waits {
            wait.seconds += last_trip;
            wait.is_exact &= !can_hurry;
        }
        waits.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        waits
    }
}

/// How long a successful attempt waits for its server's dependencies, if nothing queues.
#[derive(Clone, Copy)]
struct Waiting {
    seconds: f64,
    is_exact: bool,
}

impl Waiting {
    const NONE: Self = Self {
        seconds: 0.0,
        is_exact: true,
    };

    fn at(model: &Model, node: &Node) -> Self {
        // A call that can fall back may find a quicker provider.
        if model.has_fallbacks() {
            return Self::NONE;
        }
        let mut by_node = vec![Self::NONE; model.nodes.len()];
        for caller in model.nodes_from(node.index.into()).into_iter().rev() {
            let caller = &model.nodes[caller];
            let is_parallel = caller.settings.fan_out == FanOut::Parallel;
            let mut total = Self::NONE;
            for hop in caller.hops.iter().filter(|hop| caller.always_needs(hop)) {
                let callee = model.layers[hop.layers[0]].node;
                let (rules, behind) = (&model.nodes[callee].rules, by_node[callee]);
                let seconds = 2.0 * rules.latency.mean() / 1e9
                    + service_seconds(model, rules)
                    + behind.seconds;
                total.seconds = if is_parallel {
                    total.seconds.max(seconds)
                } else {
                    total.seconds + seconds
                };
                total.is_exact &= behind.is_exact
                    && rules.latency.is_constant()
                    && has_constant_service(model, rules);
            }
            by_node[usize::from(caller.index)] = total;
        }
        by_node[usize::from(node.index)]
    }
}

fn service_seconds(model: &Model, server: &ServerRules) -> f64 {
    (model.groups[0].mean_service(server) + server.work.slowdown.as_f64()) / 1e9
}

fn has_constant_service(model: &Model, server: &ServerRules) -> bool {
    let mut by_unit = server.work.time_per_unit.iter();
    server.work.service.is_constant()
        && !by_unit.any(|(unit, _)| model.groups[0].cost_varies(*unit))
}

/// The mean of what a call holds of `limit` from its arrival on: a reservation, if that is less than its cost.
/// Also whether that is certain.
fn least_charge(group: &Group, limit: &Limit) -> (f64, bool) {
    let unit = limit.unit_index;
    let cost = group.mean_cost(unit);
    match limit.reservation {
        None => (cost, !group.has_random_cost(unit)),
        Some(Estimate::Fixed(amount)) => (cost.min(amount as f64), !group.cost_varies(unit)),
        Some(Estimate::AsMuchAs(other)) => (
            cost.min(group.mean_cost(other)),
            !group.cost_varies(unit) && !group.cost_varies(other),
        ),
    }
}

/// Whether a `slow` fault has a factor under 1.
fn has_speeding_fault(server: &ServerRules) -> bool {
    let mut effects = server.fault.values().map(|fault| &fault.effect);
    effects.any(|effect| matches!(effect, Effect::Slow(slow) if slow.factor.0 < 1.0))
}

/// The least wait before the last of `calls` gets past each of a node's limits, and its workers.
fn of_node(model: &Model, node: &Node, calls: f64, visits: f64) -> Vec<Floor> {
    let server = &node.rules;
    let of = if node.name.is_empty() {
        String::new()
    } else {
        format!(" of `{}`", node.name)
    };
    let mut floors = Vec::new();
    for (name, limit) in &server.limit {
        // A service's clients are its callers, whose number does not matter to a shared limit alone.
        if node.name.is_empty() || limit.scope == Scope::Shared {
            let (_, is_certain) = least_charge(&model.groups[0], limit);
            let seconds = limit
                .rule
                .least_seconds(&demand(model, node, limit, calls, visits));
            floors.push(Floor {
                seconds,
                needs_retries: seconds > 0.0,
                cause: format!("limit `{name}`{of}"),
                is_exact: is_certain
                    && (has_constant_service(model, server) || !limit.rule.counts_in_progress()),
            });
        }
    }
    if let Some(workers) = server.work.workers {
        let per_replica = calls * visits / server.fleet.replicas as f64;
        let waiting = Waiting::at(model, node);
        let mut callers = model
            .layers
            .iter()
            .filter(|layer| layer.node == usize::from(node.index));
        // Without a pool, every attempt needs a handshake.
        let handshake = server
            .connections
            .as_ref()
            .filter(|_| callers.all(|layer| layer.pool.is_none()))
            .map(|own| own.handshake)
            .unwrap_or_default();
        let held = handshake.mean() / 1e9
            + service_seconds(model, server)
            + if server.is_blocking() {
                waiting.seconds
            } else {
                0.0
            };
        let seconds = (per_replica / workers as f64 - 1.0).max(0.0) * held;
        let queued = per_replica - workers as f64;
        let overflows = server
            .work
            .queue
            .size
            .is_some_and(|size| queued > size.0 as f64);
        let expires = server
            .work
            .queue
            .max_wait
            .is_some_and(|wait| seconds > wait.0.as_secs());
        floors.push(Floor {
            seconds: seconds + waiting.seconds,
            cause: format!("the workers{of}"),
            is_exact: has_constant_service(model, server)
                && waiting.is_exact
                && handshake.is_constant(),
            needs_retries: overflows || expires,
        });
    }
    floors
}

/// What `calls`, which each visit `node` as many times as `visits` says, ask of one counter of its `limit`.
fn demand(model: &Model, node: &Node, limit: &Limit, calls: f64, visits: f64) -> Demand {
    let workload = model.workload();
    let server = &node.rules;
    let counters = limit.scope.count(workload.client_count(), workload.keys.0);
    let together = if server.answers_on_arrival() {
        1.0
    } else {
        workload.pattern.at_once(workload.client_count()) as f64 * visits
    };
    let mut first_arrival = model.server().latency.least();
    if !node.name.is_empty() {
        first_arrival += model.server().work.service.least();
    }
    let (charge, _) = least_charge(&model.groups[0], limit);
    Demand {
        total: limit.must_admit(
            (calls * visits / counters as f64).ceil(),
            charge,
            server.fleet.replicas as f64,
            together,
        ),
        stay: service_seconds(model, server),
        first_arrival,
    }
}
