//! One layer of a policy, with the provider that it falls back to.

use serde::Serialize;
use serde_json::{Value, json};

use super::answers::Answers;
use super::guards::{
    PortableBreaker, PortableBudget, PortableOpenRetries, PortablePacer, PortablePool,
    PortableSlots,
};
use super::waits::{PortableBackoff, PortableHint, duration, seconds_in, tidy};
use crate::interop::text::drop_nulls;
use crate::policy::Attempts;
use crate::protocol::Status;
use crate::settings::write;
use crate::trial::{Layer, Model};
use crate::units::Scope;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Portable {
    pub attempts: Option<u32>,
    pub timeout: Option<f64>,
    pub deadline: Option<f64>,
    pub deadline_check: Value,
    /// The least and the longest.
    pub start_delay: Option<[f64; 2]>,
    #[serde(skip)]
    pub retried: Answers,
    #[serde(skip)]
    pub retried_with_hint: Answers,
    pub never_retries_writes: bool,
    pub has_idempotency_key: bool,
    pub backoff: Option<PortableBackoff>,
    pub hint: Option<PortableHint>,
    pub pacers: Vec<PortablePacer>,
    pub slots: Option<PortableSlots>,
    /// The longest that an attempt waits for its pacers and its slot.
    pub max_wait: Option<f64>,
    /// Each of them has these pacers and slots to itself.
    pub processes: u64,
    pub budget: Option<PortableBudget>,
    #[serde(skip)]
    pub open_retries: Option<PortableOpenRetries>,
    pub breaker: Option<PortableBreaker>,
    pub pool: Option<PortablePool>,
    /// The wait before each copy, and the most in flight.
    pub hedge: Option<(f64, u64)>,
    pub retries_elsewhere: bool,
    pub fallback: Option<Box<PortableFallback>>,
    /// The paths of the fields that its config has, and that are not simulated.
    #[serde(skip)]
    pub not_simulated: Vec<String>,
}

/// The first step of a fallback.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct PortableFallback {
    pub to: String,
    #[serde(skip)]
    pub on: Answers,
    pub cool_for: f64,
    pub policy: Portable,
}

impl Portable {
    pub fn of(layer: &Layer, model: &Model) -> Self {
        let policy = &layer.policy;
        let table = write(policy);
        let block = |key: &str| Some(&table[key]).filter(|block| block.is_object());
        let slots = policy
            .concurrency
            .as_ref()
            .map(|own| PortableSlots::of(own, layer, model));
        let of_pacers = layer
            .pacers
            .iter()
            .filter_map(|pacer| Some(pacer.max_wait?.as_secs()));
        let of_slots = slots
            .as_ref()
            .filter(|own| !own.holds_call)
            .and_then(|own| own.max_wait);
        Self {
            attempts: Some(policy.attempts.default)
                .filter(|attempts| *attempts != Attempts::UNLIMITED)
                .map(|attempts| attempts.0),
            timeout: policy.timeout.map(|timeout| timeout.0.as_secs()),
            deadline: policy.deadline.map(|deadline| deadline.0.as_secs()),
            deadline_check: table["deadline_check"].clone(),
            start_delay: policy.start_delay.as_ref().map(|draw| {
                let least = draw.least().as_secs();
                [least, tidy(2.0 * draw.mean() / 1e9 - least)]
            }),
            retried: Answers::retried_by(policy),
            retried_with_hint: Answers::of(&policy.retry_with_hint),
            never_retries_writes: policy.never_retry_writes,
            has_idempotency_key: policy.idempotency_key,
            backoff: policy
                .backoff
                .as_ref()
                .filter(|backoff| !backoff.never_waits())
                .map(PortableBackoff::near),
            hint: policy.hint.as_ref().and_then(PortableHint::of),
            pacers: layer
                .pacers
                .iter()
                .map(|pacer| PortablePacer::of(pacer, layer, model))
                .collect(),
            max_wait: of_pacers.chain(of_slots).reduce(f64::min),
            slots,
            processes: model.sharers(layer, Scope::Shared),
            budget: block("budget").map(PortableBudget::near),
            open_retries: block("budget").map(PortableOpenRetries::near),
            breaker: block("breaker").and_then(PortableBreaker::of),
            pool: block("pool").map(PortablePool::of),
            hedge: seconds_in(&table["hedge"]["after"]).zip(table["hedge"]["in_flight"].as_u64()),
            retries_elsewhere: policy.retry_elsewhere,
            fallback: PortableFallback::of(layer, model).map(Box::new),
            not_simulated: policy
                .from_config
                .iter()
                .flat_map(|config| config.not_simulated.clone())
                .collect(),
        }
    }

