//! A set of answers, with its statuses apart from the failures that have none.

use std::ops::RangeInclusive;

use serde_json::{Value, json};

use crate::policy::Policy;
use crate::protocol::{Status, Statuses};

const WITHOUT_A_NUMBER: [Status; 4] = [
    Status::TIMEOUT,
    Status::CONNECT,
    Status::RESET,
    Status::REFUSED,
];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Answers {
    /// In order.
    pub statuses: Vec<u16>,
    /// Such as a timeout.
    pub failures: Vec<Status>,
}

impl Answers {
    pub fn such_that(is_one: impl Fn(Status) -> bool) -> Self {
        Self {
            statuses: (400..600).filter(|code| is_one(Status(*code))).collect(),
            failures: WITHOUT_A_NUMBER
                .into_iter()
                .filter(|own| is_one(*own))
                .collect(),
        }
    }

    pub fn of(set: &Statuses) -> Self {
        Self::such_that(|answer| set.contains(answer))
    }

    pub fn retried_by(policy: &Policy) -> Self {
        Self::such_that(|answer| {
            policy.retry_on.contains(answer) && !policy.never_retry.contains(answer)
        })
    }

    pub fn has(&self, answer: Status) -> bool {
        self.statuses.contains(&answer.0) || self.failures.contains(&answer)
    }

    pub fn is_empty(&self) -> bool {
        self.statuses.is_empty() && self.failures.is_empty()
    }

    /// The statuses, where each run of four or more is one range.
    pub fn ranges(&self) -> Vec<RangeInclusive<u16>> {
        let ranges_of = |run: &[u16]| match *run {
            [first, _, _, .., last] => vec![first..=last],
            _ => run.iter().map(|code| *code..=*code).collect(),
        };
        self.statuses
            .chunk_by(|a, b| a + 1 == *b)
            .flat_map(ranges_of)
            .collect()
    }

    /// As a scenario writes them.
    pub(super) fn list(&self) -> Value {
        let statuses = self.statuses.iter().map(|code| json!(code));
        statuses
            .chain(self.failures.iter().map(|own| json!(own.to_string())))
            .collect()
    }
}
