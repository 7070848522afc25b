//! Reading and writing settings, so that every problem keeps the path of its key.

mod from_config;
mod macros;
mod problem;
mod several;
mod suggest;
pub(crate) mod toml_text;
mod tree;

use schemars::{Schema, SchemaGenerator, json_schema};

pub(crate) use from_config::FromConfig;
pub(crate) use macros::{kinds, setting};
pub(crate) use problem::{Cause, Checked, Problem, Under, ensure};
pub(crate) use several::Several;
pub(crate) use suggest::unknown;
pub(crate) use tree::{mark_written_out, read, write};

/// The schema of a key that holds a policy's name or table. Actors leave it to the scenario to read.
pub(crate) fn policy_reference(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "anyOf": [{ "title": "name", "type": "string" }, { "$ref": "#/$defs/Policy" }] })
}
