//! Quantities, the way people write them, and the arithmetic that clients and servers share.

mod bucket;
mod cost;
mod draw;
mod jitter;
mod keyed;
mod number;
mod rate;
mod rolling;
mod scope;

mod time;

pub(crate) use bucket::Bucket;
pub(crate) use cost::{Amount, Cost, Unit};
pub(crate) use draw::Draw;
pub(crate) use jitter::Jitter;
pub(crate) use keyed::Keyed;
pub(crate) use number::{Number, Share, Size, Whole, counted};
pub(crate) use rate::Rate;
pub(crate) use rolling::Rolling;
pub(crate) use scope::{Identity, Scope};
pub(crate) use time::{Nanos, Period, Skew};
