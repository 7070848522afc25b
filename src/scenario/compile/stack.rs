//! One caller's policy, and those that it wraps, as layers.

use serde_json::Value;

use super::builder::{Caller, ModelBuilder};
use crate::policy::{Attempts, Factory, Policy};
use crate::server::{Effect, Settings};
use crate::settings::{Checked, Problem, Under, read, unknown};
use crate::trial::{Layer, Section};

const MOST_WRAPS: usize = 8;

impl ModelBuilder<'_> {
    /// Adds a layer for the policy of the table at `owner`, and for each that it wraps. Returns the first.
    pub(super) fn add_stack(
        &mut self,
        reference: &Value,
        owner: &[&str],
        caller: &Caller,
    ) -> Checked<usize> {
        let outermost = self.model.layers.len();

        let mut path: Vec<String> = owner
            .iter()
            .chain(&["policy"])
            .map(|key| (*key).to_owned())
            .collect();
        let mut next = Some(reference.clone());
        let mut names = Vec::new();
        let mut paths = Vec::new();
        while let Some(reference) = next {
            let name = reference.as_str().map(String::from);
            let fail = |message: String| Problem::new(path.clone(), message);
            if name.is_some() && names.contains(&name) {
                let trail: Vec<_> = names.iter().chain([&name]).flatten().cloned().collect();
                return Err(fail(format!("goes in a cycle: {}", trail.join(" → "))));
            }
            if names.len() > MOST_WRAPS {
                return Err(fail(format!(
                    "is past the limit of {MOST_WRAPS} nested policies"
                )));
            }
            if let Some(name) = &name {
                path = vec!["policy".into(), name.clone()];
            }
            let here: Vec<&str> = path.iter().map(String::as_str).collect();
            let (policy, factory) = self.look_up(&reference).under(&here)?;
            next = policy.wraps.clone();
            if let Some(semaphore) = policy.semaphore_around() {
                let layer = self.layer(semaphore, caller, paths.len())?;
                self.model.layers.push(Layer {
                    is_implied: true,
                    wraps_next: true,
                    ..layer
                });
                paths.push(path.clone());
            }
            let layer = self.layer(policy, caller, paths.len()).under(&here)?;
            self.model.layers.push(Layer { factory, ..layer });
            names.push(name);
            paths.push(path.clone());
            path.push("wraps".into());
        }
        let stack = &mut self.model.layers[outermost..];
        let wants_hints = stack.iter().any(|layer| layer.policy.reads_hints());
        stack
            .iter_mut()
            .for_each(|layer| layer.wants_hints = wants_hints);
        match stalling_layer(stack, &self.model.nodes[caller.node].settings) {
            None => Ok(outermost),
            Some(layer) => Err(Problem::new(
                paths.swap_remove(layer),
                "its unlimited retries let no simulated time pass; \
                          give it a `backoff` or a number of `attempts`, or give the server some `latency`",
            )),
        }
    }

    /// The policy that a name or a table stands for, and its code if it was written in Rust.
    fn look_up(&self, reference: &Value) -> Checked<(Policy, Option<Factory>)> {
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
            .and_then(|name| self.custom.get(name))
            .filter(|_| policy.custom)
            .cloned();
        if policy.custom && factory.is_none() {
            return Err(
                "was written in Rust; run it from the program that defines it, or leave it out with --policy"
                    .into(),
            );
        }
        Ok((policy, factory))
    }

    fn layer(&self, policy: Policy, caller: &Caller, depth: usize) -> Checked<Layer> {
        let pacers = self.pacers(&policy, caller.node).under(&["pace"])?;
        Ok(Layer {
            caller: caller.name.clone(),
            depth: depth as u8,
            is_implied: false,
            valves: policy.valves(&pacers),
            wraps_next: policy.wraps.is_some(),
            node: caller.node,
            section_index: 0,
            has_periods: caller.section == Section::MAIN && !self.model.periods.is_empty(),
            section: caller.section,
            wants_hints: false,
            policy,
            factory: None,
            pacers,
            first_identity: caller.first_identity,
            keys: caller.keys as u32,
            estimates: Vec::new(),
        })
    }
}

/// The layer, if any, that would retry for ever at one instant. Subtler cases are caught as they run.
fn stalling_layer(stack: &[Layer], server: &Settings) -> Option<usize> {
    let never_waits = |layer: &Layer| {
        let policy = &layer.policy;
        layer.valves.is_empty()
            && !policy.custom
            && policy.hint.is_none()
            && policy.overhead.is_none()
            && policy
                .backoff
                .as_ref()
                .is_none_or(|backoff| backoff.never_waits())
    };
    let limits = server.limit.values().map(|limit| limit.status);
    let faults = server
        .fault
        .values()
        .filter_map(|fault| match &fault.effect {
            Effect::Errors(errors) if fault.share.0 == 1.0 => Some(errors.status),
            _ => None,
        });
    let lasting: Vec<_> = limits.chain(faults).collect();
    let answers_at_once = server.latency.is_zero() && server.rejection_cost.is_zero();
    (0..stack.len()).filter(|_| answers_at_once).find(|index| {
        let policy = &stack[*index].policy;
        stack[*index..].iter().all(never_waits)
            && policy.budget.is_none()
            && !policy.stop_on_permanent
            && lasting.iter().any(|status| {
                policy.attempts.get(*status) == Attempts::UNLIMITED
                    && policy.retry_on.contains(*status)
                    && !policy.never_retry.contains(*status)
            })
    })
}
