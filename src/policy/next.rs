//! What follows a failed attempt, and why.

use super::backoff::BadWait;
use super::hint_source::HintSource;
use crate::units::Nanos;

/// All that a policy remembers of one call.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RetryState {
    /// Attempts sent so far.
    pub attempts: u32,
    /// Backoff steps taken so far, which a hint may hold or reset.
    pub steps: u32,
    /// A backoff's own state.
    pub memory: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    Wait(Nanos, Why),
    GiveUp(Stop),
}

/// Where a wait came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Why {
    Backoff,
    Hint(HintSource),
    HintAndBackoff(HintSource),
    NoHint,
    UnreadableHint,
    Fallback,
    Custom,
}

/// Why a call gave up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    NotRetried,
    Attempts,
    Chance,
    Deadline,
    Budget,
    Permanent,
    TooLarge,
    HintTooLong,
    UnreadableHint,
    Write,
    Refused,
    MaxWait,
    FallbackFailed,
    Cancelled,
    Custom,
    /// This ends the whole trial.
    BadWait(BadWait),
}

impl Why {
    pub fn describe(self) -> String {
        match self {
            Self::Backoff => "backoff".into(),
            Self::Hint(source) => format!("hint from {}", source.name()),
            Self::HintAndBackoff(source) => format!("hint from {} with the backoff", source.name()),
            Self::NoHint => "least wait without a hint".into(),
            Self::UnreadableHint => "the hint could not be read".into(),
            Self::Fallback => "falling back to the next provider".into(),
            Self::Custom => "custom policy".into(),
        }
    }
}

impl Stop {
    pub fn describe(self) -> &'static str {
        match self {
            Self::NotRetried => "this answer is not retried",
            Self::Attempts => "out of attempts",
            Self::Chance => "it does not try again, by its retry_chance",
            Self::Deadline => "deadline",
            Self::Budget => "out of budget",
            Self::Permanent => "the limit will never lift",
            Self::TooLarge => "it costs more than the limit can ever hold",
            Self::HintTooLong => "the hint is above its max",
            Self::UnreadableHint => "the hint could not be read",
            Self::Write => "writes are not retried",
            Self::Refused => "refused by the client's own breaker or throttle",
            Self::MaxWait => "in line for longer than its max_wait",
            Self::FallbackFailed => "its fallback has failed too",
            Self::Cancelled => "its caller stopped waiting",
            Self::BadWait(bad) => bad.describe(),
            Self::Custom => "custom policy",
        }
    }

    /// Whether it also ends the call's hedges, rather than leaving them their chance.
    pub fn is_fatal(self) -> bool {
        matches!(
            self,
            Self::NotRetried | Self::Permanent | Self::TooLarge | Self::BadWait(_)
        )
    }
}
