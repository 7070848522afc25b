//! Adding a part to the system on its diagram, and removing a service. Each comes with values that work.

use serde::Deserialize;
use serde_json::{Value, json};

use super::diagram::{System, path_in, path_of};
use crate::error::{Error, Result};
use crate::scenario::{Rewrite, as_typed};
use crate::units::Nanos;

/// `to` and `from` are ids of boxes.
#[derive(Deserialize)]
#[serde(tag = "rewrite", rename_all = "kebab-case")]
pub(super) enum PartChange {
    /// A new service, which `to` calls.
    AddService {
        to: String,
    },
    AddCache {
        to: String,
    },
    AddLimit {
        to: String,
    },
    AddIncident {
        to: String,
        kind: String,
    },
    /// On the arrow between two boxes.
    AddPool {
        from: String,
        to: String,
    },
    RemoveService {
        name: String,
    },
}

impl PartChange {
    pub fn rewrites(&self, system: &System) -> Result<Vec<Rewrite>> {
        Ok(match self {
            Self::AddService { to } => add_service(system, to, "backend"),
            Self::AddCache { to } => {
                if !system.given_at(&path_in(to, &["cache"])).is_null() {
                    return Err(Error::new("It has a cache already."));
                }
                // A cache saves the calls to what is behind it, so there must be something.
                let is_last = dependencies(system, to).is_empty();
                let behind = if is_last {
                    add_service(system, to, "database")
                } else {
                    Vec::new()
                };
                let cache = json!({ "keys": 1000, "ttl": "5m" });
                [behind, vec![set(path_in(to, &["cache"]), &cache)]].concat()
            }
            Self::AddLimit { to } => {
                let name = unused_name(system, &path_in(to, &["limit"]), "requests");
                let limit = json!({ "burst": 20, "rate": "100/s" });
                vec![set(path_in(to, &["limit", &name]), &limit)]
            }
            Self::AddIncident { to, kind } => vec![add_incident(system, to, kind)],
            Self::AddPool { from, to } => {
                let each_policy = |path: Vec<String>| match &path[..] {
                    [_] => Vec::from_iter(
                        system
                            .document
                            .compare
                            .iter()
                            .map(|name| vec!["policy".into(), name.clone()]),
                    ),
                    _ => vec![path],
                };
                let policies = system
                    .policy_paths(from, to)
                    .into_iter()
                    .flat_map(each_policy);
                let with_a_pool = |mut path: Vec<String>| {
                    // The innermost policy makes the requests, so the pool is its.
                    while system.given_at(&path).get("wraps").is_some() {
                        path.push("wraps".into());
                    }
                    path.push("pool".into());
                    system
                        .given_at(&path)
                        .is_null()
                        .then(|| set(path, &json!({ "size": 10 })))
                };
                let rewrites = Vec::from_iter(policies.filter_map(with_a_pool));
                if rewrites.is_empty() {
                    return Err(Error::new("These calls have a connection pool already."));
                }
                rewrites
            }
            Self::RemoveService { name } => {
                let mut fallbacks = system.model.fallback_nodes.iter();
                if fallbacks.any(|node| system.model.nodes[*node].name == *name) {
                    return Err(Error::new(format!(
                        "A policy falls back to {name}. Remove that policy's fallback first."
                    )));
                }
                remove_service(system, name)
            }
        })
    }
}

fn add_service(system: &System, caller: &str, usual_name: &str) -> Vec<Rewrite> {
    let name = unused_name(system, &["service".into()], usual_name);
    let mut dependencies = dependencies(system, caller);
    dependencies.push(json!({ "service": name, "policy": { "attempts": 2, "timeout": "1s" } }));
    vec![
        set(path_of(&name), &json!({ "workers": 50, "service": "10ms" })),
        write_dependencies(caller, dependencies.into()),
    ]
}

fn add_incident(system: &System, server: &str, kind: &str) -> Rewrite {
    let workload = system.model.workload();
    let is_steady = workload.is_open_loop() || workload.connected_until().is_some();
    // With steady traffic it starts a quarter of the way in. A job may end quickly, so there it starts at 0.
    let (start, length) = (if is_steady { 0.25 } else { 0.0 }, 0.15);
    let time = |share: f64| Nanos::secs((system.seconds() * share).ceil() as u64);
    let from = time(start);
    let mut fault = json!({ "kind": kind, "from": from, "to": from + time(length) });
    if kind == "slow" {
        fault["factor"] = 10.into();
    }
    let name = unused_name(system, &path_in(server, &["fault"]), "incident");
    set(path_in(server, &["fault", &name]), &fault)
}

/// It also removes the services that have no other caller.
fn remove_service(system: &System, name: &str) -> Vec<Rewrite> {
    let edges = &system.edges;
    let mut removed = vec![name];
    while let Some(orphan) = edges.iter().map(|edge| edge.to.as_str()).find(|callee| {
        let mut calls = edges.iter().filter(|edge| edge.to == *callee);
        !removed.contains(callee) && calls.all(|edge| removed.contains(&edge.from.as_str()))
    }) {
        removed.push(orphan);
    }
    let mut rewrites = Vec::new();
    for caller in system.model.nodes.iter().map(|node| node.label()) {
        let all = dependencies(system, caller);
        let kept = Vec::from_iter(
            all.iter()
                .filter(|own| *own != name && own["service"] != name),
        );
        if kept.len() == all.len() || removed.contains(&caller) {
            continue;
        }
        if kept.is_empty() {
            // These keys mean nothing on a server that calls no other.
            let paths = [
                "depends_on",
                "policy",
                "cache",
                "fan_out",
                "blocking",
                "pass_through",
            ]
            .map(|key| path_in(caller, &[key]));
            let given = paths
                .into_iter()
                .filter(|path| !system.given_at(path).is_null());
            rewrites.extend(given.map(|path| Rewrite::Reset { path }));
        } else {
            rewrites.push(write_dependencies(caller, json!(kept)));
        }
    }
    rewrites.extend(removed.into_iter().map(|name| Rewrite::Reset {
        path: path_of(name),
    }));
    rewrites
}

/// As the scenario writes them: each a name or a table.
fn dependencies(system: &System, caller: &str) -> Vec<Value> {
    let path = path_in(caller, &["depends_on"]);
    let written = Some(system.written_at(&path)).filter(|value| !value.is_null());
    match written.unwrap_or(system.given_at(&path)) {
        Value::Null => Vec::new(),
        Value::Array(several) => several.clone(),
        one => vec![one.clone()],
    }
}

fn write_dependencies(caller: &str, value: Value) -> Rewrite {
    let path = path_in(caller, &["depends_on"]);
    Rewrite::Write { path, value }
}

/// `name`, or else `name-2` and so on.
fn unused_name(system: &System, table: &[String], name: &str) -> String {
    let numbered = (2..).map(|number| format!("{name}-{number}"));
    let mut names = [name.to_owned()].into_iter().chain(numbered);
    let unused = names.find(|name| system.given_at(table).get(name).is_none());
    unused.expect("there is no end of names")
}

fn set(path: Vec<String>, value: &Value) -> Rewrite {
    let value = as_typed(value);
    Rewrite::Set { path, value }
}
