//! The changes that can be made to a scenario's text.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::rewriter::Rewriter;
use crate::error::Result;
use crate::scenario::read::packed::Packed;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "rewrite", rename_all = "kebab-case")]
pub(crate) enum Rewrite {
    /// `value` is as `--set` takes it.
    Set {
        path: Vec<String>,
        value: String,
    },
    Reset {
        path: Vec<String>,
    },
    /// Makes the text say `value`. Unlike `Set`, it leaves any `use` in that value as it is.
    Write {
        path: Vec<String>,
        value: Value,
    },
    /// Gives the table at `path` the keys of its kind that it had in the earlier text `from`, with its comments.
    Restore {
        path: Vec<String>,
        from: String,
    },
    /// `values` are as `--vary` takes them.
    Vary {
        key: String,
        values: String,
    },
    AddPolicy {
        name: String,
    },
    CopyPolicy {
        name: String,
    },
    RenamePolicy {
        name: String,
        to: String,
    },
    RenameService {
        name: String,
        to: String,
    },
    RemovePolicy {
        name: String,
    },
}

impl Packed {
    /// Makes all of `rewrites`, in order, or none of them.
    pub fn rewritten(&self, rewrites: &[Rewrite]) -> Result<Self> {
        let mut rewriter = Rewriter::new(self)?;
        for rewrite in rewrites {
            match rewrite {
                Rewrite::Set { path, value } => rewriter.set(path, value),
                Rewrite::Reset { path } => rewriter.reset(path),
                Rewrite::Write { path, value } => rewriter.write(
                    &Vec::from_iter(path.iter().map(String::as_str)),
                    value.clone(),
                ),
                Rewrite::Restore { path, from } => rewriter.restore(path, from),
                Rewrite::Vary { key, values } => rewriter.vary(key, values),
                Rewrite::AddPolicy { name } => rewriter.add_policy(name),
                Rewrite::CopyPolicy { name } => rewriter.copy_policy(name),
                Rewrite::RenamePolicy { name, to } => rewriter.rename_policy(name, to),
                Rewrite::RenameService { name, to } => rewriter.rename_service(name, to),
                Rewrite::RemovePolicy { name } => rewriter.remove_policy(name),
            }?;
        }
        // Controls cannot be shown for a text that does not open, so they could not undo it.
        rewriter.open()?;
        Ok(Self {
            text: rewriter.document.to_string(),
            ..self.clone()
        })
    }
}
