//! What holds attempts back: pacers, semaphores, budgets, breakers and pools.
//!
//! Code runs in one process, so what several processes share is divided among them.

use serde::Serialize;
use serde_json::{Value, json};

use super::waits::{duration, seconds_in, tidy};
use crate::policy::{Concurrency, Meter, Pacer};
use crate::server::{ApiName, TokenCount};
use crate::settings::{read, write};
use crate::trial::{Layer, Model};
use crate::units::{Estimate, Rate, Share, Unit};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct PortablePacer {
    pub unit: String,
    /// So much in each `period`.
    pub amount: f64,
    pub period: f64,
    pub burst: u64,
    pub is_a_fixed_window: bool,
    /// What it charges on sending, unless the caller gives that.
    pub charge: Option<u64>,
    /// Otherwise: the unit of the caller's cost that it charges.
    pub charged_unit: String,
    /// The fields of an answer's `usage` that add up to the true cost. Empty if the charge is final.
    pub usage_fields: Vec<String>,
    #[serde(skip)]
    estimate: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct PortableSlots {
    pub limit: u64,
    pub holds_call: bool,
    pub max_wait: Option<f64>,
}

/// A store of tokens: the policy's own, or the nearest to another kind of budget.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct PortableBudget {
    pub tokens: f64,
    pub retry_cost: f64,
    pub failure_cost: f64,
    pub reserve: Option<f64>,
    pub per_call: f64,
    pub per_success: f64,
}

