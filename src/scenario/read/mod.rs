//! Opening a scenario and the files that it names, and reading its keys.

pub(super) mod assumption;
pub(crate) mod attachments;
pub(crate) mod configs;
pub(crate) mod document;
pub(crate) mod importing;
mod json;
pub(crate) mod limit_units;
pub(crate) mod log_cache;
pub(crate) mod mistakes;
mod opening;
pub(crate) mod origin;
pub(crate) mod packed;
pub(crate) mod presets;
pub(crate) mod schema;
pub(crate) mod sources;
pub(crate) mod text;
