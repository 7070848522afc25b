//! Choosing one of the policies or servers in a config, as in `mesh.yaml#cart/checkout`.

use indexmap::IndexSet;

use super::fields::Parsed;
use super::imported::{Bounds, Imported, Place};
use super::servers::{self, Role, ServerPart, service_in};

const MOST_NAMES_LISTED: usize = 20;
/// A virtual host may have thousands of domains, and each would be joined to each route.
const MOST_NAMES_OF_A_GROUP: usize = 20;

/// A host, an instance or a gRPC service, with its routes.
pub(super) struct Group {
    /// The best known is first.
    pub names: Vec<String>,
    pub routes: Vec<Route>,
}

pub(super) struct Route {
    /// With none, it is the policy of the group as a whole.
    pub names: Vec<String>,
    /// A mistake in one route does not stop the others from being used.
    pub imported: Parsed<Imported>,
}

/// The error for a route that stands below the one at `index`, which takes every request.
pub(super) fn shadowed_by(index: usize) -> String {
    format!("this route gets no traffic, since route {index} above it matches every request")
}

impl Route {
    /// One that goes by its name if it has one, and by its place in the list.
    pub fn numbered(name: Option<String>, index: usize, imported: Parsed<Imported>) -> Self {
        Self {
            names: name.into_iter().chain([index.to_string()]).collect(),
            imported,
        }
    }
}

/// Every policy and every server in one file.
pub(crate) struct Config {
    choices: Vec<Choice>,
    servers: Vec<ServerPart>,
}

/// The policy that a config has for calls to one service.
pub(crate) struct PolicyForService {
    /// With its file, as a scenario names it.
    pub name: String,
    /// The service's other routes, if they have other policies.
    pub others: Vec<String>,
    /// A proxy retries beneath the application, which may retry too.
    pub from_proxy: bool,
    pub wraps_another: bool,
    /// It is what Istio does for a host that has no virtual service.
    pub is_a_default: bool,
}

struct Choice {
    /// Each text after `#` that matches it, with the best to show first.
    names: Vec<String>,
    is_whole_group: bool,
    from_proxy: bool,
    imported: Parsed<Imported>,
}

impl Choice {
    fn place(&self) -> Option<&Place> {
        self.imported.as_ref().ok()?.place.as_ref()
    }

    /// See [`PolicyForService::is_a_default`].
    fn is_a_default(&self) -> bool {
        self.place().is_some_and(|place| place.route.is_empty())
    }

    /// The host or the cluster that it leads to.
    fn destination(&self) -> Option<&String> {
        self.place()?.destination.as_ref()
    }

    /// Whether the config has that host's destination rule, or that cluster.
    fn has_its_destination(&self) -> bool {
        self.place()
            .is_some_and(|place| matches!(place.bounds, Some(Bounds::At(_))))
    }
}

impl Config {
    pub(super) fn new(
        of_proxies: Vec<Group>,
        of_libraries: Vec<Group>,
        servers: Vec<ServerPart>,
    ) -> Self {
        let proxies = of_proxies.len();
        let groups = of_proxies.into_iter().chain(of_libraries);
        let mut choices = Vec::new();
        for (index, group) in groups.enumerate() {
            for route in group.routes {
                let mut names = Vec::new();
                // The group's number tells it from another of the same name.
                for own in group
                    .names
                    .iter()
                    .take(MOST_NAMES_OF_A_GROUP)
                    .chain([&index.to_string()])
                {
                    names.push(own.clone());
                    names.extend(route.names.iter().map(|route| format!("{own}/{route}")));
                }
                let is_whole_group = route.names.is_empty();
                let is_a_word = |name: &String| name.parse::<usize>().is_err();
                names.extend(route.names.into_iter().filter(is_a_word));
                choices.push(Choice {
                    names,
                    is_whole_group,
                    from_proxy: index < proxies,
                    imported: route.imported,
                });
            }
        }
        Self { choices, servers }
    }

    /// The policy that `choice` names. Routes that have the same policy need no choice between them.
    ///
    /// `file` is what an error calls the config, in the names that it suggests.
    pub fn choose(&self, file: &str, choice: Option<&str>) -> Parsed<Imported> {
        if self.choices.is_empty() {
            return Err("it holds no policy. Expected an Istio `VirtualService` or `DestinationRule`, \
                a Gateway API `HTTPRoute`, an Envoy route, a gRPC service config with `methodConfig`, \
                or Spring's settings for `resilience4j` or `spring.datasource.hikari`"
                .into());
        }
        let found = self.matching(choice);
        let Some(first) = found.first() else {
            let all = self.listed(file, &self.matching(None));
            return Err(format!("the file has no such policy. Choose one of: {all}"));
        };
        if found.iter().all(|other| other.imported == first.imported) {
            return first.imported.clone();
        }
        Err(format!(
            "it holds {} policies that are not all the same. Choose one of: {}",
            found.len(),
            self.listed(file, &found)
        ))
    }

    /// Of every route that `choice` names.
    pub fn places_of(&self, choice: Option<&str>) -> Vec<Place> {
        let found = self.matching(choice).into_iter();
        found.filter_map(|own| own.place().cloned()).collect()
    }

    /// A name for each policy that `choice` matches, if they differ and are few enough to show side by side.
    pub fn alternatives(&self, file: &str, choice: Option<&str>) -> Option<Vec<String>> {
        let found = self.matching(choice);
        let they_differ = found.iter().any(|own| own.imported != found[0].imported);
        (they_differ && found.len() <= MOST_NAMES_LISTED)
            .then(|| found.iter().map(|own| self.name_of(file, own)).collect())
    }

