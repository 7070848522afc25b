//! Writing and removing one key of a TOML document, and leaving the rest as it was typed.

use serde_json::Value;
use toml_edit::{InlineTable, Item, Table};

use super::lists::keep_layout;
use crate::error::{Error, Result};
use crate::scenario::read::origin::parse_value;
use crate::scenario::read::schema;

/// As `--set` would take it: TOML, but text without its quotes where that means the same.
pub(crate) fn as_typed(value: &Value) -> String {
    match value {
        Value::String(text)
            if !text.contains('\n') && parse_value(text).is_ok_and(|read| read == *value) =>
        {
            text.clone()
        }
        // JSON's escapes are TOML's too, and keep the text on one line.
        Value::String(_) => value.to_string(),
        _ => toml::Value::try_from(value)
            .map_or_else(|_| value.to_string(), |value| value.to_string()),
    }
}

/// What `tree` has at `path`, which may go through lists.
pub(crate) fn find<'t>(tree: &'t Value, path: &[String]) -> Option<&'t Value> {
    path.iter().try_fold(tree, |node, key| match node {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => node.get(key),
    })
}

pub(super) fn find_item<'d>(root: &'d mut Item, path: &[String]) -> Option<&'d mut Item> {
    path.iter().try_fold(root, |item, key| child(item, key))
}

/// Whether there was a key to remove.
pub(super) fn remove(root: &mut Item, path: &[String]) -> bool {
    let Some((key, parent)) = path.split_last() else {
        return false;
    };
    let Some(parent) = find_item(root, parent) else {
        return false;
    };
    let removed = parent
        .as_table_like_mut()
        .and_then(|table| table.remove(key));
    tidy(parent);
    removed.is_some()
}

/// Gives the document at `path` what `wanted` has there, or else `false`, which takes a preset's key away.
pub(super) fn copy(root: &mut Item, wanted: &Value, path: &[String]) -> Result {
    copy_below(root, wanted, path, 0)
}

/// `item` is at the first `depth` keys of `path`.
fn copy_below(item: &mut Item, wanted: &Value, path: &[String], depth: usize) -> Result {
    let here = &path[..depth];
    let value = find(wanted, here).unwrap_or(&Value::Bool(false));
    let Some(key) = path.get(depth) else {
        return replace(item, value, here);
    };
    if item.is_none() && value.is_object() {
        *item = empty_table(here);
    }
    let is_same_shape = item.is_table_like() == value.is_object();
    if let Some(inner) = child(item, key).filter(|_| is_same_shape) {
        return copy_below(inner, wanted, path, depth + 1);
    }
    let Some(table) = item.as_table_like_mut().filter(|_| is_same_shape) else {
        // A short form, or a list that a preset gives, can only be written whole.
        return replace(item, value, here);
    };
    let mut inner = Item::None;
    copy_below(&mut inner, wanted, path, depth + 1)?;
    table.insert(key, inner);
    tidy(item);
    Ok(())
}

fn child<'d>(item: &'d mut Item, key: &str) -> Option<&'d mut Item> {
    if item.is_table_like() {
        item.as_table_like_mut()?.get_mut(key)
    } else {
        item.get_mut(key.parse::<usize>().ok()?)
    }
}

fn replace(item: &mut Item, value: &Value, path: &[String]) -> Result {
    match value {
        Value::Object(keys) if !item.is_value() && has_a_heading(path) => {
            let mut table = Table::new();
            table.set_implicit(!keys.is_empty());
            for (key, value) in keys {
                let mut inner = Item::None;
                replace(
                    &mut inner,
                    value,
                    &[path, std::slice::from_ref(key)].concat(),
                )?;
                table.insert(key, inner);
            }
            *item = table.into();
        }
        _ => {
            let mut new = to_toml(value)?;
            if let Some(old) = item.as_value() {
                if let (Some(old), Some(new)) = (old.as_array(), new.as_array_mut()) {
                    keep_layout(old, new);
                }
                // The comment at the end of the line belongs to the value.
                new.decor_mut().clone_from(old.decor());
            }
            *item = new.into();
        }
    }
    Ok(())
}

fn empty_table(path: &[String]) -> Item {
    if !has_a_heading(path) {
        return InlineTable::new().into();
    }
    let mut table = Table::new();
    table.set_implicit(true);
    table.into()
}

/// People give headings to tables such as `[server]` and `[server.limit.NAME]`, and write the others in braces.
fn has_a_heading(path: &[String]) -> bool {
    let holds_named_tables = |path: &[String]| {
        let entry = [path, &["NAME".to_owned()]].concat();
        schema::keys(path, None).is_empty()
            && !schema::keys(&entry, None).is_empty()
            && !schema::is_one_value(&entry)
    };
    path.len() <= 1 || holds_named_tables(path) || holds_named_tables(&path[..path.len() - 1])
}

/// Evens out the spaces in braces that have gained or lost a key. Those over several lines may hold comments.
fn tidy(item: &mut Item) {
    if let Some(table) = item.as_inline_table_mut() {
        let mut bare = table.clone();
        bare.decor_mut().clear();
        if !bare.to_string().contains('\n') && !table.is_dotted() {
            table.fmt();
        }
    }
}

pub(super) fn to_toml(value: &Value) -> Result<toml_edit::Value> {
    let failed = |cause: String| Error::new(format!("cannot write {value} as TOML: {cause}"));
    let text = toml::Value::try_from(value)
        .map_err(|error| failed(error.to_string()))?
        .to_string();
    text.parse()
        .map_err(|error: toml_edit::TomlError| failed(error.to_string()))
}
