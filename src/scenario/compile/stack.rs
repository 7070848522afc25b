//! One caller's policy, those that it wraps and those that it falls back to, as layers.
//!
//! A layer that wraps another comes just before it. A fallback is a layer that wraps the policy at the first
//! provider, and whose route names the layer that begins the policy at the next.

use std::ops::Range;

use serde_json::Value;

use super::builder::{Caller, ModelBuilder};
use super::pool_rules;
use super::stalling::stalling_layer;
use crate::metrics::Section;
use crate::policy::{Attempts, ClientRules, Factory, Fallback, Link, Policy};
use crate::scenario::read::presets::Preset;
use crate::settings::{Checked, Problem, Under, ensure, read, unknown};
use crate::trial::{Layer, Member, Route};

const MOST_WRAPS: usize = 8;
const MOST_LAYERS: usize = 30_000;

/// A policy, with its code if it was written in Rust.
struct PolicyAndCode {
    policy: Policy,
    factory: Option<Factory>,
}

/// Where the next layer stands.
#[derive(Clone)]
struct Place {
    /// The caller's name, and those of the providers that it has fallen back to.
    caller: String,
    /// The node that it calls, and those that it has fallen back from.
    node: usize,
    earlier_nodes: Vec<usize>,
    depth: u8,
    /// The table to blame for a problem.
    path: Vec<String>,
    /// The policies around it; `None` for one that has no name.
    names: Vec<Option<String>>,
    clients: Range<u32>,
    /// As [`Layer::member`].
    member: Option<usize>,
}

impl Place {
    fn inner(&self) -> Self {
        Self {
            depth: self.depth + 1,
            ..self.clone()
        }
    }

    fn under(&self, keys: &[&str]) -> Self {
        let mut place = self.clone();
        place.path.extend(keys.iter().map(|key| (*key).to_owned()));
        place
    }

    fn blame(&self, problem: impl Into<Problem>) -> Problem {
        self.path
            .iter()
            .rev()
            .fold(problem.into(), |inner, key| inner.under(key))
    }

    /// The same place, once it is known to hold the policy of this `reference`.
    fn holding(&self, reference: &Value) -> Checked<Self> {
        let name = reference.as_str().map(String::from);
        if name.is_some() && self.names.contains(&name) {
            let trail: Vec<_> = self
                .names
                .iter()
                .chain([&name])
                .flatten()
                .cloned()
                .collect();
            return Err(self.blame(format!("goes in a cycle: {}", trail.join(" → "))));
        }
        if self.names.len() > MOST_WRAPS {
            return Err(self.blame(format!("is past the limit of {MOST_WRAPS} nested policies")));
        }
        let mut place = self.clone();
        if let Some(name) = &name {
            place.path = vec!["policy".into(), name.clone()];
        }
        place.names.push(name);
        Ok(place)
    }
}

struct StackBuilder<'b, 'a> {
    builder: &'b mut ModelBuilder<'a>,
    caller: &'b Caller,
    /// The place of each layer that it has added.
    places: Vec<Place>,
}

