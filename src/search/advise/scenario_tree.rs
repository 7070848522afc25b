//! A scenario that compares a policy as it is with the advice.

use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::scenario::key_of;
use crate::search::subject::{ADVISED, Changes, RetryingLayers, Subject};

const CURRENT: &str = "current";

/// They are two policies if only the clients' changes, and otherwise two variants of each incident.
pub(super) fn comparing(subject: &Subject, changes: &Changes) -> Result<Value> {
    let first = &subject.cases[0];
    let as_it_is = subject.table(first, &Changes::default())?;
    let mut tree = subject.plan.tree.clone();
    tree["policy"][ADVISED] = subject.table(first, &changes.for_the_clients())?;
    if subject.is_the_clients && changes.layers == RetryingLayers::All {
        tree["policy"][CURRENT] = as_it_is;
        tree["compare"] = json!([CURRENT, ADVISED]);
        return Ok(tree);
    }
    // A table that is written out is replaced whole when its `use` changes.
    if subject.is_the_clients && tree["policy"][&subject.name]["use"] != false {
        tree["policy"][&subject.name] = as_it_is;
        tree["policy"][&subject.name]["use"] = false.into();
    }
    let mut variants = Map::new();
    for case in &subject.cases {
        let incident = tree["variant"][&case.label]
            .as_object()
            .cloned()
            .unwrap_or_default();
        let mut advised = Map::new();
        let switch = key_of(["policy", &subject.name, "use"]);
        if subject.is_the_clients {
            advised.insert(switch.clone(), ADVISED.into());
        }
        // The incident's own changes to the policy come after the switch, but may not undo it.
        let is_kept = |(key, _): &(String, Value)| *key != switch || !subject.is_the_clients;
        advised.extend(incident.clone().into_iter().filter(is_kept));
        // Only the last change of each is needed, since there is no old table to remove first.
        for mut edit in subject.server_overrides(case, changes)? {
            advised.extend(
                edit.changes
                    .pop()
                    .map(|change| (change.path.to_string(), change.value)),
            );
        }
        for (design, keys) in [(CURRENT, incident), (ADVISED, advised)] {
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
