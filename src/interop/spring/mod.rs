//! A Spring Boot `application.yml`: its profiles, and the policies that it configures.

mod hikari;
mod resilience4j;

use indexmap::IndexMap;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::choice::{Group, Route};
use super::fields::{Field, Parsed, is_same_key};
use crate::units::Nanos;

/// A group for each instance, and one for the pool. A profile that changes one is a route of it.
pub(super) fn groups(documents: &[Field]) -> Vec<Group> {
    let mut groups: IndexMap<String, Vec<Route>> = IndexMap::new();
    let mut profiles = vec![None];
    for profile in documents.iter().map(profile_of) {
        if !profiles.contains(&profile) {
            profiles.push(profile);
        }
    }
    for profile in profiles {
        let mut tree = json!({});
        for document in documents {
            let applies = profile_of(document).is_none_or(|own| Some(own) == profile);
            if applies && document.value.is_object() {
                lay_over(&mut tree, document.value);
            }
        }
        let settings = Field::root(&tree);
        let pool = settings.get("spring.datasource.hikari");
        let pool = pool
            .is_set()
            .then(|| ("hikari".to_owned(), hikari::import(&pool.called("hikari"))));
        for (name, imported) in resilience4j::instances(&settings.get("resilience4j"))
            .into_iter()
            .chain(pool)
        {
            let routes = groups.entry(name).or_default();
            if routes
                .first()
                .is_none_or(|usual| usual.imported != imported)
            {
                routes.push(Route {
                    names: vec![profile.clone().unwrap_or("default".into())],
                    imported,
                });
            }
        }
    }
    let group = |(name, routes)| Group {
        names: vec![name],
        routes,
    };
    groups.into_iter().map(group).collect()
}

/// The profile that a document is for, if it is not for all.
fn profile_of(document: &Field) -> Option<String> {
    let mut tree = json!({});
    lay_over(&mut tree, document.value);
    let spring = Field::root(&tree).get("spring");
    let profile = spring.get("config.activate.on-profile");
    let first = profile.value.get(0).map(Field::root).unwrap_or(profile);
    // Before Spring Boot 2.4, it was `spring.profiles`.
    first.name().or(spring.get("profiles").name())
}

/// Spring takes `a.b: 1` for `a: { b: 1 }`, and a later document overrides an earlier one key by key.
fn lay_over(tree: &mut Value, later: &Value) {
    let Value::Object(entries) = later else {
        *tree = later.clone();
        return;
    };
    for (keys, value) in entries {
        let place = keys.split('.').fold(&mut *tree, |table, key| {
            if !table.is_object() {
                *table = json!({});
            }
            let mut known = table.as_object().into_iter().flat_map(|own| own.keys());
            let spelt = known.find(|own| is_same_key(own, key)).cloned();
            &mut table[spelt.as_deref().unwrap_or(key)]
        });
        if place.is_null() && value.is_object() {
            *place = json!({});
        }
        lay_over(place, value);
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
