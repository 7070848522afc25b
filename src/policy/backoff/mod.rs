//! The kinds of backoff. To add one, declare its file below and name it in `kinds!`.

mod constant;
mod decorrelated;
mod exponential;
mod formula;
mod linear;
mod list;
mod polly;
mod polynomial;
mod shape;
mod windowed;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use shape::Shape;
pub(crate) use shape::{BadWait, Retry};

use crate::engine::Seed;
use crate::protocol::Status;
use crate::settings::{Checked, ensure, kinds};
use crate::units::{Jitter, Nanos};

kinds!(BackoffKind: Shape {
    "exponential" => Exponential(exponential::Exponential),
    "constant" => Constant(constant::Constant),
    "linear" => Linear(linear::Linear),
    "polynomial" => Polynomial(polynomial::Polynomial),
    "list" => WaitList(list::WaitList),
    "decorrelated" => Decorrelated(decorrelated::Decorrelated),
    "polly-v2" => Polly(polly::Polly),
    "windowed" => Windowed(windowed::Windowed),
    "formula" => Formula(formula::Formula),
});

/// Retry n, from 1, waits what its `kind` gives, held to `cap`, spread by `jitter`, raised to `min`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Backoff {
    #[serde(flatten)]
    pub shape: BackoffKind,
    /// The longest wait.
    pub cap: Option<Nanos>,
    /// Spreads each wait.
    #[serde(default)]
    pub jitter: Jitter,
    /// Apply the cap after the jitter, so that long waits all equal the cap.
    #[serde(default)]
    pub cap_after_jitter: bool,
    /// The least wait, applied after the jitter. It does not bound a hinted wait: `hint.min` does.
    #[serde(default)]
    pub min: Nanos,
    /// Replaces the first wait.
    pub first: Option<Nanos>,
}

impl Backoff {
    /// In nanoseconds.
    #[inline(always)]
    pub fn wait(&self, retry: &mut Retry) -> Result<f64, BadWait> {
        if let (Some(first), 1) = (self.first, retry.n) {
            return Ok(first.as_f64());
        }
        let plain = self.before_jitter(retry)?;
        Ok(self.after_jitter(self.jitter.apply(plain, retry.random)))
    }

    #[inline(always)]
    pub fn before_jitter(&self, retry: &mut Retry) -> Result<f64, BadWait> {
        let cap = self.cap_or_longest();
        let wait = match &self.shape {
            // The commonest kind is worth sparing the indirect call.
            BackoffKind::Exponential(shape) => shape.wait(retry, cap),
            BackoffKind::Formula(formula) => BadWait::check(formula.wait(retry, cap))?,
            shape => shape.wait(retry, cap),
        };
        // Even an uncapped wait stays finite, so that jitter cannot make it NaN.
        Ok(wait.min(if self.cap_after_jitter { f64::MAX } else { cap }))
    }

    /// A formula's `previous` is the wait that the call really took, with its jitter or its hint.
    #[inline(always)]
    pub fn on_wait(&self, wait: Nanos, memory: &mut f64) {
        if self.is_a_formula() {
            *memory = wait.as_f64();
        }
    }

    #[inline(always)]
    pub fn is_a_formula(&self) -> bool {
        matches!(self.shape, BackoffKind::Formula(_))
    }

    /// If so, it alone says what a hint does to the wait.
    #[inline(always)]
    pub fn names_the_hint(&self) -> bool {
        matches!(&self.shape, BackoffKind::Formula(formula) if formula.names_the_hint())
    }

    pub fn unused_parameters(&self) -> Vec<&String> {
        match &self.shape {
            BackoffKind::Formula(formula) => formula.unused_parameters().collect(),
            _ => Vec::new(),
        }
    }

    /// The same, with every draw of its formula at this share of its range.
    pub fn pinned(&self, share: f64) -> Self {
        let mut pinned = self.clone();

        if let BackoffKind::Formula(formula) = &mut pinned.shape {
            formula.pin(share);
        }
        pinned
    }

    #[inline]
    pub fn after_jitter(&self, wait: f64) -> f64 {
        let capped = if self.cap_after_jitter {
            wait.min(self.cap_or_longest())
        } else {
            wait
        };
        if self.min.is_zero() {
            capped
        } else {
            capped.max(self.min.as_f64())
        }
    }

    #[inline]
    fn cap_or_longest(&self) -> f64 {
        self.cap.unwrap_or(Nanos::LONGEST).0 as i64 as f64
    }

    /// Whether a wait depends on nothing of its call but the number of the retry.
    pub fn is_memoryless(&self) -> bool {
        // Every key is named, so that a new one does not compile until it is placed here.
        let Self {
            shape,
            cap: _,
            jitter: _,
            cap_after_jitter: _,
            min: _,
            first: _,
        } = self;
        !shape.remembers()
    }

