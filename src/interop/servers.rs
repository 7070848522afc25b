//! What a config says of its servers, as in `deployment = "k8s.yaml#cart"`.

use indexmap::IndexSet;
use serde_json::json;

use super::fields::Parsed;
use super::imported::Imported;

/// One resource's part of a server.
pub(super) struct ServerPart {
    /// The best known is first.
    pub names: Vec<String>,
    pub role: Role,
    pub imported: Parsed<Imported>,
}

#[derive(PartialEq)]
pub(super) enum Role {
    /// A Kubernetes workload, which gives replicas, a probe and an autoscaler.
    Pods { namespace: Option<String> },
    /// A destination rule or a cluster, which gives balancing and outlier detection.
    Balancing,
}

/// The server that `choice` names, from all the `parts` that have that name.
pub(super) fn choose(parts: &[ServerPart], file: &str, choice: Option<&str>) -> Parsed<Imported> {
    let names: IndexSet<&String> = parts.iter().filter_map(|part| part.names.first()).collect();
    if parts.is_empty() {
        return Err(
            "it describes no server. Expected a Kubernetes `Deployment` or `StatefulSet`, \
            an Istio `DestinationRule` or an Envoy cluster"
                .into(),
        );
    }
    let is_chosen = |part: &&ServerPart| match choice {
        Some(choice) => part.names.iter().any(|name| name == choice),
        None => names.len() <= 1,
    };
    let (balancing, pods): (Vec<_>, Vec<_>) = parts
        .iter()
        .filter(is_chosen)
        .partition(|part| part.role == Role::Balancing);
    if balancing.is_empty() && pods.is_empty() {
        let listed: Vec<_> = names
            .iter()
            .take(20)
            .map(|name| format!("{file}#{name}"))
            .collect();
        return Err(format!(
            "choose one of the servers in it: {}",
            listed.join(", ")
        ));
    }
    let mut server = pods_together(&pods)?;
    if let [first, others @ ..] = &balancing[..] {
        if others.iter().any(|other| other.imported != first.imported) {
            return Err(
                "several destination rules or clusters have this name, and they differ".into(),
            );
        }
        server.add(first.imported.clone()?);
    }
    Ok(server)
}

/// One service may have several workloads, such as a canary beside the stable version.
fn pods_together(parts: &[&ServerPart]) -> Parsed<Imported> {
    let names: IndexSet<_> = parts.iter().map(|part| part.names.last()).collect();
    if parts.iter().any(|part| part.role != parts[0].role) {
        return Err(
            "workloads in several namespaces have this name. Add the namespace, as in `cart.prod`"
                .into(),
        );
    }
    if names.len() < parts.len() {
        return Err(
            "it defines this workload twice. Apply its patches first, as `kubectl kustomize` does"
                .into(),
        );
    }
    let mut all = parts
        .iter()
        .map(|part| part.imported.clone())
        .collect::<Parsed<Vec<_>>>()?;
    let replicas = |own: &Imported| own.keys["replicas"].as_u64().unwrap_or(0);
    all.sort_by_key(replicas);
    let total: u64 = all.iter().map(replicas).sum();
    let Some(mut largest) = all.pop() else {
        return Ok(Imported::with_keys(json!({})));
    };
    if total == 0 {
        return Err("its workload has `replicas: 0`".into());
    }
    all.retain(|other| replicas(other) > 0);
    if !all.is_empty() {
        largest.keys["replicas"] = total.into();
        largest.notes.push(format!(
            "{} workloads have this name. Their replicas are added up, and the probe is that of the largest",
            all.len() + 1
        ));
        if all
            .iter()
            .chain([&largest])
            .any(|own| own.keys["autoscale"] != false)
        {
            largest.keys["autoscale"] = false.into();
            largest.leave_out("HorizontalPodAutoscaler".into());
        }
    }
    Ok(largest)
}

/// `cart` for `cart.shop`, for `cart.shop.svc.cluster.local:80` and for gRPC's `shop.Cart`. A host such as `api.stripe.com` stays whole.
pub(super) fn service_in(name: &str) -> String {
    let host = name.split(':').next().unwrap_or(name);
    match host.split('.').collect::<Vec<_>>()[..] {
        [_, .., last] if last.starts_with(char::is_uppercase) => last,
        [first, _] | [first, _, "svc", ..] => first,
        _ => host,
    }
    .to_lowercase()
}
