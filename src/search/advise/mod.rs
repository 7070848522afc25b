//! The smallest change that fixes a policy.
//!
//! `remedies` lists what this user could change, and `search` tries sets of them. `sensitivity` lists the assumptions
//! that might be wrong, under which the best must still work. If no policy is enough, `capacity` finds what else must change.

pub(crate) mod advice;
mod capacity;
pub(crate) mod fresh_check;
mod remedies;
mod scenario_tree;
mod search;
mod soundness;
