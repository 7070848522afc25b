//! A pool's keys, compiled into the rules that a trial runs.

use crate::connection::{Dialer, PoolRules};
use crate::policy::{Connect, PoolSettings};
use crate::units::Nanos;

pub(super) fn compile(pool: &PoolSettings) -> PoolRules {
    PoolRules {
        size: pool.size.map_or(u64::MAX, |size| size.0),
        min: pool.min(),
        max_idle: pool.max_idle.map_or(u64::MAX, |most| most.0),
        streams: pool.streams.0 as u32,
        max_wait: pool.max_wait.unwrap_or(Nanos::NEVER),
        connect_timeout: pool.connect_timeout.map_or(Nanos::NEVER, |time| time.0),
        idle: pool.idle.map_or(Nanos::NEVER, |time| time.0),
        max_age: pool.max_age,
        dialer: match pool.connect {
            Connect::OneAtATime => Dialer::OneAtATime,
            // A connection that many attempts will share is no one attempt's own.
            Connect::Attempt if pool.streams.0 == 1 => Dialer::Attempt,
            Connect::Attempt | Connect::Background => Dialer::Background,
        },
        first_refill_wait: pool.refill_wait.base.0,
        longest_refill_wait: pool.refill_wait.cap.0,
    }
}
