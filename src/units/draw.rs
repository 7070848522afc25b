//! Random quantities.

use std::fmt;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Amount, Nanos, Number};
use crate::engine::Random;
use crate::settings::{Checked, Problem, Under, ensure, read, setting, unknown, write};

/// The 99th percentile of the standard normal distribution.
const Z_99: f64 = 2.326_347_874_040_841;

/// Something that can be drawn: a duration or an amount.
pub(crate) trait Quantity:
    Copy + Default + fmt::Display + Serialize + DeserializeOwned + JsonSchema
{
    fn to_f64(self) -> f64;
    fn nearest(value: f64) -> Self;
}

impl Quantity for Nanos {
    #[inline]
    fn to_f64(self) -> f64 {
        self.as_f64()
    }

    #[inline]
    fn nearest(value: f64) -> Self {
        Self::from_f64(value)
    }
}

impl Quantity for Amount {
    #[inline]
    fn to_f64(self) -> f64 {
        self.0 as f64
    }

    #[inline]
    fn nearest(value: f64) -> Self {
        Self(u64::from((value + 0.5) as u32))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Draw<T> {
    Constant(T),
    Random(Distribution<T>),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
#[schemars(inline)]
pub(crate) enum Distribution<T> {
    Uniform([T; 2]),
    Exponential(T),
    Normal {
        mean: T,
        sd: T,
    },
    Lognormal {
        median: T,
        sigma: Option<Number>,
        p99: Option<T>,
        /// `sigma`, or what `p99` makes it. It is worked out once, on reading.
        #[serde(skip)]
        spread: f64,
    },
}

impl<T: Quantity> Default for Draw<T> {
    fn default() -> Self {
        Self::Constant(T::default())
    }
}

impl<T: Quantity> Draw<T> {
    /// The keys that mark a table as a draw.
    pub const NAMES: [&str; 4] = ["uniform", "exponential", "normal", "lognormal"];

    #[inline]
    pub fn sample(&self, random: &mut Random) -> T {
        match self {
            Self::Constant(value) => *value,
            Self::Random(distribution) => T::nearest(distribution.sample(random)),
        }
    }

    /// The mean in the quantity's smallest unit.
    pub fn mean(&self) -> f64 {
        match self {
            Self::Constant(value) => value.to_f64(),
            Self::Random(distribution) => distribution.mean(),
        }
    }

    pub fn least(&self) -> T {
        match self {
            Self::Constant(least) | Self::Random(Distribution::Uniform([least, _])) => *least,
            Self::Random(_) => T::default(),
        }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self, Self::Constant(_))
    }

    pub fn is_zero(&self) -> bool {
        self.mean() == 0.0
    }

    fn read(value: &Value) -> Checked<Self> {
        let Value::Object(table) = value else {
            return read(value).map(Self::Constant);
        };
        if let Some(name) = table
            .keys()
            .find(|name| !Self::NAMES.contains(&name.as_str()))
        {
            return Err(Problem::at(name, unknown("draw", name, Self::NAMES)));
        }
        if table.len() != 1 {
            return Err(format!("a draw is exactly one of {}", Self::NAMES.join(", ")).into());
        }
        let mut distribution: Distribution<T> = read(value)?;
        distribution.check()?;
        if let Distribution::Lognormal {
            median,
            sigma,
            p99,
            spread,
        } = &mut distribution
        {
            let from_p99 = p99.map(|p99| libm::log(p99.to_f64() / median.to_f64()) / Z_99);
            *spread = sigma.map(|sigma| sigma.0).or(from_p99).unwrap_or(0.0);
        }
        Ok(Self::Random(distribution))
    }

    fn write(&self) -> Value {
        match self {
            Self::Constant(value) => write(value),
            Self::Random(distribution) => write(distribution),
        }
    }
}
setting!([T: Quantity] Draw<T>, |generator| {
    "title": "draw",
    "anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<Distribution<T>>()]
});

impl<T: Quantity> Distribution<T> {
    fn check(&self) -> Checked {
        match *self {
            Self::Uniform([low, high]) => ensure(
                low.to_f64() <= high.to_f64(),
                "uniform",
                "the lower bound comes first",
            ),
            Self::Lognormal {
                median, sigma, p99, ..
            } => {
                let spread = match (sigma, p99) {
                    (Some(sigma), None) => ensure(sigma.0 <= 10.0, "sigma", "must be at most 10"),
                    (None, Some(p99)) => ensure(
                        p99.to_f64() >= median.to_f64(),
                        "p99",
                        "`p99` is below `median`",
                    ),
                    _ => Err("give either `sigma` or `p99`".into()),
                };
                ensure(median.to_f64() > 0.0, "median", "must be above zero")
                    .and(spread)
                    .under(&["lognormal"])
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn sample(&self, random: &mut Random) -> f64 {
        match *self {
            Self::Uniform([low, high]) => random.between(low.to_f64(), high.to_f64()),
            Self::Exponential(mean) => mean.to_f64() * random.exponential(),
            Self::Normal { mean, sd } => (mean.to_f64() + sd.to_f64() * random.normal()).abs(),
            Self::Lognormal { median, spread, .. } => {
                median.to_f64() * libm::exp(spread * random.normal())
            }
        }
    }

    fn mean(&self) -> f64 {
        match *self {
            Self::Uniform([low, high]) => (low.to_f64() + high.to_f64()) / 2.0,
            Self::Exponential(mean) => mean.to_f64(),
            Self::Normal { mean, sd } if sd.to_f64() == 0.0 => mean.to_f64(),
            Self::Normal { mean, sd } => {
                let z = mean.to_f64() / sd.to_f64();
                sd.to_f64() * std::f64::consts::FRAC_2_PI.sqrt() * libm::exp(-z * z / 2.0)
                    + mean.to_f64() * libm::erf(z / std::f64::consts::SQRT_2)
            }
            Self::Lognormal { median, spread, .. } => {
                median.to_f64() * libm::exp(spread * spread / 2.0)
            }
        }
    }
}

impl<T: Quantity> fmt::Display for Draw<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(value) => write!(f, "{value}"),
            Self::Random(Distribution::Uniform([low, high])) => write!(f, "{low} to {high}"),
            Self::Random(Distribution::Exponential(mean)) => write!(f, "{mean} (exponential)"),
            Self::Random(Distribution::Normal { mean, sd }) => write!(f, "{mean} ± {sd}"),
            Self::Random(Distribution::Lognormal { median, .. }) => {
                write!(f, "{median} (log-normal median)")
            }
        }
    }
}
