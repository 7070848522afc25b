//! What a user could change. The values come from the scenario's limits and from its measured latencies.

mod admission;
mod catalogue;
mod layers;
mod protection;
mod remedy;
mod retries;
mod server;
mod site_remedies;

pub(super) use catalogue::{for_policies, for_servers};
pub(super) use remedy::{Remedy, Setting};
pub(super) use retries::backoff_in_words;
