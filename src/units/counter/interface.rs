//! What every counter does.

use crate::units::Nanos;

/// The state of one limit or pacer, for one client, key or server. Time never goes back between calls.
pub(crate) trait Counter {
    fn remaining(&mut self, now: Nanos) -> u64;

    fn admits(&mut self, now: Nanos, cost: u64) -> bool {
        self.remaining(now) >= cost
    }

    /// Time until a `cost` that is refused now, and is within the size, would be admitted.
    fn wait(&mut self, now: Nanos, cost: u64) -> Option<Nanos>;

    /// Takes `cost`, into debt if need be. Returns how long the attempt is held.
    fn charge(&mut self, now: Nanos, cost: u64) -> Nanos;

    fn charge_rejected(&mut self, now: Nanos, cost: u64) {
        self.charge(now, cost);
    }

    /// Gives back `amount` of what was charged at `charged_at`, unless that no longer counts anyway.
    fn refund(&mut self, now: Nanos, charged_at: Nanos, amount: u64);

    /// Hears that an attempt that it let in at `admitted_at` has been served.
    fn on_served(&mut self, _now: Nanos, _admitted_at: Nanos) {}

    /// Puts right a charge of `charged` at `charged_at`, now that `owed` is known.
    fn settle(&mut self, now: Nanos, charged_at: Nanos, charged: u64, owed: u64) {
        if owed > charged {
            self.charge(now, owed - charged);
        } else if owed < charged {
            self.refund(now, charged_at, charged - owed);
        }
    }

    /// An admitted attempt has left.
    fn release(&mut self, _cost: u64) {}
}
