//! Labels and starting values for keys, from `keys.toml`.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::report::capitalized;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KeyTable {
    labels: HashMap<String, String>,
    starting_values: HashMap<String, String>,
    values_for_new_tables: HashMap<String, String>,
    whole_tables: HashMap<String, String>,
}

static KEYS: LazyLock<KeyTable> =
    LazyLock::new(|| toml::from_str(include_str!("keys.toml")).expect("it is valid"));

pub(super) fn label(path: &[String]) -> String {
    let plain = || capitalized(&path[path.len() - 1].replace('_', " "));
    look_up(&KEYS.labels, path).map_or_else(plain, String::from)
}

/// What to write for a key that a new table lacks. `None` if it can be left out, or no value would suit.
pub(super) fn starting_value(path: &[String], is_required: bool) -> Option<&'static str> {
    let if_required = look_up(&KEYS.starting_values, path).filter(|_| is_required);
    if_required.or_else(|| look_up(&KEYS.values_for_new_tables, path))
}

/// What to write in place of an empty table.
pub(super) fn whole_table(path: &[String]) -> Option<&'static str> {
    look_up(&KEYS.whole_tables, path)
}

/// The table that holds a key may be one step further up, past a name of the user's, as in `limit.NAME.rate`.
fn look_up<'t>(table: &'t HashMap<String, String>, path: &[String]) -> Option<&'t str> {
    let (key, tables) = path.split_last()?;
    let within = tables.iter().rev().take(2);
    let mut names = within
        .map(|holder| format!("{holder}.{key}"))
        .chain([key.clone()]);
    names.find_map(|name| table.get(&name)).map(String::as_str)
}
