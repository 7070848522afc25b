//! Quantities, the way people write them, and the arithmetic that clients and servers share.

mod cost;
mod counter;
mod draw;
mod jitter;
mod keyed;
mod noise;
mod number;
mod rate;
mod rolling;
mod scope;

mod time;

pub(crate) use cost::{Amount, Cost, Estimate, Unit};
pub(crate) use counter::{Bucket, ChargeLog, Counter, CurrentWindow, WindowStart};
pub(crate) use draw::Draw;
pub(crate) use jitter::Jitter;
pub(crate) use keyed::Keyed;
pub(crate) use noise::TimingNoise;
pub(crate) use number::{Number, Share, Size, Whole, counted, rounded_up, with_digits};
pub(crate) use rate::Rate;
pub(crate) use rolling::Rolling;
pub(crate) use scope::{Identity, Scope};
pub(crate) use time::{Nanos, Period, Skew};
