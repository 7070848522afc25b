//! A Deployment or a StatefulSet, with its probes.

use serde_json::{Value, json};

use super::autoscaler::add_autoscaler;
use super::resource::Resource;
use crate::interop::fields::{Field, Parsed};
use crate::interop::imported::Imported;
use crate::interop::servers::{Role, ServerPart};
use crate::units::Nanos;

/// A manifest does not say how long its program takes to start. This is the kubelet's first delay before a repeated restart.
const LEAST_START_SECONDS: u64 = 10;
const SIDECARS: [&str; 3] = ["istio-proxy", "linkerd-proxy", "envoy"];

pub(in crate::interop) fn servers(resources: &[Resource]) -> Vec<ServerPart> {
    let is_a_workload = |own: &&Resource| ["Deployment", "StatefulSet"].contains(&own.kind);
    let part = |workload: &Resource| ServerPart {
        names: names_of(workload, resources),
        role: Role::Pods {
            namespace: workload.namespace.clone(),
        },
        imported: import(workload, resources),
    };
    resources.iter().filter(is_a_workload).map(part).collect()
}

/// The services that select its pods, then its `app` label, then its own name. Each also comes with the namespace.
fn names_of(workload: &Resource, resources: &[Resource]) -> Vec<String> {
    let labels = workload.spec.get("template.metadata.labels").value;
    let selects_it = |service: &&Resource| {
        let selector = &service.spec.value["selector"];
        let matches = |(label, value): (&String, &Value)| labels[label] == *value;
        service.kind == "Service"
            && service.namespace == workload.namespace
            && selector
                .as_object()
                .is_some_and(|all| !all.is_empty() && all.iter().all(matches))
    };
    let services = resources
        .iter()
        .filter(selects_it)
        .filter_map(|own| own.name.clone());
    let apps = ["app", "app.kubernetes.io/name"].map(|label| Field::root(&labels[label]).name());
    let names = services
        .chain(apps.into_iter().flatten())
        .chain(workload.name.clone());
    let with_namespace = |name: String| {
        let full = workload
            .namespace
            .as_ref()
            .map(|namespace| format!("{name}.{namespace}"));
        [name].into_iter().chain(full)
    };
    names.flat_map(with_namespace).collect()
}

fn import(workload: &Resource, resources: &[Resource]) -> Parsed<Imported> {
    let replicas = workload.spec.get("replicas").count()?.unwrap_or(1);
    // `false` removes what another config gave, where a variant replaces that one.
    let mut imported =
        Imported::with_keys(json!({ "replicas": replicas, "autoscale": false, "probe": false }));
    let containers = workload.spec.get("template.spec.containers").items()?;
    let is_a_sidecar = |own: &&Field| SIDECARS.iter().any(|name| own.get("name").value == name);
    let has_a_probe =
        |own: &&Field| own.get("livenessProbe").is_set() || own.get("readinessProbe").is_set();
    let mut probed = containers
        .iter()
        .filter(|own| !is_a_sidecar(own))
        .filter(has_a_probe);
    let container = probed
        .next()
        .map_or(Field::root(&Value::Null), |own| own.called(""));
    if probed.next().is_some() {
        imported.leave_out("containers.probes".into());
    }
    let mut start = LEAST_START_SECONDS;
    for probe in ["readinessProbe", "startupProbe"] {
        start = start.max(
            container
                .get(probe)
                .get("initialDelaySeconds")
                .count()?
                .unwrap_or(0),
        );
    }
    let start = Nanos::secs(start);
    add_probe(&mut imported, &container, start)?;
    add_autoscaler(&mut imported, workload, resources, start)?;
    Ok(imported)
}

/// Only one probe is simulated. Liveness wins, since a restart does more harm.
fn add_probe(imported: &mut Imported, container: &Field, start: Nanos) -> Parsed<()> {
    for (key, restart) in [("livenessProbe", Some(start)), ("readinessProbe", None)] {
        let probe = container.get(key);
        if !probe.is_set() {
            continue;
        }
        // A command or a bare connect does not wait for one of the program's workers.
        let is_a_request = probe.get("httpGet").is_set() || probe.get("grpc").is_set();
        if !is_a_request || imported.keys["probe"] != false {
            imported.leave_out(probe.path);
            continue;
        }
        let known = "httpGet grpc initialDelaySeconds periodSeconds timeoutSeconds failureThreshold \
            successThreshold terminationGracePeriodSeconds";
        imported.leave_out_others(&probe, &[known])?;
        // Kubernetes takes a zero for a field that is left out.
        let number = |key: &str, usual: u64| {
            Ok::<_, String>(
                probe
                    .get(key)
                    .count()?
                    .filter(|own| *own > 0)
                    .unwrap_or(usual),
            )
        };
        if number("successThreshold", 1)? > 1 {
            imported.leave_out(probe.path_of("successThreshold"));
        }
        imported.keys["probe"] = json!({
            "every": Nanos::secs(number("periodSeconds", 10)?),
            "timeout": Nanos::secs(number("timeoutSeconds", 1)?),
            "failures": number("failureThreshold", 3)?,
            "restart": restart.map_or(json!(false), |time| json!(time)),
        });
        imported.notes.extend(restart.map(|time| {
            format!(
                "a restarted pod is assumed to be down for {time}; `probe.restart` changes that"
            )
        }));
    }
    Ok(())
}
