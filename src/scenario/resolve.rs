//! Working presets and short forms into a scenario's tree.

use serde_json::{Map, Value, json};

use super::merge::merge;
use super::{FORMAT, presets};
use crate::server::Form;
use crate::settings::{Checked, Problem, Under, ensure, read, unknown};
use crate::units::Nanos;

const CLASSICS: [&str; 4] = ["no-jitter", "full-jitter", "retry-after", "paced"];
const LONGEST_CHAIN: usize = 32;

/// The tree of a scenario as `written`, with no `use` left and every compared policy defined.
pub(super) fn scenario(written: &Value) -> Checked<Value> {
    let written = written.as_object().ok_or("a scenario is a table")?;
    if let Some(format) = written.get("format").filter(|format| **format != FORMAT) {
        return Err(Problem::at(
            "format",
            format!("this retrystorm reads format {FORMAT}, not {format}"),
        ));
    }
    let mut tree = Value::Object(written.clone());
    for key in [
        "server",
        "policy",
        "service",
        "background",
        "vary",
        "variant",
    ] {
        let table = tree
            .as_object_mut()
            .expect("a copy of a table")
            .entry(key)
            .or_insert(json!({}));
        ensure(
            table.is_object(),
            key,
            &format!("expected a table, written as [{key}] or [{key}.NAME]"),
        )?;
    }
    let mut sweep = Map::new();
    flatten(&tree["vary"], "", &mut sweep);
    tree["vary"] = sweep.into();
    references(&mut tree)?;
    if tree.get("compare").is_none() {
        let own: Vec<_> = tree["policy"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
            .cloned()
            .collect();
        tree["compare"] = if own.is_empty() {
            json!(CLASSICS)
        } else {
            json!(own)
        };
    }
    if tree["compare"].is_string() {
        tree["compare"] = json!([tree["compare"]]);
    }
    compared(&mut tree)?;
    Ok(tree)
}

/// In `[vary]`, `workload.clients = ...` means the same with its key in quotes or not.
fn flatten(table: &Value, prefix: &str, flat: &mut Map<String, Value>) {
    for (key, value) in table.as_object().into_iter().flatten() {
        if value.is_object() {
            flatten(value, &format!("{prefix}{key}."), flat);
        } else {
            flat.insert(format!("{prefix}{key}"), value.clone());
        }
    }
}

pub(super) fn compare_list(tree: &Value) -> Vec<String> {
    read(&tree["compare"]).unwrap_or_default()
}

/// Defines each compared policy that is a preset.
pub(super) fn compared(tree: &mut Value) -> Checked {
    let names: Vec<String> = read(&tree["compare"]).under(&["compare"])?;
    ensure(!names.is_empty(), "compare", "names no policy")?;
    for (index, name) in names.iter().enumerate().take(1_000) {
        let place = ["compare", &index.to_string()];
        if names[..index].contains(name) {
            return Err(format!("policy `{name}` is compared twice").into()).under(&place);
        }
        if tree["policy"].get(name).is_none() {
            tree["policy"][name] = Policies {
                own: &tree["policy"],
            }
            .named(name, &mut Vec::new())
            .under(&place)?;
        }
    }
    Ok(())
}

/// Works in every `use`, and replaces the names of preset policies with their tables.
pub(super) fn references(tree: &mut Value) -> Checked {
    let own = tree["policy"].clone();
    let policies = Policies { own: &own };
    for (name, policy) in entries(tree, "policy") {
        *policy = policies
            .expand(policy, &mut vec![name.clone()])
            .under(&["policy", name])?;
    }
    server(&mut tree["server"], &policies).under(&["server"])?;
    for (name, service) in entries(tree, "service") {
        server(service, &policies).under(&["service", name])?;
    }
    for (name, group) in entries(tree, "background") {
        policies
            .inline(group, "policy", &mut Vec::new())
            .under(&["background", name])?;
    }
    Ok(())
}

fn entries<'t>(
    tree: &'t mut Value,
    key: &str,
) -> impl Iterator<Item = (&'t String, &'t mut Value)> {
    tree.get_mut(key)
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten()
}