    /// The replicas, balancing and the like of the server that `choice` names.
    pub fn choose_server(&self, file: &str, choice: Option<&str>) -> Parsed<Imported> {
        servers::choose(&self.servers, file, choice)
    }

    pub fn is_empty(&self) -> bool {
        self.choices.is_empty() && self.servers.is_empty()
    }

    /// Whether it has a destination rule or a cluster, which another file's routes may lead to.
    pub fn has_destinations(&self) -> bool {
        self.servers.iter().any(|part| part.role == Role::Balancing)
    }

    pub fn has_proxy_routes(&self) -> bool {
        self.proxy_routes().next().is_some()
    }

    fn proxy_routes(&self) -> impl Iterator<Item = &Choice> {
        self.choices
            .iter()
            .filter(|own| own.from_proxy && !own.is_a_default())
    }

    /// Whether any route of its own is read otherwise in `joined`, which is this config with another file.
    pub fn is_changed_in(&self, joined: &Self) -> bool {
        let is_the_same = |own: &Choice, other: &Choice| {
            own.names[0] == other.names[0]
                && own.imported == other.imported
                && own.has_its_destination() == other.has_its_destination()
        };
        self.proxy_routes()
            .any(|own| !joined.choices.iter().any(|other| is_the_same(own, other)))
    }

    pub fn has_server(&self, name: &str) -> bool {
        self.servers
            .iter()
            .flat_map(|part| &part.names)
            .any(|own| own == name)
    }

    /// The short name of each service that it has a policy or a server for.
    pub fn services(&self) -> IndexSet<String> {
        self.services_other_than(&[])
    }

    /// The same, without those that go by any of these `names`.
    pub fn services_other_than(&self, names: &[String]) -> IndexSet<String> {
        // Where a route leads to a known server, that server is the service. The route's own host may be only a gateway.
        let leads_to_a_server = |choice: &Choice| {
            choice
                .destination()
                .is_some_and(|name| self.has_server(name) || self.has_server(&service_in(name)))
        };
        let of_policies = self
            .choices
            .iter()
            .filter(|choice| !leads_to_a_server(choice))
            .map(|choice| &choice.names);
        let all = of_policies.chain(self.servers.iter().map(|part| &part.names));
        let is_known = |name: &String| names.contains(name) || names.contains(&service_in(name));
        let others = all.filter(|own| !own.iter().any(is_known));
        others
            .filter_map(|own| Some(service_in(own.first()?)))
            .collect()
    }

    /// Where a service's routes differ, this is the last: a mesh puts its special cases first.
    pub fn policy_for(&self, file: &str, service: &str) -> Option<PolicyForService> {
        let names = || self.choices.iter().flat_map(|own| &own.names);
        let is_its_host =
            |name: &&String| !name.contains('/') && service_in(name) == service.to_lowercase();
        let group = names()
            .find(|name| *name == service)
            .or(names().find(is_its_host));
        let leads_there = |own: &&Choice| {
            own.destination()
                .is_some_and(|name| name == service || is_its_host(&name))
        };
        let mut found = group.map_or(Vec::new(), |group| self.matching(Some(group)));
        let by_destination = Vec::from_iter(self.choices.iter().filter(leads_there));
        let has_no_routes =
            found.iter().all(|own| own.is_a_default()) && !by_destination.is_empty();
        if has_no_routes {
            found = by_destination;
        }
        let last = *found
            .iter()
            .rfind(|own| own.imported.is_ok())
            .or(found.last())?;
        let others = found.iter().filter(|own| own.imported != last.imported);
        let others: Vec<_> = others.map(|own| self.name_of(file, own)).collect();
        Some(PolicyForService {
            // This form becomes an error once the service gets a second policy, so a gate cannot overlook that one.
            name: match group {
                Some(group) if others.is_empty() && !has_no_routes => format!("{file}#{group}"),
                _ => self.name_of(file, last),
            },
            is_a_default: last.is_a_default(),
            others,
            from_proxy: last.from_proxy,
            wraps_another: last
                .imported
                .as_ref()
                .is_ok_and(|own| own.keys.get("wraps").is_some()),
        })
    }

    fn matching(&self, choice: Option<&str>) -> Vec<&Choice> {
        let Some(choice) = choice else {
            return self.choices.iter().collect();
        };
        let is_named = |own: &&Choice| own.names.iter().any(|name| name == choice);
        let mut found: Vec<&Choice> = self.choices.iter().filter(is_named).collect();
        if found.iter().any(|own| own.is_whole_group) {
            found.retain(|own| own.is_whole_group);
        }
        found
    }

    fn name_of(&self, file: &str, choice: &Choice) -> String {
        let is_its_alone = |name: &&String| matches!(self.matching(Some(name))[..], [only] if std::ptr::eq(only, choice));
        let name = choice.names.iter().find(is_its_alone);
        format!("{file}#{}", name.unwrap_or(&choice.names[0]))
    }

    fn listed(&self, file: &str, choices: &[&Choice]) -> String {
        let shown = choices.iter().take(MOST_NAMES_LISTED);
        let mut names: Vec<String> = shown.map(|own| self.name_of(file, own)).collect();
        if choices.len() > names.len() {
            names.push(format!("and {} more", choices.len() - names.len()));
        }
        names.join(", ")
    }
}
