//! Server settings that are valid, but do nothing or mislead clients.

use super::balancer::Balance;
use super::fault::Effect;
use super::queue::QueueSettings;
use super::reply::Reply;
use super::settings::{FanOut, Settings};
use crate::protocol::Status;
use crate::settings::Problem;
use crate::units::counted;

impl Settings {
    pub fn warnings(&self) -> Vec<Problem> {
        let mut warnings = self.settings_without_effect();
        for (name, limit) in &self.limit {
            if limit.is_misnamed(name) {
                let message = "counts requests, despite its name; to count another unit, give the workload a `cost` in it and name it in `unit`";
                warnings.push(Problem::at(name, message).under("limit"));
            }
        }
        if let Some(message) = self
            .retry_after
            .points_early(&self.limit, self.advertise.as_ref())
        {
            warnings.push(Problem::at("retry_after", message));
        }
        warnings
    }

    /// Placeholders of `reply` that can never have a value. They matter only to `serve`.
    #[cfg_attr(not(feature = "serve"), expect(dead_code))]
    pub fn reply_warnings(&self) -> Vec<Problem> {
        let of_limits = self.limit.values().filter_map(|limit| limit.reply.as_ref());
        let replies = self.reply.values().chain(of_limits);
        let mut messages = Vec::new();
        for placeholder in replies.flat_map(Reply::placeholders) {
            let name = &placeholder.name;
            if ["remaining", "used", "reset"].contains(&name.as_str()) && self.advertise.is_none() {
                messages.push(format!("`{{{name}}}` has no value without `advertise`"));
            }
            let missing = placeholder
                .limits
                .iter()
                .filter(|limit| !self.limit.contains_key(*limit));
            messages.extend(
                missing.map(|limit| {
                    format!("there is no limit `{limit}`, so what names it is left out")
                }),
            );
        }
        messages.sort();
        messages.dedup();
        messages
            .into_iter()
            .map(|message| Problem::at("reply", message))
            .collect()
    }

    fn settings_without_effect(&self) -> Vec<Problem> {
        let has_slow_fault = self
            .fault
            .values()
            .any(|fault| matches!(fault.effect, Effect::Slow(_)));
        let counts_in_progress = self
            .limit
            .values()
            .any(|limit| limit.rule.counts_in_progress());
        let no_service = !self.takes_time();
        let mut warnings = Vec::new();
        let mut warn = |key: &str, why: &str| warnings.push(Problem::no_effect(key, why));
        if self.workers.is_none() && self.queue != QueueSettings::default() {
            warn("queue", "`workers` is unlimited, so nothing queues");
        }
        if self.workers.is_some() && no_service && self.rejection_cost.is_zero() {
            warn("workers", "`service` is 0");
        }
        if self.retry_after.misses_its_answers(&self.limit) && self.ban.is_none() {
            warn(
                "retry_after",
                "only a limit's rejection has an exact wait; give `wait` a duration",
            );
        }
        if self.cancel && no_service {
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
        if self.conflict && self.latency.is_zero() && no_service {
            warn("conflict", "`latency` is 0, so writes never overlap");
        }
        if self.limit.is_empty() && self.ban.is_some() {
            warn("ban", "there is no `limit` to reject anything");
        }
        if self.limit.is_empty() && self.advertise.is_some() {
            warn("advertise", "there is no `limit`");
        }
        let replicas = self.most_replicas();
        if replicas == 1 && self.balance != Balance::default() {
            warn("balance", "`replicas` is 1");
        }
        if self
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
        if self.queue.shed_retries_first && self.queue.size.is_none() {
            warn(
                "queue.shed_retries_first",
                "the queue has no `size`, so it is never full",
            );
        }
        if self.depends_on.is_empty() && self.policy.is_some() {
            warn("policy", "there is no `depends_on`");
        }
        if self.depends_on.len() < 2 && self.fan_out != FanOut::default() {
            warn("fan_out", "`depends_on` names fewer than two services");
        }
        if self.error_rate.0 == 0.0 && self.error_status != Status::UNAVAILABLE {
            warn("error_status", "`error_rate` is 0");
        }
        warnings
    }
}
