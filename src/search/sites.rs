//! The places in a scenario where a policy is written, and the calls that use each.

use serde_json::Value;

use super::changes::Change;
use crate::scenario::{Document, KeyPath};
use crate::settings::write;
use crate::trial::{Layer, Model};

/// Who makes some calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Caller {
    /// The workload, or the member of its mix at this place.
    Clients(usize),
    /// A node, for the entry of its `depends_on` at this place.
    Server { node: usize, dependency: usize },
}

/// One table of a policy, and the first of the callers that use it.
#[derive(Clone, Debug)]
pub(super) struct Site {
    pub table: KeyPath,
    pub caller: Caller,
    /// How many policies wrap it.
    pub depth: usize,
    /// Its server has no policy of its own, and so uses the workload's.
    pub is_inherited: bool,
    /// Every node that it calls.
    pub callees: Vec<usize>,
    /// For a sentence, such as "`api`'s calls to `db`".
    pub title: String,
    /// Its keys, with every default written out.
    pub keys: Value,
}

impl Site {
    /// The layer that carries it out. `None` if `model` is of a variant that does not make such calls.
    pub fn layer<'m>(&self, model: &'m Model) -> Option<&'m Layer> {
        let first = match self.caller {
            Caller::Clients(member) => *model.members_of(model.groups[0].layer).get(member)?,
            Caller::Server { node, dependency } => {
                model.nodes.get(node)?.hops.get(dependency)?.layers[0]
            }
        };
        model.stack(first).nth(self.depth)
    }

    /// `key` may have dots, as in `pool.max_wait`. A null `value` removes it.
    pub fn change(&self, key: &str, value: Value) -> Change {
        Change {
            table: self.table.clone(),
            keys: key.split('.').map(String::from).collect(),
            old: key
                .split('.')
                .fold(&self.keys, |table, key| &table[key])
                .clone(),
            new: value,
        }
    }

    /// The place of the policy that it wraps, whether or not there is one. It has no `keys`.
    pub fn inner(&self) -> Self {
        Self {
            table: self.table.child("wraps"),
            depth: self.depth + 1,
            keys: Value::Null,
            ..self.clone()
        }
    }

    /// The same for the policy that wraps it.
    pub fn outer(&self) -> Option<Self> {
        let keys = self.table.keys();
        let table = KeyPath::of(keys[..keys.len() - 1].iter().map(String::as_str));
        Some(Self {
            table,
            depth: self.depth.checked_sub(1)?,
            keys: Value::Null,
            ..self.clone()
        })
    }

    /// Whether it is the policy of this name, or one that this policy wraps.
    pub fn is_in(&self, name: &str) -> bool {
        self.table.policy() == Some(name)
    }
}

/// Those that the workload's calls pass through, with callers before those that they call. `clients` is the workload's policy.
pub(super) fn sites_of(document: &Document, model: &Model, clients: &str) -> Vec<Site> {
    let mut sites = Sites {
        model,
        all: Vec::new(),
    };
    let members: Vec<&String> = document.policy[clients].mix.keys().collect();
    if members.is_empty() {
        sites.add(
            KeyPath::of(["policy", clients]),
            Caller::Clients(0),
            "the clients",
            false,
        );
    }
    for (place, layer) in model
        .members_of(model.groups[0].layer)
        .into_iter()
        .enumerate()
    {
        if let Some(name) = model.layers[layer]
            .member
            .map(|index| &model.member_names[index])
        {
            sites.add(
                KeyPath::of(["policy", name]),
                Caller::Clients(place),
                &format!("the `{name}` clients"),
                false,
            );
        }
    }
    let servers: Vec<_> = document.servers().collect();
    for node in model.nodes_from(0) {
        let (path, server) = &servers[node];
        let path = KeyPath::of(path.iter().copied());
        let own_name = document.title_of(&model.nodes[node].name);
        for (place, dependency) in server.depends_on.iter().enumerate() {
            let caller = Caller::Server {
                node,
                dependency: place,
            };
            let title = format!("`{own_name}`'s calls to `{}`", dependency.service);
            let (table, title) = match (&dependency.policy, &server.policy) {
                (Some(Value::String(name)), _) | (None, Some(Value::String(name))) => (
                    KeyPath::of(["policy", name]),
                    format!("the policy `{name}`"),
                ),
                (Some(_), _) => (
                    path.child("depends_on")
                        .child(&place.to_string())
                        .child("policy"),
                    title,
                ),
                (None, _) if server.depends_on.len() == 1 => (path.child("policy"), title),
                (None, _) => (path.child("policy"), format!("`{own_name}`'s own calls")),
            };
            let is_inherited = dependency.policy.is_none() && server.policy.is_none();
            sites.add(table, caller, &title, is_inherited);
        }
    }
    sites.all
}

struct Sites<'a> {
    model: &'a Model,
    all: Vec<Site>,
}

impl Sites<'_> {
    /// Adds the policy at `table`, and each that it wraps.
    fn add(&mut self, table: KeyPath, caller: Caller, title: &str, is_inherited: bool) {
        let mut site = Site {
            table,
            caller,
            depth: 0,
            is_inherited,
            callees: Vec::new(),
            title: title.to_owned(),
            keys: Value::Null,
        };
        while let Some(layer) = site.layer(self.model) {
            match self.all.iter_mut().find(|known| known.table == site.table) {
                Some(known) => known.callees.push(layer.node),
                None => self.all.push(Site {
                    callees: vec![layer.node],
                    keys: without_description(write(&layer.policy)),
                    ..site.clone()
                }),
            }
            site = site.inner();
            site.title = match site.depth {
                1 => format!("the inner layer (`wraps`) of {title}"),
                depth => format!("layer {} (`wraps`) of {title}", depth + 1),
            };
        }
    }
}

/// A policy's table without the words about it.
pub(super) fn without_description(mut table: Value) -> Value {
    if let Some(keys) = table.as_object_mut() {
        keys.shift_remove("description");
        keys.shift_remove("from_config");
    }
    table
}
