//! What a client learns from an answer.

use std::num::NonZeroU32;

use super::hints::{Allowance, Hints};
use super::status::Status;

/// Why an attempt ended as it did. A response's body names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reason {
    Served = 1,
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
    /// The replica was down, or its probe had taken it out.
    Down,
    /// The replica had as many connections as it allows.
    TooManyConnections,
    /// The client made this answer up itself: a timeout or an open breaker.
    Local,
}

impl Reason {
    /// Those that a server gives in an HTTP answer.
    pub const OF_SERVERS: [Self; 10] = [
        Self::Served,
        Self::Limit,
        Self::Permanent,
        Self::TooLarge,
        Self::Ban,
        Self::Overload,
        Self::Fault,
        Self::Conflict,
        Self::Dependency,
        Self::Expired,
    ];

    /// Each reason at its own number. The length is a power of two, so that a lookup needs no check.
    const BY_NUMBER: [Self; 16] = {
        let all = Self::OF_SERVERS;
        let mut table = [Self::Local; 16];
        let mut index = 0;
        while index < all.len() {
            table[all[index] as usize] = all[index];
            index += 1;
        }
        table[Self::Down as usize] = Self::Down;
        table[Self::TooManyConnections as usize] = Self::TooManyConnections;
        table
    };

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
            Self::Down => "replica_down",
            Self::TooManyConnections => "too_many_connections",
            Self::Local => "local",
        }
    }
}

/// An answer without its hints: the status in the low 10 bits, then 6 for the node, 8 for the reason and 8 for
/// the limit.
///
/// As separate fields they would be written one by one and then copied together, which stalls the
/// processor on every attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Head(NonZeroU32);

impl Head {
    pub const SERVED: Self = Self::new(Status::OK, Reason::Served);

    #[inline]
    pub const fn new(status: Status, reason: Reason) -> Self {
        Self::of_limit(status, reason, 0)
    }

    /// A rejection by the limit with this index.
    #[inline]
    pub const fn of_limit(status: Status, reason: Reason, limit: usize) -> Self {
        let bits = status.0 as u32 | (reason as u32) << 16 | (limit as u32) << 24;
        Self(NonZeroU32::new(bits).expect("reasons count from 1"))
    }

    #[inline]
    pub fn status(self) -> Status {
        Status(self.0.get() as u16 & 0x3ff)
    }

    /// The same answer, marked with the node whose limits and hints it speaks of.
    #[inline]
    pub fn given_by(self, node: u8) -> Self {
        Self(self.0 | u32::from(node) << 10)
    }

    /// The same success, marked as lacking an optional dependency's part. A success has no use for the limit's bits.
    pub fn degraded(self) -> Self {
        Self(self.0 | 1 << 24)
    }

    #[inline]
    pub fn is_degraded(self) -> bool {
        self.0.get() >> 16 == (1 << 8 | Reason::Served as u32)
    }

    /// The node that gave it. A gateway may have passed it on since.
    pub fn origin(self) -> usize {
        (self.0.get() >> 10 & 0x3f) as usize
    }

    #[inline]
    pub fn reason(self) -> Reason {
        // A table, since a `match` here becomes a jump that the processor cannot predict.
        Reason::BY_NUMBER[(self.0.get() >> 16) as usize % Reason::BY_NUMBER.len()]
    }

    /// The index of the limit that refused the attempt.
    pub fn limit(self) -> Option<usize> {
        let is_from_a_limit = self.reason().is_rejection() && self.reason() != Reason::Ban;
        is_from_a_limit.then_some((self.0.get() >> 24) as usize)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Response {
    pub head: Head,
    /// Boxed, since most answers carry none or are read by no one.
    pub hints: Option<Box<Hints>>,
}

impl From<Head> for Response {
    #[inline]
    fn from(head: Head) -> Self {
        Self { head, hints: None }
    }
}

impl Response {
    pub const TIMEOUT: Self = Self::bare(Status::TIMEOUT, Reason::Local);
    pub const REFUSED: Self = Self::bare(Status::REFUSED, Reason::Local);

    pub const fn bare(status: Status, reason: Reason) -> Self {
        Self {
            head: Head::new(status, reason),
            hints: None,
        }
    }

    #[inline]
    pub fn status(&self) -> Status {
        self.head.status()
    }

    #[inline]
    pub fn reason(&self) -> Reason {
        self.head.reason()
    }

    #[inline]
    pub fn succeeded(&self) -> bool {
        self.status() == Status::OK
    }

    pub fn allowances(&self) -> &[Allowance] {
        self.hints.as_ref().map_or(&[], |hints| &hints.allowances)
    }
}
