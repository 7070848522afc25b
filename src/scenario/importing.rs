//! Other systems' files as policies of the scenario's own.

use std::path::Path;

use serde_json::Value;

use super::attachments::Attachments;
use super::configs::{import_file, named_in};
use super::draft::Draft;
use super::key_path::KeyPath;
use crate::error::{Error, Result};
use crate::policy::Policy;
use crate::settings::read;

/// Defines a policy for each file that `named` names, under the file's name. `written` is a scenario as it is written.
pub(super) fn import_configs(
    written: &mut Value,
    named: &Value,
    key: &str,
    folder: &Path,
    attachments: &Attachments,
) -> Result {
    for name in named_in(named, key) {
        let is_open = |table: &str| written.get(table).is_none_or(Value::is_object);
        if !written.is_object()
            || !is_open("policy")
            || !is_open("assumed")
            || written["policy"].get(&name).is_some()
        {
            continue;
        }
        let imported = import_file(&attachments.source(folder, &name))?;
        let checked = read::<Policy>(&imported.policy).and_then(|policy| policy.check());
        checked.map_err(|problem| {
            Error::new(format!(
                "{name}: as a policy, its `{}`: {}",
                problem.path.join("."),
                problem.message
            ))
        })?;
        Draft::keep_compared(written);
        written["policy"][&name] = imported.policy;
        if !imported.left_out.is_empty() {
            let claim = format!("{name} is read without {}", imported.left_out.join(", "));
            written["assumed"][KeyPath::of(["policy", &name]).to_string()] = claim.into();
        }
    }
    Ok(())
}
