//! Every warning about a scenario, and what `explain` works out about its policies.

mod explain;
mod fleet_warnings;
mod pitfalls;
mod warnings;

pub use explain::{ExplainedPolicy, Explanation};
pub(crate) use explain::{explain, explain_policies};
pub use pitfalls::Pitfall;
pub(crate) use pitfalls::{against_server, of_policy, outlasts_horizon};
pub(crate) use warnings::{Warning, inspect};
