//! The smallest change that fixes a scenario.
//!
//! `diagnosis` finds what runs out, and `remedies` lists what this user could change, with the likeliest first. `search` tries sets of
//! them in the `lab`, within a `budget` of simulated attempts. `examiner` runs the best again on a fresh seed and in `harder_cases`, and
//! `standards` says which of those do no harm. If no policy is enough, `capacity` finds what else must change.
//! `advising` takes these steps in order.

pub(super) mod advice;
mod adviser;
pub(super) mod advising;
mod budget;
pub(super) mod capacity;
pub(super) mod deliverables;
mod designs;
pub(super) mod diagnosis;
mod examiner;
mod harder_cases;
mod lab;
mod patience;
pub(super) mod proposal;
mod remedies;
mod scenario_tree;
mod search;
mod standards;
