//! Where an Envoy config keeps its routes and its clusters. A fragment may start at any level.

use serde_json::{Value, json};

use super::balancing;
use super::filters::settings_of_a_listener;
use super::read::{RouteContext, import};
use crate::interop::choice::{Group, Route, shadowed_by};
use crate::interop::fields::{Field, Parsed, is_same_key};
use crate::interop::servers::ServerPart;

/// The fields that lead to routes and clusters, in a bootstrap file, a file of xDS resources and a config dump.
const CONTAINERS: &str = "static_resources listeners filter_chains default_filter_chain filters typed_config \
    route_config virtual_hosts resources configs static_route_configs dynamic_route_configs \
    static_listeners dynamic_listeners active_state listener clusters static_clusters dynamic_active_clusters cluster";

#[derive(Default)]
struct Found<'v> {
    /// Each with the paths of the fields around it that bear on retries. A fragment of routes has a null host.
    hosts: Vec<(Field<'v>, Vec<Field<'v>>, Vec<String>)>,
    clusters: Vec<Field<'v>>,
    /// The paths of such fields in the listeners whose routes stand elsewhere in the file.
    around_dynamic_routes: Vec<String>,
}

pub(in crate::interop) fn servers(documents: &[Field]) -> Parsed<Vec<ServerPart>> {
    let found = Found::in_all(documents)?;
    Ok(found.clusters.iter().map(balancing::server).collect())
}

pub(in crate::interop) fn groups(documents: &[Field]) -> Parsed<Vec<Group>> {
    let found = Found::in_all(documents)?;
    let group = |(host, routes, around): &(Field, Vec<Field>, Vec<String>)| {
        let mut names: Vec<String> = host.get("name").name().into_iter().collect();
        names.extend(host.get("domains").items()?.iter().filter_map(Field::name));
        let is_in_a_listener = host.path.contains("filters");
        let elsewhere = found
            .around_dynamic_routes
            .iter()
            .filter(|_| !is_in_a_listener);
        let around = &around.iter().chain(elsewhere).cloned().collect::<Vec<_>>();
        let context = RouteContext {
            host: host.called("virtual_host"),
            clusters: &found.clusters,
            around,
        };
        let catch_all = routes
            .iter()
            .position(|route| *route.get("match").value == json!({ "prefix": "/" }));
        // A redirect or a direct response calls nothing, but it keeps its number.
        let routes = routes
            .iter()
            .enumerate()
            .filter(|(_, route)| is_a_route(route))
            .map(|(index, route)| {
                let imported = match catch_all {
                    Some(above) if above < index => Err(shadowed_by(above)),
                    _ => import(&route.called(""), &context),
                };
                Route::numbered(route.get("name").name(), index, imported)
            });
        Ok(Group {
            names,
            routes: routes.collect(),
        })
    };
    found.hosts.iter().map(group).collect()
}

/// A route, or in a fragment its action alone.
fn is_a_route(message: &Field) -> bool {
    message.get("route").value.is_object() || message.get("retry_policy").is_set()
}

impl<'v> Found<'v> {
    fn in_all(documents: &[Field<'v>]) -> Parsed<Self> {
        let mut found = Self::default();
        for document in documents {
            found.visit(document, &[])?;
        }
        Ok(found)
    }

    fn visit(&mut self, message: &Field<'v>, around: &[String]) -> Parsed<()> {
        let no_host = Field::root(&Value::Null);
        if message.value.is_array() {
            let items = message.items()?;
            let is_a_host = |item: &Field| item.get("routes").is_set();
            if items.iter().any(is_a_route) && !items.iter().any(is_a_host) {
                self.hosts.push((no_host, items, around.to_vec()));
                return Ok(());
            }
            return items.iter().try_for_each(|item| self.visit(item, around));
        }
        if message.get("routes").is_set() {
            let routes = message.get("routes").items()?;
            // A config dump has a static route in its listener, and again by itself.
            let is_a_copy = message.path.contains("static_route_configs")
                && self
                    .hosts
                    .iter()
                    .any(|(host, ..)| host.value == message.value);
            if !is_a_copy {
                self.hosts.push((message.clone(), routes, around.to_vec()));
            }
        } else if is_a_route(message) {
            self.hosts
                .push((no_host, vec![message.clone()], around.to_vec()));
        } else {
            if is_a_cluster(message) {
                self.clusters.push(message.called("cluster"));
            }
            let around = [around, &settings_of_a_listener(&message.called(""))?].concat();
            if message.get("rds").is_set() {
                self.around_dynamic_routes.extend_from_slice(&around);
            }
            for (key, inner) in message.entries() {
                if CONTAINERS
                    .split_whitespace()
                    .any(|name| is_same_key(name, key))
                {
                    self.visit(&inner, &around)?;
                }
            }
        }
        Ok(())
    }
}

/// By where it stands, or in a fragment by its fields.
fn is_a_cluster(message: &Field) -> bool {
    let place = message.path.rsplit('.').next().unwrap_or_default();
    let kind = message.get("@type").value.as_str().unwrap_or_default();
    let own_fields = [
        "circuit_breakers",
        "outlier_detection",
        "load_assignment",
        "lb_policy",
        "connect_timeout",
    ];
    message.value.is_object()
        && (["cluster", "clusters"].contains(&place)
            || kind.ends_with(".Cluster")
            || own_fields.iter().any(|key| message.get(key).is_set()))
}
