//! A limit that is named after a unit of cost counts that unit, as `limit.tokens` counts tokens.

use serde_json::Value;

use crate::scenario::edit::key_path::KeyPath;

/// The tables whose keys are units.
const COST_TABLES: [&str; 3] = ["cost", "default_cost", "write_cost"];

/// Gives a `unit` to each limit in `tree` that has none, and has the name of a unit that any cost gives.
pub(crate) fn add_units_from_names(tree: &mut Value, servers: &[KeyPath]) {
    let units = units_in(tree);
    for server in servers {
        let Some(server) = server.find_mut(tree) else {
            continue;
        };
        let unnamed = names_without_unit(server, &units);
        let first_limits = server.get("limit").cloned().unwrap_or_default();
        for name in unnamed {
            server["limit"][&name]["unit"] = name.as_str().into();
        }
        let changes = server.get_mut("change").and_then(Value::as_object_mut);
        for change in changes.into_iter().flat_map(|changes| changes.values_mut()) {
            // A change to a limit that is already there keeps that limit's unit.
            let added = names_without_unit(change, &units).into_iter();
            for name in added.filter(|name| first_limits.get(name).is_none()) {
                change["limit"][&name]["unit"] = name.as_str().into();
            }
        }
    }
}

fn names_without_unit(server: &Value, units: &[String]) -> Vec<String> {
    let lacks_unit = |name: &&String| {
        let limit = &server["limit"][name];
        limit.is_object() && limit.get("unit").is_none()
    };
    units.iter().filter(lacks_unit).cloned().collect()
}

/// Those of the sweep and the variants too, so that a limit counts the same thing at every point.
fn units_in(tree: &Value) -> Vec<String> {
    let mut units = Vec::new();
    for block in [
        "workload",
        "background",
        "server",
        "service",
        "vary",
        "variant",
    ] {
        for path in KeyPath::of([block]).leaves_of(&tree[block]) {
            // A key of the sweep is a whole dotted path.
            let keys: Vec<&str> = path
                .keys()
                .iter()
                .flat_map(|key| key.split(['.', '+']))
                .collect();
            let costs = keys
                .windows(2)
                .filter(|pair| COST_TABLES.contains(&pair[0]));
            units.extend(costs.map(|pair| pair[1].to_owned()));
        }
    }
    units
}
