//! Blocking those who draw too many rejections.

use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::limiter::Limiter;
use crate::protocol::{Head, Reason, Request, Status};
use crate::units::{Identity, Keyed, Nanos, Period, Scope, Whole};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ban {
    /// This many rejections within `window` start a ban.
    pub rejections: Whole<1, 10_000_000>,
    /// How far back rejections count.
    pub window: Period,
    /// How long a ban lasts.
    pub duration: Period,
    /// Whose rejections are counted together, and who is then banned. Replicas share bans.
    #[serde(default)]
    pub scope: Scope,
    /// The answer during a ban.
    #[serde(default = "Status::too_many")]
    pub status: Status,
    /// What restarts a running ban: nothing, any attempt, or an attempt that the limits would reject.
    #[serde(default)]
    pub extend: Extend,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub(crate) enum Extend {
    #[default]
    Never,
    OnAttempt,
    OnRejection,
}

#[derive(Default)]
struct BanRecord {
    rejections: VecDeque<Nanos>,
    until: Nanos,
}

pub(super) struct Bans<'a> {
    ban: &'a Ban,
    records: Keyed<BanRecord>,
    /// Time during which at least one ban is in force, up to `last_end`.
    in_force: Nanos,
    last_end: Nanos,
}

impl<'a> Bans<'a> {
    pub fn new(ban: &'a Ban) -> Self {
        Self {
            ban,
            records: Keyed::default(),
            in_force: Nanos::ZERO,
            last_end: Nanos::ZERO,
        }
    }

    pub fn screen(
        &mut self,
        now: Nanos,
        request: &Request,
        replica: u16,
        limiter: &mut Limiter,
    ) -> Result<Nanos, Head> {
        if self.left(now, request.who).is_zero() {
            let admitted = limiter.admit(now, request, replica);
            if admitted.is_err() {
                self.count_rejection(now, request.who);
            }
            return admitted;
        }
        let extended = match self.ban.extend {
            Extend::Never => false,
            Extend::OnAttempt => true,
            Extend::OnRejection => {
                let is_admitted = limiter.admit_uncounted(now, request, replica).is_ok();
                if is_admitted {
                    limiter.settle(now, now, request, replica, false);
                }
                !is_admitted
            }
        };
        if extended {
            self.start(now, request.who);
        }
        Err(Head::new(self.ban.status, Reason::Ban))
    }

    /// Time until `who` is free.
    pub fn left(&mut self, now: Nanos, who: Identity) -> Nanos {
        self.record(who).until - now
    }

    pub fn time_in_force(&self, horizon: Nanos) -> Nanos {
        self.in_force - (self.last_end - horizon)
    }

    fn record(&mut self, who: Identity) -> &mut BanRecord {
        self.records
            .get(self.ban.scope.index(who), BanRecord::default)
    }

    fn count_rejection(&mut self, now: Nanos, who: Identity) {
        let ban = self.ban;
        let recent = &mut self.record(who).rejections;
        while recent
            .pop_front_if(|then| *then + ban.window.0 <= now)
            .is_some()
        {}
        recent.push_back(now);
        if recent.len() as u64 >= ban.rejections.0 {
            recent.clear();
            self.start(now, who);
        }
    }

    fn start(&mut self, now: Nanos, who: Identity) {
        let end = now + self.ban.duration.0;
        self.record(who).until = end;
        self.in_force += end - now.max(self.last_end);
        self.last_end = end;
    }
}
