//! A scenario that compares a policy as it is with the advice.

use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::search::subject::{ADVISED, Changes, RetryingLayers, Subject};
use crate::settings::write;

const CURRENT: &str = "current";

/// They are two policies if only the clients' changes, and otherwise two variants of each incident.
pub(super) fn comparing(subject: &Subject, changes: &Changes) -> Result<Value> {
    let case = &subject.cases[0];
    let advised = write(&subject.document(case, changes)?);
    let mut tree = subject.plan.tree.clone();
    tree["policy"][ADVISED] = advised["policy"][ADVISED].clone();
    if subject.is_the_clients && changes.layers == RetryingLayers::All {
        tree["policy"][CURRENT] = subject.table(case, &Changes::default());
        tree["compare"] = json!([CURRENT, ADVISED]);
        return Ok(tree);
    }
    let current = write(&case.document);
    let mut switch = json!({});
    for key in ["policy", "depends_on"] {
        if advised["server"][key] != current["server"][key] {
            switch["server"][key] = advised["server"][key].clone();
        }
        for name in case
            .document
            .service
            .keys()
            .filter(|name| advised["service"][name][key] != current["service"][name][key])
        {
            switch["service"][name][key] = advised["service"][name][key].clone();
        }
    }
    if subject.is_the_clients {
        // A table that is written out is replaced whole when its `use` changes.
        if tree["policy"][&subject.name]["use"] != false {
            tree["policy"][&subject.name] = subject.table(case, &Changes::default());
            tree["policy"][&subject.name]["use"] = false.into();
        }
        switch["policy"][&subject.name]["use"] = ADVISED.into();
    }
    let mut variants = Map::new();
    for case in &subject.cases {
        let incident = tree["variant"]
            .get(&case.label)
            .cloned()
            .unwrap_or(json!({}));
        let name = |design: &str| {
            if case.label.is_empty() {
                design.to_owned()
            } else {
                format!("{}, {design}", case.label)
            }
        };
        variants.insert(name(CURRENT), incident.clone());
        variants.insert(name(ADVISED), overlaid(incident, &switch));
    }
    tree["variant"] = variants.into();
    Ok(tree)
}

/// The path and the new value of each key that `changes` come to, if they are made to the policy itself. Null removes one.
pub(super) fn changed_settings(
    subject: &Subject,
    changes: &Changes,
) -> Result<Vec<(Vec<String>, Value)>> {
    let path = |keys: &[&str]| keys.iter().map(|key| (*key).to_owned()).collect::<Vec<_>>();
    let of_policy =
        |(key, value): &(String, Value)| (path(&["policy", &subject.name, key]), value.clone());
    let mut settings: Vec<_> = changes.keys.iter().map(of_policy).collect();
    if changes.layers == RetryingLayers::Innermost {
        settings.push(of_policy(&("attempts".into(), 1.into())));
    }
    if subject.is_the_clients {
        let case = &subject.cases[0];
        let advised = subject.document(case, changes)?;
        for ((table, new), (_, old)) in advised.servers().zip(case.document.servers()) {
            if new.policy != old.policy {
                settings.push((
                    path(&[&table[..], &["policy"]].concat()),
                    write(&new.policy),
                ));
            }
        }
    }
    Ok(settings)
}

fn overlaid(mut base: Value, top: &Value) -> Value {
    let Some(keys) = top.as_object().filter(|_| base.is_object()) else {
        return top.clone();
    };
    for (key, value) in keys {
        base[key] = overlaid(base[key].take(), value);
    }
    base
}
