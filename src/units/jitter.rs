//! Random spread on a wait.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Nanos, Number};
use crate::engine::Random;
use crate::settings::{Checked, ensure, read, setting, unknown, write};

/// Multiplies a wait by U(`low`, `high`), then adds U(0, `add`).
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Jitter {
    low: f64,
    high: f64,
    add: Nanos,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Table {
    /// Multiplies the wait by a uniform draw between these two.
    scale: Option<[Number; 2]>,
    /// Adds a uniform draw from zero to this.
    add: Option<Nanos>,
}

impl Default for Jitter {
    fn default() -> Self {
        Self::NONE
    }
}

impl Jitter {
    pub const NONE: Self = Self::from(1.0);
    const NAMED: [(&str, Self); 3] = [
        ("none", Self::NONE),
        ("full", Self::from(0.0)),
        ("equal", Self::from(0.5)),
    ];

    const fn from(low: f64) -> Self {
        Self {
            low,
            high: 1.0,
            add: Nanos::ZERO,
        }
    }

    /// Spreads a wait given in nanoseconds.
    #[inline(always)]
    pub fn apply(&self, wait: f64, random: &mut Random) -> f64 {
        let scale = if self.low == self.high {
            self.low
        } else {
            random.between(self.low, self.high)
        };
        let extra = if self.add.is_zero() {
            0.0
        } else {
            self.add.as_f64() * random.unit()
        };
        wait * scale + extra
    }

    /// The result of [`Self::apply`] if each draw falls at this share of its range.
    pub fn at_share(&self, wait: f64, share: f64) -> f64 {
        let (least, greatest) = self.bounds(wait);
        least + (greatest - least) * share
    }

    /// The least and the greatest result of [`Self::apply`].
    pub fn bounds(&self, wait: f64) -> (f64, f64) {
        (wait * self.low, wait * self.high + self.add.as_f64())
    }

    pub fn is_random(&self) -> bool {
        self.low != self.high || !self.add.is_zero()
    }

    pub fn can_shorten(&self) -> bool {
        self.low < 1.0
    }

    fn read(value: &Value) -> Checked<Self> {
        if !value.is_object() {
            let name = value
                .as_str()
                .map_or_else(|| value.to_string(), String::from);
            let found = Self::NAMED.iter().find(|(known, _)| *known == name);
            let names = [
                "none",
                "full",
                "equal",
                "{ scale = [lo, hi] }",
                "{ add = \"1s\" }",
            ];
            return found
                .map(|(_, jitter)| *jitter)
                .ok_or_else(|| unknown("jitter", &name, names).into());
        }
        let table: Table = read(value)?;
        let [low, high] = table.scale.unwrap_or([Number(1.0); 2]);
        ensure(low <= high, "scale", "the lower bound comes first")?;
        Ok(Self {
            low: low.0,
            high: high.0,
            add: table.add.unwrap_or_default(),
        })
    }

    fn write(&self) -> Value {
        match Self::NAMED.iter().find(|(_, jitter)| jitter == self) {
            Some((name, _)) => (*name).into(),
            None => write(&Table {
                scale: Some([Number(self.low), Number(self.high)])
                    .filter(|scale| *scale != [Number(1.0); 2]),
                add: Some(self.add).filter(|add| !add.is_zero()),
            }),
        }
    }
}
setting!(Jitter, |generator| {
    "title": "jitter",
    "anyOf": [{ "enum": ["none", "full", "equal"] }, generator.subschema_for::<Table>()]
});

/// The terms to append to a formula, with a leading space; nothing if there is no jitter.
impl fmt::Display for Jitter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.low != self.high {
            write!(f, " × U({}, {})", self.low, self.high)?;
        } else if self.low != 1.0 {
            write!(f, " × {}", self.low)?;
        }
        if !self.add.is_zero() {
            write!(f, " + U(0, {})", self.add)?;
        }
        Ok(())
    }
}
