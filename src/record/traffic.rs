//! How much each caller sends to each service, in one trial.

use crate::trial::{Model, Note};
use crate::units::Nanos;

/// What one group, server or service has sent to another. In an open loop, only what it sent within `duration`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Edge {
    /// `workload`, `background.NAME`, `server` or a service's name.
    pub from: String,
    /// `server`, or a service's name.
    pub to: String,
    /// The caller's calls that could go there, if only by falling back.
    pub calls: u64,
    /// Its attempts that went there.
    pub attempts: u64,
}

/// The edges on which a layer's calls and its attempts count.
#[derive(Default)]
struct EdgesOfLayer {
    for_calls: Vec<usize>,
    for_attempts: Option<usize>,
}

#[derive(Default)]
pub(super) struct Traffic {
    edges: Vec<Edge>,
    layers: Vec<EdgesOfLayer>,
    /// A backlog that drains after this is no part of the rate.
    duration: Option<Nanos>,
}

/// Who calls whom, with nothing counted.
pub(crate) fn edges_of(model: &Model) -> Vec<Edge> {
    Traffic::new(model).into_edges()
}

impl Traffic {
    pub fn new(model: &Model) -> Self {
        let mut traffic = Self {
            duration: model.workload().pattern.duration(),
            ..Self::default()
        };
        let mut outermost = 0;
        for (index, layer) in model.layers.iter().enumerate() {
            traffic.layers.push(EdgesOfLayer::default());
            if layer.is_outermost() {
                outermost = index;
            }
            if layer.wraps_next {
                continue;
            }
            let from = layer
                .calling_node
                .map_or(model.layers[outermost].caller.as_str(), |node| {
                    model.nodes[node].label()
                });
            let edge = traffic.edge(from, model.nodes[layer.node].label());
            traffic.layers[index].for_attempts = Some(edge);
            let for_calls = &mut traffic.layers[outermost].for_calls;
            // The policies of a mix share one edge.
            if !for_calls.contains(&edge) {
                for_calls.push(edge);
            }
        }
        traffic
    }

    pub fn note(&mut self, note: &Note) {
        let (Note::Attempt {
            call, sent: time, ..
        }
        | Note::Call {
            call,
            started: time,
            ..
        }) = note
        else {
            return;
        };
        if self.duration.is_some_and(|end| *time >= end) {
            return;
        }
        let Some(layer) = self.layers.get(usize::from(call.layer)) else {
            return;
        };
        if let Note::Call { .. } = note {
            for edge in &layer.for_calls {
                self.edges[*edge].calls += 1;
            }
        } else if let Some(edge) = layer.for_attempts {
            self.edges[edge].attempts += 1;
        }
    }

    /// The index of the edge on which this layer sends requests, if it sends any.
    pub fn edge_of_layer(&self, layer: u16) -> Option<usize> {
        self.layers.get(usize::from(layer))?.for_attempts
    }

    pub fn into_edges(self) -> Vec<Edge> {
        self.edges
    }

    fn edge(&mut self, from: &str, to: &str) -> usize {
        let known = self
            .edges
            .iter()
            .position(|edge| edge.from == from && edge.to == to);
        known.unwrap_or_else(|| {
            self.edges.push(Edge {
                from: from.into(),
                to: to.into(),
                calls: 0,
                attempts: 0,
            });
            self.edges.len() - 1
        })
    }
}
