//! Token-bucket arithmetic, exact at any rate.

use super::interface::Counter;
use crate::units::{Nanos, Rate};

/// A bucket that refills continuously and may run into debt.
///
/// It counts in credits so small that both one nanosecond and one token are whole numbers of them.
#[derive(Clone, Debug)]
pub(crate) struct Bucket {
    per_nanosecond: u64,
    per_token: i128,
    capacity: i128,
    /// Credits earned since time zero that are no longer in the bucket.
    gone: i128,
}

impl Bucket {
    /// A bucket that holds `initial` of its `burst` tokens at time zero. `rate` is above zero.
    pub fn new(burst: u64, rate: Rate, initial: u64) -> Self {
        let per_token = i128::from(rate.period.0) * 1_000_000;
        Self {
            per_nanosecond: rate.millionths,
            per_token,
            capacity: per_token.saturating_mul(burst.into()),
            gone: -per_token.saturating_mul(initial.into()),
        }
    }

    #[inline]
    fn earned(&self, now: Nanos) -> i128 {
        (u128::from(now.0) * u128::from(self.per_nanosecond)) as i128
    }

    #[inline]
    fn credits(&self, now: Nanos) -> i128 {
        (self.earned(now) - self.gone).min(self.capacity)
    }

    #[inline]
    fn price(&self, tokens: u64) -> i128 {
        if tokens == 1 {
            self.per_token
        } else {
            self.price_of_many(tokens)
        }
    }

    /// Out of line, or the compiler multiplies for one token too.
    #[inline(never)]
    fn price_of_many(&self, tokens: u64) -> i128 {
        self.per_token.saturating_mul(tokens.into())
    }

    #[inline]
    pub fn holds(&self, now: Nanos, tokens: u64) -> bool {
        self.credits(now) >= self.price(tokens)
    }

    /// Time until the bucket holds `tokens`, or is full if it cannot hold that many.
    #[inline]
    pub fn wait(&self, now: Nanos, tokens: u64) -> Nanos {
        match self
            .price(tokens)
            .min(self.capacity)
            .saturating_sub(self.credits(now))
        {
            ..=0 => Nanos::ZERO,
            // Dividing 128 bits is several times slower.
            missing => match u64::try_from(missing) {
                Ok(missing) => Nanos(missing.div_ceil(self.per_nanosecond)),
                Err(_) => {
                    let nanos = (missing as u128).div_ceil(self.per_nanosecond.into());
                    Nanos(u64::try_from(nanos).unwrap_or(u64::MAX))
                }
            },
        }
    }

    #[inline]
    pub fn take(&mut self, now: Nanos, tokens: u64) {
        let left = self.credits(now).saturating_sub(self.price(tokens));
        self.gone = self.earned(now).saturating_sub(left);
    }

    /// Whatever passes the capacity is lost.
    pub fn give_back(&mut self, tokens: u64) {
        self.gone = self.gone.saturating_sub(self.price(tokens));
    }

    /// Takes `tokens`, but stops at empty.
    pub fn drain(&mut self, now: Nanos, tokens: u64) {
        let credits = self.credits(now);
        let left = credits
            .saturating_sub(self.price(tokens))
            .max(credits.min(0));
        self.gone = self.earned(now).saturating_sub(left);
    }

    /// Whole tokens in the bucket.
    pub fn tokens(&self, now: Nanos) -> u64 {
        (self.credits(now).max(0) / self.per_token) as u64
    }
}

impl Counter for Bucket {
    fn remaining(&mut self, now: Nanos) -> u64 {
        self.tokens(now)
    }

    #[inline]
    fn admits(&mut self, now: Nanos, cost: u64) -> bool {
        self.holds(now, cost)
    }

    #[inline]
    fn wait(&mut self, now: Nanos, cost: u64) -> Option<Nanos> {
        Some(Bucket::wait(self, now, cost))
    }

    #[inline]
    fn charge(&mut self, now: Nanos, cost: u64) -> Nanos {
        self.take(now, cost);
        Nanos::ZERO
    }

    fn charge_rejected(&mut self, now: Nanos, cost: u64) {
        self.drain(now, cost);
    }

    fn refund(&mut self, _: Nanos, _: Nanos, amount: u64) {
        self.give_back(amount);
    }
}
