//! The one function that turns a scenario as written, and its edits, into a tree with no `use` left.

use serde_json::{Map, Value, json};

use super::edits::{ASSUMED, Edit, Override, VARIANT, ValueChange, Variants};
use super::key_path::{KeyPath, PolicyNames};
use super::merge::merge;
use super::policies::{Inheritance, Own, Policies, one_or_several, take_use};
use super::preset_choice::move_into_file;
use super::put::put;
use super::tiers::{derived_changes, full_burst_assumption};
use crate::scenario::read::assumption::Assumption;
use crate::scenario::read::document::{FORMAT, MOST_POLICIES};
use crate::scenario::read::limit_units::add_units_from_names;
use crate::scenario::read::presets::Preset;
use crate::server::Form;
use crate::settings::{Checked, Problem, Under, ensure, read};
use crate::units::Nanos;

/// What is compared in a scenario that names no policy.
pub(super) const CLASSICS: [&str; 4] = ["no-jitter", "full-jitter", "retry-after", "paced"];
/// In a provider's preset: the names of the limits whose `burst` is our guess.
const ASSUMED_BURSTS: &str = "assumed_bursts";
/// The tables besides `policy` that can hold a policy or a preset.
pub(crate) const BLOCKS: [&str; 3] = ["server", "service", "background"];

#[derive(Clone, Debug)]
pub(crate) struct Resolved {
    /// Presets and short forms are worked in, and every compared policy is defined.
    pub tree: Value,
    pub policies: PolicyNames,
    /// Each copy of one of the scenario's policies, with the top-level table that it is in.
    pub inheritances: Vec<(&'static str, Inheritance)>,
    /// The file before any preset is worked in, with each `use` as the edits leave it.
    pub own_keys: Value,
}

/// Edits apply in order. Whatever starts from a policy with `use` follows that policy's overrides.
pub(crate) fn resolve(written: &Value, edits: &[Edit]) -> Checked<Resolved> {
    let mut tree = with_every_table(written)?;
    let names = policy_names(&tree, edits)?;
    let remaining_edits = move_into_file(&mut tree, edits);
    let own_keys = tree.clone();
    let written_policies = tree["policy"].as_object().cloned().unwrap_or_default();
    let overrides: Vec<&Override> = remaining_edits
        .iter()
        .filter_map(Edit::as_override)
        .collect();
    let policies = Policies::new(&written_policies, &names.defined, &overrides);
    let mut inheritances = Vec::new();
    let mut note_inheritances = |block: &'static str| {
        inheritances.extend(
            policies
                .take_inheritances()
                .into_iter()
                .map(|copy| (block, copy)),
        );
    };

    for name in &names.defined {
        let place = match names.compared.iter().position(|compared| compared == name) {
            Some(index) if !written_policies.contains_key(name) => {
                ["compare", &index.to_string()].map(String::from)
            }
            _ => ["policy", name].map(String::from),
        };
        tree["policy"][name] = policies.table(name, &[]).under(&[&place[0], &place[1]])?;
    }
    note_inheritances("policy");
    for block in BLOCKS {
        expand_block(&mut tree, block, &policies, Own::Written)?;
        note_inheritances(block);
    }
    for (edit, remaining) in edits.iter().zip(&remaining_edits) {
        let (Edit::Set(as_given), Edit::Set(set)) = (edit, remaining) else {
            edit_study(&mut tree, edit);
            continue;
        };
        drop_assumptions(&mut tree, as_given, &names);
        repeat_in_variants(&mut tree[VARIANT], as_given, &names);
        for change in set
            .changes
            .iter()
            .filter(|change| change.path.policy().is_none())
        {
            let copy = |name: &str| policies.copy_of_own(name, &[]);
            put(
                &mut tree,
                change.path.keys(),
                &change.value,
                &copy,
                &mut Vec::new(),
            )?;
            if let Some(block) = BLOCKS
                .into_iter()
                .find(|block| *block == change.path.first())
            {
                expand_block(&mut tree, block, &policies, Own::Defined)?;
                note_inheritances(block);
            }
        }
    }
    let servers = server_paths(&tree);
    add_units_from_names(&mut tree, &servers);
    for server in &servers {
        follow_changed_rates(&mut tree, server, &own_keys, &overrides);
    }
    // An override may have added these to a mix.
    for name in presets_in_mixes(&tree) {
        tree["policy"][&name] = policies.table(&name, &[])?;
    }
    tree["compare"] = json!(names.compared);
    Ok(Resolved {
        tree,
        policies: names.clone(),
        inheritances,
        own_keys,
    })
}

