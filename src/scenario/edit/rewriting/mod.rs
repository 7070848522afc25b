//! Changing a scenario's TOML as a person would, so that its comments and layout stay.

pub(crate) mod difference;
mod lists;
mod policies;
mod renaming;
pub(crate) mod rewrite;
mod rewriter;
mod setting;
pub(crate) mod toml_tree;
