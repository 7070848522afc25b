//! Working out the hints of one answer.

use super::hint_settings::{Advertise, Form, RetryAfter, Round, Until, Wait};
use super::limiter::LimitsView;
use super::rules::ServerRules;
use crate::engine::Random;
use crate::protocol::{Allowance, Dialect, Head, Hints, Moment, Notation, Reason};
use crate::units::{Jitter, Nanos};

pub(super) struct Hinter<'a> {
    retry_after: &'a RetryAfter,
    advertise: Option<&'a Advertise>,
    names_every_limit: bool,
    is_random: bool,
    epoch: Nanos,
    random: Random,
}

impl<'a> Hinter<'a> {
    pub fn new(rules: &'a ServerRules, epoch: Nanos, random: Random) -> Self {
        let retry_after = &rules.answers.retry_after;
        let advertise = rules.answers.advertise.as_ref();
        let names_every_limit = advertise.is_some_and(|advertise| {
            advertise.dialect == Dialect::Custom || advertise.names.contains("{name}")
        });
        Self {
            retry_after,
            advertise,
            names_every_limit,
            is_random: retry_after.jitter.is_random(),
            epoch,
            random,
        }
    }

    /// The same under new rules.
    pub fn change(&mut self, rules: &'a ServerRules) {
        *self = Self::new(rules, self.epoch, self.random.fork());
    }

    /// Jittered hints are drawn even if not `wanted`, or tracing a trial would shift its random numbers.
    #[inline]
    pub fn is_needed(&self, wanted: bool, answer: Head) -> bool {
        let can_have_any =
            || answer != Head::SERVED || self.advertise.is_some() || self.retry_after.on.is_some();
        (wanted || self.is_random) && can_have_any()
    }

    pub fn hints(
        &mut self,
        answer: Head,
        ban_left: Nanos,
        limits: &mut LimitsView,
    ) -> Option<Box<Hints>> {
        let wait = self.wait(answer, ban_left, limits);
        let advertise = self
            .advertise
            .filter(|says| !says.rejections_only || answer.reason().is_rejection());
        if wait.is_none() && advertise.is_none() {
            return None;
        }
        let mut hints = Box::<Hints>::default();
        if let Some(wait) = wait {
            self.write_wait(wait, self.epoch + limits.now, &mut hints);
        }
        if let Some(advertise) = advertise {
            hints.allowances = self.allowances(advertise, limits);
        }
        Some(hints)
    }

    fn wait(&self, answer: Head, ban_left: Nanos, limits: &mut LimitsView) -> Option<Nanos> {
        let RetryAfter { wait, on, .. } = self.retry_after;
        let rejected = answer.reason().is_rejection();
        let chosen = on
            .as_ref()
            .map_or(rejected || answer.status().asks_to_slow_down(), |on| {
                on.contains(answer.status())
            });
        let silenced = answer
            .limit()
            .is_some_and(|index| limits.limit(index).no_retry_after);
        match wait {
            _ if !chosen || silenced || !self.retry_after.is_sent() => None,
            Wait::Fixed(wait) => Some(*wait),
            Wait::Exact if answer.reason() == Reason::Ban => {
                Some(ban_left.max(limits.wait().unwrap_or_default()))
            }
            Wait::Exact if rejected => limits.wait().map(|wait| wait.max(ban_left)),
            Wait::Exact => None,
        }
    }

    fn write_wait(&mut self, mut wait: Nanos, clock: Nanos, hints: &mut Hints) {
        if self.retry_after.jitter != Jitter::NONE {
            wait = Nanos::from_f64(
                self.retry_after
                    .jitter
                    .apply(wait.as_f64(), &mut self.random),
            );
        }
        let round = if self.retry_after.round == Round::Up {
            Nanos::ceil_to
        } else {
            Nanos::floor_to
        };
        let written = |notation| Moment::after(wait, clock, notation, round);
        for form in self.retry_after.form.iter() {
            match form {
                Form::Seconds => hints.retry_after = Some(written(Notation::Seconds)),
                Form::Fractional => hints.retry_after = Some(written(Notation::Fractional)),
                Form::Date => hints.retry_after = Some(written(Notation::Date)),
                Form::Milliseconds => {
                    hints.retry_after_ms = Some(written(Notation::Fractional).value)
                }
                Form::Amz => hints.amz_retry_after = Some(written(Notation::Fractional).value),
                Form::Body => hints.body_wait = Some(written(Notation::Fractional).value),
                Form::None => {}
            }
        }
    }

    fn allowances(&self, advertise: &Advertise, limits: &mut LimitsView) -> Vec<Allowance> {
        let mut shown: Vec<usize> = (0..limits.count())
            .filter(|index| limits.limit(*index).is_advertised())
            .collect();
        if !self.names_every_limit {
            // The limit with the fewest such attempts left is the bottleneck; among those, the slowest to lift.
            let binding = shown.iter().copied().min_by_key(|&index| {
                let needed = limits.needed(index);
                let attempts_left = limits
                    .remaining(index)
                    .checked_div(needed)
                    .unwrap_or(u64::MAX);
                (
                    attempts_left,
                    std::cmp::Reverse(limits.wait_for(index, needed).unwrap_or(Nanos::NEVER)),
                )
            });
            shown.retain(|index| Some(*index) == binding);
        }
        let allowance = |index: usize| {
            let limit = limits.limit(index);
            let remaining = limits.remaining(index);
            let size = limit.rule.size();
            let enough = (remaining + 1).max(limits.needed(index)).min(size);
            let wait = limits.wait_for(
                index,
                if advertise.until == Until::Full {
                    size
                } else {
                    enough
                },
            );
            let reset = wait
                .filter(|_| matches!(advertise.dialect, Dialect::Headers | Dialect::Ietf))
                .map(|wait| {
                    Moment::after(
                        wait,
                        self.epoch + limits.now,
                        advertise.reset,
                        Nanos::ceil_to,
                    )
                });
            Allowance {
                limit: index as u8,
                unit: limit.unit_index,
                remaining,
                reset,
            }
        };
        shown.into_iter().map(allowance).collect()
    }
}
