//! Policies from other systems' configuration: `use = "route.yaml"`.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::text::{self, Contents};
use crate::error::{Error, Result};
use crate::interop::{Imported, import_config};
use crate::logs::Source;

/// Whether a policy's name is that of a file.
pub(crate) fn is_config(name: &str) -> bool {
    [".json", ".yaml", ".yml"]
        .iter()
        .any(|ending| name.ends_with(ending))
}

/// What a page or a link carries in place of a config: its retry policy, with none of its hosts, headers or secrets.
#[derive(Serialize, Deserialize)]
struct ConfigExtract {
    retrystorm_policy: Imported,
}

/// A file that [`import_file`] reads as it does the config, and that holds nothing else of it.
pub(super) fn extract(config: &Source) -> Result<Vec<u8>> {
    let retrystorm_policy = import_file(config)?;
    Ok(serde_json::to_vec(&ConfigExtract { retrystorm_policy }).expect("it was read from text"))
}

pub(super) fn import_file(source: &Source) -> Result<Imported> {
    let label = source.label();
    let blame = |message: String| Error::new(format!("{label}: {message}"));
    let bytes = source
        .open()
        .map_err(Error::file("read", Path::new(&label)))?;
    match text::read(&label, bytes)? {
        Contents::Text(text) => match serde_json::from_str::<ConfigExtract>(&text) {
            Ok(extract) => Ok(extract.retrystorm_policy),
            Err(_) => import_config(&text).map_err(blame),
        },
        Contents::LongJson(_) => Err(blame("it is past the limit of 1 MiB".into())),
    }
}

/// Every file that `tree` names as a policy.
pub(crate) fn named_in(tree: &Value, key: &str) -> Vec<String> {
    let mut names = Vec::new();
    rename_configs(&mut tree.clone(), key, &mut |name| {
        names.push(name.to_owned());
        name.to_owned()
    });
    names
}

/// Replaces the name of each of those files.
pub(super) fn rename_configs(
    tree: &mut Value,
    key: &str,
    new_name: &mut impl FnMut(&str) -> String,
) {
    match tree {
        Value::Object(table) => {
            for (key, value) in table {
                rename_configs(value, key, new_name);
            }
        }
        Value::Array(items) => {
            for item in items {
                rename_configs(item, key, new_name);
            }
        }
        Value::String(name)
            if is_config(name) && matches!(key, "use" | "policy" | "wraps" | "compare") =>
        {
            *name = new_name(name);
        }
        _ => {}
    }
}
