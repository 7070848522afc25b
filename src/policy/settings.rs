//! The keys of `[policy.NAME]`. A trial runs on the [`ClientRules`](super::ClientRules) that they compile to.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::admission::{Adaptive, Breaker, Concurrency, Hold, Pace, Pause, Semaphore};
use super::backoff::Backoff;
use super::pool::PoolSettings;
use super::{Attempts, Budget, Fallback, Hint};
use crate::protocol::{ByStatus, Status, Statuses};
use crate::settings::{Checked, FromConfig, Problem, Several, Under, ensure, read, write};
use crate::units::{Draw, Nanos, Period, Scope, Share, Whole};

const MOST_IN_A_MIX: usize = 32;

/// Independent blocks. One that is left out does nothing.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Policy {
    /// A preset, or another policy of this file, to start from. If left out: the preset of this policy's name, if there is one. `false` starts from nothing.
    #[serde(rename = "use", skip_serializing)]
    #[schemars(with = "Option<String>")]
    pub preset: Option<String>,
    /// What this policy represents, such as a library and its version.
    pub description: Option<String>,
    /// The most attempts per call, the first try included. In a table by answer, the last answer chooses the bound.
    pub attempts: ByStatus<Attempts>,
    /// How long to wait for each attempt.
    pub timeout: Option<Period>,
    /// How long a call may take.
    pub deadline: Option<Period>,
    /// `early` gives up at once if the next wait would reach the deadline, and cuts an attempt short there. `interrupt` goes on until the deadline. `before-wait` and `after-failure` never cut anything short: they check with and without the next wait.
    pub deadline_check: DeadlineCheck,
    /// The answers to retry. `"5xx"` includes `"connect"` and `"reset"`. `"refused"` is a pool's `max_wait`, or an inner policy's open breaker or throttle.
    pub retry_on: Statuses,
    /// Exceptions to `retry_on`.
    pub never_retry: Statuses,
    /// Further answers to retry, but only if they carry a hint that this policy reads.
    pub retry_with_hint: Statuses,
    /// Give up when an answer says that the limit will never lift.
    pub stop_on_permanent: bool,
    /// Treat a call that costs more than a limit can ever hold as any other with its status, as real clients do; every library's preset has this. Without it the call gives up at once.
    pub retry_too_large: bool,
    /// Retry a write only if it carries an idempotency key, or could not connect.
    pub never_retry_writes: bool,
    /// Send one key with all attempts of a call, so that the server applies them once.
    pub idempotency_key: bool,
    /// The chance that a call goes on after each failure, as for people who only sometimes reload. 100% if left out.
    pub retry_chance: Option<Share>,
    /// The wait before a call's first attempt. It counts towards the call's latency and its `deadline`.
    pub start_delay: Option<Draw<Nanos>>,
    /// The wait before each retry. Retries are immediate if left out.
    pub backoff: Option<Backoff>,
    /// Obey the server's wait.
    pub hint: Option<Hint>,
    /// The client's own rate limiters, which attempts wait for in order of arrival.
    pub pace: Several<Pace>,
    /// A semaphore: the most attempts in flight per client, or a table.
    pub concurrency: Option<Concurrency>,
    /// Connections that attempts take turns on.
    pub pool: Option<PoolSettings>,
    /// Hold back every call while one waits out a rejection.
    pub pause: Option<Pause>,
    /// The client's own time per attempt, paid one attempt at a time.
    pub overhead: Option<Overhead>,
    /// A retry that cannot be paid for gives up.
    pub budget: Option<Budget>,
    /// Stop sending while too many attempts fail.
    pub breaker: Option<Breaker>,
    /// Send another copy of a slow attempt.
    pub hedge: Option<Hedge>,
    /// Learn how fast to send from the answers.
    pub adaptive: Option<Adaptive>,
    /// Try the next of the group's `keys` after some answers.
    pub rotate_keys: Option<RotateKeys>,
    /// A retry avoids the replicas that its call has tried, while there are others.
    pub retry_elsewhere: bool,
    /// Go on at another provider when this policy gives up.
    pub fallback: Several<Fallback>,
    /// Another policy, a name or a table: each attempt of this one is a whole call of that one, and sees its last answer.
    #[schemars(schema_with = "crate::settings::policy_reference")]
    pub wraps: Option<Value>,
    /// Other policies by name, each with its share of the clients, as in `{ openai = "40%", urllib3 = "60%" }`. A mix has no other keys.
    #[serde(
        skip_serializing_if = "IndexMap::is_empty",
        deserialize_with = "shares_of_a_mix"
    )]
    pub mix: IndexMap<String, Share>,
    /// Marks, in a result, a policy that is a program's own code.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    pub custom: bool,
    /// It stays with a policy that starts from this one, and in a saved result.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub from_config: Option<FromConfig>,
    /// The preset or the config that it starts from. It is read off the scenario's tree, and only `advised.toml` saves it.
    #[serde(skip_serializing)]
    #[schemars(skip)]
    pub based_on: Option<String>,
}

