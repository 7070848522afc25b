//! Requests, responses and hints: all that a client may learn about a server.

mod status;
mod wire;

pub(crate) use status::{ByStatus, Status, Statuses};
pub(crate) use wire::{Dialect, Wire};

use crate::units::{Cost, Identity, Nanos, Unit};

/// The wall-clock time at which every trial starts, since 1970: 2026-01-01T00:00:00Z.
pub(crate) const EPOCH: Nanos = Nanos::secs(1_767_225_600);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub who: Identity,
    pub cost: Cost,
    /// When the client stops waiting.
    pub expires: Nanos,
}

/// Why an attempt ended as it did. A response's body names it. [`Response::reason`] relies on this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reason {
    Served,
    Limit,
    /// Refused by a limit that says it will never lift.
    Permanent,
    /// It costs more than the limit can ever hold.
    TooLarge,
    Ban,
    Overload,
    Fault,
    Conflict,
    Dependency,
    Expired,
    /// The client made this answer up itself: a timeout or an open breaker.
    Local,
}

impl Reason {
    #[inline]
    pub fn is_rejection(self) -> bool {
        matches!(
            self,
            Self::Limit | Self::Permanent | Self::TooLarge | Self::Ban
        )
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Served => "served",
            Self::Limit => "rate_limited",
            Self::Permanent => "limit_exhausted",
            Self::TooLarge => "too_large",
            Self::Ban => "banned",
            Self::Overload => "overloaded",
            Self::Fault => "server_error",
            Self::Conflict => "conflict",
            Self::Dependency => "dependency_failed",
            Self::Expired => "deadline_passed",
            Self::Local => "local",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Response {
    /// The status, the reason and the limit's index. As separate fields they would be written one by
    /// one and then copied together, which stalls the processor on every attempt.
    head: u64,
    /// Boxed, since most answers carry none or are read by no one.
    pub hints: Option<Box<Hints>>,
}

impl Response {
    pub const SERVED: Self = Self::bare(Status::OK, Reason::Served);
    pub const TIMEOUT: Self = Self::bare(Status::TIMEOUT, Reason::Local);
    pub const REFUSED: Self = Self::bare(Status::REFUSED, Reason::Local);

    pub const fn bare(status: Status, reason: Reason) -> Self {
        Self::of_limit(status, reason, 0)
    }

    #[inline]
    pub const fn of_limit(status: Status, reason: Reason, limit: usize) -> Self {
        Self {
            head: status.0 as u64 | (reason as u64) << 16 | (limit as u64) << 32,
            hints: None,
        }
    }

    /// The same answer without its hints.
    #[inline]
    pub fn stripped(&self) -> Self {
        Self {
            head: self.head,
            hints: None,
        }
    }

    #[inline]
    pub fn status(&self) -> Status {
        Status(self.head as u16)
    }

    #[inline]
    pub fn reason(&self) -> Reason {
        use Reason::*;
        match (self.head >> 16) as u16 {
            0 => Served,
            1 => Limit,
            2 => Permanent,
            3 => TooLarge,
            4 => Ban,
            5 => Overload,
            6 => Fault,
            7 => Conflict,
            8 => Dependency,
            9 => Expired,
            _ => Local,
        }
    }

    /// The index of the limit that refused the attempt.
    pub fn limit(&self) -> Option<usize> {
        (self.reason().is_rejection() && self.reason() != Reason::Ban)
            .then_some((self.head >> 32) as usize)
    }

    pub fn succeeded(&self) -> bool {
        self.status() == Status::OK
    }

    pub fn allowances(&self) -> &[Allowance] {
        self.hints.as_ref().map_or(&[], |hints| &hints.allowances)
    }
}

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
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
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
