//! What an attempt weighs, in each unit.

use std::fmt;

use super::Whole;

/// A cost in one unit.
pub(crate) type Amount = Whole<0, { u32::MAX as u64 }>;

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A unit's place in a scenario's list of units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Unit(pub u8);

impl Unit {
    pub const REQUESTS: Self = Self(0);
    /// The name of [`Self::REQUESTS`].
    pub const DEFAULT_NAME: &str = "requests";
    /// How many units a scenario may have, `requests` included.
    pub const MOST: usize = 8;

    pub fn default_name() -> String {
        Self::DEFAULT_NAME.to_owned()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cost([u32; Unit::MOST]);

impl Cost {
    pub const ONE_REQUEST: Self = Self([1, 0, 0, 0, 0, 0, 0, 0]);

    #[inline]
    pub fn of(&self, unit: Unit) -> u64 {
        self.0[usize::from(unit.0) % Unit::MOST].into()
    }

    pub fn set(&mut self, unit: Unit, amount: u64) {
        self.0[usize::from(unit.0)] = u32::try_from(amount).unwrap_or(u32::MAX);
    }
}

/// An estimate of a cost that is known only with the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Estimate {
    Fixed(u64),
    /// The call's cost in another unit, such as the `max_tokens` that it asks for.
    AsMuchAs(Unit),
}

impl Estimate {
    #[inline]
    pub fn for_cost(self, cost: &Cost) -> u64 {
        match self {
            Self::Fixed(amount) => amount,
            Self::AsMuchAs(unit) => cost.of(unit),
        }
    }
}
