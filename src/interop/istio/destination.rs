//! An Istio destination rule, which Istio turns into Envoy's clusters.

use std::cmp::Reverse;

use serde_json::Value;

use crate::interop::envoy::read::{
    USUAL_BUDGET_PERCENT, USUAL_OPEN_RETRIES, set_budget, set_most_requests,
};
use crate::interop::fields::{Field, Parsed};
use crate::interop::imported::{Bounds, Imported};
use crate::interop::kubernetes::Resource;

const ROOT_NAMESPACE: &str = "istio-system";

/// The rules for the `host` that `service` routes to, for a caller in the namespace of `service`.
///
/// Istio looks in the caller's namespace, then in the host's, and then in the root. There the most specific name counts.
pub(super) fn rules_for<'r>(
    host: &str,
    service: &Resource,
    resources: &'r [Resource<'r>],
) -> Vec<&'r Resource<'r>> {
    let closeness = |rule: &Resource| {
        let own = rule.spec.get("host").name()?;
        // A resource with no namespace gets the one that it is applied to, which is taken to be the other's.
        let namespace_in = |host: &str| Some(host.split('.').nth(1)?.to_owned());
        let host = full_name(
            host,
            service
                .namespace
                .clone()
                .or(namespace_in(&own))
                .or(rule.namespace.clone()),
        );
        let own = full_name(&own, rule.namespace.clone().or(namespace_in(&host)));
        let specificity = match own.strip_prefix('*') {
            Some(suffix) => host.ends_with(suffix).then_some(suffix.len()),
            None => (own == host).then_some(usize::MAX),
        }?;
        let Some((own, caller)) = rule.namespace.as_ref().zip(service.namespace.as_ref()) else {
            return Some((Reverse(0), specificity));
        };
        let exports = rule.spec.get("exportTo").items().unwrap_or_default();
        let is_seen = own == caller
            || exports.is_empty()
            || exports
                .iter()
                .any(|to| to.value == "*" || to.value == caller);
        // A host outside the cluster has no namespace in its name, so a rule for it may be in any.
        let of_host = namespace_in(&host).filter(|_| host.contains(".svc."));
        let is_the_hosts = of_host.map_or(own != ROOT_NAMESPACE, |of_host| of_host == *own);
        let place = [own == caller, is_the_hosts, own == ROOT_NAMESPACE]
            .iter()
            .position(|is_there| *is_there && is_seen)?;
        Some((Reverse(place), specificity))
    };
    // This quick test spares working out the names of every rule, for every route of a large mesh.
    let may_match = |rule: &&Resource| {
        rule.kind == "DestinationRule"
            && rule.spec.value["host"].as_str().is_some_and(|own| {
                own.starts_with('*') || own.split('.').next() == host.split('.').next()
            })
    };
    let rules = resources.iter().filter(may_match);
    let ranked: Vec<_> = rules
        .filter_map(|rule| Some((closeness(rule)?, rule)))
        .collect();
    let closest = ranked.iter().map(|(rank, _)| *rank).max();
    let nearest = ranked
        .into_iter()
        .filter(|(rank, _)| Some(*rank) == closest);
    nearest.map(|(_, rule)| rule).collect()
}

/// A host with no dot is a service in the namespace of the resource that names it.
fn full_name(host: &str, namespace: Option<String>) -> String {
    if host.contains(['.', '*']) {
        return host.to_owned();
    }
    let namespace = namespace.as_deref().unwrap_or("default");
    format!("{host}.{namespace}.svc.cluster.local")
}

