//! Where a model's calls can go: through layers, on to fallbacks, and down to dependencies.

use super::model::{Hop, Layer, Model};
use crate::units::Scope;

/// Whether a count follows calls to the providers that they fall back to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fallbacks {
    Taken,
    Ignored,
}

/// Which of a server's dependencies a count follows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hops {
    /// All that an attempt of this class number can call.
    Possible(usize),
    /// Those without which no attempt succeeds.
    Certain,
    All,
}

impl Model {
    /// How many of the processes that use `layer` have one counter of this `scope` among them.
    pub fn sharers(&self, layer: &Layer, scope: Scope) -> u64 {
        let of_clients = (self.workload().client_count(), self.workload().keys.0);
        let (processes, keys) = layer.calling_node.map_or(of_clients, |node| {
            (self.nodes[node].rules.fleet.replicas, 1)
        });
        (processes / scope.count(processes, keys)).max(1)
    }
    /// Whether the policy of any row falls back, so that figures are given for each provider.
    pub fn has_fallbacks(&self) -> bool {
        !self.fallback_nodes.is_empty()
    }

    /// How many connections each client of `layer` has as a trial begins.
    pub fn connections_per_client(&self, layer: &Layer) -> u64 {
        // A provider that is only a fallback has none of a connected group's.
        let is_kept = self.connected_group(layer).is_some() && layer.node == 0;
        match &layer.pool {
            _ if !layer.connects || layer.starts_later => 0,
            Some(pool) => pool.min,
            None => is_kept.into(),
        }
    }

    pub fn connections_at_start(&self, layer: &Layer) -> u64 {
        self.connections_per_client(layer) * layer.clients.len() as u64
    }

    /// Whether any server can succeed without one of its dependencies.
    pub fn has_optional_dependencies(&self) -> bool {
        self.nodes
            .iter()
            .flat_map(|node| &node.hops)
            .any(|hop| hop.is_optional)
    }

    /// The layer `first` and all that it wraps, up to the one that sends to its first provider. A mix is alone.
    pub fn layers_from(&self, first: usize) -> &[Layer] {
        let wrapping = self.layers[first..]
            .iter()
            .take_while(|layer| layer.wraps_next && layer.members.is_empty())
            .count();
        &self.layers[first..=first + wrapping]
    }

    /// The first layer of each policy of the mix at `first`; just `first` if that is no mix.
    pub fn members_of(&self, first: usize) -> Vec<usize> {
        match &self.layers[first].members[..] {
            [] => vec![first],
            members => members.iter().map(|member| member.layer.into()).collect(),
        }
    }

    /// Those of [`Self::layers_from`] that someone wrote.
    pub fn stack(&self, first: usize) -> impl Iterator<Item = &Layer> {
        self.layers_from(first)
            .iter()
            .filter(|layer| !layer.is_implied)
    }

    /// The place of one of its own layers.
    pub fn index_of(&self, layer: &Layer) -> usize {
        let place = self.layers.iter().position(|own| std::ptr::eq(own, layer));
        place.expect("the layer is of this model")
    }

    /// The layer at the provider that the policy of `layer` falls back to first.
    pub fn fallback_of(&self, layer: &Layer) -> Option<&Layer> {
        let router = &self.layers[self.index_of(layer).checked_sub(1)?];
        self.stack(router.route.as_ref()?.layer.into()).next()
    }

    /// The layer of the row's policy, and those that it wraps.
    pub fn workload_stack(&self) -> impl Iterator<Item = &Layer> {
        self.stack(self.groups[0].layer)
    }

    /// How many attempts each node must serve, at least, for one call to succeed without falling back.
    pub fn visits(&self) -> Vec<f64> {
        self.spread(vec![(0, 1.0)], Hops::Certain, Fallbacks::Ignored, &|_| 1.0)
    }

    /// The most attempts that one call of the workload can cause at each node, given the `attempts` that each layer makes.
    pub fn worst_case(&self, attempts: &dyn Fn(&Layer) -> f64) -> Vec<f64> {
        let mut worst = vec![0.0; self.nodes.len()];
        let kinds = |first| self.groups[0].kinds_in_use().map(move |kind| (first, kind));
        for (first, kind) in self
            .members_of(self.groups[0].layer)
            .into_iter()
            .flat_map(kinds)
        {
            let counts = self.spread(
                self.requests(first, Fallbacks::Taken, attempts),
                Hops::Possible(kind.class.number.into()),
                Fallbacks::Taken,
                attempts,
            );
            for (worst, count) in worst.iter_mut().zip(counts) {
                *worst = count.max(*worst);
            }
        }
        worst
    }

    /// The nodes whose answers a caller of `node` can get: that one, and those behind a gateway that passes them on.
    pub fn answering_nodes(&self, node: usize) -> Vec<usize> {
        let mut found = vec![node];
        let mut followed = 0;
        while let Some(gateway) = found.get(followed).map(|node| &self.nodes[*node]) {
            let hops = gateway
                .hops
                .iter()
                .filter(|_| gateway.rules.passes_through());
            for layer in hops.flat_map(|hop| &hop.layers) {
                for (callee, _) in self.requests(*layer, Fallbacks::Taken, &|_| 1.0) {
                    if !found.contains(&callee) {
                        found.push(callee);
                    }
                }
            }
            followed += 1;
        }
        found
    }

    /// `node` and every node behind it, each after all of those that call it.
    pub fn nodes_from(&self, node: usize) -> Vec<usize> {
        let mut order = Vec::new();
        let mut level = vec![node];
        while !level.is_empty() {
            order.retain(|earlier| !level.contains(earlier));
            order.extend(&level);
            let hops = level.iter().flat_map(|caller| &self.nodes[*caller].hops);
            level = hops.map(|hop| self.layers[hop.layers[0]].node).collect();
            level.sort_unstable();
            level.dedup();
        }
        order
    }

    /// For each node, whether the calls of any row can get there.
    pub fn reachable_nodes(&self) -> Vec<bool> {
        let providers = [&0].into_iter().chain(&self.fallback_nodes);
        let first = providers.map(|node| (*node, 1.0)).collect();
        let counts = self.spread(first, Hops::All, Fallbacks::Ignored, &|_| 1.0);
        counts.into_iter().map(|count| count > 0.0).collect()
    }

    /// Whether an attempt at `node` can lead to another there.
    pub fn leads_back_to(&self, node: usize) -> bool {
        self.spread(vec![(node, 1.0)], Hops::All, Fallbacks::Taken, &|_| 1.0)[node] > 1.0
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

    fn followed_hops(&self, node: usize, hops: Hops) -> impl Iterator<Item = &Hop> {
        let node = &self.nodes[node];
        node.hops.iter().filter(move |hop| match hops {
            Hops::Possible(class) => hop.is_for_class[class] && hop.share > 0.0,
            Hops::Certain => node.always_needs(hop),
            Hops::All => true,
        })
    }

    /// The attempts at each node that come of these `first` ones, through every dependency.
    fn spread(
        &self,
        first: Vec<(usize, f64)>,
        hops: Hops,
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
                for hop in self.followed_hops(node, hops) {
                    // Only one of its layers is in use at a time.
                    let mut most = vec![0.0; total.len()];
                    for layer in &hop.layers {
                        for (callee, each) in self.requests(*layer, fallbacks, attempts) {
                            most[callee] = each.max(most[callee]);
                        }
                    }
                    for (callee, each) in
                        most.into_iter().enumerate().filter(|(_, each)| *each > 0.0)
                    {
                        next[callee] += count * each;
                    }
                }
            }
            arriving = next;
        }
        total
    }
}
