//! A policy in the terms that every target shares. Times are in seconds.

use serde::Serialize;
use serde_json::{Value, json};

use crate::analysis::of_backoff;
use crate::policy::backoff::Backoff;
use crate::policy::{Attempts, Concurrency, Hint, Meter, Pacer, Policy};
use crate::protocol::Status;
use crate::settings::{read, write};
use crate::trial::{Layer, Model};
use crate::units::{Jitter, Nanos, Rate, Scope, Share};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Portable {
    pub attempts: Option<u32>,
    pub timeout: Option<f64>,
    pub deadline: Option<f64>,
    pub retried: Retried,
    pub backoff: Option<PortableBackoff>,
    pub hint: Option<PortableHint>,
    pub pacers: Vec<PortablePacer>,
    pub slots: Option<PortableSlots>,
    /// Each of them has these pacers and slots to itself.
    pub processes: u64,
    /// gRPC's, or else the nearest thing to another kind of budget.
    pub throttle: Option<PortableThrottle>,
    /// Envoy's, likewise.
    pub open_retries: Option<PortableOpenRetries>,
    pub retries_elsewhere: bool,
    pub retries_failed_connects: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Retried {
    /// Without those of `all_5xx`.
    pub statuses: Vec<u16>,
    pub all_5xx: bool,
    pub timeouts: bool,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct PortableBackoff {
    pub base: f64,
    pub factor: f64,
    pub cap: Option<f64>,
    pub jitter: PortableJitter,
}

/// Multiplies by U(`low`, `high`), and adds U(0, `add`).
#[derive(Clone, Debug, Serialize)]
pub(crate) struct PortableJitter {
    pub low: f64,
    pub high: f64,
    pub add: f64,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct PortableHint {
    pub reads_milliseconds: bool,
    pub ignores_zero: bool,
    pub max: Option<f64>,
    pub over_max: Value,
    pub jitter: PortableJitter,
    pub combine: Value,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct PortablePacer {
    pub unit: String,
    /// So much in each `period`.
    pub amount: f64,
    pub period: f64,
    pub burst: u64,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct PortableSlots {
    pub limit: u64,
    pub holds_call: bool,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct PortableThrottle {
    pub tokens: f64,
    pub per_success: f64,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct PortableOpenRetries {
    pub least: u64,
    pub percent: f64,
}

/// To a millionth, which hides the noise of arithmetic.
fn tidy(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

fn duration(seconds: f64) -> Value {
    json!(Nanos::from_secs_f64(seconds))
}

impl Portable {
    /// Code runs in one process, so what several share is divided among them.
    pub fn of(layer: &Layer, model: &Model) -> Self {
        let policy = &layer.policy;
        let table = write(policy);
        let budget = &table["budget"];
        let is_throttle = budget["failure_cost"] == 1.0 && budget["retry_cost"] == 0.0;
        let number = |key: &str, is_its_kind: bool, usual: f64| {
            budget[key]
                .as_f64()
                .filter(|_| is_its_kind)
                .unwrap_or(usual)
        };
        let is_concurrent = budget["kind"] == "concurrent";
        let percent = read::<Share>(&budget["ratio"])
            .ok()
            .filter(|_| is_concurrent)
            .map_or(20.0, |share| tidy(share.0 * 100.0));
        let pacer = |pacer: &Pacer| {
            let (rate, burst) = match pacer.meter {
                Meter::Bucket { rate, burst, .. } => (rate, burst),
                Meter::FixedWindow { limit, window, .. } | Meter::SlidingLog { limit, window } => {
                    (Rate::new(limit, window), 1)
                }
            };
            let sharers = model.sharers(layer, pacer.scope);
            PortablePacer {
                unit: model.units[usize::from(pacer.unit.0)].clone(),
                amount: tidy(rate.per_period() / sharers as f64),
                period: rate.period().as_secs(),
                burst: (burst / sharers).max(1),
            }
        };
        let slots = |concurrency: &Concurrency| PortableSlots {
            limit: (concurrency.0.limit.0 / model.sharers(layer, concurrency.0.scope)).max(1),
            holds_call: table["concurrency"]["hold"] == "call",
        };
        Self {
            attempts: Some(policy.attempts.default)
                .filter(|attempts| *attempts != Attempts::UNLIMITED)
                .map(|attempts| attempts.0),
            timeout: policy.timeout.map(|timeout| timeout.0.as_secs()),
            deadline: policy.deadline.map(|deadline| deadline.0.as_secs()),
            retried: Retried::of(policy),
            backoff: policy
                .backoff
                .as_ref()
                .filter(|backoff| !backoff.never_waits())
                .map(PortableBackoff::near),
            hint: policy.hint.as_ref().and_then(PortableHint::of),
            pacers: layer.pacers.iter().map(pacer).collect(),
            slots: policy.concurrency.as_ref().map(slots),
            processes: model.sharers(layer, Scope::Shared),
            throttle: budget.is_object().then(|| PortableThrottle {
                tokens: number("tokens", is_throttle, 10.0),
                per_success: number("per_success", is_throttle, 0.1),
            }),
            open_retries: budget.is_object().then(|| PortableOpenRetries {
                least: number("retries", is_concurrent, 3.0) as u64,
                percent,
            }),
            retries_elsewhere: policy.retry_elsewhere,
            retries_failed_connects: policy.retry_on.contains(Status::CONNECT)
                && !policy.never_retry.contains(Status::CONNECT),
        }
    }

    /// The policy that the exported code is.
    pub fn as_code(&self) -> Value {
        let pace = |pacer: &PortablePacer| {
            json!({
                "unit": pacer.unit,
                "rate": format!("{}/{}s", pacer.amount, pacer.period),
                "burst": pacer.burst,
            })
        };
        let mut table = json!({
            "attempts": self.attempts.map_or("unlimited".into(), Value::from),
            "timeout": self.timeout.map(duration),
            "deadline": self.deadline.map(duration),
            "deadline_check": self.deadline.map(|_| "before-wait"),
            "retry_on": self.retried.answers(),
            "backoff": self.backoff.as_ref().map(PortableBackoff::table),
            "hint": self.hint.as_ref().map(PortableHint::table),
            "pace": self.pacers.iter().map(pace).collect::<Vec<_>>(),
            "concurrency": self.slots.as_ref().map(|slots| json!({ "limit": slots.limit, "hold": if slots.holds_call { "call" } else { "attempt" } })),
            "budget": self.throttle.as_ref().map(|own| json!({ "tokens": own.tokens, "retry_cost": 0, "failure_cost": 1, "reserve": own.tokens / 2.0, "per_success": own.per_success })),
        });
        drop_nulls(&mut table);
        table
    }
}

pub(super) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(table) => {
            table.retain(|_, inner| !inner.is_null());
            table.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

impl Retried {
    pub fn of(policy: &Policy) -> Self {
        let is_retried = |code: &u16| {
            policy.retry_on.contains(Status(*code)) && !policy.never_retry.contains(Status(*code))
        };
        let all_5xx = (500..600).all(|code| is_retried(&code));
        Self {
            statuses: (400..if all_5xx { 500 } else { 600 })
                .filter(is_retried)
                .collect(),
            all_5xx,
            timeouts: is_retried(&Status::TIMEOUT.0),
        }
    }

    pub fn has(&self, status: u16) -> bool {
        self.statuses.contains(&status) || (self.all_5xx && status >= 500)
    }

    fn answers(&self) -> Vec<Value> {
        let classes = [(self.all_5xx, "5xx"), (self.timeouts, "timeout")]
            .into_iter()
            .filter(|(applies, _)| *applies);
        self.statuses
            .iter()
            .map(|status| json!(status))
            .chain(classes.map(|(_, name)| json!(name)))
            .collect()
    }
}

impl PortableBackoff {
    /// The same backoff if it is exponential or constant, and otherwise one with its first, second and longest waits.
    fn near(backoff: &Backoff) -> Self {
        let table = write(backoff);
        let base = [
            &table["base"],
            &table["base"]["429"],
            &table["base"]["default"],
        ]
        .into_iter()
        .find_map(|base| read::<Nanos>(base).ok());
        if let Some(base) =
            base.filter(|_| table["kind"] == "exponential" || table["kind"] == "constant")
        {
            return Self {
                base: base.as_secs(),
                factor: table["factor"].as_f64().unwrap_or(1.0),
                cap: backoff.cap.map(Nanos::as_secs),
                jitter: PortableJitter::of(backoff.jitter),
            };
        }
        let waits = of_backoff(backoff, 16, 500).unwrap_or_else(|_| vec![Default::default(); 2]);
        let hundredths = |value: f64| (value * 100.0).round() / 100.0;
        let seconds = |nanoseconds: f64| hundredths(nanoseconds / 1e9).max(0.01);
        let spread = hundredths(
            ((waits[1].greatest - waits[1].least) / 2.0 / waits[1].mean.max(1.0)).min(1.0),
        );
        Self {
            base: seconds(waits[0].mean),
            factor: hundredths(seconds(waits[1].mean) / seconds(waits[0].mean)).max(1.0),
            cap: waits.iter().map(|wait| seconds(wait.mean)).reduce(f64::max),
            jitter: PortableJitter {
                low: tidy(1.0 - spread),
                high: tidy(1.0 + spread),
                add: 0.0,
            },
        }
    }

    fn table(&self) -> Value {
        let mut table = json!({
            "base": duration(self.base),
            "factor": self.factor,
            "cap": self.cap.map(duration),
            "jitter": self.jitter.table(),
        });
        if self.factor == 1.0 {
            table["kind"] = "constant".into();
            table["factor"] = Value::Null;
        }
        table
    }
}

impl PortableJitter {
    pub fn is_random(&self) -> bool {
        self.low != self.high || self.add > 0.0
    }
    fn of(jitter: Jitter) -> Self {
        let (_, add) = jitter.bounds(0.0);
        let (low, high) = jitter.bounds(1e9);
        Self {
            low: tidy(low / 1e9),
            high: tidy((high - add) / 1e9),
            add: add / 1e9,
        }
    }

    fn table(&self) -> Value {
        json!({ "scale": [self.low, self.high], "add": duration(self.add) })
    }
}

impl PortableHint {
    /// `None` unless it reads `Retry-After`.
    fn of(hint: &Hint) -> Option<Self> {
        let table = write(hint);
        let reads = |name: &str| hint.sources().iter().any(|source| write(source) == name);
        reads("retry-after").then(|| Self {
            reads_milliseconds: reads("retry-after-ms"),
            ignores_zero: table["zero"] == "ignore",
            max: hint.max.map(Nanos::as_secs),
            over_max: table["over_max"].clone(),
            jitter: PortableJitter::of(hint.jitter),
            combine: table["combine"].clone(),
        })
    }

    fn table(&self) -> Value {
        let sources = if self.reads_milliseconds {
            json!(["retry-after-ms", "retry-after"])
        } else {
            json!("retry-after")
        };
        let zero = if self.ignores_zero { "ignore" } else { "obey" };
        json!({
            "from": sources,
            "zero": zero,
            "max": self.max.map(duration),
            "over_max": self.over_max,
            "jitter": self.jitter.table(),
            "combine": self.combine,
        })
    }
}
