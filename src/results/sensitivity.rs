//! How far a result rests on guesses: its rows across the range of each, as `result.json` keeps them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::judge::Row;

/// A trial is stopped at this many times the row's usual attempts, since finishing it could take very long.
pub(crate) const RUNAWAY_FACTOR: f64 = 100.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sensitivity {
    /// For each row at each value.
    pub trials: u64,
    /// The indexes of the result's rows that ran again.
    pub rows: Vec<usize>,
    /// The place among those of the row that the headline ranks first.
    pub best: usize,
    /// The guess that matters most comes first.
    pub guesses: Vec<GuessCheck>,
    /// With several guesses, none of which changes the conclusion alone: the worst combination of their ends. Its `value` is a table by key.
    pub together: Option<GuessOutcome>,
    /// Whether every such combination was tried.
    pub tried_every_combination: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GuessCheck {
    pub key: String,
    /// The place in `outcomes` of the scenario's own value.
    pub assumed_index: usize,
    /// In order of size, if the values are quantities.
    pub outcomes: Vec<GuessOutcome>,
    pub is_a_quantity: bool,
    /// The ends of its range that contradict other settings in some row, and so were not tried.
    pub untried: Vec<Value>,
}

/// The rows, with a guess at one value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GuessOutcome {
    pub value: Value,
    /// `None` if the report's conclusion holds.
    pub change: Option<Reversal>,
    pub rows: Vec<Row>,
}

/// How a conclusion fails to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Reversal {
    /// PASS becomes FAIL, or FAIL becomes PASS. The row at this place is one that changes sides.
    Verdict(usize),
    /// The best row fails a requirement, collapses, or loses many more calls.
    Worse,
    /// The row at this place, which is the best or the first, no longer collapses or no longer loses calls.
    Better(usize),
    /// The row at this place does better than the best.
    Overtaken(usize),
}