impl ModelBuilder<'_> {
    /// Adds the layers for the policy of the table at `owner`. Returns the first.
    pub(super) fn add_stack(
        &mut self,
        reference: &Value,
        owner: &[&str],
        caller: &Caller,
    ) -> Checked<usize> {
        let outermost = self.model.layers.len();
        let top = Place {
            caller: caller.name.clone(),
            node: caller.node,
            earlier_nodes: Vec::new(),
            depth: 0,
            path: Vec::new(),
            names: Vec::new(),
            clients: 0..caller.clients as u32,
            member: None,
        };
        let mut stack = StackBuilder {
            builder: self,
            caller,
            places: Vec::new(),
        };
        let place = top.under(owner).under(&["policy"]);
        if stack.builder.is_driven(reference) {
            stack.add_driven(&place)?;
            return Ok(outermost);
        }
        stack.add_policy(reference, &place)?;
        stack.finish(outermost)?;
        Ok(outermost)
    }

    /// The policy that a name or a table gives, and its code if it was written in Rust.
    fn look_up(&self, reference: &Value) -> Checked<PolicyAndCode> {
        let mut policy: Policy = match reference {
            Value::String(name) => self
                .document
                .policy
                .get(name)
                .cloned()
                .ok_or_else(|| unknown("policy", name, self.document.policy.keys()))?,
            inline => read(inline)?,
        };
        policy.check()?;
        if policy.leaves_hints_to_a_formula() {
            policy.hint.get_or_insert_default();
        }
        let factory = reference
            .as_str()
            .and_then(|name| self.attachments.policies.get(name))
            .filter(|_| policy.custom)
            .cloned();
        if policy.custom && factory.is_none() {
            return Err(
                "is a program's own code; run it from the program that defines it, or leave it out with --policy"
                    .into(),
            );
        }
        Ok(PolicyAndCode { policy, factory })
    }
}

impl StackBuilder<'_, '_> {
    /// A layer for the calls of a program's own code, and one for its attempts at each provider.
    fn add_driven(&mut self, place: &Place) -> Checked {
        if self.caller.group != Some(0) {
            return Err(place.blame(
                "needs a policy of its own, since a row of code makes only the workload's calls",
            ));
        }
        if self.caller.stays_connected {
            let message = "`connected` cannot be served live or run with real code, since only simulated clients stay connected";
            return Err(Problem::at("kind", message).under("workload"));
        }
        let providers = [0]
            .into_iter()
            .chain(self.builder.model.fallback_nodes.clone());
        for (path, server) in providers.filter_map(|node| self.builder.document.servers().nth(node))
        {
            let message = "cannot be served live or run with real code, since a real client keeps its own connections; \
                           remove it, or put it on a service behind this server";
            ensure(server.connections.is_none(), "connections", message).under(&path)?;
        }
        let policy = Policy {
            custom: true,
            ..Policy::default()
        };
        let calls = self.add_implied(policy.clone(), place)?;
        self.builder.model.layers[calls].counts_calls = true;
        for node in [0]
            .into_iter()
            .chain(self.builder.model.fallback_nodes.clone())
        {
            let sender = self.add_layer(
                policy.clone(),
                &Place {
                    node,
                    ..place.inner()
                },
            )?;
            let layer = &mut self.builder.model.layers[sender];
            layer.is_one_stay = true;
            layer.wants_hints = true;
        }
        self.builder.model.driven_layers = self.builder.model.layers.len();
        Ok(())
    }

    fn add_policy(&mut self, reference: &Value, place: &Place) -> Checked {
        let place = place.holding(reference)?;
        let own = self
            .builder
            .look_up(reference)
            .map_err(|problem| place.blame(problem))?;
        if !own.policy.mix.is_empty() {
            return self.add_mix(own.policy, &place);
        }
        let mut chain = Fallback::chain(&own.policy.fallback);
        if !self.caller.may_fall_back {
            chain.clear();
        }
        let elsewhere = PolicyAndCode {
            policy: own.policy.after_falling_back(),
            factory: own.factory.clone(),
        };
        self.add_chain(&own, &chain, &elsewhere, place)
    }

