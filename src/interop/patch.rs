//! Changing one policy in a user's own config. Only the fields that differ are touched.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::fields::{Parsed, is_same_key};
use super::imported::{Bounds, Format, Place};
use super::istio::write::destination_rule;
use super::portable::Portable;
use super::reading::{config_of, documents_in};
use super::spring::write::suit_to_the_file;
use super::text::{drop_nulls, pretty_yaml};
use super::yaml_editing::edited;

/// Adding one of these tables discards the defaults that were in force, so every field of it is written.
const WRITTEN_WHOLE: [&str; 5] = [
    "retries",
    "retry_policy",
    "retryPolicy",
    "retry",
    "retry_back_off",
];
const LISTS_OF_CONDITIONS: [&str; 2] = ["retryOn", "retry_on"];

/// The `texts` of a config's files, where the routes that `choice` names have changed from the policy `before` to the one `after`.
pub(crate) fn patched(
    texts: &[&str],
    choice: Option<&str>,
    before: &Portable,
    after: &Portable,
) -> Parsed<Vec<String>> {
    let old = documents_of_each(texts)?;
    let mut new = Value::from(old.concat());
    let mut added = IndexSet::new();
    for Place {
        format,
        route,
        bounds,
        name,
        inherited_retries,
        ignored_exceptions,
        ..
    } in config_of(old.concat())?.places_of(choice)
    {
        let [mut was, mut is] = [before, after].map(|policy| format.fields(policy, &name));
        for fields in [
            &mut was.of_the_route,
            &mut was.of_the_bounds,
            &mut is.of_the_route,
            &mut is.of_the_bounds,
        ] {
            drop_nulls(fields);
        }
        if format == Format::Spring {
            let document = new.pointer(&route).unwrap_or(&Value::Null);
            suit_to_the_file([&mut was, &mut is], &name, &ignored_exceptions, document);
        }
        let (changes_the_route, changes_the_bounds) = (
            was.of_the_route != is.of_the_route,
            was.of_the_bounds != is.of_the_bounds,
        );
        if changes_the_route && route.is_empty() {
            return Err("the host has no VirtualService in this file".into());
        }
        if let Some(pointer) = inherited_retries
            .filter(|_| was.of_the_route["retry_policy"] != is.of_the_route["retry_policy"])
        {
            // The route's own policy will replace its host's as a whole, guards such as `retriable_request_headers` included.
            let inherited = new.pointer(&pointer).cloned().unwrap_or_default();
            nearest(&mut new, &steps_of(&route)).0["retry_policy"] = inherited;
        }
        let mut editor = Editor {
            documents: &mut new,
        };
        editor.change(&steps_of(&route), &was.of_the_route, &is.of_the_route);
        if format == Format::Istio
            && changes_the_route
            && is.of_the_route["retries"]["attempts"] == 0
        {
            editor.keep_only(&[&steps_of(&route)[..], &["retries"]].concat(), "attempts");
        }
        match bounds.filter(|_| changes_the_bounds) {
            Some(Bounds::At(pointer)) => {
                editor.change(&steps_of(&pointer), &was.of_the_bounds, &is.of_the_bounds)
            }
            Some(Bounds::InANewRule { host, namespace }) => {
                added.insert(pretty_yaml(destination_rule(
                    &host,
                    namespace.as_deref(),
                    is.of_the_bounds,
                )));
            }
            None if changes_the_bounds => {
                return Err(
                    "the file has no cluster or destination rule for this route's host alone"
                        .into(),
                );
            }
            None => {}
        }
    }
    let mut new = new.as_array().expect("it was made from a list").as_slice();
    let mut changed = Vec::new();
    for (text, old) in texts.iter().zip(&old) {
        let (own, rest) = new.split_at(old.len());
        changed.push(edited(text, old, own)?);
        new = rest;
    }
    let text = changed.last_mut().expect("a config has a file");
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    for rule in added {
        let start = if text.ends_with('\n') { "" } else { "\n" };
        *text += &format!("{start}---\n{rule}").replace('\n', line_end);
    }
    config_of(documents_of_each(&changed)?.concat())?.choose("", choice)?;
    Ok(changed)
}

