use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::interface::{AdmissionControl, ControlMaker, Feedback};
use crate::engine::{Random, Seed};
use crate::settings::{Checked, ensure};
use crate::units::counted;
use crate::units::{Cost, Nanos, Period, Rolling, Scope, Share, Whole};

/// A failure is an answer that the policy retries. A call that the breaker refuses gives up.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Breaker {
    /// It opens when this share of recent attempts has failed.
    failure_ratio: Share,
    /// How long an attempt counts.
    window: Period,
    /// Judge the last N attempts, however old, in place of those in `window`.
    last: Option<Whole<1, 1_000_000>>,
    /// Open after N failures in a row, in place of judging a share. `failure_ratio`, `window` and `min_attempts` are then not used.
    consecutive: Option<Whole<1, 1_000_000_000>>,
    /// An answer that takes longer than this counts as a failure, even if it is a success.
    slower_than: Option<Period>,
    /// The fewest attempts that it needs before it can open; at most `last`.
    min_attempts: Whole<1, 1_000_000_000>,
    /// How long it stays open before it lets probes through.
    open_for: Period,
    /// This many probes must all succeed for it to close.
    probes: Whole<1, 1_000_000>,
    /// Refuse only retries, for as long as the share of failures stays that high. First tries always go.
    retries_only: bool,
    /// Who shares one breaker.
    pub scope: Scope,
}

impl Default for Breaker {
    fn default() -> Self {
        Self {
            failure_ratio: Share(0.5),
            window: Period::secs(10),
            last: None,
            consecutive: None,
            slower_than: None,
            min_attempts: Whole(20),
            open_for: Period::secs(5),
            probes: Whole(1),
            retries_only: false,
            scope: Scope::Client,
        }
    }
}

impl Breaker {
    pub fn describe(&self) -> String {
        let action = if self.retries_only {
            "stops retries".into()
        } else {
            format!("opens for {}", self.open_for.0)
        };
        let attempts = counted(self.fewest_attempts(), "attempt");
        let when = match (self.consecutive, self.last) {
            (Some(count), _) => format!("after {} in a row", counted(count.0, "failure")),
            (_, Some(last)) if self.fewest_attempts() < last.0 => format!(
                "when {} of at least {attempts} among the last {} fail",
                self.failure_ratio, last.0
            ),
            (_, Some(last)) => format!(
                "when {} of the last {} fail",
                self.failure_ratio,
                counted(last.0, "attempt")
            ),
            _ => format!(
                "when {} of at least {attempts} in {} fail",
                self.failure_ratio, self.window.0
            ),
        };
        let slow = self.slower_than.map_or(String::new(), |time| {
            format!(", counting answers slower than {} as failures", time.0)
        });
        format!("{action} {when}{slow}")
    }

    fn fewest_attempts(&self) -> u64 {
        self.min_attempts
            .0
            .min(self.last.map_or(u64::MAX, |last| last.0))
    }

    pub fn check(&self) -> Checked {
        ensure(
            self.consecutive.is_none() || self.last.is_none(),
            "last",
            "give `consecutive` or `last`, not both",
        )
    }
}

impl ControlMaker for Breaker {
    fn control(&self, _: Seed) -> Box<dyn AdmissionControl + '_> {
        Box::new(Circuit {
            rule: self,
            recent: match (self.consecutive, self.last) {
                (Some(_), _) => Recent::InARow(0),
                (_, Some(_)) => Recent::Last {
                    outcomes: VecDeque::new(),
                    failures: 0,
                },
                _ => Recent::InWindow(Rolling::new(self.window.0)),
            },
            state: CircuitState::Closed,
        })
    }
}

const ATTEMPTS: usize = 0;
const FAILURES: usize = 1;

#[derive(Clone, Copy)]
enum CircuitState {
    Closed,
    Open {
        until: Nanos,
    },
    HalfOpen {
        since: Nanos,
        sent: u64,
        succeeded: u64,
    },
}

