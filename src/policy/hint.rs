//! Reading the server's wait, bugs included.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hint_source::HintSource;
use super::next::{Next, Stop, Why};
use crate::engine::Random;
use crate::protocol::{EPOCH, Hints, Moment, Notation, Response, Statuses};
use crate::settings::{Checked, Several, ensure};
use crate::units::{Jitter, Nanos, Skew};

/// In order: above `max`, do `over_max`; apply `jitter`; raise to `min`; `combine` with the backoff.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Hint {
    /// Where to look, in order. `reset` counts when the remaining count is 0, `any-reset` always. If left out: `retry-after-ms`, `retry-after`, `reset`, `body`.
    pub from: Option<Several<HintSource>>,
    /// Read hints only on these answers. Any if left out.
    pub on: Option<Statuses>,
    /// Ways of writing a time that this client cannot parse.
    pub cannot_parse: Several<Notation>,
    /// What follows a hint that it cannot parse: the next source and then the backoff, an immediate retry, or an error.
    pub unreadable: Unreadable,
    /// Take every numeric reset for this form, whatever the server meant.
    pub reset_as: Option<ResetAs>,
    /// Added to a wait that comes from a reset time.
    pub reset_margin: Nanos,
    /// How far the client's clock runs ahead; `"-5s"` is behind. It shifts dates and Unix times.
    pub skew: Skew,
    /// Whether a hint of zero, or a past date, means "now" or is ignored.
    pub zero: Zero,
    /// The longest hint that is simply obeyed.
    pub max: Option<Nanos>,
    /// What a longer hint leads to.
    pub over_max: OverMax,
    /// Spreads the hinted wait.
    pub jitter: Jitter,
    /// The least wait after a hint.
    pub min: Nanos,
    /// How the hinted wait and the backoff make one wait.
    pub combine: Combine,
    /// The most by which the wait may exceed the backoff.
    pub max_over_backoff: Option<Nanos>,
    /// The least wait when an answer has no hint.
    pub min_without: Nanos,
    /// What a hint that replaces the backoff does to the backoff's count of retries.
    pub steps: Steps,
}

macro_rules! choices {
    ($($name:ident { $default:ident $(, $other:ident)* })+) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "kebab-case")]
        #[schemars(inline)]
        pub(crate) enum $name {
            #[default]
            $default,
            $($other,)*
        }
    )+};
}