fn documents_of_each(texts: &[impl AsRef<str>]) -> Parsed<Vec<Vec<Value>>> {
    texts
        .iter()
        .map(|text| documents_in(text.as_ref()))
        .collect()
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or(value.to_string(), String::from)
}

fn steps_of(pointer: &str) -> Vec<&str> {
    pointer.split('/').skip(1).collect()
}

struct Editor<'a> {
    documents: &'a mut Value,
}

impl Editor<'_> {
    /// At `steps`, makes the changes that turn the fields `old` into `new`.
    fn change(&mut self, steps: &[&str], old: &Value, new: &Value) {
        if old == new {
            return;
        }
        let key = steps.last().copied().unwrap_or_default();
        let (present, rest) = nearest(self.documents, steps);
        let is_there = rest.is_empty() && !present.is_null();
        if let Some(fields) = new
            .as_object()
            .filter(|_| is_there || !WRITTEN_WHOLE.contains(&key))
        {
            let keys: IndexSet<&String> = fields
                .keys()
                .chain(old.as_object().into_iter().flat_map(|own| own.keys()))
                .collect();
            for key in keys {
                self.change(&[steps, &[key]].concat(), &old[key], &new[key]);
            }
        } else if is_there && LISTS_OF_CONDITIONS.contains(&key) {
            // The file may have conditions that are not simulated, and they stay.
            let both = [&*present, new].map(as_text);
            let words = both.iter().flat_map(|list| list.split(',')).map(str::trim);
            let words: IndexSet<&str> = words.filter(|word| !word.is_empty()).collect();
            if !new.is_null() {
                *present = Vec::from_iter(words).join(",").into();
            }
        } else if let Some((variable, _)) = present
            .as_str()
            .filter(|text| is_there && !new.is_null() && text.starts_with("${"))
            .and_then(|text| text.split_once(':'))
        {
            // In Spring's `${NAME:default}` the environment may still override it.
            *present = format!("{variable}:{}}}", as_text(new)).into();
        } else if is_there || !new.is_null() {
            *rest.iter().fold(present, child_or_insert) = new.clone();
        }
    }

    fn keep_only(&mut self, steps: &[&str], key: &str) {
        if let (Value::Object(table), []) = nearest(self.documents, steps) {
            table.retain(|own, _| own == key);
        }
    }
}

/// The deepest value on the way along `steps`, and the steps that are left. A key may be spelt in several ways, and stand for several steps.
fn nearest<'v, 's>(value: &'v mut Value, steps: &'s [&'s str]) -> (&'v mut Value, &'s [&'s str]) {
    let length_of = |key: &str| {
        let is_on_the_way = |length: &usize| is_same_key(key, &steps[..*length].join("."));
        (1..=steps.len()).find(is_on_the_way)
    };
    let keys = value.as_object().into_iter().flat_map(|table| table.keys());
    let longest = keys
        .filter_map(|key| Some((length_of(key)?, key.clone())))
        .max();
    let index = steps.first().and_then(|step| step.parse::<usize>().ok());
    match (longest, index.filter(|index| value.get(index).is_some())) {
        (Some((length, key)), _) => nearest(&mut value[key], &steps[length..]),
        (None, Some(index)) => nearest(&mut value[index], &steps[1..]),
        (None, None) => (value, steps),
    }
}

/// What is at `step` below `parent`, where there was nothing.
fn child_or_insert<'v>(parent: &'v mut Value, step: &&str) -> &'v mut Value {
    if *step == "-" && !parent.is_array() {
        *parent = json!([]);
    }
    match parent {
        Value::Array(items) => {
            items.push(Value::Null);
            items.last_mut().expect("it was just added")
        }
        table => {
            if !table.is_object() {
                *table = json!({});
            }
            &mut table[*step]
        }
    }
}
