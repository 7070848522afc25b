//! The keys of a policy's `pool`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::settings::{Checked, Under, ensure, read, setting, write};
use crate::units::{Draw, Nanos, Period, Whole, counted};

/// Each client keeps its own connections to each server. An attempt's `timeout` covers its wait for one.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Pool")]
pub(crate) struct PoolSettings {
    /// The most connections, open or being set up. Unlimited if left out.
    pub size: Option<Whole<1, 1_000_000_000>>,
    /// The connections that are open at the start. The pool refills to this in the background, one at a time. `"size"` keeps it full.
    min: Least,
    /// A connection that comes free is closed if this many are idle already. Unlimited if left out.
    pub max_idle: Option<Whole<0, 1_000_000_000>>,
    /// How long an attempt waits in line, first in, first out. Its answer is then `"refused"`. For ever if left out.
    pub max_wait: Option<Nanos>,
    /// A connect that takes longer fails, with the answer `"connect"`.
    pub connect_timeout: Option<Period>,
    /// A connection that has been idle for this long is closed, while there are more than `min`.
    pub idle: Option<Period>,
    /// A connection is closed at this age, or when its attempts end after that.
    pub max_age: Option<Draw<Nanos>>,
    /// The attempts on one connection at once, as in HTTP/2. With 1, an attempt that is given up closes its connection.
    pub streams: Whole<1, 1_000_000>,
    /// `attempt`: a connect is abandoned with the attempt that began it. `background`: it goes on, as it always does with several `streams`. `one-at-a-time`: only the pool connects, and attempts stay in line through its failures.
    pub connect: Connect,
    /// The pool's own wait after a refill has failed.
    pub refill_wait: RefillWait,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub(crate) enum Connect {
    #[default]
    Attempt,
    Background,
    OneAtATime,
}

/// A number, or with `None` the pool's `size`.
#[derive(Clone, Copy, Debug)]
struct Least(Option<Whole<0, 1_000_000>>);

impl Default for Least {
    fn default() -> Self {
        Self(Some(Whole(0)))
    }
}

impl Least {
    fn read(value: &Value) -> Checked<Self> {
        if value == "size" {
            Ok(Self(None))
        } else {
            read(value).map(|count| Self(Some(count)))
        }
    }

    fn write(&self) -> Value {
        self.0.map_or("size".into(), |count| write(&count))
    }
}
setting!(Least, |generator| { "anyOf": [generator.subschema_for::<Whole<0, 1_000_000>>(), { "const": "size" }] });

/// It doubles with each failure in a row.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RefillWait {
    /// The first wait.
    pub base: Period,
    /// The longest wait.
    pub cap: Period,
}

impl Default for RefillWait {
    fn default() -> Self {
        Self {
            base: Period(Nanos::MILLISECOND.times(100)),
            cap: Period::secs(5),
        }
    }
}

impl PoolSettings {
    pub fn min(&self) -> u64 {
        let size = self.size.map_or(0, |size| size.0);
        self.min.0.map_or(size, |count| count.0)
    }

    pub(super) fn check(&self) -> Checked {
        let min = self.min();
        ensure(
            self.min.0.is_some() || self.size.is_some(),
            "min",
            "is \"size\", but there is no `size`",
        )?;
        for (key, most) in [
            ("size", self.size.map(|size| size.0)),
            ("max_idle", self.max_idle.map(|most| most.0)),
        ] {
            let message = format!(
                "is {min}, which is above the `{key}` of {}",
                most.unwrap_or(0)
            );
            ensure(most.is_none_or(|most| min <= most), "min", &message)?;
        }
        ensure(
            self.max_age.is_none_or(|age| !age.is_zero()),
            "max_age",
            "must be above 0",
        )?;
        ensure(
            self.refill_wait.base.0 <= self.refill_wait.cap.0,
            "base",
            "is above `cap`",
        )
        .under(&["refill_wait"])
    }

    /// Such as "a pool of 10".
    pub fn describe_size(&self) -> String {
        self.size.map_or("a pool with no bound".into(), |size| {
            format!("a pool of {}", size.0)
        })
    }

    pub fn describe(&self) -> String {
        let details = [
            (self.min() > 0).then(|| format!("{} kept open", self.min())),
            self.max_idle.map(|most| format!("at most {} idle", most.0)),
            self.max_wait.map(|wait| format!("waits up to {wait}")),
            (self.streams.0 > 1).then(|| counted(self.streams.0, "stream") + " each"),
            self.connect_timeout
                .map(|time| format!("connect timeout {}", time.0)),
            self.max_age.map(|age| format!("maximum age {age}")),
            (self.connect == Connect::Background).then(|| "connects in the background".into()),
            (self.connect == Connect::OneAtATime).then(|| "connects one at a time".into()),
        ];
        match Vec::from_iter(details.into_iter().flatten()).join(", ") {
            details if details.is_empty() => self.describe_size(),
            details => format!("{} ({details})", self.describe_size()),
        }
    }
}
