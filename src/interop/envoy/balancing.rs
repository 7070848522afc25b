//! The part of a cluster that the simulation keeps on the server: endpoints, balancing and outlier detection.

use serde_json::{Value, json};

use crate::interop::fields::{Field, Parsed};
use crate::interop::imported::Imported;
use crate::interop::servers::{Role, ServerPart};
use crate::units::Nanos;

const USUAL_FAILURES: u64 = 5;
const USUAL_EJECTION: Nanos = Nanos::secs(30);
const USUAL_LONGEST_EJECTION: Nanos = Nanos::secs(300);
const USUAL_EJECTED_PERCENT: u64 = 10;

pub(super) fn server(cluster: &Field) -> ServerPart {
    ServerPart {
        names: cluster.get("name").name().into_iter().collect(),
        role: Role::Balancing,
        imported: import(cluster),
    }
}

fn import(cluster: &Field) -> Parsed<Imported> {
    let (policy, detection) = (cluster.get("lb_policy"), cluster.get("outlier_detection"));
    let mut imported = Imported::with_keys(json!({ "outlier": false }));
    imported.read_for_callers = vec![policy.path.clone(), detection.path.clone()];
    let bounds = cluster.get("circuit_breakers");
    imported
        .left_to_callers
        .extend(bounds.is_set().then_some(bounds.path));
    imported.keys["balance"] = balance(&mut imported, &policy, "ROUND_ROBIN")?.into();
    let mut endpoints = 0;
    for locality in cluster.get("load_assignment.endpoints").items()? {
        // A locality of a later priority is only for failover.
        if locality.get("priority").count()?.unwrap_or(0) == 0 {
            endpoints += locality.get("lb_endpoints").items()?.len();
        }
    }
    // A lone endpoint is usually a name in DNS, which may stand for any number of replicas.
    if endpoints > 1 {
        imported.keys["replicas"] = endpoints.into();
    }
    if detection.is_set() {
        let known = "consecutive_5xx base_ejection_time max_ejection_time max_ejection_percent interval enforcing_success_rate";
        imported.leave_out_others(&detection, &[known])?;
        // Ejection by success rate is on unless the config turns it off.
        let by_success_rate = detection.get("enforcing_success_rate");
        if by_success_rate.count()? != Some(0) {
            imported.leave_out(by_success_rate.path);
        }
        imported.keys["outlier"] = outlier(
            detection.get("consecutive_5xx").count()?,
            [
                detection.get("base_ejection_time").duration()?,
                detection.get("max_ejection_time").duration()?,
            ],
            detection.get("max_ejection_percent").count()?,
        );
    }
    Ok(imported)
}

/// The value of `balance` for the balancer that `field` names, or else for the `usual` one.
pub(in crate::interop) fn balance(
    imported: &mut Imported,
    field: &Field,
    usual: &str,
) -> Parsed<&'static str> {
    Ok(match field.text()?.unwrap_or(usual) {
        "ROUND_ROBIN" => "round-robin",
        "LEAST_REQUEST" | "LEAST_CONN" | "UNSPECIFIED" => "two-choices",
        "RANDOM" => "random",
        // Such as a ring hash, which spreads many keys about evenly.
        _ => {
            imported.leave_out(field.path.clone());
            "random"
        }
    })
}

/// The value of `outlier`, with Envoy's defaults.
pub(in crate::interop) fn outlier(
    failures: Option<u64>,
    [first, longest]: [Option<Nanos>; 2],
    percent: Option<u64>,
) -> Value {
    if failures == Some(0) {
        return false.into();
    }
    json!({
        "failures": failures.unwrap_or(USUAL_FAILURES),
        "eject_for": first.unwrap_or(USUAL_EJECTION),
        "longest": longest.unwrap_or(USUAL_LONGEST_EJECTION),
        "max": percent.unwrap_or(USUAL_EJECTED_PERCENT) as f64 / 100.0,
    })
}
