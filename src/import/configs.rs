//! The configs that are imported, and what they have for a service.

use std::path::Path;

use indexmap::IndexSet;

use crate::error::{Error, Result};
use crate::interop::{Config, PolicyForService};
use crate::logs::Source;
use crate::scenario::{load_config, relative_path};

#[derive(Default)]
pub(super) struct Configs {
    /// Each with its path as the scenario will name it.
    each: Vec<(String, Config)>,
    sources: Vec<Source>,
    /// For each of them whose routes lead to a destination rule or a cluster in other files: all of those, read as one.
    joined: Vec<Option<(String, Config)>>,
}

impl Configs {
    /// The scenario will be in `folder`.
    pub fn add(&mut self, file: &Source, folder: &Path) -> Result {
        let config = load_config(std::slice::from_ref(file))?;
        if config.services().is_empty() {
            return Err(Error::new(format!(
                "{} has no route, policy or workload in a format that retrystorm reads: Istio, Envoy, the Gateway API, \
                 gRPC, Spring or Kubernetes",
                file.label()
            )));
        }
        let name = match file {
            Source::File(path) => relative_path(path, folder),
            _ => file.label(),
        };
        self.each.push((name, config));
        self.sources.push(file.clone());
        Ok(())
    }

    /// Call it once every file has been added.
    pub fn join_routes_to_their_destinations(&mut self) -> Result {
        let load = |places: &[usize]| {
            load_config(&Vec::from_iter(
                places.iter().map(|place| self.sources[*place].clone()),
            ))
        };
        let mut joined = Vec::new();
        for (own, (_, config)) in self.each.iter().enumerate() {
            let mut places = vec![own];
            for (other, (_, candidate)) in self.each.iter().enumerate() {
                if other != own
                    && config.has_proxy_routes()
                    && candidate.has_destinations()
                    && config.is_changed_in(&load(&[own, other])?)
                {
                    places.push(other);
                }
            }
            let names = Vec::from_iter(places.iter().map(|place| self.each[*place].0.as_str()));
            let config = (places.len() > 1).then(|| load(&places)).transpose()?;
            joined.push(config.map(|config| (names.join("+"), config)));
        }
        self.joined = joined;
        Ok(())
    }

    /// Each file, together with any that its routes need.
    fn with_destinations(&self) -> impl Iterator<Item = &(String, Config)> {
        let pairs = self.each.iter().zip(&self.joined);
        pairs.map(|(alone, joined)| joined.as_ref().unwrap_or(alone))
    }

    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.each.iter().map(|(file, _)| file)
    }

    pub fn services(&self) -> IndexSet<String> {
        self.with_destinations()
            .flat_map(|(_, config)| config.services())
            .collect()
    }

    /// The services in the configs that go by none of these `names`.
    pub fn services_other_than(&self, names: &[String]) -> Vec<String> {
        let names: Vec<String> = names.iter().flat_map(|name| names_of(name)).collect();
        let others = self
            .with_destinations()
            .flat_map(|(_, config)| config.services_other_than(&names));
        IndexSet::<String>::from_iter(others).into_iter().collect()
    }

    /// Those that the configs have for calls to `service`, with an application's before a proxy's.
    pub fn policies_for(&self, service: &str) -> Vec<PolicyForService> {
        let of_config = |(file, config): &(String, Config)| {
            names_of(service).find_map(|name| config.policy_for(file, &name))
        };
        let mut policies: Vec<_> = self.with_destinations().filter_map(of_config).collect();
        // A file of destination rules gives each host Istio's default route, which any real route replaces.
        policies.sort_by_key(|policy| {
            (
                policy.from_proxy,
                policy.is_a_default,
                policy.is_a_default.then_some(policy.name.len()),
            )
        });
        policies
    }

    pub fn deployment_of(&self, service: &str) -> Deployment {
        let mut deployment = Deployment::default();
        for (file, config) in &self.each {
            let Some(name) = names_of(service).find(|name| config.has_server(name)) else {
                continue;
            };
            match config.choose_server(file, Some(&name)) {
                Ok(server) => {
                    deployment.replicas = server.keys["replicas"].as_u64().or(deployment.replicas);
                    deployment.names.push(format!("{file}#{name}"));
                }
                Err(why) => deployment.problems.push(format!(
                    "{file}#{name} is not used as a `deployment`: {why}."
                )),
            }
        }
        deployment
    }
}

/// What the configs say of one service's servers.
#[derive(Default)]
pub(super) struct Deployment {
    /// The value of `deployment`.
    pub names: Vec<String>,
    pub replicas: Option<u64>,
    /// A sentence for each config that has the service, and cannot be used.
    pub problems: Vec<String>,
}

/// What a config may call the service that traces call `name`. A sidecar's spans add the namespace, as in `cart.shop`.
fn names_of(name: &str) -> impl Iterator<Item = String> {
    let labels: Vec<&str> = name.split('.').collect();
    let without_namespace = (labels.len() == 2).then(|| labels[0].to_owned());
    [name.to_owned(), name.to_lowercase()]
        .into_iter()
        .chain(without_namespace)
}
