//! The waits before retries, in forms that a short formula can give.

use serde::Serialize;
use serde_json::{Value, json};

use super::answers::Answers;
use crate::analysis::of_backoff;
use crate::policy::Hint;
use crate::policy::backoff::Backoff;
use crate::settings::{read, write};
use crate::units::{Jitter, Nanos};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct PortableBackoff {
    pub base: f64,
    pub factor: f64,
    pub cap: Option<f64>,
    pub jitter: PortableJitter,
    pub caps_after_jitter: bool,
    pub min: f64,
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
    /// `None` if it reads the hint of any answer.
    #[serde(skip)]
    pub on: Option<Answers>,
    pub ignores_zero: bool,
    pub max: Option<f64>,
    pub over_max: Value,
    pub jitter: PortableJitter,
    pub min: f64,
    pub combine: Value,
}

/// To a millionth, which hides the noise of arithmetic.
pub(super) fn tidy(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

pub(super) fn duration(seconds: f64) -> Value {
    json!(Nanos::from_secs_f64(seconds))
}

/// `None` if `value` is not a duration.
pub(super) fn seconds_in(value: &Value) -> Option<f64> {
    read::<Nanos>(value).ok().map(Nanos::as_secs)
}

impl PortableBackoff {
    /// The same backoff if it is exponential or constant, and otherwise one with its first, second and longest waits.
    pub(super) fn near(backoff: &Backoff) -> Self {
        let table = write(backoff);
        let bases = [
            &table["base"],
            &table["base"]["429"],
            &table["base"]["default"],
        ];
        let is_geometric = table["kind"] == "exponential" || table["kind"] == "constant";
        if let Some(base) = bases
            .into_iter()
            .find_map(seconds_in)
            .filter(|_| is_geometric)
        {
            return Self {
                base,
                factor: table["factor"].as_f64().unwrap_or(1.0),
                cap: backoff.cap.map(Nanos::as_secs),
                jitter: PortableJitter::of(backoff.jitter),
                caps_after_jitter: table["cap_after_jitter"] == true,
                min: seconds_in(&table["min"]).unwrap_or(0.0),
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
            caps_after_jitter: false,
            min: 0.0,
        }
    }

    pub(super) fn table(&self) -> Value {
        let is_constant = self.factor == 1.0;
        json!({
            "kind": if is_constant { "constant" } else { "exponential" },
            "base": duration(self.base),
            "factor": (!is_constant).then_some(self.factor),
            "cap": self.cap.map(duration),
            "jitter": self.jitter.table(),
            "cap_after_jitter": self.caps_after_jitter,
            "min": duration(self.min),
        })
    }
}

impl PortableJitter {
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
    pub(super) fn of(hint: &Hint) -> Option<Self> {
        let table = write(hint);
        let reads = |name: &str| hint.sources().iter().any(|source| write(source) == name);
        reads("retry-after").then(|| Self {
            reads_milliseconds: reads("retry-after-ms"),
            on: hint.on.as_ref().map(Answers::of),
            ignores_zero: table["zero"] == "ignore",
            max: hint.max.map(Nanos::as_secs),
            over_max: table["over_max"].clone(),
            jitter: PortableJitter::of(hint.jitter),
            min: seconds_in(&table["min"]).unwrap_or(0.0),
            combine: table["combine"].clone(),
        })
    }

    pub(super) fn table(&self) -> Value {
        json!({
            "from": if self.reads_milliseconds { json!(["retry-after-ms", "retry-after"]) } else { json!("retry-after") },
            "on": self.on.as_ref().map(Answers::list),
            "zero": if self.ignores_zero { "ignore" } else { "obey" },
            "max": self.max.map(duration),
            "over_max": self.over_max,
            "jitter": self.jitter.table(),
            "min": duration(self.min),
            "combine": self.combine,
        })
    }
}
