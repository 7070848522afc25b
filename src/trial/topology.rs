//! Where a model's calls can go: through layers, on to fallbacks, and down to dependencies.

use super::model::{Layer, Model};

/// Whether a count follows calls to the providers that they fall back to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fallbacks {
    Taken,
    Ignored,
}

impl Model {
    /// Whether the policy of any row falls back, so that figures are given for each provider.
    pub fn has_fallbacks(&self) -> bool {
        !self.fallback_nodes.is_empty()
    }

    /// The layer `first` and all that it wraps, up to the one that sends to its first provider.
    pub fn layers_from(&self, first: usize) -> &[Layer] {
        let wrapping = self.layers[first..]
            .iter()
            .take_while(|layer| layer.wraps_next)
            .count();
        &self.layers[first..=first + wrapping]
    }

    /// Those of them that someone wrote.
    pub fn stack(&self, first: usize) -> impl Iterator<Item = &Layer> {
        self.layers_from(first)
            .iter()
            .filter(|layer| !layer.is_implied)
    }

    /// The layer of the row's policy, and those that it wraps.
    pub fn workload_stack(&self) -> impl Iterator<Item = &Layer> {
        self.stack(self.groups[0].layer)
    }

    /// How many attempts each node must serve for one call to succeed without falling back.
    pub fn visits(&self) -> Vec<f64> {
        self.spread(vec![(0, 1.0)], Fallbacks::Ignored, &|_| 1.0)
    }

    /// The most attempts that one call of the workload can cause at each node, if a layer makes so many `attempts`.
    pub fn worst_case(&self, attempts: &dyn Fn(&Layer) -> f64) -> Vec<f64> {
        let first = self.requests(self.groups[0].layer, Fallbacks::Taken, attempts);
        self.spread(first, Fallbacks::Taken, attempts)
    }

    /// For each node, whether the calls of any row can get there.
    pub fn reachable_nodes(&self) -> Vec<bool> {
        let providers = [&0].into_iter().chain(&self.fallback_nodes);
        let first = providers.map(|node| (*node, 1.0)).collect();
        let counts = self.spread(first, Fallbacks::Ignored, &|_| 1.0);
        counts.into_iter().map(|count| count > 0.0).collect()
    }

    /// Whether an attempt at `node` can lead to another there.
    pub fn leads_back_to(&self, node: usize) -> bool {
        self.spread(vec![(node, 1.0)], Fallbacks::Taken, &|_| 1.0)[node] > 1.0
    }

    /// The requests that one call of the layer `first` sends, as a node and a count for each provider.
    fn requests(
        &self,
        first: usize,
        fallbacks: Fallbacks,
        attempts: &dyn Fn(&Layer) -> f64,
    ) -> Vec<(usize, f64)> {
        let mut requests = Vec::new();
        let mut unfollowed = vec![(first, 1.0)];
        while let Some((first, mut count)) = unfollowed.pop() {
            for layer in self.layers_from(first) {
                match &layer.route {
                    Some(route) if fallbacks == Fallbacks::Taken => {
                        unfollowed.push((route.layer.into(), count))
                    }
                    Some(_) => {}
                    None => count *= attempts(layer),
                }
            }
            requests.push((self.layers[first].node, count));
        }
        requests
    }

    /// The attempts at each node that come of these `first` ones, through every dependency.
    fn spread(
        &self,
        first: Vec<(usize, f64)>,
        fallbacks: Fallbacks,
        attempts: &dyn Fn(&Layer) -> f64,
    ) -> Vec<f64> {
        let mut total = vec![0.0; self.nodes.len()];
        let mut arriving = total.clone();
        for (node, count) in first {
            arriving[node] += count;
        }
        // With no cycle, no path is longer than the number of nodes. One more round would show a cycle.
        for _ in 0..=self.nodes.len() {
            let mut next = vec![0.0; total.len()];
            for (node, count) in arriving
                .into_iter()
                .enumerate()
                .filter(|(_, count)| *count > 0.0)
            {
                total[node] += count;
                for hop in &self.nodes[node].dependency_layers {
                    for (callee, each) in self.requests(*hop, fallbacks, attempts) {
                        next[callee] += count * each;
                    }
                }
            }
            arriving = next;
        }
        total
    }
}