fn with_every_table(written: &Value) -> Checked<Value> {
    let mut tree = written.as_object().ok_or("a scenario is a table")?.clone();
    if let Some(format) = tree.get("format").filter(|format| **format != FORMAT) {
        return Err(Problem::at(
            "format",
            format!("this retrystorm reads format {FORMAT}, not {format}"),
        ));
    }
    for key in [
        "server",
        "policy",
        "service",
        "background",
        "vary",
        VARIANT,
        ASSUMED,
    ] {
        let table = tree.entry(key).or_insert(json!({}));
        ensure(
            table.is_object(),
            key,
            &format!("expected a table, written as [{key}] or [{key}.NAME]"),
        )?;
    }
    let is_a_value = |value: &Value| !value.is_object();
    let is_a_guess = |value: &Value| !value.is_object() || Assumption::is_one(value);
    for (key, is_a_leaf) in [
        ("vary", &is_a_value as &dyn Fn(&Value) -> bool),
        (ASSUMED, &is_a_guess),
    ] {
        let mut flat = Map::new();
        flatten(&tree[key], "", is_a_leaf, &mut flat);
        tree[key] = flat.into();
    }
    Ok(tree.into())
}

/// In `[vary]` and `[assumed]`, `workload.clients = ...` means the same with its key in quotes or not.
fn flatten(
    table: &Value,
    prefix: &str,
    is_a_leaf: &dyn Fn(&Value) -> bool,
    flat: &mut Map<String, Value>,
) {
    for (key, value) in table.as_object().into_iter().flatten() {
        if is_a_leaf(value) {
            flat.insert(format!("{prefix}{key}"), value.clone());
        } else {
            flatten(value, &format!("{prefix}{key}."), is_a_leaf, flat);
        }
    }
}

/// The presets that a `mix` names and that `tree` does not define. A mix refers to its members by name, so they need tables.
fn presets_in_mixes(tree: &Value) -> Vec<String> {
    let tables = |block: &str| tree[block].as_object().into_iter().flat_map(Map::values);
    let policies = tables("policy").chain(tables("background").map(|group| &group["policy"]));
    let mut names: Vec<String> = policies
        .filter_map(|policy| policy["mix"].as_object())
        .flat_map(Map::keys)
        .filter(|name| tree["policy"].get(name).is_none() && Preset::is_a_policy(name))
        .cloned()
        .collect();
    names.sort();
    names.dedup();
    names
}

/// A preset stays defined once it has been compared, so that its overrides still mean something.
fn policy_names(tree: &Value, edits: &[Edit]) -> Checked<PolicyNames> {
    let written: Vec<String> = tree["policy"]
        .as_object()
        .into_iter()
        .flat_map(Map::keys)
        .cloned()
        .collect();
    let first_compared = match tree.get("compare") {
        None if written.is_empty() => CLASSICS.map(String::from).into(),
        None => written.clone(),
        Some(Value::String(only)) => vec![only.clone()],
        Some(list) => read(list).under(&["compare"])?,
    };
    let mut names = PolicyNames {
        defined: [written, presets_in_mixes(tree)].concat(),
        compared: Vec::new(),
    };
    compare(&mut names, first_compared)?;
    for edit in edits {
        if let Edit::Compare(compared) = edit {
            compare(&mut names, compared.clone())?;
        }
    }
    Ok(names)
}

