use std::collections::VecDeque;

use super::interface::Counter;
use crate::units::Nanos;

/// An exact count over the last window.
pub(crate) struct ChargeLog {
    limit: u64,
    window: Nanos,
    /// When each charge expires, and the running total up to it, so that a wait is a binary search.
    charges: VecDeque<(Nanos, u64)>,
    charged: u64,
    expired: u64,
}

impl ChargeLog {
    pub fn new(limit: u64, window: Nanos) -> Self {
        Self {
            limit,
            window,
            charges: VecDeque::new(),
            charged: 0,
            expired: 0,
        }
    }
}

impl Counter for ChargeLog {
    fn remaining(&mut self, now: Nanos) -> u64 {
        while let Some((_, total)) = self.charges.pop_front_if(|(expiry, _)| *expiry <= now) {
            self.expired = total;
        }
        self.limit.saturating_sub(self.charged - self.expired)
    }

    fn wait(&mut self, now: Nanos, cost: u64) -> Option<Nanos> {
        let must_expire = (self.charged + cost).saturating_sub(self.limit);
        let last = self
            .charges
            .partition_point(|(_, total)| *total < must_expire);
        self.charges.get(last).map(|(expiry, _)| *expiry - now)
    }

    fn charge(&mut self, now: Nanos, cost: u64) -> Nanos {
        let expiry = now + self.window;
        self.charged += cost;
        // One entry for each instant, so that a refund finds its charge by the time alone.
        self.charges.pop_back_if(|(last, _)| *last == expiry);
        self.charges.push_back((expiry, self.charged));
        Nanos::ZERO
    }

    fn charge_rejected(&mut self, now: Nanos, cost: u64) {
        self.charge(now, cost);
        // A storm would fill the log. Charges with a whole limit's worth after them can no longer decide anything.
        while self
            .charges
            .get(1)
            .is_some_and(|(_, total)| self.charged - total >= self.limit)
        {
            self.expired = self.charges.pop_front().map_or(0, |(_, total)| total);
        }
    }

    fn refund(&mut self, _: Nanos, charged_at: Nanos, amount: u64) {
        let expiry = charged_at + self.window;
        let Ok(place) = self
            .charges
            .binary_search_by_key(&expiry, |(expiry, _)| *expiry)
        else {
            return;
        };
        let before = place
            .checked_sub(1)
            .map_or(self.expired, |earlier| self.charges[earlier].1);
        let amount = amount.min(self.charges[place].1 - before);
        for (_, total) in self.charges.range_mut(place..) {
            *total -= amount;
        }
        self.charged -= amount;
    }
}
