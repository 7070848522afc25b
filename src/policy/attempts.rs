//! How often a call may be tried.

use std::fmt;

use serde_json::Value;

use crate::settings::{Checked, setting};
use crate::units::Whole;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Attempts(pub u32);

impl Attempts {
    pub const UNLIMITED: Self = Self(u32::MAX);

    fn read(value: &Value) -> Checked<Self> {
        match Whole::<1, 1_000_000_000>::read(value) {
            Ok(Whole(count)) => Ok(Self(count as u32)),
            Err(_) if value == "unlimited" => Ok(Self::UNLIMITED),
            Err(problem) => Err(format!(
                "{}; give a count that includes the first try, or \"unlimited\"",
                problem.message
            )
            .into()),
        }
    }

    fn write(&self) -> Value {
        if *self == Self::UNLIMITED {
            "unlimited".into()
        } else {
            self.0.into()
        }
    }
}
setting!(Attempts, |_| { "anyOf": [{ "title": "count", "type": "integer", "minimum": 1 }, { "const": "unlimited" }] });

impl fmt::Display for Attempts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::UNLIMITED {
            f.write_str("unlimited")
        } else {
            self.0.fmt(f)
        }
    }
}
