//! Server settings that are valid, but do nothing or mislead clients.

use super::diagnostic::{Code, Diagnostic};
use crate::protocol::Status;
use crate::server::{Balance, Effect, FanOut, QueueSettings, ServerRules, ServerSettings};
use crate::trial::Node;
use crate::units::counted;

pub(super) fn of_server(node: &Node) -> Vec<Diagnostic> {
    let server = &node.rules;
    let mut warnings = settings_without_effect(server, &node.settings);
    for (name, limit) in &server.limit {
        if limit.is_misnamed(name) {
            let message = "counts requests, despite its name; to count another unit, give the workload a `cost` in it and name it in `unit`";
            warnings.push(Diagnostic::new(Code::MisnamedLimit, name, message).under("limit"));
        }
    }
    if let Some(message) = server
        .answers
        .retry_after
        .points_early(&server.limit, server.answers.advertise.as_ref())
    {
        warnings.push(Diagnostic::new(
            Code::EarlyRetryAfter,
            "retry_after",
            message,
        ));
    }
    warnings
}

/// Placeholders of `reply` that can never have a value. They matter only to `serve`.
#[cfg(feature = "serve")]
pub(crate) fn of_replies(server: &ServerSettings) -> Vec<Diagnostic> {
    let of_limits = server
        .limit
        .values()
        .filter_map(|limit| limit.reply.as_ref());
    let replies = server.reply.values().chain(of_limits);
    let mut messages = Vec::new();
    for placeholder in replies.flat_map(|reply| reply.placeholders()) {
        let name = &placeholder.name;
        if ["remaining", "used", "reset"].contains(&name.as_str()) && server.advertise.is_none() {
            messages.push(format!("`{{{name}}}` has no value without `advertise`"));
        }
        let missing = placeholder
            .limits
            .iter()
            .filter(|limit| !server.limit.contains_key(*limit));
        messages.extend(
            missing
                .map(|limit| format!("there is no limit `{limit}`, so what names it is left out")),
        );
    }
    messages.sort();
    messages.dedup();
    messages
        .into_iter()
        .map(|message| Diagnostic::new(Code::EmptyPlaceholder, "server.reply", message))
        .collect()
}

fn settings_without_effect(server: &ServerRules, written: &ServerSettings) -> Vec<Diagnostic> {
    let has_slow_fault = server
        .fault
        .values()
        .any(|fault| matches!(fault.effect, Effect::Slow(_)));
    let counts_in_progress = server
        .limit
        .values()
        .any(|limit| limit.rule.counts_in_progress());
    let no_service = !server.takes_time();
    let mut warnings = Vec::new();
    let mut warn = |key: &str, why: &str| warnings.push(Diagnostic::no_effect(key, why));
    if server.work.workers.is_none() && server.work.queue != QueueSettings::default() {
        warn("queue", "`workers` is unlimited, so nothing queues");
    }
    if server.work.workers.is_some() && no_service && server.work.rejection_cost.is_zero() {
        warn("workers", "`service` is 0");
    }
    if server.answers.retry_after.misses_its_answers(&server.limit) && server.ban.is_none() {
        warn(
            "retry_after",
            "only a limit's rejection has an exact wait; give `wait` a duration",
        );
    }
    if server.work.cancel && no_service {
        warn("cancel", "`service` is 0");
    }
    if has_slow_fault && no_service {
        warn("fault", "it slows `service`, which is 0");
    }
    if counts_in_progress && no_service {
        warn(
            "limit",
            "it counts attempts in progress, and `service` is 0",
        );
    }
    if server.work.conflict && server.latency.is_zero() && no_service {
        warn("conflict", "`latency` is 0, so writes never overlap");
    }
    if server.limit.is_empty() && server.ban.is_some() {
        warn("ban", "there is no `limit` to reject anything");
    }
    if server.limit.is_empty() && server.answers.advertise.is_some() {
        warn("advertise", "there is no `limit`");
    }
    let replicas = server.most_replicas();
    if replicas == 1 && server.fleet.balance != Balance::default() {
        warn("balance", "`replicas` is 1");
    }
    if server
        .fleet
        .outlier
        .as_ref()
        .is_some_and(|outlier| replicas == 1 || outlier.most_ejected(replicas as usize) == 0)
    {
        warn(
            "outlier",
            &format!(
                "its `max` lets none of {} be ejected",
                counted(replicas, "replica")
            ),
        );
    }
    if server.work.queue.shed_retries_first && server.work.queue.size.is_none() {
        warn(
            "queue.shed_retries_first",
            "the queue has no `size`, so it is never full",
        );
    }
    if written.depends_on.is_empty() && written.policy.is_some() {
        warn("policy", "there is no `depends_on`");
    }
    if written.depends_on.is_empty() && !written.blocking {
        warn("blocking", "there is no `depends_on`");
    }
    if written.depends_on.len() < 2 && written.fan_out != FanOut::default() {
        warn("fan_out", "`depends_on` names fewer than two services");
    }
    if server.answers.error_rate.0 == 0.0 && server.answers.error_status != Status::UNAVAILABLE {
        warn("error_status", "`error_rate` is 0");
    }
    warnings
}