fn compare(names: &mut PolicyNames, compared: Vec<String>) -> Checked {
    ensure(!compared.is_empty(), "compare", "names no policy")?;
    // A longer list is refused later, unless an edit replaces it.
    for (index, name) in compared.iter().enumerate().take(5 * MOST_POLICIES) {
        if compared[..index].contains(name) {
            let problem = Problem::at(
                &index.to_string(),
                format!("policy `{name}` is compared twice"),
            );
            return Err(problem.under("compare"));
        }
        if !names.defined.contains(name) {
            names.defined.push(name.clone());
        }
    }
    names.compared = compared;
    Ok(())
}

/// Makes an edit to what is studied: the sweep, the variants, the requirements and the assumptions.
fn edit_study(tree: &mut Value, edit: &Edit) {
    match edit {
        Edit::Vary { key, values } => tree["vary"][key] = values.clone(),
        Edit::StopVarying(key) => retain(&mut tree["vary"], |varied| varied != key),
        Edit::ClearSweep => retain(&mut tree["vary"], |_| false),
        Edit::KeepVariant(kept) => retain(&mut tree[VARIANT], |name| Some(name) == kept.as_ref()),
        Edit::Require(condition) => {
            let mut conditions = match tree["require"].take() {
                Value::Array(all) => all,
                Value::Null => Vec::new(),
                only => vec![only],
            };
            conditions.push(condition.as_str().into());
            tree["require"] = conditions.into();
        }
        Edit::Assume { path, assumption } => tree[ASSUMED][path.to_string()] = assumption.write(),
        Edit::Set(_) | Edit::Compare(_) => {}
    }
}

/// A value that is given is no longer a guess.
fn drop_assumptions(tree: &mut Value, set: &Override, names: &PolicyNames) {
    // What was guessed about a table's old preset, or about its defaults, says nothing of the new one.
    let is_given = |path: &KeyPath| {
        let starts_afresh = |change: &ValueChange| {
            change.value.get("use").is_some() && path.is_within(&change.path)
        };
        set.changes
            .iter()
            .any(|change| change.decides(path) || starts_afresh(change))
    };
    retain(&mut tree[ASSUMED], |key| {
        !KeyPath::parse_all(key, names)
            .unwrap_or_default()
            .iter()
            .any(is_given)
    });
}

/// `server`, and `service.NAME` for each service.
pub(crate) fn server_paths(tree: &Value) -> Vec<KeyPath> {
    let names = tree["service"].as_object().into_iter().flat_map(Map::keys);
    let services = names.map(|name| KeyPath::of(["service", name]));
    [KeyPath::of(["server"])]
        .into_iter()
        .chain(services)
        .collect()
}

/// Where the user has changed a rate of this server's provider, moves the burst and the slower limits with it.
/// Those, and the bursts that the provider does not publish, are listed as guesses.
fn follow_changed_rates(
    tree: &mut Value,
    server: &KeyPath,
    own_keys: &Value,
    overrides: &[&Override],
) {
    let limits = server.child("limit");
    let provider = server.child("use").find(own_keys);
    let Some((of_provider, own)) = provider
        .and_then(Preset::provider_table)
        .zip(limits.find(tree).cloned())
    else {
        return;
    };
    let is_given = |within: &KeyPath| {
        let path = limits.below(within.keys());
        let mut changes = overrides.iter().flat_map(|edit| &edit.changes);
        path.find(own_keys).is_some() || changes.any(|change| change.decides(&path))
    };
    for name in of_provider[ASSUMED_BURSTS]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
    {
        let burst = KeyPath::of([name, "burst"]);
        let key = limits.below(burst.keys()).to_string();
        if burst.find(&own).is_some_and(Value::is_number)
            && !is_given(&burst)
            && tree[ASSUMED].get(&key).is_none()
        {
            tree[ASSUMED][key] = full_burst_assumption(name).write();
        }
    }
    for derived in derived_changes(&of_provider["limit"], &own, is_given) {
        let limit = limits.child(&derived.limit);
        let table = limit
            .keys()
            .iter()
            .fold(&mut *tree, |table, key| &mut table[key]);
        merge(table, &derived.keys, &mut limit.keys().to_vec());
        let guess = &mut tree[ASSUMED][limit.child(derived.overriding_key).to_string()];
        // The user may have given it a range.
        if !guess["range"].is_array() {
            *guess = derived.assumption.write();
        }
    }
}