    pub fn is_random(&self) -> bool {
        self.shape.is_random() || self.jitter.is_random()
    }

    /// Whether even the first wait is above the cap.
    pub fn is_always_capped(&self) -> bool {
        let memory = &mut 0.0;
        let random = &mut Seed::new(0, 0).stream(0);
        let first = self.shape.wait(
            &mut Retry::unhinted(1, Status::UNAVAILABLE, memory, random),
            f64::MAX,
        );
        let only_grows = !self.shape.is_random() && !self.is_a_formula();
        only_grows && !self.cap_after_jitter && first > self.cap_or_longest()
    }

    /// Whether even a late retry, after any answer, waits no time.
    pub fn never_waits(&self) -> bool {
        let memory = &mut 0.0;
        let random = &mut Seed::new(0, 0).stream(0);
        let late = |status| self.wait(&mut Retry::unhinted(100, status, memory, random));
        // A formula may wait on a condition that is not tried here.
        !self.is_a_formula() && [Status::TOO_MANY, Status::UNAVAILABLE].map(late) == [Ok(0.0); 2]
    }

    pub fn formula(&self) -> String {
        let shape = self.shape.formula();
        let jitter = self.jitter;
        let mut wait = match self.cap {
            None => format!("{shape}{jitter}"),
            Some(cap) if self.cap_after_jitter => format!("min({cap}, {shape}{jitter})"),
            Some(cap) => format!("min({cap}, {shape}){jitter}"),
        };
        if !self.min.is_zero() {
            wait = format!("max({}, {wait})", self.min);
        }
        self.first.map_or(wait.clone(), |first| {
            format!("{first} at first, then {wait}")
        })
    }

    pub(super) fn check(&self) -> Checked {
        self.shape.check()?;
        ensure(
            self.cap.is_none_or(|cap| self.min <= cap),
            "min",
            "`min` is above `cap`",
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    use crate::settings::read;

    fn waits(settings: serde_json::Value, retries: impl IntoIterator<Item = u32>) -> Vec<f64> {
        let backoff: Backoff = read(&settings).unwrap();
        let memory = &mut 0.0;
        let random = &mut Seed::new(1, 0).stream(0);
        let wait = |n| {
            backoff
                .wait(&mut Retry {
                    hint: None,
                    elapsed: Nanos::ZERO,
                    n,
                    status: Status::TOO_MANY,
                    now: Nanos::ZERO,
                    memory,
                    random,
                })
                .unwrap()
                / 1e9
        };
        retries.into_iter().map(wait).collect()
    }

    #[test]
    fn each_kind_gives_its_sequence() {
        for (settings, expected) in [
            (
                json!({ "base": "500ms", "cap": "3s" }),
                [0.5, 1.0, 2.0, 3.0],
            ),
            (
                json!({ "base": "1s", "factor": 1.5 }),
                [1.0, 1.5, 2.25, 3.375],
            ),
            (json!({ "base": "1s", "first": 0 }), [0.0, 2.0, 4.0, 8.0]),
            (
                json!({ "base": { "default": "1s", "4xx": "2s", "429": "3s" }, "min": "4s" }),
                [4.0, 6.0, 12.0, 24.0],
            ),
            (json!({ "kind": "constant", "base": "2s" }), [2.0; 4]),
            (
                json!({ "kind": "linear", "base": "2s" }),
                [2.0, 4.0, 6.0, 8.0],
            ),
            (
                json!({ "kind": "polynomial", "base": "1s" }),
                [1.0, 4.0, 9.0, 16.0],
            ),
            (
                json!({ "kind": "list", "waits": ["1s", "5s"] }),
                [1.0, 5.0, 5.0, 5.0],
            ),
        ] {
            assert_eq!(waits(settings, 1..=4), expected);
        }
    }

    #[test]
    fn saturates_at_any_retry_count() {
        let late = || [60, 64, 65, 1_023, 1_025, 5_000, 1 << 31, u32::MAX];
        for kind in ["exponential", "linear", "polynomial"] {
            assert_eq!(
                waits(json!({ "kind": kind, "base": "1s", "cap": "8s" }), late()),
                [8.0; 8]
            );
        }
        assert_eq!(waits(json!({ "base": 0 }), late()), [0.0; 8]);
        assert_eq!(
            waits(
                json!({ "base": "1s", "cap": "8s", "jitter": "full", "cap_after_jitter": true }),
                late()
            ),
            [8.0; 8]
        );
        for kind in ["exponential", "decorrelated", "polly-v2"] {
            let uncapped = waits(
                json!({ "kind": kind, "base": "1s" }),
                (1..3_000).chain(late().into_iter().skip(5)),
            );
            assert!(
                uncapped
                    .iter()
                    .all(|wait| *wait > 0.0 && *wait <= Nanos::LONGEST.as_secs()),
                "{kind}"
            );
        }
    }
}
