//! A policy for another system: what it can carry over, and what losing the rest does.

pub(super) mod differences;
pub(crate) mod exported;
pub(crate) mod library;
pub(super) mod origin;
pub(crate) mod patch;
pub(crate) mod target;
pub(crate) mod translation;