    /// Splits the clients among the mix's policies, and adds a layer that passes each call to its client's policy.
    fn add_mix(&mut self, policy: Policy, place: &Place) -> Checked {
        let blame = |message: String| place.under(&["mix"]).blame(message);
        if self.caller.group.is_none() {
            return Err(blame(format!(
                "is only for a workload or a background; give `{}` a `policy` of its own",
                place.caller
            )));
        }
        if place.depth > 0 {
            return Err(blame("cannot be inside another policy".into()));
        }
        let shares = policy.mix.clone();
        let defined = &self.builder.document.policy;
        if let Some(name) = shares.keys().find(|name| !defined.contains_key(*name)) {
            let presets = Preset::policies().into_iter().map(|preset| preset.name);
            return Err(blame(unknown(
                "policy",
                name,
                defined.keys().map(String::as_str).chain(presets),
            )));
        }
        let attempts = Attempts(1).into();
        let mix = self.add_layer(Policy { attempts, ..policy }, place)?;
        self.builder.model.layers[mix].wraps_next = true;
        let total: f64 = shares.values().map(|share| share.0).sum();
        let (mut share_so_far, mut first_client) = (0.0, 0);
        for (name, share) in shares.iter().filter(|(_, share)| share.0 > 0.0) {
            share_so_far += share.0;
            let end = (share_so_far / total * self.caller.clients as f64).round() as u32;
            if end == first_client {
                return Err(blame(format!(
                    "`{name}` gets no client, since there are only {}; raise `clients`",
                    self.caller.clients
                )));
            }
            let model = &mut self.builder.model;
            let own = Place {
                caller: format!("{} ({name})", place.caller),
                clients: first_client..end,
                member: model
                    .member_names
                    .iter()
                    .position(|known| known == name)
                    .filter(|_| self.caller.group == Some(0)),
                ..place.inner().under(&["mix", name])
            };
            let layer = model.layers.len() as u16;
            model.layers[mix].members.push(Member {
                clients: own.clients.clone(),
                layer,
            });
            self.add_policy(&name.as_str().into(), &own)?;
            first_client = end;
        }
        Ok(())
    }

    /// Adds `own` at its provider, then each link of `chain`. A link with no policy takes `elsewhere`.
    fn add_chain(
        &mut self,
        own: &PolicyAndCode,
        chain: &[Link],
        elsewhere: &PolicyAndCode,
        mut place: Place,
    ) -> Checked {
        if let Some(semaphore) = own.policy.semaphore_around() {
            self.add_implied(semaphore, &place)?;
            place = place.inner();
        }
        let Some((link, later_links)) = chain.split_first() else {
            return self.add_at_provider(own, &place);
        };
        let router = self.add_implied(own.policy.router_for(link.rule), &place)?;
        self.add_at_provider(own, &place.inner())?;

        let next = self.follow(link, &place.inner())?;
        let layers = &mut self.builder.model.layers;
        layers[router].route = Some(Route {
            node: next.node as u8,
            layer: layers.len() as u16,
            cool_for: link.rule.cool_for,
            scope: link.rule.scope,
        });
        let Some(reference) = &link.rule.policy else {
            return self.add_chain(elsewhere, later_links, elsewhere, next);
        };
        let given_at = next.under(&["fallback", "policy"]);
        if later_links.is_empty() {
            return self.add_policy(reference, &given_at);
        }
        let given = self
            .builder
            .look_up(reference)
            .map_err(|problem| given_at.blame(problem))?;
        if !given.policy.fallback.is_empty() {
            return Err(given_at
                .blame("has a `fallback` of its own, but this chain already goes on from there"));
        }
        self.add_chain(&given, later_links, elsewhere, next)
    }

    /// Where a call is once it has left `place` by `link`.
    fn follow(&self, link: &Link, place: &Place) -> Checked<Place> {
        let blame = |message: String| place.under(&["fallback", "to"]).blame(message);
        let node = self.builder.service_node(link.service).map_err(blame)?;
        let mut next = place.clone();
        next.earlier_nodes.push(place.node);
        if next.earlier_nodes.contains(&node) {
            return Err(blame(format!(
                "goes in a cycle: the call has already been at `{}`",
                link.service
            )));
        }
        next.node = node;
        next.caller += &format!(" → {}", link.service);
        Ok(next)
    }

    fn add_at_provider(&mut self, own: &PolicyAndCode, place: &Place) -> Checked {
        let index = self.add_layer(own.policy.clone(), place)?;
        self.builder.model.layers[index].rules.stateful.custom = own.factory.clone();
        match &own.policy.wraps {
            Some(inner) => self.add_policy(inner, &place.inner().under(&["wraps"])),
            None => Ok(()),
        }
    }

