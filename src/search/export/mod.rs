//! A policy for another system: what it can carry over, and what losing the rest does.

pub(crate) mod exported;
pub(crate) mod sdk;
