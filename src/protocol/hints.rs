//! What an answer says about waiting, and the ways to write a time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::{Nanos, Unit};

/// The wall-clock time at which every trial starts, since 1970: 2026-01-01T00:00:00Z.
pub(crate) const EPOCH: Nanos = Nanos::secs(1_767_225_600);

/// What a response says about waiting, already rounded as the wire carries it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Hints {
    pub retry_after: Option<Moment>,
    pub retry_after_ms: Option<Nanos>,
    pub amz_retry_after: Option<Nanos>,
    pub body_wait: Option<Nanos>,
    pub allowances: Vec<Allowance>,
}

/// How much of one limit is left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Allowance {
    pub limit: u8,
    pub unit: Unit,
    pub remaining: u64,
    pub reset: Option<Moment>,
}

/// A way to write a time on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline, description = "")]
pub(crate) enum Notation {
    Seconds,
    Fractional,
    Duration,
    Date,
    Unix,
    Rfc3339,
}

impl Notation {
    /// Whether it names a time of day, which a client reads against its own clock.
    pub fn is_absolute(self) -> bool {
        matches!(self, Self::Date | Self::Unix | Self::Rfc3339)
    }

    pub fn resolution(self) -> Nanos {
        match self {
            Self::Fractional | Self::Duration => Nanos::MILLISECOND,
            _ => Nanos::SECOND,
        }
    }
}

/// A time as written: since 1970 in an absolute notation, otherwise from now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Moment {
    pub notation: Notation,
    pub value: Nanos,
}

impl Moment {
    /// Writes `wait` from the wall-clock time `clock`, rounding with `round(value, resolution)`.
    pub fn after(
        wait: Nanos,
        clock: Nanos,
        notation: Notation,
        round: fn(Nanos, Nanos) -> Nanos,
    ) -> Self {
        let wait = wait.min(Nanos::LONGEST);
        let exact = if notation.is_absolute() {
            clock + wait
        } else {
            wait
        };
        Self {
            notation,
            value: round(exact, notation.resolution()),
        }
    }

    /// The wait that a reader whose clock shows `clock` takes from it.
    pub fn wait(self, clock: Nanos) -> Nanos {
        if self.notation.is_absolute() {
            self.value - clock
        } else {
            self.value
        }
    }
}
