//! An Istio virtual service, which Istio turns into Envoy's routes.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::destination::{add_traffic_policy, rules_for};
use crate::interop::choice::{Group, Route, shadowed_by};
use crate::interop::envoy::read::{backoff, conditions, leave_out_retry_headers, set_answers};
use crate::interop::fields::{Field, Parsed};
use crate::interop::imported::{Bounds, Format, Imported};
use crate::interop::kubernetes::{Resource, leave_out_kinds};

/// The one of Istio's default conditions that a service which speaks HTTP can meet.
const USUAL_CONDITIONS: &str = "connect-failure";
const USUAL_RETRIES: u64 = 2;

pub(in crate::interop) fn groups(resources: &[Resource]) -> Parsed<Vec<Group>> {
    let mut groups = Vec::new();
    let mut rules_in_use: Vec<&Resource> = Vec::new();
    for service in resources.iter().filter(|own| own.kind == "VirtualService") {
        let mut routes = Vec::new();
        let all = service.spec.get("http").items()?;
        let catch_all = all.iter().position(matches_everything);
        for (index, route) in all.iter().enumerate() {
            // These call nothing, and a delegate's routes are in its own virtual service.
            let calls_nothing = ["redirect", "directResponse", "delegate"];
            if calls_nothing.iter().any(|key| route.get(key).is_set()) {
                continue;
            }
            let route = route.called("");
            let mut destinations = Vec::new();
            let mut shares = route.get("route").items()?;
            let weight = |share: &Field| share.get("weight").value.as_u64().unwrap_or(0);
            shares.sort_by_key(|share| Reverse(weight(share)));
            for (place, share) in shares.iter().enumerate() {
                let destination = share.get("destination");
                let host = destination.get("host").name().unwrap_or_default();
                let rules = rules_for(&host, service, resources);
                rules_in_use.extend(&rules);
                if place == 0 || weight(share) > 0 {
                    destinations.push((destination, rules));
                }
            }
            let imported = match catch_all {
                Some(above) if above < index => Err(shadowed_by(above)),
                _ => import(&route, &destinations, service, resources),
            };
            routes.push(Route::numbered(route.get("name").name(), index, imported));
        }
        groups.push(Group {
            names: service.names("hosts")?,
            routes,
        });
    }
    // A host with no virtual service has Istio's default route.
    for rule in resources.iter().filter(|own| own.kind == "DestinationRule") {
        if !rules_in_use.iter().any(|used| std::ptr::eq(*used, rule)) {
            let nothing = Field::root(&Value::Null);
            let imported = import(&nothing, &[(nothing.clone(), vec![rule])], rule, resources);
            let names = [rule.spec.get("host").name(), rule.name.clone()];
            groups.push(Group {
                names: names.into_iter().flatten().collect(),
                routes: vec![Route::numbered(None, 0, imported)],
            });
        }
    }
    Ok(groups)
}

fn matches_everything(route: &Field) -> bool {
    let matches = route.get("match").items().unwrap_or_default();
    let is_any_path = |(key, field): (&str, Field)| {
        key == "name" || (key == "uri" && *field.value == json!({ "prefix": "/" }))
    };
    matches.is_empty() || matches.iter().any(|own| own.entries().all(is_any_path))
}

/// Each of the `destinations` comes with the rules for its host. The one with most traffic is first.
fn import(
    route: &Field,
    destinations: &[(Field, Vec<&Resource>)],
    owner: &Resource,
    resources: &[Resource],
) -> Parsed<Imported> {
    let mut imported = Imported::at(Format::Istio, route);
    imported.leave_out_others(
        route,
        &["name match route rewrite headers corsPolicy timeout retries"],
    )?;
    imported.set_deadline(route.get("timeout").duration()?);
    add_retries(&mut imported, &route.get("retries"))?;
    leave_out_retry_headers(&mut imported, route.get("headers.request"));
    leave_out_kinds(&mut imported, resources, &["EnvoyFilter"]);
    let with_rules = |(destination, rules): &(Field, Vec<&Resource>)| {
        let mut own = imported.clone();
        own.set_place_of_bounds(Bounds::InANewRule {
            host: destination.get("host").name().unwrap_or_default(),
            namespace: owner.namespace.clone(),
        });
        own.set_destination(destination.get("host").name());
        add_traffic_policy(&mut own, destination, rules).map(|()| own)
    };
    let each = destinations
        .iter()
        .map(with_rules)
        .collect::<Parsed<Vec<_>>>()?;
    let mut first = each.first().unwrap_or(&imported).clone();
    // Each destination is a cluster, with bounds of its own. Only those of the first are simulated.
    if each.len() > 1 && each.iter().any(|own| own.keys != imported.keys) {
        first.leave_out("route.weight".into());
    }
    for path in each.into_iter().flat_map(|own| own.not_simulated) {
        first.leave_out(path);
    }
    Ok(first)
}

fn add_retries(imported: &mut Imported, retries: &Field) -> Parsed<()> {
    let read = "attempts perTryTimeout retryOn backoff retryIgnorePreviousHosts";
    imported.leave_out_others(retries, &[read])?;
    // What Istio calls attempts are retries.
    let unset = if retries.is_set() { 0 } else { USUAL_RETRIES };
    let count = retries.get("attempts").count()?.unwrap_or(unset);
    imported.keys["attempts"] = (count + 1).into();
    if count == 0 {
        if retries.entries().any(|(key, _)| key != "attempts") {
            imported.notes.push(
                "`retries` has no `attempts` above 0, so Istio ignores the rest of it, `perTryTimeout` included".into(),
            );
        }
        // These apply if a policy that starts from this one has more attempts.
        set_answers(imported, &retries.get("retryOn"), &[USUAL_CONDITIONS], &[]);
        return Ok(());
    }
    let field = retries.get("retryOn");
    let written = field.name();
    field.read("text such as \"5xx,429\"", |value| {
        (value.is_string() || value.is_number()).then_some(())
    })?;
    let (statuses, words) = conditions(written.as_deref().unwrap_or(USUAL_CONDITIONS));
    set_answers(imported, &field, &words, &statuses);
    imported.set_duration("timeout", retries.get("perTryTimeout").duration()?);
    imported.keys["backoff"] = backoff(retries.get("backoff").duration()?, None);
    let goes_elsewhere = retries.get("retryIgnorePreviousHosts").flag()?;
    imported.keys["retry_elsewhere"] = goes_elsewhere.unwrap_or(true).into();
    Ok(())
}
