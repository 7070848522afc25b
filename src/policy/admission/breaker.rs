use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::interface::{AdmissionControl, ControlMaker, Feedback};
use crate::engine::{Random, Seed};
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
    /// It stays closed on fewer recent attempts than this.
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
        format!(
            "{action} when {} of at least {} in {} fail",
            self.failure_ratio,
            counted(self.min_attempts.0, "attempt"),
            self.window.0
        )
    }
}

impl ControlMaker for Breaker {
    fn control(&self, _: Seed) -> Box<dyn AdmissionControl + '_> {
        Box::new(Circuit {
            rule: self,
            recent: Rolling::new(self.window.0),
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
    recent: Rolling<2>,
    state: CircuitState,
}

impl Circuit<'_> {
    fn is_failing(&mut self, now: Nanos) -> bool {
        let [attempts, failures] = self.recent.totals(now);
        attempts >= self.rule.min_attempts.0 as f64
            && failures > 0.0
            && failures / attempts >= self.rule.failure_ratio.0
    }

    fn open(&mut self, now: Nanos) {
        self.recent.clear();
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
        match &mut self.state {
            CircuitState::Closed if answered => {
                self.recent.count(now, ATTEMPTS);
                if feedback.failed {
                    self.recent.count(now, FAILURES);
                    if !self.rule.retries_only && self.is_failing(now) {
                        self.open(now);
                    }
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
                } else if feedback.failed {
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
