//! A scenario that compares a policy as it is with the advice.

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::scenario::{BASED_ON, KeyPath, Override};
use crate::search::changes::{Change, overrides_of};
use crate::search::export::origin::Origin;
use crate::search::sites::without_description;
use crate::search::subject::{Case, Subject};
use crate::settings::write;

const CURRENT: &str = "current";
const ADVISED: &str = "advised";

/// They are two policies if only the clients' changes, and otherwise two variants of each of the scenario's own.
pub(super) fn comparing(subject: &Subject, changes: &[Change]) -> Result<Value> {
    let row = &subject.row;
    let is_the_clients_alone = changes
        .iter()
        .all(|change| change.table.policy() == Some(row))
        && subject
            .cases
            .iter()
            .all(|case| !case.document.has_a_server_that_names(row));
    if is_the_clients_alone {
        return as_two_policies(subject, changes);
    }
    let mut variants = Map::new();
    for case in &subject.cases {
        let mut with_advice = variant_of(subject, case);
        append(&mut with_advice, overrides_of(changes, &case.document, row));
        for (design, mut keys) in [(CURRENT, variant_of(subject, case)), (ADVISED, with_advice)] {
            let name = if case.label.is_empty() {
                design.to_owned()
            } else {
                format!("{}, {design}", case.label)
            };
            // Both would have the same description.
            keys.shift_remove("description");
            variants.insert(name, keys.into());
        }
    }
    let mut tree = subject.plan.tree.clone();
    tree["variant"] = variants.into();
    Ok(tree)
}

fn as_two_policies(subject: &Subject, changes: &[Change]) -> Result<Value> {
    let mut tree = subject.plan.tree.clone();
    tree["compare"] = json!([CURRENT, ADVISED]);
    for (name, changes) in [(CURRENT, &[][..]), (ADVISED, changes)] {
        // A variant may change the policy.
        let table_in = |case: &Case| {
            Ok(without_description(write(
                &subject.document(case, changes)?.policy[&subject.row],
            )))
        };
        let tables: Vec<Value> = subject.cases.iter().map(table_in).collect::<Result<_>>()?;
        tree["policy"][name] = tables[0].clone();
        // So that an export of it is still in its library's terms.
        if let Some(library) = Origin::library_at(
            subject,
            &subject.cases[0],
            &KeyPath::of(["policy", &subject.row]),
        ) {
            tree["policy"][name][BASED_ON] = library.preset.into();
        }
        for (case, table) in subject.cases.iter().zip(&tables).skip(1) {
            if let Some(variant) = tree["variant"][&case.label].as_object_mut() {
                change_policy(variant, name, &tables[0], table);
            }
        }
    }
    Ok(tree)
}

fn variant_of(subject: &Subject, case: &Case) -> Map<String, Value> {
    subject.plan.tree["variant"][&case.label]
        .as_object()
        .cloned()
        .unwrap_or_default()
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
