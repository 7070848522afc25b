//! Everything that a client does about when to send.
//!
//! [`RetryRule::decide`] chooses one call's next wait. What a client's calls share lives in a
//! [`Budget`] and [`Gates`]. Nothing here reads a clock: time comes in as an argument.

mod admission;
mod attempts;
pub(crate) mod backoff;
mod budget;
mod custom;
mod fallback;
mod gate;
mod gate_chain;
mod hint;
mod hint_source;
mod next;
mod noise;
mod pool;
mod retry;
mod rules;
mod settings;

pub(crate) use admission::{Audience, Concurrency, Feedback, Flow, Meter, Pace, Pacer};
pub(crate) use attempts::Attempts;
pub(crate) use budget::{Account, Budget};
pub(crate) use custom::Factory;
pub use custom::{Decision, Failure, RetryPolicy};
pub(crate) use fallback::{Fallback, Link};
pub(crate) use gate::{LineId, Passage, Waiter};
pub(crate) use gate_chain::Gates;
pub(crate) use hint::Hint;
pub(crate) use hint_source::HintSource;
pub(crate) use next::{Next, RetryState, Stop, Why};
pub(crate) use noise::RetryNoise;
pub(crate) use pool::{Connect, PoolSettings};
pub(crate) use retry::RetryRule;
pub(crate) use rules::ClientRules;
pub(crate) use settings::{DeadlineCheck, Policy};