/// Takes `use` out of a table.
fn take_use(table: &mut Value) -> Checked<Option<String>> {
    let name = table
        .as_object_mut()
        .and_then(|table| table.shift_remove("use"));
    name.map(|name| read(&name)).transpose().under(&["use"])
}

fn server(table: &mut Value, policies: &Policies) -> Checked {
    let mut base = match take_use(table)? {
        None => json!({}),
        Some(name) => {
            let known = || presets::providers().map(|(name, _)| name);
            let mut preset = presets::provider(&name)
                .ok_or_else(|| Problem::at("use", unknown("provider", &name, known())))?;
            server(&mut preset, policies)?;
            preset
        }
    };
    merge(&mut base, table, &mut vec!["server".into()]);
    *table = base;
    if let Some(short) = table
        .get_mut("retry_after")
        .filter(|value| !value.is_object())
    {
        *short = retry_after(short).under(&["retry_after"])?;
    }
    policies.inline(table, "policy", &mut Vec::new())
}

/// The table that a short `retry_after` stands for.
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

struct Policies<'a> {
    /// The scenario's own, which win over presets of the same name.
    own: &'a Value,
}

impl Policies<'_> {
    /// `chain` holds the scenario's own policies whose `use` led here.
    fn named(&self, name: &str, chain: &mut Vec<String>) -> Checked<Value> {
        let in_chain = chain.iter().any(|link| link == name);
        let preset = presets::policy(name);
        match (self.own.get(name), preset) {
            // A policy may start from the preset whose name it takes.
            (Some(_), Some(preset)) if chain.last().is_some_and(|last| last == name) => {
                Self::preset(&preset)
            }
            (Some(_), _) if in_chain => {
                Err(format!("`use` goes in a cycle: {} → {name}", chain.join(" → ")).into())
            }
            (Some(_), _) if chain.len() >= LONGEST_CHAIN => {
                Err("`use` is past the limit of 32 steps".into())
            }
            (Some(own), _) => {
                chain.push(name.to_owned());
                let policy = self
                    .expand(own, chain)
                    .map_err(|problem| Problem::from(problem.message));
                chain.pop();
                policy
            }
            (None, Some(preset)) => Self::preset(&preset),
            (None, None) => {
                let own = self
                    .own
                    .as_object()
                    .into_iter()
                    .flat_map(Map::keys)
                    .map(String::as_str);
                Err(unknown(
                    "policy",
                    name,
                    own.chain(presets::policies().map(|(name, _)| name)),
                )
                .into())
            }
        }
    }

    fn preset(table: &Value) -> Checked<Value> {
        Policies { own: &Value::Null }.expand(table, &mut Vec::new())
    }

    fn expand(&self, table: &Value, chain: &mut Vec<String>) -> Checked<Value> {
        let mut table = table.clone();
        let mut base = match take_use(&mut table)? {
            Some(name) => self.named(&name, chain).under(&["use"])?,
            None => json!({}),
        };
        if let Some(inherited) = base
            .as_object_mut()
            .filter(|_| table.as_object().is_some_and(|own| !own.is_empty()))
        {
            // A changed policy is no longer what its preset describes.
            inherited.shift_remove("description");
        }
        merge(&mut base, &table, &mut vec!["policy".into(), String::new()]);
        self.inline(&mut base, "wraps", chain)?;
        Ok(base)
    }

    /// Expands the policy at `key`. The scenario's own stay as names, so that overrides reach them.
    fn inline(&self, table: &mut Value, key: &str, chain: &mut Vec<String>) -> Checked {
        let Some(reference) = table.get_mut(key) else {
            return Ok(());
        };
        match &*reference {
            Value::String(name) if self.own.get(name).is_some() && chain.last() != Some(name) => {}
            Value::String(name) => *reference = self.named(name, chain).under(&[key])?,
            inline => *reference = self.expand(inline, chain).under(&[key])?,
        }
        Ok(())
    }
}
