//! The answer to `describe`: the scenario's text after the page's changes, with its controls and its diagram.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::controls::{Control, controls_of};
use super::diagram::System;
use super::key_table::{starting_value, whole_table};
use super::parts::PartChange;
use crate::error::{Error, Result};
use crate::report::{describe_policy, settings_of};
use crate::scenario::{MOST_POINTS_IN_A_PAGE, Packed, Plan, Rewrite, Scenario};
use crate::units::Nanos;

/// Of an incident that has a start and needs an end.
const USUAL_LENGTH: Nanos = Nanos::secs(10);

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum PageChange {
    Text(Rewrite),
    Diagram(PartChange),
}

pub(super) fn describe(before: &Packed, changes: Vec<PageChange>) -> Result<Value> {
    let is_changed = !changes.is_empty();
    let packed = changed(before, changes)?;
    let scenario = packed.open()?;
    // A wrong value must not take away the control that can fix it.
    let plan = Plan::new(&scenario).ok();
    let system = plan
        .as_ref()
        .and_then(|plan| System::of(&scenario, plan).ok());
    let points = plan
        .as_ref()
        .and_then(|plan| plan.points().ok())
        .unwrap_or_default();
    let policies = system.iter().flat_map(|System { document, .. }| {
        let names = document.policy.keys();
        names.map(|name| (name.clone(), describe_policy(&json!(name), document).into()))
    });
    let mut ended_sweeps = if is_changed {
        swept_keys(&before.open()?)
    } else {
        Vec::new()
    };
    let still_swept = swept_keys(&scenario);
    ended_sweeps.retain(|key| !still_swept.contains(key));
    Ok(json!({
        "text": packed.text,
        "name": scenario.given()["name"].as_str(),
        "description": scenario.given()["description"].as_str(),
        "compared": scenario.compared(),
        "points": points.iter().take(MOST_POINTS_IN_A_PAGE).map(settings_of).collect::<Vec<_>>(),
        "controls": controls_of(&scenario, plan.as_ref()),
        "policies": Map::from_iter(policies),
        "diagram": system.as_ref().map(System::diagram),
        "endedSweeps": ended_sweeps,
    }))
}

fn swept_keys(scenario: &Scenario) -> Vec<String> {
    let sweeps = scenario.given()["vary"].as_object().into_iter();
    sweeps.flat_map(|sweeps| sweeps.keys().cloned()).collect()
}

/// Makes all of the `changes`, or none.
fn changed(before: &Packed, changes: Vec<PageChange>) -> Result<Packed> {
    let mut packed = before.clone();
    let mut new_tables = Vec::new();
    for change in changes {
        packed = match change {
            PageChange::Diagram(change) => with_part_changed(&packed, &change)?,
            PageChange::Text(mut rewrite) => {
                if let Rewrite::Set { path, value } = &mut rewrite
                    && value == "{}"
                    && let Some(table) = whole_table(path)
                {
                    *value = table.into();
                }
                new_tables.extend(table_begun_by(&rewrite));
                packed.rewritten(&[rewrite])?
            }
        };
    }
    for table in new_tables {
        let controls = controls_of(&packed.open()?, None);
        packed = packed.rewritten(&missing_keys(&controls, &table))?;
    }
    Ok(packed)
}

fn with_part_changed(packed: &Packed, change: &PartChange) -> Result<Packed> {
    let scenario = packed.open()?;
    let system = System::of(&scenario, &Plan::new(&scenario)?)?;
    let after = packed.rewritten(&change.rewrites(&system)?)?;
    match after.open()?.study() {
        Err(error) if scenario.study().is_ok() => Err(Error::new(format!(
            "Nothing was changed, since the scenario would then have an error: {error}"
        ))),
        _ => Ok(after),
    }
}

/// The table that needs starting values after `rewrite`, because it is new or its `kind` has changed.
fn table_begun_by(rewrite: &Rewrite) -> Option<Vec<String>> {
    match rewrite {
        Rewrite::Set { path, value } if value == "{}" => Some(path.clone()),
        Rewrite::Set { path, .. } if path.last()? == "kind" => {
            Some(path[..path.len() - 1].to_vec())
        }
        _ => None,
    }
}

/// A starting value for each key that `table` needs and lacks.
fn missing_keys(controls: &[Control], table: &[String]) -> Vec<Rewrite> {
    let mut keys = controls;
    for depth in 1..=table.len() {
        let inner = keys.iter().find(|control| control.path == table[..depth]);
        keys = inner
            .and_then(|control| control.children.as_deref())
            .unwrap_or_default();
    }
    let start = keys.iter().find(|key| key.path[table.len()] == "from");
    let start = start.and_then(|key| Nanos::parse(key.value.as_ref()?).ok());
    let missing = keys.iter().filter(|key| !key.is_given);
    let with_a_value = missing.filter_map(|key| {
        let mut value = starting_value(&key.path, key.is_required)?.to_owned();
        if let Some(start) = start.filter(|_| key.path[table.len()] == "to") {
            value = (start + USUAL_LENGTH).to_string();
        }
        Some(Rewrite::Set {
            path: key.path.clone(),
            value,
        })
    });
    with_a_value.collect()
}
