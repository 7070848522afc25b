//! What follows from a model with no trial: its waits, the soonest that it can finish, and its chains of timeouts.

mod chain;
mod floor;
mod waits;

pub(crate) use chain::{ChainLink, links, outlasting};
pub(crate) use floor::Floor;
pub use waits::{Patience, WaitRange};
pub(crate) use waits::{SAMPLES, most_attempts, of_backoff, waits_of};