struct Circuit<'a> {
    rule: &'a Breaker,
    recent: Recent,
    state: CircuitState,
}

/// What a closed breaker remembers.
enum Recent {
    InWindow(Rolling<2>),
    /// Whether each of the last attempts failed, oldest first.
    Last {
        outcomes: VecDeque<bool>,
        failures: u64,
    },
    /// The number of failures since the last success.
    InARow(u64),
}

impl Circuit<'_> {
    fn count(&mut self, now: Nanos, has_failed: bool) {
        match &mut self.recent {
            Recent::InWindow(counts) => {
                counts.count(now, ATTEMPTS);
                if has_failed {
                    counts.count(now, FAILURES);
                }
            }
            Recent::Last { outcomes, failures } => {
                if self
                    .rule
                    .last
                    .is_some_and(|last| outcomes.len() as u64 == last.0)
                {
                    *failures -= u64::from(outcomes.pop_front() == Some(true));
                }
                outcomes.push_back(has_failed);
                *failures += u64::from(has_failed);
            }
            Recent::InARow(failures) => *failures = if has_failed { *failures + 1 } else { 0 },
        }
    }

    fn is_failing(&mut self, now: Nanos) -> bool {
        let [attempts, failures] = match &mut self.recent {
            Recent::InWindow(counts) => counts.totals(now),
            Recent::Last { outcomes, failures } => [outcomes.len() as f64, *failures as f64],
            Recent::InARow(failures) => {
                return self
                    .rule
                    .consecutive
                    .is_some_and(|most| *failures >= most.0);
            }
        };
        attempts >= self.rule.fewest_attempts() as f64
            && failures > 0.0
            && failures / attempts >= self.rule.failure_ratio.0
    }

    fn open(&mut self, now: Nanos) {
        match &mut self.recent {
            Recent::InWindow(counts) => counts.clear(),
            Recent::Last { outcomes, failures } => {
                outcomes.clear();
                *failures = 0;
            }
            Recent::InARow(failures) => *failures = 0,
        }
        self.state = CircuitState::Open {
            until: now + self.rule.open_for.0,
        };
    }
}

impl AdmissionControl for Circuit<'_> {
    fn refuses(&mut self, now: Nanos, is_retry: bool, _: &mut Random) -> bool {
        match self.state {
            CircuitState::Closed => self.rule.retries_only && is_retry && self.is_failing(now),
            CircuitState::Open { until } => now < until,
            CircuitState::HalfOpen { sent, .. } => sent >= self.rule.probes.0,
        }
    }

    fn on_send(&mut self, now: Nanos, _: &Cost) {
        match &mut self.state {
            CircuitState::Closed => {}
            CircuitState::Open { .. } => {
                self.state = CircuitState::HalfOpen {
                    since: now,
                    sent: 1,
                    succeeded: 0,
                }
            }
            CircuitState::HalfOpen { sent, .. } => *sent += 1,
        }
    }

    fn on_response(&mut self, now: Nanos, feedback: &Feedback) {
        let answered = feedback.response.is_some();
        let is_slow = self
            .rule
            .slower_than
            .is_some_and(|limit| now - feedback.sent > limit.0);
        let has_failed = feedback.failed || is_slow;
        match &mut self.state {
            CircuitState::Closed if answered => {
                self.count(now, has_failed);
                // With `last`, a success can be the attempt that makes enough to judge.
                let may_open = has_failed || self.rule.last.is_some();
                if may_open && !self.rule.retries_only && self.is_failing(now) {
                    self.open(now);
                }
            }
            // An attempt sent before the breaker opened is no probe.
            CircuitState::HalfOpen {
                since,
                sent,
                succeeded,
            } if feedback.sent >= *since => {
                if !answered {
                    *sent = sent.saturating_sub(1);
                } else if has_failed {
                    self.open(now);
                } else {
                    *succeeded += 1;
                    if *succeeded >= self.rule.probes.0 {
                        self.state = CircuitState::Closed;
                    }
                }
            }
            _ => {}
        }
    }
}
