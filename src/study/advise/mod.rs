//! The smallest change that mends a policy.
//!
//! `remedies` lists what this user could do, and `search` tries sets of them. `badness` says which is better, and
//! `doubts` under which wrong guesses the best must hold. If none is enough, `capacity` finds what else must change.

mod advice;
mod badness;
mod capacity;
mod doubts;
mod fresh_check;
mod remedies;
mod scenario_tree;
mod search;

pub use advice::{Advice, AdviceOutcome};
pub use fresh_check::Proposal;