    /// With the blocks of each layer within it that never retries. Resilience4j has its retry around all its other modules.
    pub fn with_inner_layers(layer: &Layer, model: &Model) -> Self {
        let mut outer = Self::of(layer, model);
        // A layer does not retry its own refusals.
        if outer.breaker.is_some()
            || outer.max_wait.is_some()
            || outer
                .slots
                .as_ref()
                .is_some_and(|slots| slots.max_wait.is_some())
        {
            outer
                .retried
                .failures
                .retain(|failure| *failure != Status::REFUSED);
        }
        let inner_layers = model
            .stack(model.index_of(layer))
            .skip(1)
            .map(|inner| Self::of(inner, model));
        for inner in inner_layers.take_while(|inner| inner.attempts == Some(1)) {
            outer.timeout = outer
                .timeout
                .into_iter()
                .chain(inner.timeout)
                .reduce(f64::min);
            outer.max_wait = outer.max_wait.or(inner.max_wait);
            outer.slots = outer.slots.or(inner.slots);
            outer.breaker = outer.breaker.or(inner.breaker);
            outer.pool = outer.pool.or(inner.pool);
            outer.pacers.extend(inner.pacers);
        }
        outer
    }

    /// The policy that its code is, as a scenario would write it.
    pub fn table_of_code(&self) -> Value {
        let fallback = |own: &PortableFallback| json!({ "to": own.to, "on": own.on.list(), "cool_for": duration(own.cool_for), "policy": own.policy.table_of_code() });
        let start_delay = |[least, longest]: [f64; 2]| match least < longest {
            true => json!({ "uniform": [duration(least), duration(longest)] }),
            false => duration(least),
        };
        let mut table = json!({
            "attempts": self.attempts.map_or("unlimited".into(), Value::from),
            "timeout": self.timeout.map(duration),
            "deadline": self.deadline.map(duration),
            "deadline_check": self.deadline_check,
            "start_delay": self.start_delay.map(start_delay),
            "retry_on": self.retried.list(),
            "retry_with_hint": self.hint.as_ref().map(|_| self.retried_with_hint.list()),
            "retry_too_large": true,
            "never_retry_writes": self.never_retries_writes,
            "idempotency_key": self.has_idempotency_key,
            "backoff": self.backoff.as_ref().map(PortableBackoff::table),
            "hint": self.hint.as_ref().map(PortableHint::table),
            "pace": self.pacers.iter().map(|pacer| pacer.table(self.max_wait)).collect::<Vec<_>>(),
            "concurrency": self.slots.as_ref().map(PortableSlots::table),
            "budget": self.budget,
            "breaker": self.breaker.as_ref().map(PortableBreaker::table),
            "pool": self.pool.as_ref().map(PortablePool::table),
            "fallback": self.fallback.as_deref().map(fallback),
        });
        drop_nulls(&mut table);
        table
    }
}

impl PortableFallback {
    fn of(layer: &Layer, model: &Model) -> Option<Self> {
        let rule = layer.policy.fallback.first()?;
        let there = Portable::of(model.fallback_of(layer)?, model);
        Some(Self {
            to: rule.to[0].clone(),
            on: Answers::of(&rule.on),
            cool_for: rule.cool_for.as_secs(),
            // The code has these once, for the whole call.
            policy: Portable {
                deadline: None,
                start_delay: None,
                slots: there.slots.clone().filter(|slots| !slots.holds_call),
                never_retries_writes: layer.policy.never_retry_writes,
                has_idempotency_key: layer.policy.idempotency_key,
                pool: None,
                fallback: None,
                ..there
            },
        })
    }
}
