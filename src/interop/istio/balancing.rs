//! The part of a destination rule that the simulation keeps on the server: balancing and outlier detection.

use serde_json::json;

use crate::interop::envoy::balancing::{balance, outlier};
use crate::interop::fields::{Field, Parsed};
use crate::interop::imported::Imported;
use crate::interop::kubernetes::Resource;
use crate::interop::servers::{Role, ServerPart, service_in};

const READ: [&str; 2] = ["loadBalancer", "outlierDetection"];

pub(in crate::interop) fn servers(resources: &[Resource]) -> Vec<ServerPart> {
    let part = |rule: &Resource| {
        let host = rule
            .spec
            .get("host")
            .name()
            .filter(|host| !host.starts_with('*'))?;
        let service = service_in(&host);
        let namespace = host.split('.').nth(1).or(rule.namespace.as_deref());
        let mut names = vec![service.clone()];
        names.extend(namespace.map(|namespace| format!("{service}.{namespace}")));
        names.extend(
            [Some(host.clone()), rule.name.clone()]
                .into_iter()
                .flatten(),
        );
        Some(ServerPart {
            names,
            role: Role::Balancing,
            imported: import(&rule.spec),
        })
    };
    let rules = resources.iter().filter(|own| own.kind == "DestinationRule");
    rules.filter_map(part).collect()
}

fn import(rule: &Field) -> Parsed<Imported> {
    let policy = rule.get("trafficPolicy");
    let mut imported = Imported::with_keys(json!({ "outlier": false }));
    imported.read_for_callers = READ.map(|key| policy.get(key).path).into();
    let bounds = ["connectionPool", "retryBudget", "portLevelSettings"].map(|key| policy.get(key));
    imported.left_to_callers = bounds
        .into_iter()
        .filter(Field::is_set)
        .map(|field| field.path)
        .collect();
    let subsets = rule.get("subsets").items()?;
    // A route to one of them reaches only some of the replicas.
    if subsets.len() > 1 {
        imported.leave_out("subsets".into());
    }
    for subset in subsets {
        let own = READ.map(|key| subset.get("trafficPolicy").get(key));
        for field in own.into_iter().filter(Field::is_set) {
            imported.leave_out(field.path);
        }
    }
    let balancer = policy.get("loadBalancer");
    imported.leave_out_others(&balancer, &["simple"])?;
    imported.keys["balance"] =
        balance(&mut imported, &balancer.get("simple"), "LEAST_REQUEST")?.into();
    let detection = policy.get("outlierDetection");
    if detection.is_set() {
        // `interval` only delays a replica's return until the next sweep.
        let known = "consecutive5xxErrors baseEjectionTime maxEjectionPercent interval";
        imported.leave_out_others(&detection, &[known])?;
        // Istio cannot tell a zero from a field that is left out.
        let percent = detection
            .get("maxEjectionPercent")
            .count()?
            .filter(|own| *own > 0);
        imported.keys["outlier"] = outlier(
            detection.get("consecutive5xxErrors").count()?,
            [detection.get("baseEjectionTime").duration()?, None],
            percent,
        );
    }
    Ok(imported)
}
