//! One thing to change.

use crate::record::Problem;
use crate::search::changes::Change;

/// The gain that one change has to earn, in the steps of `Score::beats_by`.
pub(super) const EFFORT: f64 = 2.0;
/// One that means replacing an SDK's retries with one's own, or writing something that holds state.
pub(super) const GREAT_EFFORT: f64 = 4.0;

/// What a remedy is about. Advice names them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(in crate::search::advise) enum Setting {
    Layers,
    Answers,
    Fallback,
    Pace,
    Concurrency,
    StartDelay,
    Pool,
    Budget,
    Breaker,
    Timeout,
    Deadline,
    Elsewhere,
    Attempts,
    Backoff,
    Hint,
    Idempotency,
    Limit,
    RetryAfter,
    Queue,
    Abandoned,
    Fleet,
}

impl Setting {
    /// Whether an engineer who saw this `problem` would try it first.
    pub fn suits(self, problem: Problem) -> bool {
        use Setting::*;
        let settings: &[Self] = match problem {
            Problem::Limit(_) | Problem::Ban => &[
                Answers,
                Pace,
                Concurrency,
                Fallback,
                StartDelay,
                Attempts,
                Hint,
                Limit,
                RetryAfter,
            ],
            Problem::Workers => &[
                Layers,
                Attempts,
                Budget,
                Breaker,
                Timeout,
                Elsewhere,
                Concurrency,
                StartDelay,
                Queue,
                Abandoned,
                Limit,
                Fleet,
            ],
            Problem::Slow => &[
                Layers, Timeout, Elsewhere, Attempts, Fallback, Breaker, Abandoned, Fleet,
            ],
            Problem::Errors | Problem::Down => &[
                Answers, Layers, Attempts, Elsewhere, Fallback, Backoff, Budget, Fleet,
            ],
            Problem::Conflicts => &[Backoff, StartDelay, Attempts],
            Problem::Pool | Problem::Connecting | Problem::TooManyConnections => {
                &[Pool, StartDelay, Timeout, Attempts, Layers]
            }
            Problem::Breaker => &[Breaker, Fallback],
            Problem::ClientQueue | Problem::NeverSent | Problem::Horizon => {
                &[Pace, Concurrency, Deadline, Fallback, Timeout, Backoff]
            }
        };
        settings.contains(&self)
    }
}

#[derive(Clone, Debug)]
pub(in crate::search::advise) struct Remedy {
    pub setting: Setting,
    /// What to do, in words.
    pub action: String,
    /// Where to do it, unless that goes without saying.
    pub place: Option<String>,
    pub changes: Vec<Change>,
    pub effort: f64,
    /// It takes something that separate processes share, such as Redis.
    pub needs_sharing: bool,
}

impl Remedy {
    /// Whether a design can have only one of the two.
    pub fn clashes_with(&self, other: &Self) -> bool {
        self.changes
            .iter()
            .any(|own| other.changes.iter().any(|theirs| own.clashes_with(theirs)))
    }

    pub fn names_every_layer(&self) -> bool {
        self.setting == Setting::Layers
    }

    /// Whether both are values for one setting in one place.
    pub fn is_like(&self, other: &Self) -> bool {
        self.setting == other.setting && self.place == other.place
    }
}
