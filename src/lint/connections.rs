//! Pools and connects that cannot work as they are set.

use super::diagnostic::{Code, Diagnostic};
use crate::connection::Dialer;
use crate::metrics::MetricUnit;
use crate::server::ConnectionSettings;
use crate::trial::{Group, Layer, Model, Node};
use crate::units::{Nanos, counted};

pub(super) fn of_node(model: &Model, node: &Node) -> Vec<Diagnostic> {
    let is_a_caller = |layer: &Layer| {
        layer.connects && !layer.starts_later && layer.node == usize::from(node.index)
    };
    let callers: Vec<usize> = (0..model.layers.len())
        .filter(|index| is_a_caller(&model.layers[*index]))
        .collect();
    let slow = callers
        .iter()
        .filter_map(|layer| connect_that_cannot_fit(model, node, *layer));
    too_many(model, node, &callers)
        .into_iter()
        .chain(slow)
        .collect()
}

pub(super) fn of_group(model: &Model, group: &Group) -> Vec<Diagnostic> {
    let server = model.server();
    let has_a_limit = server
        .connections
        .as_ref()
        .is_some_and(|own| own.max.is_some());
    if group.workload.connected_until().is_none() || server.changes_size() || has_a_limit {
        return Vec::new();
    }
    let why = "nothing disconnects these clients, so they make no call; give the server a `restart` fault";
    vec![Diagnostic::no_effect("", why)]
}

fn too_many(model: &Model, node: &Node, callers: &[usize]) -> Option<Diagnostic> {
    let allowed = node.rules.connections.as_ref()?.max?.0 * node.rules.fleet.replicas;
    let layers = callers.iter().map(|index| &model.layers[*index]);
    let mut parts = Vec::new();
    let mut wanted = 0;
    for layer in layers.clone() {
        let most_replicas = layer
            .calling_node
            .map(|caller| model.nodes[caller].rules.most_replicas());
        let clients = most_replicas.unwrap_or(layer.clients.len() as u64);
        match layer.pool.as_ref().map(|pool| pool.size) {
            Some(size) if size != u64::MAX => {
                parts.push(format!(
                    "{} of {size} for `{}`",
                    counted(clients, "pool"),
                    layer.caller
                ));
                wanted += clients * size;
            }
            None if model.connections_at_start(layer) > 0 => {
                parts.push(counted(clients, "connected client"));
                wanted += clients;
            }
            _ => {}
        }
    }
    let count = |count: u64| MetricUnit::Count.show(count as f64);
    let at_start: u64 = layers.map(|layer| model.connections_at_start(layer)).sum();
    let refused = match at_start.saturating_sub(allowed) {
        0 => "some will be refused when the pools fill".into(),
        refused => format!("{} are refused at the start", count(refused)),
    };
    let message = format!(
        "allows {} connections in all, but its callers can open {} ({}), so {refused}",
        count(allowed),
        count(wanted.max(at_start)),
        if parts.is_empty() {
            "the pools' `min`".into()
        } else {
            parts.join(", ")
        }
    );
    (wanted.max(at_start) > allowed)
        .then(|| Diagnostic::new(Code::PoolsExceedLimit, "connections.max", message))
}

/// Once all its connections are closed, such a client never gets another.
fn connect_that_cannot_fit(model: &Model, node: &Node, index: usize) -> Option<Diagnostic> {
    let layer = &model.layers[index];
    let settings = node
        .rules
        .connections
        .as_ref()
        .unwrap_or_else(|| ConnectionSettings::usual());
    let round_trip = 2.0 * node.rules.latency.least().as_f64();
    let connect = Nanos::from_f64(
        settings.handshake.least().as_f64() + settings.round_trips.0 as f64 * round_trip,
    );
    let show = |time: Nanos| MetricUnit::Seconds.show(time.as_secs());
    let caller = &layer.caller;
    let pool = layer.pool.as_ref();
    let message = match pool.map(|pool| (pool.connect_timeout, pool.dialer)) {
        Some((limit, _)) if connect >= limit => {
            format!(
                "a new connection takes at least {}, but the `pool.connect_timeout` of `{caller}` is {limit}, so none can be opened",
                show(connect)
            )
        }
        Some((_, Dialer::Background | Dialer::OneAtATime)) => return None,
        _ => {
            let wrappers = model.layers[..index]
                .iter()
                .rev()
                .take_while(|outer| outer.wraps_next);
            let timers = wrappers.chain([layer]).map(|own| &own.rules.timers);
            let limit = timers.map(|own| own.timeout.min(own.hard_deadline)).min()?;
            let request = Nanos::from_f64(round_trip + model.groups[0].mean_service(&node.rules));
            if request >= limit || connect + request < limit {
                return None;
            }
            format!(
                "a new connection takes at least {} and a request {}, but `{caller}` gives up after {limit} and closes the connection; \
                 allow more time{}",
                show(connect),
                show(request),
                if pool.is_some() {
                    ", or set `pool.connect = \"background\"`"
                } else {
                    ""
                }
            )
        }
    };
    Some(Diagnostic::new(
        Code::ConnectOutlastsTimeout,
        "connections",
        message,
    ))
}
