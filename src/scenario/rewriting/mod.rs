//! Changing a scenario's TOML as a person would, so that its comments and layout stay.

mod difference;
mod policies;
mod rewrite;
mod rewriter;
mod setting;
mod toml_tree;

pub(crate) use difference::{Difference, differences};
pub(crate) use rewrite::Rewrite;
pub(crate) use toml_tree::as_typed;
