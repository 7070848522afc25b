//! A server's limits in the terms that nginx and Envoy share.

use serde_json::{Map, Value, json};

use crate::server::{Limit, ServerSettings};
use crate::settings::{read, write};
use crate::units::{Nanos, Scope, Unit};

pub(super) const KEYS_MUST_BE_CHECKED: &str = "# Each made-up key gets a bucket too. So reject unknown keys before this, or keep a limit on all clients as well.";

/// The limits on requests, and what a rejection says.
#[derive(Clone, Debug)]
pub(crate) struct Limiter {
    pub(super) limits: Vec<PortableLimit>,
    /// In whole seconds: the least, and the most that jitter adds.
    pub(super) retry_after: Option<(u64, u64)>,
    pub(super) key_header: String,
    pub(super) replicas: u64,
}

#[derive(Clone, Debug)]
pub(super) struct PortableLimit {
    pub name: String,
    pub scope: Scope,
    pub status: u16,
    /// The burst, or without a rate the most at once.
    pub size: u64,
    pub per_second: Option<f64>,
    /// It holds attempts, so that they go on at its rate.
    pub delays: bool,
}

/// A limiter as some proxy's config.
pub(crate) struct WrittenLimiter {
    pub text: String,
    /// The limiter that it is.
    pub carried: Limiter,
}

impl Limiter {
    pub fn of(server: &ServerSettings, replicas: u64) -> Self {
        let limits: Vec<_> = server
            .limit
            .iter()
            .filter_map(PortableLimit::near)
            .collect();
        // Neither proxy can work out the true wait. It is at most the time for one token, of the bucket that runs out first.
        let with_a_rate = limits
            .iter()
            .filter_map(|limit| Some((limit.size, limit.per_second?)));
        let for_a_token = with_a_rate
            .min_by_key(|(size, _)| *size)
            .map_or(0.0, |(_, rate)| 1.0 / rate);
        let wait =
            read::<Nanos>(&write(&server.retry_after.wait)).map_or(for_a_token, Nanos::as_secs);
        let (least, most) = server.retry_after.jitter.bounds(wait.ceil().max(1.0) * 1e9);
        let [least, most] = [least, most].map(|nanoseconds| (nanoseconds / 1e9).ceil() as u64);
        Self {
            limits,
            retry_after: server
                .retry_after
                .is_sent()
                .then_some((least, most - least)),
            key_header: server
                .key_header
                .clone()
                .filter(|name| name != "none")
                .unwrap_or("authorization".into()),
            replicas,
        }
    }

    /// The server's keys `limit` and `retry_after`, as a scenario would write them.
    pub fn keys(&self) -> Value {
        let limits: Map<_, _> = self
            .limits
            .iter()
            .map(|limit| (limit.name.clone(), limit.table()))
            .collect();
        let retry_after = match self.retry_after {
            None => json!({ "form": "none" }),
            Some((least, added)) => {
                json!({ "wait": Nanos::secs(least), "jitter": { "add": Nanos::secs(added) } })
            }
        };
        json!({ "limit": limits, "retry_after": retry_after })
    }

    pub(super) fn remark_on_replicas(&self) -> String {
        match self.replicas {
            1 => String::new(),
            replicas => {
                format!("# For each of {replicas} replicas, since each counts by itself.\n")
            }
        }
    }
}

impl PortableLimit {
    /// A window becomes a bucket of the same size and rate. `None` for a limit on anything but requests.
    fn near((name, limit): (&String, &Limit)) -> Option<Self> {
        let kind = write(limit)["kind"].take();
        let per_second = limit
            .rule
            .rate()
            .map(|rate| rate.per_second())
            .filter(|rate| *rate > 0.0);
        (limit.unit == Unit::DEFAULT_NAME && (per_second.is_some() || kind == "concurrency")).then(
            || Self {
                name: name.clone(),
                scope: limit.scope,
                status: limit.status().0,
                size: limit.rule.size().max(1),
                per_second,
                delays: kind == "leaky-bucket",
            },
        )
    }

    fn table(&self) -> Value {
        let mut table = match self.per_second {
            None => json!({ "kind": "concurrency", "limit": self.size }),
            Some(rate) => {
                json!({ "kind": if self.delays { "leaky-bucket" } else { "token-bucket" }, "burst": self.size, "rate": format!("{rate}/s") })
            }
        };
        table["scope"] = json!(self.scope);
        table["status"] = self.status.into();
        table
    }

    /// A name that any config can take. The number tells it from another that differs only in its signs.
    pub fn plain_name(&self, number: usize) -> String {
        let name = self
            .name
            .replace(|sign: char| !sign.is_ascii_alphanumeric(), "_");
        if name == self.name && !name.is_empty() {
            name
        } else {
            format!("{name}_{number}")
        }
    }
}
