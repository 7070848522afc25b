//! The smallest change that mends a policy.
//!
//! `remedies` lists what this user could do, and `search` tries sets of them. `badness` says which is better, and
//! `doubts` under which wrong guesses the best must hold. If none is enough, `capacity` finds what else must change.

pub(crate) mod advice;
mod badness;
mod capacity;
pub(crate) mod fresh_check;
mod remedies;
mod scenario_tree;
mod search;
mod sensitivity;
