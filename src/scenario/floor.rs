//! The soonest that any policy could get every call through.

use crate::trial::Model;

pub(crate) struct Floor {
    /// Infinite if the calls cannot all succeed.
    pub seconds: f64,
    /// What sets it.
    pub cause: String,
}

impl Floor {
    /// `None` for an open loop, which has no end to hurry to, and where nothing holds calls back.
    pub fn of(model: &Model) -> Option<Self> {
        model
            .workload()
            .pattern
            .duration()
            .is_none()
            .then(|| Self::bounds(model, model.workload().calls()).into_iter().next())?
    }

    /// Every bound on so many `calls` of the workload alone, the one that binds first.
    /// Random costs and times count at their mean.
    pub fn bounds(model: &Model, calls: f64) -> Vec<Self> {
        let (group, server) = (&model.groups[0], model.server());
        let (workload, replicas) = (&group.workload, server.replicas.0 as f64);
        let clients = workload.client_count();
        let service = (server.service.mean() + server.slowdown.as_f64()) / 1e9;
        let hop = server.latency.least().as_secs();
        let last_trip = 2.0 * hop + server.service.least().as_secs();
        let limits = server.limit.iter().map(|(name, limit)| {
            let cost = group.mean_cost(limit.unit_index);
            let busiest = (calls / limit.scope.count(clients, workload.keys.0) as f64).ceil();
            let total = limit.must_admit(busiest, cost) / replicas;
            (limit.rule.least_seconds(total, service), format!("limit `{name}`"))
        });
        let workers = server.workers.map(|workers| {
            (
                (calls / (workers.0 as f64 * replicas) - 1.0).max(0.0) * service,
                "the server's workers".to_owned(),
            )
        });
        let batch = workload.pattern.think().map(|think| {
            let rounds = (calls / workload.pattern.at_once(clients) as f64 - 1.0).max(0.0);
            (
                rounds * (service + (2.0 * server.latency.mean() + think.mean()) / 1e9),
                "the batch's workers".to_owned(),
            )
        });
        let mut bounds: Vec<_> = limits
            .chain(workers)
            .chain(batch)
            .map(|(wait, cause)| Self { seconds: wait + last_trip, cause })
            .collect();
        bounds.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        bounds
    }
}
