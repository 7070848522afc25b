//! A server's settings in one line.

use super::figures::with_separators;
use crate::server::Settings;
use crate::server::limit::{Charge, Limit};
use crate::units::Unit;
use crate::units::counted;

pub(super) fn describe(server: &Settings) -> String {
    let mut parts = Vec::new();
    for (name, limit) in &server.limit {
        let is_only = server.limit.len() == 1;
        let names_its_unit = limit.unit == *name && limit.unit != Unit::DEFAULT_NAME;
        parts.push(if !is_only || names_its_unit {
            format!("{name}: {}", describe_limit(name, limit))
        } else {
            describe_limit(name, limit)
        });
    }
    if server.replicas.0 > 1 {
        parts.push(format!(
            "{} replicas, each with its own counters",
            server.replicas.0
        ));
    }
    if let Some(ban) = &server.ban {
        parts.push(format!(
            "a ban of {} after {} in {}",
            ban.duration.0,
            counted(ban.rejections.0, "rejection"),
            ban.window.0
        ));
    }
    if let Some(workers) = server.workers {
        let queue = server
            .queue
            .size
            .map_or(String::new(), |size| format!(" and a queue of {}", size.0));
        parts.push(counted(workers.0, "worker") + &queue);
    }
    if !server.service.is_zero() {
        parts.push(format!("service {}", server.service));
    }
    for (unit, time) in &server.service_per {
        parts.push(format!("{time} for each of its {unit}"));
    }
    if !server.slowdown.is_zero() {
        parts.push(format!("{} slower per attempt in service", server.slowdown));
    }
    if server.error_rate.0 > 0.0 {
        parts.push(format!("{} errors", server.error_rate));
    }
    if server.conflict {
        parts.push("conflicting writes".into());
    }
    if !server.depends_on.is_empty() {
        parts.push(format!("calls {}", server.depends_on.join(", ")));
    }
    if server
        .limit
        .values()
        .any(|limit| limit.rule.rate().is_some())
    {
        parts.push(server.retry_after.describe());
    }
    if !server.latency.is_zero() {
        parts.push(format!("latency {}", server.latency));
    }
    parts.extend(server.fault.values().map(|fault| fault.describe()));
    if parts.is_empty() {
        "no limit; answers at once".into()
    } else {
        parts.join("; ")
    }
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
