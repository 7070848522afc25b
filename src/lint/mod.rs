//! Every warning about a scenario, and what `explain` works out about its policies.

mod configs;
mod connections;
mod diagnostic;
mod explain;
mod figures;
mod fleet;
mod linter;
mod pitfalls;
mod server;
mod settings;

pub(crate) use configs::check_accepted;
pub(crate) use diagnostic::sentences;
pub use diagnostic::{Code, Diagnostic};
pub use explain::{ExplainedPolicy, Explanation};
pub(crate) use explain::{explain, explain_policies};
pub(crate) use figures::of_figures;
pub(crate) use linter::{Linter, lint, lint_rows};
pub use pitfalls::Pitfall;
pub(crate) use pitfalls::{against_server, of_policy};
#[cfg(feature = "serve")]
pub(crate) use server::of_replies;
