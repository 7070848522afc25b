//! The workload and the background groups, with their classes and costs.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::builder::{Caller, ModelBuilder};
use crate::metrics::MetricUnit;
use crate::protocol::Class;
use crate::settings::{Checked, Problem, Under, ensure};
use crate::trial::{CallKind, Group};
use crate::units::{Amount, Cost, Draw, Identity};
use crate::workload::Workload;

impl ModelBuilder<'_> {
    pub(super) fn add_group(&mut self, path: &[&str], workload: &Workload) -> Checked {
        workload.check().under(path)?;
        if workload.pattern.last_start() > self.model.horizon {
            let last = workload.pattern.last_start();
            let horizon = self.model.horizon;
            let what = if workload.recorded().is_some() {
                "the log spans"
            } else {
                "calls start until"
            };
            let enough = last.with_room_to_spare();
            let span = if workload.recorded().is_some() {
                MetricUnit::Seconds.show(last.as_secs())
            } else {
                last.to_string()
            };
            return Err(format!(
                "{what} {span}, which is past the `horizon` of {horizon}; set `horizon = \"{enough}\"`"
            )
            .into())
            .under(path);
        }
        let name = path.get(1).map_or(String::new(), |name| (*name).to_owned());
        let mut workload = workload.clone();
        let first_identity = self.identities_for(&mut workload).under(path)?;
        let caller = Caller {
            name: path.join("."),
            group: Some(self.model.groups.len()),
            calling_node: None,
            passes_through: false,
            may_fall_back: true,
            node: 0,
            first_identity,
            clients: workload.client_count(),
            keys: workload.keys.0,
            stays_connected: workload.connected_until().is_some(),
            writes: workload.has_calls_that_write(true),
            reads: workload.has_calls_that_write(false),
        };
        let policy = match &workload.policy {
            None if path.len() == 1 => self.row.clone(),
            policy => policy
                .clone()
                .ok_or(Problem::from("needs `policy`"))
                .under(path)?,
        };
        let layer = self.add_stack(&policy, path, &caller)?;
        let logged_units = workload
            .recorded()
            .into_iter()
            .flat_map(|calls| &calls.0.units);
        let logged_costs = logged_units
            .map(|name| self.unit(name))
            .collect::<Checked<_>>()?;
        let group = Group {
            name,
            layer,
            kinds: self.kinds_of(&workload)?,
            logged_costs,
            workload,
        };
        self.check_costs(&group).under(path)?;
        self.model.groups.push(group);
        Ok(())
    }

    /// The calls that are in no class, and then those of each class.
    fn kinds_of(&self, workload: &Workload) -> Checked<Vec<CallKind>> {
        let group = self.model.groups.len() as u16;
        let unclassed = Class {
            group,
            number: 0,
            rank: self.rank_of(0),
        };
        let mut kinds = vec![self.kind(
            workload,
            unclassed,
            workload.unclassed_share(),
            workload.write,
            &IndexMap::new(),
        )?];
        for (name, own, share) in workload.classes() {
            let class = Class {
                group,
                number: self.class_number(name)? as u8,
                rank: self.rank_of(own.priority),
            };
            kinds.push(self.kind(
                workload,
                class,
                share,
                own.write.unwrap_or(workload.write),
                &own.cost,
            )?);
        }
        Ok(kinds)
    }

    /// How many lower priorities the scenario has. A call with no class has priority 0.
    fn rank_of(&self, priority: i32) -> u8 {
        let classes = self
            .document
            .groups()
            .flat_map(|(_, group)| group.class.values());
        let priorities: BTreeSet<i32> = classes.map(|class| class.priority).chain([0]).collect();
        priorities.range(..priority).count() as u8
    }

    fn kind(
        &self,
        workload: &Workload,
        class: Class,
        share: f64,
        is_write: bool,
        own_costs: &IndexMap<String, Draw<Amount>>,
    ) -> Checked<CallKind> {
        let mut kind = CallKind {
            class,
            share,
            is_write,
            cost: self.default_cost(is_write)?,
            random_costs: Vec::new(),
        };
        let mut costs = workload.cost.clone();
        costs.extend(own_costs.clone());
        for (name, draw) in &costs {
            // The least is checked against the limits, and a random draw then replaces it.
            kind.cost.set(self.unit(name)?, draw.least().0);
            if let Draw::Random(_) = draw {
                kind.random_costs.push((self.unit(name)?, *draw));
            }
        }
        for name in workload.recorded().iter().flat_map(|calls| &calls.0.units) {
            kind.cost.set(self.unit(name)?, 0);
        }
        Ok(kind)
    }

    fn default_cost(&self, is_write: bool) -> Checked<Cost> {
        // A call has one cost wherever it goes. The last default wins, so those of other providers come first.
        let behind_server = self.nodes_behind(0);
        let mut nodes: Vec<usize> = (0..self.model.nodes.len()).collect();
        nodes.sort_by_key(|node| behind_server.contains(node));
        let servers = || nodes.iter().map(|node| &self.model.nodes[*node].settings);
        let write_costs = servers()
            .flat_map(|server| &server.write_cost)
            .filter(|_| is_write);
        let mut cost = Cost::ONE_REQUEST;
        for (unit, amount) in servers()
            .flat_map(|server| &server.default_cost)
            .chain(write_costs)
        {
            cost.set(self.unit(unit)?, amount.0);
        }
        Ok(cost)
    }

    /// The first of a group's clients and keys. With `same_keys`, it is given those of the workload.
    fn identities_for(&mut self, group: &mut Workload) -> Checked<Identity> {
        if group.has_same_keys() {
            let theirs = self.document.workload.keys;
            ensure(
                [1, theirs.0].contains(&group.keys.0),
                "keys",
                "contradicts `same_keys`, which gives it the workload's keys",
            )?;
            group.keys = theirs;
            let own = self.new_identities(group.client_count(), 0);
            return Ok(Identity { key: 0, ..own });
        }
        let can_rotate = !self.attachments.driven.is_empty()
            || self
                .all_policies
                .iter()
                .any(|policy| policy.rotate_keys.is_some());
        ensure(
            can_rotate || group.keys.0 <= group.client_count(),
            "keys",
            "there are more `keys` than `clients` to use them, and no policy has `rotate_keys`",
        )?;
        Ok(self.new_identities(group.client_count(), group.keys.0))
    }

    fn check_costs(&self, group: &Group) -> Checked {
        // What is too large for one provider may go to another.
        if self.model.has_fallbacks() {
            return Ok(());
        }
        let least = group.least_cost();
        for (node, (path, _)) in self.model.nodes.iter().zip(self.document.servers()) {
            for (name, limit) in &node.rules.limit {
                let cost = limit.needed_for(&least);
                let size = limit.rule.size();
                let unit = &limit.unit;
                let message = format!(
                    "every call costs at least {cost} {unit}, more than the {size} that `{}.limit.{name}` can ever hold",
                    path.join(".")
                );
                ensure(!limit.is_too_small_for(&least), unit, &message).under(&["cost"])?;
            }
        }
        Ok(())
    }
}
