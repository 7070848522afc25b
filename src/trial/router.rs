//! Which of two providers a call goes to.

use super::call::Call;
use super::model::Route;
use crate::policy::{Next, Stop, Why};
use crate::units::{Keyed, Nanos};

pub(super) struct Router<'a> {
    route: &'a Route,
    /// Until when each client, or each key, leaves the first provider alone.
    cooling_until: Keyed<Nanos>,
}

impl<'a> Router<'a> {
    pub fn new(route: &'a Route) -> Self {
        Self {
            route,
            cooling_until: Keyed::default(),
        }
    }

    pub fn on_start(&mut self, now: Nanos, call: &mut Call) {
        if now < *self.cooling_until(call) {
            call.target = self.route.node;
        }
    }

    /// `call` has failed at its target. `next` is what the layer's policy makes of that, and `is_listed` whether
    /// the answer is one to fall back on.
    pub fn on_failure(&mut self, now: Nanos, call: &mut Call, next: Next, is_listed: bool) -> Next {
        if call.target == self.route.node {
            return Next::GiveUp(Stop::FallbackFailed);
        }
        if is_listed {
            *self.cooling_until(call) = now + self.route.cool_for;
        }
        let Next::Wait(wait, _) = next else {
            return next;
        };
        call.target = self.route.node;
        Next::Wait(wait, Why::Fallback)
    }

    fn cooling_until(&mut self, call: &Call) -> &mut Nanos {
        self.cooling_until
            .get(self.route.scope.index(call.who), Nanos::default)
    }
}