/// A variant is applied after every override. So an override of a key that a variant also sets is repeated at the
/// end of that variant, where it wins.
fn repeat_in_variants(variants: &mut Value, set: &Override, names: &PolicyNames) {
    let Ok(as_written) = read::<Variants>(variants) else {
        return;
    };
    for name in as_written.keys() {
        let own = Override::of_variant(name, &as_written, names).unwrap_or_default();
        let is_contested = |change: &&ValueChange| {
            let mut others = own.iter().flat_map(|edit| &edit.changes);
            others.any(|other| other.sets_a_key_of(change))
        };
        for change in set.changes.iter().filter(is_contested) {
            if let Some(variant) = variants[name].as_object_mut() {
                change.append_to(variant);
            }
        }
    }
}

fn retain(table: &mut Value, is_kept: impl Fn(&String) -> bool) {
    if let Some(table) = table.as_object_mut() {
        table.retain(|key, _| is_kept(key));
    }
}

/// Works in the presets, policies and short forms of one of [`BLOCKS`].
fn expand_block(tree: &mut Value, block: &str, policies: &Policies, own: Own) -> Checked {
    if block == "server" {
        return expand_server(&mut tree[block], policies, own).under(&[block]);
    }
    for (name, table) in tree
        .get_mut(block)
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten()
    {
        let expanded = if block == "service" {
            expand_server(table, policies, own)
        } else {
            policies.expand_reference(table, "policy", &[], own)
        };
        expanded.under(&[block, name])?;
    }
    Ok(())
}

fn expand_server(table: &mut Value, policies: &Policies, own: Own) -> Checked {
    let mut base = json!({});
    if let Some(name) = take_use(table)? {
        let provider = Preset::find(&Preset::providers(), "provider", &name);
        base = provider
            .map_err(|message| Problem::at("use", message))?
            .table();
        retain(&mut base, |key| key != ASSUMED_BURSTS);
        expand_server(&mut base, policies, own)?;
    }
    merge(&mut base, table, &mut vec!["server".into()]);
    *table = base;
    if let Some(changes) = table.get_mut("change").and_then(Value::as_object_mut) {
        for (name, change) in changes {
            expand_short_forms(change, policies, own).under(&["change", name])?;
        }
    }
    expand_short_forms(table, policies, own)
}

/// In a server's table, or one of its changes.
fn expand_short_forms(table: &mut Value, policies: &Policies, own: Own) -> Checked {
    for dependency in one_or_several(table.get_mut("depends_on")) {
        policies
            .expand_reference(dependency, "policy", &[], own)
            .under(&["depends_on"])?;
    }
    if let Some(short) = table
        .get_mut("retry_after")
        .filter(|value| !value.is_object())
    {
        *short = retry_after(short).under(&["retry_after"])?;
    }
    policies.expand_reference(table, "policy", &[], own)
}

/// The table that a plain `retry_after` is short for.
fn retry_after(short: &Value) -> Checked<Value> {
    match short {
        Value::Bool(false) => Ok(json!({ "form": "none" })),
        Value::String(name) if name.starts_with(char::is_alphabetic) => {
            read::<Form>(short).map(|_| json!({ "form": name }))
        }
        Value::Array(_) => Ok(json!({ "form": short })),
        _ => read::<Nanos>(short).map(|_| json!({ "wait": short })),
    }
}