/// Envoy's kind of budget: the policy's own, or the usual one in place of another kind.
#[derive(Clone, Debug)]
pub(crate) struct PortableOpenRetries {
    pub least: u64,
    pub percent: f64,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct PortableBreaker {
    pub failure_ratio: f64,
    pub min_attempts: u64,
    /// It judges the attempts of so many seconds, or else the `last` so many.
    pub window: Option<f64>,
    pub last: Option<u64>,
    pub open_for: f64,
    pub probes: u64,
    #[serde(skip)]
    is_consecutive: bool,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct PortablePool {
    pub size: Option<u64>,
    pub min: Option<u64>,
    pub max_idle: Option<u64>,
    pub max_wait: Option<f64>,
    pub connect_timeout: Option<f64>,
    pub idle: Option<f64>,
    /// The longest.
    pub max_age: Option<f64>,
}

fn share_in(value: &Value) -> Option<f64> {
    read::<Share>(value).ok().map(|share| tidy(share.0))
}

impl PortablePacer {
    pub(super) fn of(pacer: &Pacer, layer: &Layer, model: &Model) -> Self {
        let (rate, burst) = match pacer.meter {
            Meter::Bucket { rate, burst, .. } => (rate, burst),
            Meter::FixedWindow { limit, window, .. } | Meter::SlidingLog { limit, window } => {
                (Rate::new(limit, window), 1)
            }
        };
        let name_of = |unit: Unit| model.units[usize::from(unit.0)].clone();
        let usual = layer.estimates.iter().find(|(unit, _)| *unit == pacer.unit);
        let estimate = pacer
            .estimate
            .map(Estimate::Fixed)
            .or(usual.map(|(_, estimate)| *estimate));
        let (charge, charged_unit) = match estimate {
            _ if pacer.unit == Unit::REQUESTS => (Some(1), pacer.unit),
            Some(Estimate::Fixed(amount)) => (Some(amount), pacer.unit),
            Some(Estimate::AsMuchAs(other)) => (None, other),
            None => (None, pacer.unit),
        };
        let (unit, sharers) = (name_of(pacer.unit), model.sharers(layer, pacer.scope));
        Self {
            amount: tidy(rate.per_period() / sharers as f64),
            period: rate.period().as_secs(),
            burst: (burst / sharers).max(1),
            is_a_fixed_window: matches!(pacer.meter, Meter::FixedWindow { .. }),
            charge,
            charged_unit: name_of(charged_unit),
            usage_fields: if estimate.is_some() && pacer.unit != Unit::REQUESTS {
                usage_fields(&unit, layer, model)
            } else {
                Vec::new()
            },
            estimate: pacer.estimate,
            unit,
        }
    }

    pub(super) fn table(&self, max_wait: Option<f64>) -> Value {
        json!({
            "unit": self.unit,
            "rate": format!("{}/{}s", self.amount, self.period),
            "burst": self.burst,
            "estimate": self.estimate,
            "max_wait": max_wait.map(duration),
        })
    }
}

/// An answer has only some of them, since each API has names of its own. A unit that is not tokens goes by its own name.
fn usage_fields(unit: &str, layer: &Layer, model: &Model) -> Vec<String> {
    let api = model.nodes[layer.node].settings.api.as_ref();
    let (input, output) = match api.map(|api| api.like) {
        Some(ApiName::Anthropic) => ("input_tokens", "output_tokens"),
        Some(ApiName::Gemini) => ("promptTokenCount", "candidatesTokenCount"),
        Some(ApiName::Bedrock) => ("inputTokens", "outputTokens"),
        _ => (
            "input_tokens prompt_tokens",
            "output_tokens completion_tokens",
        ),
    };
    let by_name = [
        ("output", TokenCount::Output),
        ("completion", TokenCount::Output),
        ("input", TokenCount::Input),
        ("prompt", TokenCount::Input),
        ("token", TokenCount::InputAndOutput),
    ]
    .into_iter()
    .find_map(|(word, count)| unit.contains(word).then_some(count));
    let fields = match api.and_then(|api| api.cost.get(unit).copied()).or(by_name) {
        None => return vec![unit.to_owned()],
        Some(TokenCount::Input) => input.to_owned(),
        Some(TokenCount::Output | TokenCount::MaxOutput) => output.to_owned(),
        Some(_) => format!("{input} {output}"),
    };
    fields.split(' ').map(String::from).collect()
}

impl PortableSlots {
    pub(super) fn of(concurrency: &Concurrency, layer: &Layer, model: &Model) -> Self {
        let table = write(concurrency);
        Self {
            limit: (concurrency.0.limit.0 / model.sharers(layer, concurrency.0.scope)).max(1),
            holds_call: table["hold"] == "call",
            max_wait: seconds_in(&table["max_wait"]),
        }
    }

    pub(super) fn table(&self) -> Value {
        json!({
            "limit": self.limit,
            "hold": if self.holds_call { "call" } else { "attempt" },
            "max_wait": self.max_wait.map(duration),
        })
    }
}

impl PortableBudget {
    pub(super) fn near(table: &Value) -> Self {
        let Some(tokens) = table["tokens"].as_f64() else {
            let refill = read::<Rate>(&table["min_rate"])
                .ok()
                .zip(seconds_in(&table["window"]));
            let ratio = share_in(&table["ratio"]).filter(|ratio| *ratio > 0.0);
            return Self {
                tokens: refill
                    .map_or(0.0, |(rate, window)| tidy(rate.per_second() * window))
                    .max(10.0),
                retry_cost: 1.0,
                failure_cost: 0.0,
                reserve: None,
                per_call: ratio.unwrap_or(0.2),
                per_success: 0.0,
            };
        };
        let number = |value: &Value| value.as_f64().or(value["default"].as_f64()).unwrap_or(0.0);
        let reserve = &table["reserve"];
        Self {
            tokens,
            retry_cost: number(&table["retry_cost"]),
            failure_cost: number(&table["failure_cost"]),
            reserve: reserve
                .as_f64()
                .or(share_in(reserve).map(|share| tidy(share * tokens))),
            per_call: number(&table["per_call"]),
            per_success: number(&table["per_success"]),
        }
    }

    /// Whether it is the kind that gRPC has.
    pub fn is_a_throttle(&self) -> bool {
        self.failure_cost == 1.0 && self.retry_cost == 0.0
    }
}

impl PortableOpenRetries {
    pub(super) fn near(table: &Value) -> Self {
        let own = table["retries"].as_u64().zip(share_in(&table["ratio"]));
        let (least, ratio) = own.unwrap_or((3, 0.2));
        Self {
            least,
            percent: tidy(100.0 * ratio),
        }
    }
}

impl PortableBreaker {
    /// `None` for one that only stops retries.
    pub(super) fn of(table: &Value) -> Option<Self> {
        let consecutive = table["consecutive"].as_u64();
        let last = consecutive.or(table["last"].as_u64());
        let min_attempts = consecutive.or(table["min_attempts"].as_u64())?;
        (table["retries_only"] == false).then_some(Self {
            failure_ratio: if consecutive.is_some() {
                1.0
            } else {
                share_in(&table["failure_ratio"])?
            },
            min_attempts: min_attempts.min(last.unwrap_or(u64::MAX)),
            window: seconds_in(&table["window"]).filter(|_| last.is_none()),
            last,
            open_for: seconds_in(&table["open_for"])?,
            probes: table["probes"].as_u64()?,
            is_consecutive: consecutive.is_some(),
        })
    }

    /// The code's breaker sends one probe.
    pub(super) fn table(&self) -> Value {
        if self.is_consecutive {
            return json!({ "consecutive": self.last, "open_for": duration(self.open_for) });
        }
        json!({
            "failure_ratio": self.failure_ratio,
            "min_attempts": self.min_attempts,
            "window": self.window.map(duration),
            "last": self.last,
            "open_for": duration(self.open_for),
        })
    }
}

impl PortablePool {
    pub(super) fn of(table: &Value) -> Self {
        let size = table["size"].as_u64();
        Self {
            size,
            min: table["min"].as_u64().or(size),
            max_idle: table["max_idle"].as_u64(),
            max_wait: seconds_in(&table["max_wait"]),
            connect_timeout: seconds_in(&table["connect_timeout"]),
            idle: seconds_in(&table["idle"]),
            max_age: seconds_in(&table["max_age"]).or(seconds_in(&table["max_age"]["uniform"][1])),
        }
    }

    /// As much as httpx's pool has.
    pub(super) fn table(&self) -> Value {
        json!({
            "size": self.size,
            "max_idle": self.max_idle,
            "max_wait": self.max_wait.map(duration),
            "connect_timeout": self.connect_timeout.map(duration),
            "idle": self.idle.map(duration),
        })
    }
}