choices! {

    Unreadable { Ignore, RetryNow, GiveUp }
    ResetAs { Seconds, Unix }
    Zero { Obey, Ignore }
    OverMax { GiveUp, Clamp, Backoff }
    Combine { Replace, Max, Add }
    Steps { Advance, Hold, Reset }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reading {
    Absent,
    Unreadable,
    /// The answer speaks of limits, but gives this client no wait: a zero that it ignores, or a reset with some left.
    Ignored,
    Wait(Nanos, HintSource),
}

impl Reading {
    #[inline(always)]
    pub fn wait(self) -> Option<Nanos> {
        match self {
            Self::Wait(wait, _) => Some(wait),
            _ => None,
        }
    }
}

impl Hint {
    pub fn sources(&self) -> &[HintSource] {
        self.from.as_deref().unwrap_or(&[
            HintSource::RetryAfterMs,
            HintSource::RetryAfter,
            HintSource::Reset,
            HintSource::Body,
        ])
    }

    /// The wait that this client takes from `response`, before `max` and `jitter`.
    pub fn wait_in(&self, now: Nanos, response: &Response) -> Option<Nanos> {
        self.read(now, response).wait()
    }

    fn applies_to(&self, response: &Response) -> bool {
        self.on
            .as_ref()
            .is_none_or(|on| on.contains(response.status()))
    }

    pub(super) fn read(&self, now: Nanos, response: &Response) -> Reading {
        let Some(hints) = response
            .hints
            .as_deref()
            .filter(|_| self.applies_to(response))
        else {
            return Reading::Absent;
        };
        let clock = self.skew.shift(EPOCH + now);
        let mut fallback = Reading::Absent;
        for &source in self.sources() {
            match self.read_source(source, hints, clock) {
                None if source == HintSource::Reset && !hints.allowances.is_empty() => {
                    fallback = Reading::Ignored
                }
                None => {}
                Some(None) if self.unreadable == Unreadable::Ignore => {}
                Some(None) => return Reading::Unreadable,
                Some(Some(Nanos::ZERO)) if self.zero == Zero::Ignore => fallback = Reading::Ignored,
                Some(Some(wait)) => return Reading::Wait(wait, source),
            }
        }
        fallback
    }

    /// `None` if the source is absent, and `Some(None)` if it cannot be parsed.
    fn read_source(
        &self,
        source: HintSource,
        hints: &Hints,
        clock: Nanos,
    ) -> Option<Option<Nanos>> {
        match source {
            HintSource::RetryAfter => hints.retry_after.map(|moment| self.parse(moment, clock)),
            HintSource::RetryAfterMs => hints.retry_after_ms.map(Some),
            HintSource::XAmzRetryAfter => hints.amz_retry_after.map(Some),
            HintSource::Body => hints.body_wait.map(Some),
            HintSource::Reset | HintSource::AnyReset => {
                let spent = hints
                    .allowances
                    .iter()
                    .filter(|left| source == HintSource::AnyReset || left.remaining == 0);
                spent
                    .filter_map(|left| left.reset)
                    .map(|reset| self.parse_reset(reset, clock))
                    .max()
            }
        }
    }

    fn parse(&self, moment: Moment, clock: Nanos) -> Option<Nanos> {
        (!self.cannot_parse.contains(&moment.notation)).then(|| moment.wait(clock))
    }

    fn parse_reset(&self, reset: Moment, clock: Nanos) -> Option<Nanos> {
        let notation = match (self.reset_as, reset.notation) {
            (None, notation) => notation,
            (Some(_), Notation::Duration | Notation::Date | Notation::Rfc3339) => return None,
            (Some(ResetAs::Seconds), _) => Notation::Seconds,
            (Some(ResetAs::Unix), _) => Notation::Unix,
        };
        self.parse(Moment { notation, ..reset }, clock)
            .map(|wait| wait + self.reset_margin)
    }

    /// Settles between a `reading` and the `backoff`, given in nanoseconds.
    pub(super) fn choose(
        &self,
        reading: Reading,
        response: &Response,
        backoff: f64,
        random: &mut Random,
    ) -> Next {
        let own = Nanos::from_f64(backoff);
        let (hinted, source) = match reading {
            Reading::Wait(wait, source) => (wait, source),
            Reading::Unreadable if self.unreadable == Unreadable::GiveUp => {
                return Next::GiveUp(Stop::UnreadableHint);
            }
            Reading::Unreadable => return Next::Wait(Nanos::ZERO, Why::UnreadableHint),
            _ if self.min_without > own && self.applies_to(response) => {
                return Next::Wait(self.min_without, Why::NoHint);
            }
            _ => return Next::Wait(own, Why::Backoff),
        };
        let hinted = match (self.max.filter(|max| hinted > *max), self.over_max) {
            (None, _) => hinted,
            (Some(max), OverMax::Clamp) => max,
            (Some(_), OverMax::GiveUp) => return Next::GiveUp(Stop::HintTooLong),
            (Some(_), OverMax::Backoff) => return Next::Wait(own, Why::Backoff),
        };
        // A float cannot hold every nanosecond of a long wait, so an exact hint stays an integer.
        let spread = if self.jitter == Jitter::NONE {
            hinted
        } else {
            Nanos::from_f64(self.jitter.apply(hinted.as_f64(), random))
        };
        let hinted = spread.max(self.min);
        let (wait, why) = match self.combine {
            Combine::Replace => (hinted, Why::Hint(source)),
            Combine::Max => (hinted.max(own), Why::HintAndBackoff(source)),
            Combine::Add => (hinted + own, Why::HintAndBackoff(source)),
        };
        Next::Wait(
            self.max_over_backoff
                .map_or(wait, |most| wait.min(own + most)),
            why,
        )
    }

    /// The wait after a hint H, as a formula.
    pub fn formula(&self) -> String {
        let mut wait = match (self.max, self.over_max) {
            (Some(max), OverMax::Clamp) => format!("min(H, {max}){}", self.jitter),
            _ => format!("H{}", self.jitter),
        };
        if !self.min.is_zero() {
            wait = format!("max({wait}, {})", self.min);
        }
        wait = match self.combine {
            Combine::Replace => wait,
            Combine::Max => format!("max({wait}, backoff)"),
            Combine::Add => format!("{wait} + backoff"),
        };
        if let Some(most) = self.max_over_backoff {
            wait = format!("min({wait}, backoff + {most})");
        }
        match (self.max, self.over_max) {
            (Some(max), OverMax::GiveUp) => format!("{wait}; gives up above {max}"),
            (Some(max), OverMax::Backoff) => format!("{wait}; ignored above {max}"),
            _ => wait,
        }
    }

    /// Whether it leaves a call's count of retries alone.
    pub fn is_memoryless(&self) -> bool {
        // Every key is named, so that a new one does not compile until it is placed here.
        let Self {
            steps,
            from: _,
            on: _,
            cannot_parse: _,
            unreadable: _,
            reset_as: _,
            reset_margin: _,
            skew: _,
            zero: _,
            max: _,
            over_max: _,
            jitter: _,
            min: _,
            combine: _,
            max_over_backoff: _,
            min_without: _,
        } = self;
        *steps == Steps::Advance
    }

    /// Whether it does more to a hint than to read it and obey.
    pub fn shapes_the_wait(&self) -> bool {
        self.max.is_some()
            || self.jitter != Jitter::NONE
            || !self.min.is_zero()
            || self.combine != Combine::Replace
            || self.max_over_backoff.is_some()
            || !self.min_without.is_zero()
            || self.steps != Steps::Advance
            || self.unreadable != Unreadable::Ignore
    }

    pub fn lacks_its_max(&self) -> bool {
        self.max.is_none() && self.over_max != OverMax::default()
    }

    pub(super) fn check(&self) -> Checked {
        ensure(
            self.max.is_none_or(|max| self.min <= max),
            "min",
            "`min` is above `max`",
        )?;
        ensure(
            !self.sources().is_empty(),
            "from",
            "names no source; `hint = false` reads no hints",
        )?;
        ensure(
            self.steps == Steps::Advance || self.combine == Combine::Replace,
            "steps",
            "`steps` needs `combine = \"replace\"`: otherwise the backoff is part of every wait",
        )
    }
}
