//! The timeouts along a chain of services.

use super::waits::most_attempts;
use crate::trial::Model;

/// One caller's policy, with those that it wraps. Times are in seconds, and may be infinite.
#[derive(Clone, Debug)]
pub(crate) struct ChainLink {
    /// Such as `workload` or `server → db`.
    pub caller: String,
    calling_node: Option<usize>,
    node: usize,
    pub attempts: f64,
    /// For how long it waits for one request.
    pub longest_attempt: f64,
    /// For how long its requests can be open in all, if each times out. Waits between them are left out.
    pub longest_call: f64,
}

/// The workload's link, and those of each server that it reaches.
pub(crate) fn links(model: &Model) -> Vec<ChainLink> {
    let is_reached = model.reachable_nodes();
    let is_in_chain = |first: &usize| {
        let layer = &model.layers[*first];
        layer.is_outermost()
            && layer
                .calling_node
                .map_or(*first == model.groups[0].layer, |node| is_reached[node])
    };
    (0..model.layers.len())
        .filter(is_in_chain)
        .map(|first| link(model, first))
        .collect()
}

/// Each outer and inner link such that the inner one's timeouts let it go on after the outer one has timed out.
pub(crate) fn outlasting(model: &Model) -> Vec<(ChainLink, ChainLink)> {
    let links = links(model);
    let mut pairs = Vec::new();
    for outer in &links {
        let server = &model.nodes[outer.node].rules;
        if server.work.cancel || server.work.respect_deadline {
            continue;
        }
        let outlasts = |inner: &&ChainLink| {
            inner.calling_node == Some(outer.node)
                && inner.longest_attempt.is_finite()
                && inner.longest_call > outer.longest_attempt
        };
        pairs.extend(
            links
                .iter()
                .filter(outlasts)
                .map(|inner| (outer.clone(), inner.clone())),
        );
    }
    pairs
}

fn link(model: &Model, first: usize) -> ChainLink {
    let outermost = &model.layers[first];
    let mut link = ChainLink {
        caller: outermost.caller.clone(),
        calling_node: outermost.calling_node,
        node: outermost.node,
        attempts: 1.0,
        longest_attempt: f64::INFINITY,
        longest_call: f64::INFINITY,
    };
    let policies: Vec<_> = model.stack(first).map(|layer| &layer.policy).collect();
    for policy in policies.into_iter().rev() {
        let timeout = policy
            .timeout
            .map_or(f64::INFINITY, |timeout| timeout.0.as_secs());
        let deadline = policy
            .hard_deadline()
            .map_or(f64::INFINITY, |deadline| deadline.as_secs());
        link.attempts *= most_attempts(policy);
        link.longest_attempt = link.longest_attempt.min(timeout).min(deadline);
        link.longest_call = deadline.min(link.longest_call.min(timeout) * most_attempts(policy));
    }
    link
}
