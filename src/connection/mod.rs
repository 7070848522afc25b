//! The client's side of connections: each one's life, and the pools that hand them to attempts.
//!
//! Nothing here reads a clock or sends anything. A [`Pool`] returns its next [`PoolStep`], and the trial carries that out.

mod lifecycle;
mod pool;
mod rules;

pub(crate) use lifecycle::{Connection, Opener, Phase};
pub(crate) use pool::{Pool, PoolState, PoolStep};
pub(crate) use rules::{Dialer, PoolRules};
