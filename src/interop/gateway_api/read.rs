//! Reading each rule of an `HTTPRoute`.

use serde_json::{Value, json};

use crate::interop::choice::{Group, Route};
use crate::interop::fields::{Field, Parsed};
use crate::interop::imported::{Format, Imported};
use crate::interop::kubernetes::{Resource, leave_out_kinds};

/// What Istio and Envoy Gateway do where the API leaves the number to them.
const USUAL_RETRIES: u64 = 2;
/// These add budgets, breakers or retries of their own to a route.
const ATTACHED_POLICIES: [&str; 5] = [
    "BackendTrafficPolicy",
    "XBackendTrafficPolicy",
    "BackendLBPolicy",
    "DestinationRule",
    "EnvoyFilter",
];

pub(in crate::interop) fn groups(resources: &[Resource]) -> Parsed<Vec<Group>> {
    let mut groups = Vec::new();
    for resource in resources.iter().filter(|own| own.kind == "HTTPRoute") {
        let mut routes = Vec::new();
        for (index, rule) in resource.spec.get("rules").items()?.iter().enumerate() {
            let imported = import(&rule.called(""), resources);
            routes.push(Route::numbered(rule.get("name").name(), index, imported));
        }
        groups.push(Group {
            names: resource.names("hostnames")?,
            routes,
        });
    }
    Ok(groups)
}

fn import(rule: &Field, resources: &[Resource]) -> Parsed<Imported> {
    let mut imported = Imported::at(Format::GatewayApi, rule);
    imported.leave_out_others(rule, &["name matches backendRefs filters timeouts retry"])?;
    let backends = rule.get("backendRefs").items()?;
    for holder in backends.iter().chain([rule]) {
        for filter in holder.get("filters").items()? {
            let harmless =
                "type requestHeaderModifier responseHeaderModifier requestRedirect urlRewrite cors";
            imported.leave_out_others(&filter, &[harmless])?;
        }
    }
    let timeouts = rule.get("timeouts");
    imported.leave_out_others(&timeouts, &["request backendRequest"])?;
    imported.set_deadline(timeouts.get("request").duration()?);
    imported.set_duration("timeout", timeouts.get("backendRequest").duration()?);
    let retry = rule.get("retry");
    if retry.is_set() {
        add_retries(&mut imported, &retry)?;
    }
    leave_out_kinds(&mut imported, resources, &ATTACHED_POLICIES);
    Ok(imported)
}

fn add_retries(imported: &mut Imported, retry: &Field) -> Parsed<()> {
    imported.leave_out_others(retry, &["attempts codes backoff"])?;
    // What the API calls attempts are retries.
    let retries = retry.get("attempts").count()?.unwrap_or_else(|| {
        imported.notes.push(format!(
            "`retry` has no `attempts`, so each gateway chooses; {USUAL_RETRIES} retries are assumed"
        ));
        USUAL_RETRIES
    });
    imported.keys["attempts"] = (retries + 1).into();
    let mut answers: Vec<Value> = vec!["connect".into(), "reset".into(), "timeout".into()];
    for code in retry.get("codes").items()? {
        answers.push(code.required(Field::count)?.into());
    }
    imported.keys["retry_on"] = answers.into();
    match retry.get("backoff").duration()? {
        Some(wait) => imported.keys["backoff"] = json!({ "kind": "constant", "base": wait }),
        None if retries > 0 => imported.notes.push(
            "`retry` has no `backoff`, so each gateway chooses; retries are assumed to go at once"
                .into(),
        ),
        None => {}
    }
    Ok(())
}
