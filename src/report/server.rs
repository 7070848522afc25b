//! A server's settings in one line.

use super::figures::with_separators;
use crate::server::limit::{Charge, Limit};
use crate::settings::write;
use crate::trial::Node;
use crate::units::Unit;
use crate::units::counted;

pub(crate) fn describe(node: &Node) -> String {
    let (server, written) = (&node.rules, &node.settings);
    let mut parts = Vec::new();
    for (name, limit) in server.first_limits() {
        let is_only = server.limit.len() == 1;
        let names_its_unit = limit.unit == *name && limit.unit != Unit::DEFAULT_NAME;
        parts.push(if !is_only || names_its_unit {
            format!("{name}: {}", describe_limit(name, limit))
        } else {
            describe_limit(name, limit)
        });
    }
    parts.extend(describe_fleet(node));
    if let Some(ban) = &server.ban {
        parts.push(format!(
            "a ban of {} after {} in {}{}",
            ban.duration.0,
            counted(ban.rejections.0, "rejection"),
            ban.window.0,
            ban.scope.suffix()
        ));
    }
    if let Some(workers) = server.work.workers {
        let queue = server
            .work
            .queue
            .size
            .map_or(String::new(), |size| format!(" and a queue of {}", size.0));
        parts.push(counted(workers, "worker") + &queue);
    }
    parts.extend(server.connections.iter().flat_map(|own| own.describe()));
    parts.extend(server.fleet.probe.iter().map(|probe| probe.describe()));
    if server.work.queue.goes_by_priority() {
        parts.push("queued by priority".into());
    }
    if server.work.queue.shed_retries_first {
        parts.push("retries shed first".into());
    }
    if let Some(codel) = &server.work.queue.codel {
        parts.push(format!("CoDel at {}", codel.target.0));
    }
    if !server.work.service.is_zero() {
        parts.push(format!("service {}", server.work.service));
    }
    for (unit, time) in &written.service_per {
        parts.push(format!("{time} for each of its {unit}"));
    }
    if !server.work.slowdown.is_zero() {
        parts.push(format!(
            "{} slower per attempt in service",
            server.work.slowdown
        ));
    }
    if server.answers.error_rate.0 > 0.0 {
        parts.push(format!("{} errors", server.answers.error_rate));
    }
    if server.work.conflict {
        parts.push("conflicting writes".into());
    }
    if !written.depends_on.is_empty() {
        let services: Vec<_> = written
            .depends_on
            .iter()
            .map(|dependency| dependency.describe())
            .collect();
        let verb = if server.passes_through() {
            "passes calls through to"
        } else {
            "calls"
        };
        let how = if server.is_blocking() {
            ""
        } else {
            " without holding a worker"
        };
        parts.push(format!("{verb} {}{how}", services.join(", ")));
    }
    if let Some(cache) = server.cache() {
        let ttl = cache
            .ttl
            .map_or(String::new(), |ttl| format!(", each for {}", ttl.0));
        let coalescing = if cache.coalesce {
            ", with coalescing"
        } else {
            ""
        };
        parts.push(with_separators(&format!(
            "a cache of {} of {} keys{ttl}{coalescing}",
            cache.capacity(),
            cache.keys.0
        )));
    }
    if server
        .limit
        .values()
        .any(|limit| limit.rule.rate().is_some())
    {
        parts.push(server.answers.retry_after.describe());
    }
    if !server.latency.is_zero() {
        parts.push(format!("latency {}", server.latency));
    }
    parts.extend(server.fault.values().map(|fault| fault.describe()));
    parts.extend(written.change.values().map(|change| change.describe()));
    if parts.is_empty() {
        "no limit; answers at once".into()
    } else {
        parts.join("; ")
    }
}

fn describe_fleet(node: &Node) -> Vec<String> {
    let (server, written) = (&node.rules, &node.settings);
    let mut parts = Vec::new();
    if server.most_replicas() == 1 {
        return parts;
    }
    let mut replicas = counted(server.fleet.replicas, "replica");
    if written.zones.0 > 1 {
        replicas += &format!(" in {} zones", written.zones.0);
    }
    if !server.limit.is_empty() {
        replicas += ", each with its own counters";
    }
    parts.push(replicas);
    if server.fleet.balance != Default::default() {
        parts.push(format!(
            "balanced by {}",
            write(&server.fleet.balance).as_str().unwrap_or_default()
        ));
    }
    if let Some(outlier) = &server.fleet.outlier {
        parts.push(format!(
            "up to {} ejected for {} after {}",
            outlier.max,
            outlier.eject_for.0,
            counted(outlier.failures.0, "failure")
        ));
    }
    if let Some(autoscale) = &server.fleet.autoscale {
        parts.push(format!(
            "scaled up to {} for {} utilisation, with a lag of {}",
            autoscale.max.0, autoscale.target, autoscale.delay
        ));
    }
    parts
}

pub(crate) fn describe_limit(name: &str, limit: &Limit) -> String {
    let mut text = with_separators(&limit.rule.describe()) + limit.scope.suffix();
    if limit.unit != Unit::DEFAULT_NAME && limit.unit != name {
        text += &format!(", counting {}", limit.unit);
    }
    if limit.charge == Charge::After {
        text += ", charged afterwards";
    }
    if let Some(reserve) = &limit.reserve {
        text += &format!(", reserving {reserve}");
    }
    if limit.count_rejected {
        text += ", counting rejections";
    }
    text
}
