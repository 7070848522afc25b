//! A policy as a trial runs it.

use std::sync::Arc;

use super::admission::{ControlMaker, Hold, Pacer};
use super::budget::Budget;
use super::custom::Factory;
use super::retry::RetryRule;
use super::settings::{Hedge, Overhead, Policy, RotateKeys};
use crate::units::{Draw, Nanos, Scope};

#[derive(Clone, Debug)]
pub(crate) struct ClientRules {
    pub retry: RetryRule,
    pub timers: Timers,
    pub writes: WriteRules,
    pub stateful: StatefulRules,
}

/// What acts on a call while an attempt is in flight. A length is [`Nanos::NEVER`] where there is no such timer.
#[derive(Clone, Debug)]
pub(crate) struct Timers {
    pub timeout: Nanos,
    pub hard_deadline: Nanos,
    pub hedge: Option<Hedge>,
}

/// How it treats calls that are writes.
#[derive(Clone, Debug)]
pub(crate) struct WriteRules {
    pub retries_only_with_a_key: bool,
    pub sends_idempotency_key: bool,
}

/// What needs state that a client's calls share, or that a call carries from one attempt to the next.
#[derive(Clone, Debug)]
pub(crate) struct StatefulRules {
    /// Everything that an attempt must pass on its way out, such as a pacer or a breaker.
    pub controls: Vec<(Scope, Arc<dyn ControlMaker>)>,
    pub budget: Option<Budget>,
    pub start_delay: Option<Draw<Nanos>>,
    pub overhead: Option<Overhead>,
    pub rotate_keys: Option<RotateKeys>,
    pub retry_elsewhere: bool,
    /// Code that decides in place of the [`RetryRule`].
    pub custom: Option<Factory>,
}

impl StatefulRules {
    pub fn is_empty(&self) -> bool {
        let Self {
            controls,
            budget,
            start_delay,
            overhead,
            rotate_keys,
            retry_elsewhere,
            custom,
        } = self;
        controls.is_empty()
            && budget.is_none()
            && start_delay.is_none()
            && overhead.is_none()
            && rotate_keys.is_none()
            && !retry_elsewhere
            && custom.is_none()
    }
}

impl ClientRules {
    /// `pacers` are the policy's `pace`, with its rates worked out from the server's limits.
    pub fn new(policy: &Policy, pacers: &[Pacer]) -> Self {
        Self {
            retry: RetryRule::new(policy),
            timers: Timers {
                timeout: policy.timeout.map_or(Nanos::NEVER, |timeout| timeout.0),
                hard_deadline: policy.hard_deadline().unwrap_or(Nanos::NEVER),
                hedge: policy.hedge.clone(),
            },
            writes: WriteRules {
                retries_only_with_a_key: policy.never_retry_writes,
                sends_idempotency_key: policy.idempotency_key,
            },
            stateful: StatefulRules {
                controls: controls(policy, pacers),
                budget: policy.budget.clone(),
                start_delay: policy.start_delay,
                overhead: policy.overhead.clone(),
                rotate_keys: policy.rotate_keys.clone(),
                retry_elsewhere: policy.retry_elsewhere,
                custom: None,
            },
        }
    }
}

fn controls(policy: &Policy, pacers: &[Pacer]) -> Vec<(Scope, Arc<dyn ControlMaker>)> {
    fn control(
        scope: Scope,
        maker: &(impl ControlMaker + Clone + 'static),
    ) -> (Scope, Arc<dyn ControlMaker>) {
        (scope, Arc::new(maker.clone()))
    }
    let Policy {
        pause,
        adaptive,
        breaker,
        ..
    } = policy;
    let semaphore = policy
        .semaphore()
        .filter(|semaphore| semaphore.hold == Hold::Attempt);
    let others = [
        semaphore.map(|semaphore| control(semaphore.scope, semaphore)),
        pause.as_ref().map(|pause| control(pause.scope, pause)),
        adaptive
            .as_ref()
            .map(|adaptive| control(adaptive.scope, adaptive)),
        breaker
            .as_ref()
            .map(|breaker| control(breaker.scope, breaker)),
    ];
    let pacers = pacers.iter().map(|pacer| control(pacer.scope, pacer));
    pacers.chain(others.into_iter().flatten()).collect()
}
