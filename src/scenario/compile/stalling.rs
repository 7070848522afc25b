//! Policies that would retry for ever at one instant.

use crate::policy::Attempts;
use crate::server::{Effect, ServerRules};
use crate::trial::Layer;

/// The layer, if any, that would retry for ever at one instant. Subtler cases are caught as they run.
pub(super) fn stalling_layer(stack: &[Layer], server: &ServerRules) -> Option<usize> {
    let never_waits = |layer: &Layer| {
        let policy = &layer.policy;
        layer.rules.stateful.controls.is_empty()
            && !policy.custom
            && policy.hint.is_none()
            && policy.overhead.is_none()
            && policy
                .backoff
                .as_ref()
                .is_none_or(|backoff| backoff.never_waits())
    };
    let limits = server.first_limits().map(|(_, limit)| limit.status());
    let faults = server
        .fault
        .values()
        .filter_map(|fault| match &fault.effect {
            Effect::Errors(errors) if fault.share.0 == 1.0 && fault.is_on_every_replica() => {
                Some(errors.status)
            }
            _ => None,
        });
    let lasting: Vec<_> = limits.chain(faults).collect();
    let answers_at_once = server.latency.is_zero() && server.work.rejection_cost.is_zero();
    (0..stack.len()).filter(|_| answers_at_once).find(|index| {
        let policy = &stack[*index].policy;
        stack[*index..].iter().all(never_waits)
            && policy.budget.is_none()
            && !policy.stop_on_permanent
            && !policy.may_lose_interest()
            && lasting.iter().any(|status| {
                policy.attempts.get(*status) == Attempts::UNLIMITED
                    && policy.retry_on.contains(*status)
                    && !policy.never_retry.contains(*status)
            })
    })
}