/// An empty table would leave a policy that retries for ever.
fn shares_of_a_mix<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<IndexMap<String, Share>, D::Error> {
    let shares = IndexMap::deserialize(from)?;
    if shares.is_empty() {
        return Err(Problem::from("names no policy").into_serde());
    }
    Ok(shares)
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            preset: None,
            description: None,
            attempts: Attempts::UNLIMITED.into(),
            timeout: None,
            deadline: None,
            deadline_check: DeadlineCheck::Early,
            retry_on: Statuses::of([
                408..=408,
                409..=409,
                429..=429,
                Status::SERVER_ERRORS,
                0..=0,
            ]),
            never_retry: Statuses::default(),
            retry_with_hint: Statuses::default(),
            stop_on_permanent: false,
            retry_too_large: false,
            never_retry_writes: false,
            idempotency_key: false,
            retry_chance: None,
            start_delay: None,
            backoff: None,
            hint: None,
            pace: Several::default(),
            concurrency: None,
            pool: None,
            pause: None,
            overhead: None,
            budget: None,
            breaker: None,
            hedge: None,
            adaptive: None,
            rotate_keys: None,
            retry_elsewhere: false,
            fallback: Several::default(),
            wraps: None,
            mix: IndexMap::new(),
            custom: false,
            from_config: None,
            based_on: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub(crate) enum DeadlineCheck {
    Early,
    Interrupt,
    BeforeWait,
    AfterFailure,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Overhead {
    /// The time that one attempt takes to prepare.
    pub time: Draw<Nanos>,
    /// Who takes turns. `shared` represents one process that runs every client.
    #[serde(default)]
    pub scope: Scope,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Hedge {
    /// How long after the last attempt another is sent. Each counts against `attempts` and `budget`.
    pub after: Nanos,
    /// The most attempts of one call in flight. The first success ends the others.
    #[serde(default)]
    pub in_flight: Whole<2, 100>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RotateKeys {
    /// The answers after which a call's next attempt uses the next key.
    pub on: Statuses,
}

impl Default for RotateKeys {
    fn default() -> Self {
        Self {
            on: Statuses::of([429..=429]),
        }
    }
}

impl Policy {
    /// After whichever answer allows most.
    pub fn most_attempts(&self) -> Attempts {
        self.attempts
            .values()
            .fold(self.attempts.default, Attempts::max)
    }

    /// The deadline, if it cuts attempts and waits short.
    pub fn hard_deadline(&self) -> Option<Nanos> {
        let hard = matches!(
            self.deadline_check,
            DeadlineCheck::Early | DeadlineCheck::Interrupt
        );
        self.deadline.filter(|_| hard).map(|deadline| deadline.0)
    }

    /// Its `hint`, unless a formula does the choosing between a hint and the backoff.
    pub fn hint_that_chooses(&self) -> Option<&Hint> {
        let hint = self.hint.as_ref()?;
        (!self.leaves_hints_to_a_formula()).then_some(hint)
    }

    pub fn leaves_hints_to_a_formula(&self) -> bool {
        self.backoff.as_ref().is_some_and(Backoff::names_the_hint)
    }

    pub fn semaphore(&self) -> Option<&Semaphore> {
        self.concurrency.as_ref().map(|concurrency| &concurrency.0)
    }

    /// If it holds a semaphore for the whole call: a policy of one attempt that does so by wrapping it.
    pub fn semaphore_around(&self) -> Option<Self> {
        let semaphore = self
            .semaphore()
            .filter(|semaphore| semaphore.hold == Hold::Call)?;
        Some(Self {
            attempts: Attempts(1).into(),
            concurrency: Some(Concurrency(Semaphore {
                hold: Hold::Attempt,
                ..semaphore.clone()
            })),
            ..Self::default()
        })
    }

    /// A policy that carries out `fallback` by wrapping this one: its second attempt is the call at the next provider.
    pub fn router_for(&self, fallback: &Fallback) -> Self {
        Self {
            attempts: Attempts(2).into(),
            retry_on: fallback.on.clone(),
            // The next provider's limits may be larger.
            retry_too_large: true,
            deadline: self.deadline,
            deadline_check: self.deadline_check,
            never_retry_writes: self.never_retry_writes,
            idempotency_key: self.idempotency_key,
            ..Self::default()
        }
    }

    /// What it is at a provider that it falls back to, where the call already holds its slot.
    pub fn after_falling_back(&self) -> Self {
        Self {
            concurrency: self
                .concurrency
                .clone()
                .filter(|concurrency| concurrency.0.hold == Hold::Attempt),
            start_delay: None,
            ..self.clone()
        }
    }

    /// Whether it is to fall back on a 429, but nothing in it gives up on one.
    pub fn retries_for_ever_before_falling_back(&self) -> bool {
        let status = Status::TOO_MANY;
        let is_retried = self.retry_on.contains(status) && !self.never_retry.contains(status);
        let can_give_up = self.attempts.get(status) != Attempts::UNLIMITED
            || self.deadline.is_some()
            || self.budget.is_some()
            || self.breaker.is_some()
            || self.stop_on_permanent
            || self.may_lose_interest()
            || self.custom
            || self.pace.iter().any(|pace| pace.max_wait.is_some());
        is_retried
            && !can_give_up
            && self
                .fallback
                .iter()
                .any(|fallback| fallback.on.contains(status))
    }

    /// The other policies that it names or holds.
    pub fn references(&self) -> impl Iterator<Item = &Value> {
        self.wraps
            .iter()
            .chain(self.fallback.iter().flat_map(|fallback| &fallback.policy))
    }

    /// Its table as a person would write it: only the keys that change anything.
    pub fn without_defaults(&self) -> Value {
        let mut table = write(&Self {
            description: None,
            ..self.clone()
        });
        let whole = table.clone();
        let blocks = whole.as_object().into_iter().flatten();
        let inner = blocks.clone().flat_map(|(block, keys)| {
            keys.as_object()
                .into_iter()
                .flatten()
                .map(move |(key, _)| (format!("/{block}"), key))
        });
        for (parent, key) in inner.chain(blocks.map(|(key, _)| (String::new(), key))) {
            let mut shorter = table.clone();
            shorter
                .pointer_mut(&parent)
                .and_then(Value::as_object_mut)
                .and_then(|keys| keys.shift_remove(key));
            if read::<Self>(&shorter).is_ok_and(|policy| write(&policy) == whole) {
                table = shorter;
            }
        }
        table
    }

    /// Whether a call may give up by chance, however many `attempts` it has.
    pub fn may_lose_interest(&self) -> bool {
        self.retry_chance.is_some_and(|chance| chance != Share::ALL)
    }

    fn check_mix(&self) -> Checked {
        if self.mix.is_empty() {
            return Ok(());
        }
        let own = self.without_defaults();
        let mut keys = own.as_object().into_iter().flat_map(|table| table.keys());
        if let Some(key) = keys.find(|key| *key != "mix") {
            return Err(Problem::at(
                key,
                "cannot stand beside `mix`; set it in the policies that the mix names",
            ));
        }
        ensure(
            self.mix.len() <= MOST_IN_A_MIX,
            "mix",
            "is past the limit of 32 policies",
        )?;
        let total: f64 = self.mix.values().map(|share| share.0).sum();
        let message = format!(
            "its shares add up to {:.2}%, and must add up to 100%",
            total * 100.0
        );
        ensure(
            (total - 1.0).abs() < 5e-5,
            "mix",
            &message.replace(".00%", "%"),
        )
    }

    pub fn check(&self) -> Checked {
        self.check_mix()?;
        self.pool
            .as_ref()
            .map_or(Ok(()), PoolSettings::check)
            .under(&["pool"])?;
        ensure(
            self.pool.is_none() || self.wraps.is_none(),
            "pool",
            "belongs to the innermost policy, which sends the requests; move it into `wraps`",
        )?;
        self.breaker
            .as_ref()
            .map_or(Ok(()), Breaker::check)
            .under(&["breaker"])?;
        self.backoff
            .as_ref()
            .map_or(Ok(()), Backoff::check)
            .under(&["backoff"])?;
        self.hint
            .as_ref()
            .map_or(Ok(()), Hint::check)
            .under(&["hint"])?;
        self.budget
            .as_ref()
            .map_or(Ok(()), |budget| budget.rule.check())
            .under(&["budget"])?;
        self.adaptive
            .as_ref()
            .map_or(Ok(()), |adaptive| adaptive.method.check())
            .under(&["adaptive"])?;
        self.pace
            .iter()
            .try_for_each(Pace::check)
            .under(&["pace"])?;
        Fallback::check(&self.fallback).under(&["fallback"])?;
        let has_budget_per_key = self
            .budget
            .as_ref()
            .is_some_and(|budget| budget.scope == Scope::Key);
        ensure(
            self.rotate_keys.is_none() || !has_budget_per_key,
            "rotate_keys",
            "a call that changes keys cannot pay one key's `budget`; give the budget another `scope`",
        )?;
        ensure(
            self.pace.len() <= 64,
            "pace",
            "a policy has at most 64 pacers",
        )?;
        ensure(
            self.retry_with_hint.is_empty() || self.hint.is_some(),
            "retry_with_hint",
            "`retry_with_hint` needs `hint`, which says what to read",
        )?;
        ensure(
            self.hedge.is_none() || self.most_attempts().0 > 1,
            "hedge",
            "`hedge` contradicts `attempts = 1`: a hedge is a second attempt",
        )
    }
}
