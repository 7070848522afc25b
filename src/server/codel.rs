//! Controlled delay (RFC 8289): a queue that stays slow sheds at its head, ever faster.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::{Nanos, Period};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Codel {
    /// The wait in the queue that is acceptable.
    pub target: Period,
    /// Shedding starts once every wait has been above the target for this long.
    pub interval: Period,
}

impl Default for Codel {
    fn default() -> Self {
        Self {
            target: Period(Nanos::MILLISECOND.times(5)),
            interval: Period(Nanos::MILLISECOND.times(100)),
        }
    }
}

/// One queue's state, under the RFC's names.
#[derive(Debug, Default)]
pub(super) struct CodelState {
    first_above_time: Option<Nanos>,
    drop_next: Nanos,
    count: u64,
    last_count: u64,
    is_dropping: bool,
}

impl CodelState {
    /// Whether to shed an attempt that leaves the queue after `waited`. The last in a queue never is.
    pub fn sheds(&mut self, rule: &Codel, now: Nanos, waited: Nanos, is_last: bool) -> bool {
        let interval = rule.interval.0;
        if waited < rule.target.0 || is_last {
            self.first_above_time = None;
            self.is_dropping = false;
            return false;
        }
        if now < *self.first_above_time.get_or_insert(now + interval) {
            return false;
        }
        if self.is_dropping {
            if now < self.drop_next {
                return false;
            }
            self.count += 1;
        } else {
            // Soon after an earlier spell, it starts at the rate that controlled that one.
            let shed_then = self.count - self.last_count;
            let is_soon = now - self.drop_next < interval.times(16);
            self.count = if shed_then > 1 && is_soon {
                shed_then
            } else {
                1
            };
            self.last_count = self.count;
            self.drop_next = now;
            self.is_dropping = true;
        }
        self.drop_next += Nanos::from_f64(interval.as_f64() / (self.count as f64).sqrt());
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_standing_queue_is_shed_at_gaps_of_the_interval_over_the_root_of_the_count() {
        let mut state = CodelState::default();
        let mut sheds = |millisecond: &u64| {
            state.sheds(
                &Codel::default(),
                Nanos::MILLISECOND.times(*millisecond),
                Nanos::SECOND,
                false,
            )
        };
        let times: Vec<u64> = (0..400).filter(&mut sheds).collect();
        // 100, then + 100, + 70.7, + 57.7 and + 50, each seen at the next whole millisecond.
        assert_eq!(times, [100, 200, 271, 329, 379]);
    }
}