    fn add_implied(&mut self, policy: Policy, place: &Place) -> Checked<usize> {
        let index = self.add_layer(policy, place)?;
        let layer = &mut self.builder.model.layers[index];
        layer.is_implied = true;
        layer.wraps_next = true;
        Ok(index)
    }

    fn add_layer(&mut self, policy: Policy, place: &Place) -> Checked<usize> {
        if policy.pool.is_some() && self.caller.stays_connected {
            return Err(place.under(&["pool"]).blame(
                "is not for clients that stay connected, each of which has one connection; use `timeout` for the connect",
            ));
        }
        let pacers = self.builder.pacers(&policy, place.node, self.caller);
        let pacers = pacers.map_err(|problem| place.under(&["pace"]).blame(problem))?;
        let model = &mut self.builder.model;
        if model.layers.len() >= MOST_LAYERS {
            return Err(place.blame(format!(
                "its fallbacks and nested policies are past the limit of {MOST_LAYERS} in all"
            )));
        }
        let section = self
            .caller
            .group
            .map_or(Section::Service(place.node), Section::Group);
        model.layers.push(Layer {
            caller: place.caller.clone(),
            calling_node: self.caller.calling_node,
            depth: place.depth,
            is_implied: false,
            rules: ClientRules::new(&policy, &pacers),
            wraps_next: policy.wraps.is_some(),
            route: None,
            members: Vec::new(),
            member: place.member,
            clients: place.clients.clone(),
            is_one_stay: false,
            node: place.node,
            section,
            section_index: 0,
            counts_calls: false,
            provider_index: None,
            has_periods: section == Section::MAIN && !model.periods.is_empty(),
            has_classes: section == Section::MAIN
                && !self.builder.document.workload.class.is_empty(),
            wants_hints: false,
            pool: policy.pool.as_ref().map(pool_rules::compile),
            connects: false,
            starts_later: false,
            policy,
            pacers,
            first_identity: self.caller.first_identity,
            keys: self.caller.keys as u32,
            estimates: Vec::new(),
        });
        self.places.push(place.clone());
        Ok(model.layers.len() - 1)
    }

    /// Works out what depends on all the layers from `outermost` on.
    fn finish(self, outermost: usize) -> Checked {
        let model = &mut self.builder.model;
        let routes = model.layers[outermost..]
            .iter()
            .filter_map(|layer| layer.route.as_ref());
        let entries: Vec<usize> = routes
            .map(|route| route.layer.into())
            .chain(model.members_of(outermost))
            .collect();
        for entry in entries {
            let run = model.layers_from(entry);
            if let Some(stalling) = stalling_layer(run, &model.nodes[run[0].node].rules) {
                return Err(self.places[entry + stalling - outermost].blame(
                    "its unlimited retries let no simulated time pass; \
                     give it a `backoff` or a number of `attempts`, or give the server some `latency`",
                ));
            }
            let last_router = run.iter().rposition(|layer| layer.route.is_some());
            model.layers[entry + last_router.map_or(0, |router| router + 1)].is_one_stay = true;
        }

        let stack = &mut model.layers[outermost..];
        // Hints cost time to work out, so servers leave off those that no one would read.
        let reads_hints = |policy: &Policy| {
            let is_sent = |hint| model.nodes.iter().any(|node| node.can_send(hint));
            policy.hint.as_ref().is_some_and(is_sent) || policy.adaptive.is_some() || policy.custom
        };
        let wants_hints =
            self.caller.passes_through || stack.iter().any(|layer| reads_hints(&layer.policy));
        for layer in stack {
            layer.wants_hints = wants_hints;
            layer.counts_calls = match self.caller.group {
                Some(_) => layer.is_outermost(),
                None => layer.is_one_stay,
            };
        }
        Ok(())
    }
}
