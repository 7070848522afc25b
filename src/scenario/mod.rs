//! From TOML or JSON, presets and overrides to validated models, with errors that point at the line.
//!
//! A [`Scenario`] is a file as written and an ordered list of edits. [`resolve`] works both into one
//! tree, which is read as a [`Document`]. A [`Plan`] does that for each point of a sweep, and [`compile`]
//! makes a model of each row.

mod attachments;
mod authorship;
mod compile;
mod configs;
mod definition;
mod document;
mod draft;
mod edit;
mod edit_warnings;
mod fleet_warnings;
mod floor;
mod importing;
mod incident;
mod json;
mod key_path;
mod limit_units;
mod log_cache;
mod merge;
mod mistakes;
mod opening;
mod origin;
mod own_policies;
mod packed;
mod plan;
mod policies;
mod preset_choice;
mod presets;
mod put;
mod record;
mod resolve;
mod rewriting;
pub(crate) mod schema;
mod sources;
mod stated_limits;
mod sweep;
mod text;
mod tiers;
pub(crate) mod waits;
mod warnings;

pub(crate) use attachments::Attachments;
pub(crate) use configs::{GRPC_CODES, import as import_config};
pub use definition::Scenario;
pub(crate) use document::{Document, RequireAt};
pub(crate) use edit::VARIANT;
pub(crate) use floor::Floor;
pub(crate) use key_path::key_of;
pub(crate) use mistakes::with_advice_on_columns;
pub(crate) use packed::{LARGEST_FILES, MOST_POINTS_IN_A_PAGE, Packed};
pub(crate) use plan::Plan;
pub use plan::Point;
pub use presets::Preset;
pub(crate) use rewriting::{Difference, Rewrite, as_typed, differences};
pub(crate) use sources::{
    Sources, bare_names, file_name, logs_named_in, relative_path, rename_logs, rename_logs_under,
    resolved,
};
pub(crate) use sweep::{Scale, Span};
pub(crate) use text::{Contents, LARGEST_RESULT, read_file};
pub use waits::{Patience, WaitRange};
pub(crate) use warnings::{Warning, inspect};
