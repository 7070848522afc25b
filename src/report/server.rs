//! A server's settings in one line.

use crate::server::Settings;

pub(super) fn describe(server: &Settings) -> String {
    let mut parts = Vec::new();
    for (name, limit) in &server.limit {
        let is_only = server.limit.len() == 1;
        parts.push(if is_only {
            limit.describe()
        } else {
            format!("{name}: {}", limit.describe())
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
            "{} rejections in {} ban for {}",
            ban.rejections.0, ban.window.0, ban.duration.0
        ));
    }
    if let Some(workers) = server.workers {
        let queue = server
            .queue
            .size
            .map_or(String::new(), |size| format!(" and a queue of {}", size.0));
        parts.push(format!("{} workers{queue}", workers.0));
    }
    if !server.service.is_zero() {
        parts.push(format!("service {}", server.service));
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
