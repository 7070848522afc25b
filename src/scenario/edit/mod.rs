//! Changing a scenario: presets, overrides, variants and sweeps, and writing changes back into its text.

pub(crate) mod authorship;
pub(crate) mod draft;
pub(crate) mod edits;
pub(crate) mod incident;
pub(crate) mod key_path;
pub(crate) mod merge;
mod policies;
pub(crate) mod preset_choice;
mod put;
pub(crate) mod resolve;
pub(crate) mod rewriting;
mod stated_limits;
pub(crate) mod sweep;
mod tiers;
