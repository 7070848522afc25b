//! A Spring Boot `application.yml`: its profiles, and the policies that it configures.

pub(super) mod hikari;
mod resilience4j;
pub(super) mod write;

use indexmap::{IndexMap, IndexSet};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::choice::{Group, Route};
use super::fields::{Field, Parsed, is_same_key};
use super::imported::{Imported, Place};
use crate::units::Nanos;

/// The profile that is active when no other is.
const DEFAULT_PROFILE: &str = "default";
const POOL: &str = "spring.datasource.hikari";
/// What a user calls its policy.
pub(super) const POOL_NAME: &str = "hikari";
/// No setting that is read lies deeper.
const DEEPEST: usize = 12;
/// A table with more keys than this is one of names, which have only one spelling.
const MOST_SETTINGS: usize = 100;
/// These bring in other settings, or have retries and timeouts of their own.
const NOT_READ: [&str; 6] = [
    "spring.config.import",
    "spring.profiles.group",
    "spring.profiles.include",
    "spring.cloud.loadbalancer.retry",
    "spring.cloud.openfeign.client",
    "feign.client",
];

/// A group for each instance, and one for the pool. Each profile is a route of it.
pub(super) fn groups(documents: &[Field]) -> Vec<Group> {
    let nested = |document: &Field| {
        let mut tree = json!({});
        if document.value.is_object() {
            lay_over(&mut tree, document.value);
        }
        tree
    };
    let documents: Vec<Value> = documents.iter().map(nested).collect();
    let mut profiles = IndexSet::from([DEFAULT_PROFILE.to_owned()]);
    for condition in documents.iter().flat_map(conditions_of).flatten() {
        profiles.insert(condition.trim_start_matches('!').to_owned());
    }
    let mut groups: IndexMap<String, Vec<Route>> = IndexMap::new();
    for profile in profiles {
        for (name, imported) in policies_under(&profile, &documents) {
            let names = vec![profile.clone()];
            groups
                .entry(name)
                .or_default()
                .push(Route { names, imported });
        }
    }
    let group = |(name, routes)| Group {
        names: vec![name],
        routes,
    };
    groups.into_iter().map(group).collect()
}

fn policies_under(profile: &str, documents: &[Value]) -> Vec<(String, Parsed<Imported>)> {
    let mut tree = json!({});
    let mut not_read = Vec::new();
    let mut applied = Vec::new();
    for (index, document) in documents.iter().enumerate() {
        let holds = |condition: &String| match condition.strip_prefix('!') {
            Some(other) => other != profile,
            None => condition == profile,
        };
        let has = |key: &str| Field::root(document).get(key).is_set();
        match conditions_of(document) {
            Some(any) if any.is_empty() || any.iter().any(holds) => {
                lay_over(&mut tree, document);
                applied.push(index);
            }
            None if has("resilience4j") || has(POOL) => {
                not_read.push("spring.config.activate".to_owned())
            }
            _ => {}
        }
    }
    let others = NOT_READ.iter().map(|key| Field::root(&tree).get(key));
    not_read.extend(others.filter(Field::is_set).map(|field| field.path));
    let settings = Field::root(&tree);
    let mut own = json!({ "resilience4j": settings.get("resilience4j").value, "hikari": settings.get(POOL).value });
    let has_placeholders = take_defaults_of_placeholders(&mut own);
    let own = Field::root(&own);
    let mut policies = resilience4j::instances(&own.get("resilience4j"));
    if own.get("hikari").is_set() {
        policies.push((POOL_NAME.into(), hikari::import(&own.get("hikari"))));
    }
    for (name, imported) in &mut policies {
        let Ok(imported) = imported else {
            continue;
        };
        // A change goes into the last document with such settings, which overrides the others.
        let key = if name == POOL_NAME {
            POOL
        } else {
            "resilience4j"
        };
        let last = applied
            .iter()
            .rfind(|index| Field::root(&documents[**index]).get(key).is_set());
        let place = imported.place.take().zip(last);
        imported.place = place.map(|(place, index)| Place {
            route: format!("/{index}"),
            name: name.clone(),
            ..place
        });
        imported.not_simulated.extend_from_slice(&not_read);
        if has_placeholders {
            imported.notes.push("each `${NAME:default}` is taken at its default, which the environment may override".into());
        }
    }
    policies
}

/// A document applies under any of these profiles, each perhaps after a `!`, or always if there are none.
/// `None` if it depends on more than one profile at a time, or on the platform.
fn conditions_of(document: &Value) -> Option<Vec<String>> {
    let spring = Field::root(document).get("spring");
    // Before Spring Boot 2.4, it was `spring.profiles`.
    let field = spring
        .get("config.activate.on-profile")
        .or(spring.get("profiles"));
    let texts = field.items().unwrap_or_else(|_| vec![field.clone()]);
    let text = texts
        .iter()
        .filter_map(Field::name)
        .collect::<Vec<_>>()
        .join(",");
    let is_clear =
        !text.contains(['&', '(']) && !spring.get("config.activate.on-cloud-platform").is_set();
    let names = text
        .split([',', '|'])
        .map(str::trim)
        .filter(|name| !name.is_empty());
    is_clear.then(|| names.map(String::from).collect())
}

/// Returns whether any was a quantity or a switch, rather than an address or a password.
fn take_defaults_of_placeholders(value: &mut Value) -> bool {
    if let Value::Object(table) = value {
        let found: Vec<bool> = table
            .values_mut()
            .map(take_defaults_of_placeholders)
            .collect();
        return found.contains(&true);
    }
    let inside = value
        .as_str()
        .and_then(|text| text.strip_prefix("${")?.strip_suffix('}'));
    let Some((_, default)) = inside.and_then(|inside| inside.split_once(':')) else {
        return false;
    };
    let matters = default.starts_with(|c: char| c.is_ascii_digit())
        || default.starts_with("PT")
        || default.parse::<bool>().is_ok();
    *value = default.to_owned().into();
    matters
}

/// Spring takes `a.b: 1` for `a: { b: 1 }`, and a later document overrides an earlier one key by key.
fn lay_over(tree: &mut Value, later: &Value) {
    lay_over_within(DEEPEST, tree, later);
}

fn lay_over_within(depth: usize, tree: &mut Value, later: &Value) {
    let Some(entries) = later.as_object().filter(|_| depth > 0) else {
        *tree = later.clone();
        return;
    };
    for (keys, value) in entries {
        let keys = keys.splitn(depth, '.');
        let depth = depth - keys.clone().count();
        let place = keys.fold(&mut *tree, |table, key| {
            if !table.is_object() {
                *table = json!({});
            }
            let mut known = table
                .as_object()
                .into_iter()
                .flat_map(|own| own.keys())
                .take(MOST_SETTINGS);
            let spelt = known.find(|own| is_same_key(own, key)).cloned();
            &mut table[spelt.as_deref().unwrap_or(key)]
        });
        if place.is_null() && value.is_object() {
            *place = json!({});
        }
        lay_over_within(depth, place, value);
    }
}

/// A bare number is in milliseconds.
fn duration(field: &Field) -> Parsed<Option<Nanos>> {
    field.read("a duration such as \"200ms\" or \"PT0.2S\"", |value| {
        let text = Field::root(value).name()?;
        if text.parse::<u64>().is_ok() {
            return Nanos::parse(&format!("{text}ms")).ok();
        }
        let iso = || {
            let duration: SignedDuration = text.parse().ok()?;
            std::time::Duration::try_from(duration)
                .ok()
                .map(Nanos::from)
        };
        Nanos::parse(&text).ok().or_else(iso)
    })
}
