//! `[policy.NAME.pace]`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::settings::{Checked, ensure, kinds, read, setting, write};
use crate::units::{Amount, Jitter, Nanos, Period, Rate, Scope, Share, Size, WindowStart};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Pace {
    #[serde(flatten)]
    pub kind: PaceKind,
    /// What it counts: `requests` if left out. A percentage mirrors only limits in this unit, or all if left out.
    pub unit: Option<String>,
    /// Who shares one pacer.
    #[serde(default)]
    pub scope: Scope,
    /// What it charges on sending, to settle to the true cost when an attempt succeeds. For a unit that a limit charges `after`, the mean cost if left out. Without `unit`, it is for such units if there are any.
    pub estimate: Option<Amount>,
    /// First tries neither wait for it nor pay it.
    #[serde(default)]
    pub retries_only: bool,
    /// Reads neither wait for it nor pay it.
    #[serde(default)]
    pub writes_only: bool,
    /// A call gives up once one of its attempts has been in line for longer than this.
    pub max_wait: Option<Nanos>,
    /// Spreads each wait that it imposes.
    #[serde(default)]
    pub jitter: Jitter,
}

kinds!(PaceKind: PaceRule {
    "token-bucket" => TokenBucket(BucketPace),
    "fixed-window" => FixedWindow(WindowPace),
    "sliding-log" => SlidingLog(LogPace),
});

pub(crate) trait PaceRule {
    fn flow(&self) -> Flow;
}

/// How much a pace lets through.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Flow {
    Fixed(Meter),
    /// A bucket for each of the server's limits, at this share of its rate.
    Mirror {
        share: f64,
        burst: Option<u64>,
    },
}

/// How one pacer counts.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Meter {
    Bucket {
        rate: Rate,
        burst: u64,
        initial: u64,
    },
    FixedWindow {
        limit: u64,
        window: Nanos,
        start: WindowStart,
    },
    SlidingLog {
        limit: u64,
        window: Nanos,
    },
}

impl Meter {
    /// What it lets through in the long run.
    pub fn rate(self) -> Rate {
        match self {
            Self::Bucket { rate, .. } => rate,
            Self::FixedWindow { limit, window, .. } | Self::SlidingLog { limit, window } => {
                Rate::new(limit, window)
            }
        }
    }

    /// The most that it lets through at once.
    pub fn size(self) -> u64 {
        match self {
            Self::Bucket { burst, .. } => burst,
            Self::FixedWindow { limit, .. } | Self::SlidingLog { limit, .. } => limit,
        }
    }
}

impl fmt::Display for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bucket { rate, burst, .. } => write!(f, "{rate}, burst {burst}"),
            Self::FixedWindow { limit, window, .. } => {
                write!(f, "{limit} in each window of {window}")
            }
            Self::SlidingLog { limit, window } => write!(f, "{limit} in any {window}"),
        }
    }
}

/// Lets a burst go, and then an even flow.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct BucketPace {
    /// A rate, or a percentage that mirrors the server's limits: a bucket with its burst, a window as an even flow, others not at all.
    rate: PaceRate,
    /// The capacity: 1 if left out, or the mirrored bucket's. A larger cost waits for a full bucket and leaves it in debt.
    burst: Option<Size>,
}

impl PaceRule for BucketPace {
    fn flow(&self) -> Flow {
        let burst = self.burst.map(|burst| burst.0);
        match self.rate {
            PaceRate::Mirror(share) => Flow::Mirror { share, burst },
            PaceRate::Fixed(rate) => {
                let burst = burst.unwrap_or(1);
                Flow::Fixed(Meter::Bucket {
                    rate,
                    burst,
                    initial: burst,
                })
            }
        }
    }
}

/// Lets `limit` go in each window, then nothing until the next.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct WindowPace {
    /// The most per window. A larger cost takes a window to itself.
    limit: Size,
    /// The length of a window.
    window: Period,
    /// Windows follow each other from time zero or from a random phase, or each starts with its first attempt.
    #[serde(default)]
    start: WindowStart,
}

impl PaceRule for WindowPace {
    fn flow(&self) -> Flow {
        Flow::Fixed(Meter::FixedWindow {
            limit: self.limit.0,
            window: self.window.0,
            start: self.start,
        })
    }
}

/// Lets no more than `limit` go in any stretch of `window`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LogPace {
    /// The most in any window. A larger cost waits until nothing else counts.
    limit: Size,
    /// How long an attempt counts.
    window: Period,
}

impl PaceRule for LogPace {
    fn flow(&self) -> Flow {
        Flow::Fixed(Meter::SlidingLog {
            limit: self.limit.0,
            window: self.window.0,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum PaceRate {
    Fixed(Rate),
    /// A multiple of the server's own rates.
    Mirror(f64),
}

impl PaceRate {
    fn read(value: &Value) -> Checked<Self> {
        match value.as_str().and_then(Share::percentage) {
            Some(share) if share > 100.0 => {
                Err(format!("{value} is past the limit of 10000%").into())
            }
            Some(share) => Ok(Self::Mirror(share)),
            None => read(value).map(Self::Fixed),
        }
    }

    fn write(&self) -> Value {
        match self {
            Self::Fixed(rate) => write(rate),
            Self::Mirror(share) => Share(*share).to_string().into(),
        }
    }
}
setting!(PaceRate, |_| { "title": "rate or percentage", "type": "string" });

impl Pace {
    pub fn mirrors(&self) -> bool {
        matches!(self.kind.flow(), Flow::Mirror { .. })
    }

    pub fn describe(&self) -> String {
        let rate = match self.kind.flow() {
            Flow::Fixed(meter) => meter.rate().to_string(),
            Flow::Mirror { share, .. } => format!("{} of the server's limit", Share(share)),
        };
        let unit = self
            .unit
            .as_ref()
            .map_or(String::new(), |unit| format!(" {unit}"));
        let most = self
            .max_wait
            .map_or(String::new(), |wait| format!(", waiting at most {wait}"));
        format!("paces{unit} at {rate}{}{most}", self.scope.suffix())
    }

    pub fn check(&self) -> Checked {
        match self.kind.flow() {
            Flow::Mirror { share, .. } => ensure(share > 0.0, "rate", "must be above zero"),
            Flow::Fixed(Meter::Bucket { rate, .. }) => {
                ensure(!rate.is_zero(), "rate", "must be above zero")
            }
            Flow::Fixed(_) => ensure(
                !self.jitter.can_shorten(),
                "jitter",
                "a window cannot open early; use a jitter that only lengthens a wait, such as `{ add = \"1s\" }`",
            ),
        }
    }
}
