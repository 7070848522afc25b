//! A scenario that compares a policy as it is with the advice.

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::scenario::{KeyPath, Override};
use crate::search::subject::{ADVISED, Case, Changes, RetryingLayers, Subject};

const CURRENT: &str = "current";

/// They are two policies if only the clients' changes, and otherwise two variants of each incident.
pub(super) fn comparing(subject: &Subject, changes: &Changes) -> Result<Value> {
    let tables = |changes: &Changes| -> Result<Vec<Value>> {
        subject
            .cases
            .iter()
            .map(|case| subject.table(case, changes))
            .collect()
    };
    // The policy in each case, since a variant may change it.
    let (current, advised) = (
        tables(&Changes::default())?,
        tables(&changes.for_the_clients())?,
    );
    let mut tree = subject.plan.tree.clone();
    tree["policy"][ADVISED] = advised[0].clone();
    let incident_of = |case: &Case| {
        subject.plan.tree["variant"][&case.label]
            .as_object()
            .cloned()
            .unwrap_or_default()
    };
    if subject.is_the_clients && changes.layers == RetryingLayers::All {
        tree["policy"][CURRENT] = current[0].clone();
        tree["compare"] = json!([CURRENT, ADVISED]);
        for (place, case) in subject.cases.iter().enumerate().skip(1) {
            let mut variant = incident_of(case);
            change_policy(&mut variant, CURRENT, &current[0], &current[place]);
            change_policy(&mut variant, ADVISED, &advised[0], &advised[place]);
            tree["variant"][&case.label] = variant.into();
        }
        return Ok(tree);
    }
    let mut variants = Map::new();
    for (place, case) in subject.cases.iter().enumerate() {
        let mut with_advice = incident_of(case);
        if subject.is_the_clients {
            change_policy(
                &mut with_advice,
                &subject.name,
                &current[place],
                &advised[place],
            );
        } else {
            change_policy(&mut with_advice, ADVISED, &advised[0], &advised[place]);
        }
        append(&mut with_advice, subject.server_overrides(case, changes)?);
        for (design, keys) in [(CURRENT, incident_of(case)), (ADVISED, with_advice)] {
            let name = if case.label.is_empty() {
                design.to_owned()
            } else {
                format!("{}, {design}", case.label)
            };
            variants.insert(name, keys.into());
        }
    }
    tree["variant"] = variants.into();
    Ok(tree)
}

/// Makes `variant` turn the policy `name` from the table `old` into `new`.
fn change_policy(variant: &mut Map<String, Value>, name: &str, old: &Value, new: &Value) {
    let keys: IndexSet<&String> = [old, new]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(Map::keys)
        .collect();
    let changed = keys.into_iter().filter(|key| old[*key] != new[*key]);
    append(
        variant,
        changed.map(|key| {
            Override::replacing(KeyPath::of(["policy", name, key]), &old[key], new.get(key))
        }),
    );
}

fn append(variant: &mut Map<String, Value>, overrides: impl IntoIterator<Item = Override>) {
    for change in overrides.into_iter().flat_map(|edit| edit.changes) {
        change.append_to(variant);
    }
}