pub(super) fn add_traffic_policy(
    imported: &mut Imported,
    destination: &Field,
    rules: &[&Resource],
) -> Parsed<()> {
    let nothing = Field::root(&Value::Null);
    let (mut of_host, mut of_subset) = (nothing.clone(), nothing);
    let subset = destination.get("subset").name();
    let is_for_some_callers = |rule: &&Resource| rule.spec.get("workloadSelector").is_set();
    for rule in rules {
        imported.leave_out_others(&rule.spec, &["host trafficPolicy subsets exportTo"])?;
        if is_for_some_callers(rule) && !rules.iter().all(is_for_some_callers) {
            continue;
        }
        let own = rule.spec.get("trafficPolicy");
        if own.is_set() && of_host.is_set() {
            return Err("two destination rules give its host a `trafficPolicy`, and the file does not show which of them Istio would use".into());
        }
        of_host = own.or(of_host);
        for own in rule.spec.get("subsets").items()? {
            if subset.is_some() && own.get("name").name() == subset {
                of_subset = own.get("trafficPolicy").called("trafficPolicy");
            }
        }
    }
    let mut subsets = rules
        .iter()
        .flat_map(|rule| rule.spec.get("subsets").items().unwrap_or_default());
    if subset.is_some() && !rules.is_empty() && !subsets.any(|own| own.get("name").name() == subset)
    {
        return Err("its `subset` is not in the destination rule for its host, so Istio would answer every request with 503".into());
    }
    let port = destination.get("port.number").count()?;
    let [of_host, of_subset] = [&of_host, &of_subset].map(|own| at_port(imported, own, port));
    let (of_host, of_subset) = (of_host?, of_subset?);
    imported.has_bounds = of_host.is_set();
    for policy in [&of_host, &of_subset] {
        let known = "port portLevelSettings connectionPool retryBudget tls tunnel proxyProtocol";
        imported.leave_out_others(policy, &[known])?;
    }
    let has_bounds = |policy: &Field| {
        ["connectionPool", "retryBudget"]
            .iter()
            .any(|key| policy.get(key).is_set())
    };
    // A rule for a wildcard is other hosts' too, and so is not the one to change.
    let is_for_this_host = |rule: &&&Resource| {
        !rule
            .spec
            .get("host")
            .name()
            .unwrap_or_default()
            .starts_with('*')
    };
    if let Some(rule) = rules.first().filter(is_for_this_host) {
        let holder = if has_bounds(&of_subset) {
            of_subset.clone()
        } else {
            of_host.clone().or(rule.spec.get("trafficPolicy"))
        };
        imported.set_place_of_bounds(Bounds::At(holder.pointer));
    } else if let Some(place) = imported.place.as_mut().filter(|_| !rules.is_empty()) {
        place.bounds = None;
    }
    // A subset replaces each of the host's settings that it has, as a whole.
    let setting = |key: &str| of_subset.get(key).or(of_host.get(key));
    add_bounds(
        imported,
        &setting("connectionPool"),
        &setting("retryBudget"),
    )
}

/// The settings for a port replace all those of the `policy` that holds them.
fn at_port<'v>(
    imported: &mut Imported,
    policy: &Field<'v>,
    port: Option<u64>,
) -> Parsed<Field<'v>> {
    for own in policy.get("portLevelSettings").items()? {
        match port {
            None => imported.leave_out(own.path),
            Some(_) if own.get("port.number").count()? == port => return Ok(own),
            Some(_) => {}
        }
    }
    Ok(policy.clone())
}

fn add_bounds(imported: &mut Imported, pool: &Field, budget: &Field) -> Parsed<()> {
    let http = pool.get("http");
    imported.leave_out_others(pool, &["tcp http"])?;
    imported.leave_out_others(&pool.get("tcp"), &["tcpKeepalive"])?;
    imported.leave_out_others(
        &http,
        &["maxRetries http2MaxRequests h2UpgradePolicy useClientProtocol"],
    )?;
    imported.leave_out_others(budget, &["percent minRetryConcurrency"])?;
    // Istio cannot tell a zero from a field that is left out.
    let above_zero = |field: Field| Ok::<_, String>(field.count()?.filter(|count| *count > 0));
    // Despite its name, it bounds HTTP/1.1 too.
    set_most_requests(imported, above_zero(http.get("http2MaxRequests"))?);
    let most_retries = above_zero(http.get("maxRetries"))?;
    if !budget.is_set() {
        if let Some(most) = most_retries {
            set_budget(imported, most, 0.0);
        }
        return Ok(());
    }
    if most_retries.is_some() {
        imported
            .notes
            .push("Envoy ignores `maxRetries`, since there is a `retryBudget`".into());
    }
    let percent = budget.get("percent").number()?.unwrap_or_else(|| {
        imported.notes.push(format!(
            "`retryBudget` has no `percent`. The documented {USUAL_BUDGET_PERCENT}% is assumed, but some releases of Istio use 0.2%"
        ));
        USUAL_BUDGET_PERCENT
    });
    let least = above_zero(budget.get("minRetryConcurrency"))?;
    set_budget(imported, least.unwrap_or(USUAL_OPEN_RETRIES), percent);
    Ok(())
}
