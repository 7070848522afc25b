//! The one form of a warning about a scenario.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What kind of thing a [`Diagnostic`] is about. Its wording may change in any release, but its code does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Code {
    /// A setting does nothing in this scenario.
    NoEffect,
    /// A sweep sets a key that an override also sets.
    OverriddenBySweep,
    /// A fault or phase comes too late for recovery from it to be judged.
    LateFault,
    /// A long phase hides how long recovery from an earlier fault takes.
    HiddenRecovery,
    /// The service was failing before the fault or phase began.
    UnhealthyStart,
    /// A closed loop slows down with the server, and so may hide a collapse.
    ClosedLoop,
    /// Polling clients may use up `calls` before `duration` ends.
    CallsRunOut,
    /// The horizon cuts calls off.
    ShortHorizon,
    /// No call starts in a measured period.
    EmptyPeriod,
    /// Attempts can be dropped, and the policy would wait for them for ever.
    NoTimeout,
    /// Background traffic has keys of its own, and so shares no limit that is per key.
    SeparateKeys,
    /// All callers of a gateway share one key's limit behind it.
    SharedGatewayKey,
    /// Some calls match none of a server's dependencies.
    UnroutedCalls,
    /// A limit's name suggests a unit that it does not count.
    MisnamedLimit,
    /// A client that obeys `Retry-After` comes back too early.
    EarlyRetryAfter,
    /// A placeholder in a reply can never have a value.
    EmptyPlaceholder,
    /// A log has no call ids, so its retries are replayed as new calls.
    NoCallIds,
    /// Part of a log was skipped, or read by a guess.
    LogReading,
    /// An imported config has a field that bears on retries, and is not simulated.
    NotSimulated,
    /// An imported config leaves something to be assumed, or its own tool reads it in a way that may surprise.
    ConfigReading,
    /// Calls have the default cost, although their log seems to give one.
    DefaultCost,
    /// The cap comes after the jitter, so clients that reach it retry in step.
    JitterLostAtCap,
    /// The attempts run out before any wait reaches the cap.
    CapNeverReached,
    /// A call gives up before the server can admit the calls that start together.
    GivesUpTooSoon,
    /// The clients' pacers together exceed a limit that they share.
    PacersExceedLimit,
    /// A server can still be calling a dependency after its own caller has timed out.
    InnerOutlastsOuter,
    /// The callers' pools together can open more connections than a server allows.
    PoolsExceedLimit,
    /// A new connection cannot be set up and used before its caller gives up.
    ConnectOutlastsTimeout,
    /// The budget pays for more retries than its calls can make.
    BudgetNeverBinds,
    /// The budgets' `min_rate` alone lets retries double the load.
    MinRateTooHigh,
    /// A budget resembles gRPC's throttle, but stops retries at a different token count.
    ThrottleReserve,
    /// A search skipped candidates that were invalid or ran away.
    SkippedCandidates,
    /// There are more warnings than are shown.
    TooManyWarnings,
}

/// A setting that is valid, but has no effect or is likely to mislead. It is displayed as a sentence.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostic {
    /// What kind of warning it is.
    pub code: Code,
    /// The dotted path of the key that it is about. It is empty if there is no one key. With several `rows`, it is the first row's.
    pub key: String,
    /// The rows that it is about, if it is about a policy's behaviour, such as "policy `paced` at workload.clients = 50".
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rows: Vec<String>,
    /// What is wrong, and what to do about it.
    pub message: String,
}

impl Diagnostic {
    pub(crate) fn new(code: Code, key: &str, message: impl Into<String>) -> Self {
        Self {
            code,
            key: key.to_owned(),
            rows: Vec::new(),
            message: message.into(),
        }
    }

    pub(super) fn no_effect(key: &str, why: &str) -> Self {
        Self::new(Code::NoEffect, key, format!("has no effect: {why}"))
    }

    /// The same, for a key that is inside `table`.
    pub(super) fn under(mut self, table: &str) -> Self {
        let parts = [table, &self.key]
            .into_iter()
            .filter(|part| !part.is_empty());
        self.key = parts.collect::<Vec<_>>().join(".");
        self
    }

    pub(super) fn in_row(mut self, row_name: String) -> Self {
        self.rows.push(row_name);
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.rows[..] {
            [] if self.key.is_empty() => {}
            [] => write!(f, "{}: ", self.key)?,
            [first, _, _, ..] => write!(f, "{first} and {} other rows: ", self.rows.len() - 1)?,
            rows => write!(f, "{}: ", rows.join(" and "))?,
        }
        f.write_str(&self.message)
    }
}

pub(crate) fn sentences(diagnostics: &[Diagnostic]) -> Vec<String> {
    diagnostics.iter().map(ToString::to_string).collect()
}
