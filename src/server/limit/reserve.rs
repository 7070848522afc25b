//! What a limit with `charge = "reserve"` takes on arrival.

use std::fmt;

use serde_json::Value;

use crate::settings::{Checked, read, setting, write};
use crate::units::Amount;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reserve {
    Amount(Amount),
    /// The attempt's cost in the unit of this name.
    Unit(String),
}

impl Reserve {
    fn read(value: &Value) -> Checked<Self> {
        match value.as_str() {
            Some(name) if name.starts_with(char::is_alphabetic) => Ok(Self::Unit(name.to_owned())),
            _ => read(value).map(Self::Amount),
        }
    }

    fn write(&self) -> Value {
        match self {
            Self::Amount(amount) => write(amount),
            Self::Unit(name) => name.as_str().into(),
        }
    }
}

setting!(Reserve, |_| { "title": "whole number or unit", "type": ["integer", "string"] });

impl fmt::Display for Reserve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Amount(amount) => amount.fmt(f),
            Self::Unit(name) => name.fmt(f),
        }
    }
}
