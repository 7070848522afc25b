//! `[server.connections]`: what a new connection costs a server, and how many it takes.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::settings::{Checked, ensure};
use crate::units::{Draw, Nanos, Period, Whole, counted};

/// When Linux 6.5 and later sends a SYN again, in seconds after the first.
const LINUX_RETRANSMITS: [u64; 10] = [1, 2, 3, 4, 5, 7, 11, 19, 35, 67];
const MOST_RETRANSMITS: usize = 100;

/// With this table every attempt needs a connection. Without a `pool`, it opens its own.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Connections")]
pub(crate) struct ConnectionSettings {
    /// Worker time for each new connection, through the same queue as attempts.
    pub handshake: Draw<Nanos>,
    /// The round trips that a connect takes: 1 for TCP, 2 with TLS 1.3.
    pub round_trips: Whole<1, 20>,
    /// The most connections to one replica, open or being set up. One more is refused. Unlimited if left out.
    pub max: Option<Whole<1, 1_000_000_000>>,
    /// The most handshakes that wait for a worker at one replica. One more is dropped in silence. Unlimited if left out.
    pub backlog: Option<Whole<1, 1_000_000_000>>,
    /// When a dropped SYN is sent again, measured from the first SYN. If all are dropped, the connect times out at twice the last time.
    pub retransmit: Vec<Period>,
}

impl Default for ConnectionSettings {
    fn default() -> Self {
        Self {
            handshake: Draw::default(),
            round_trips: Whole(1),
            max: None,
            backlog: None,
            retransmit: LINUX_RETRANSMITS.map(Period::secs).into(),
        }
    }
}

impl ConnectionSettings {
    /// For a pool's connections to a server that says nothing of them.
    pub fn usual() -> &'static Self {
        static USUAL: LazyLock<ConnectionSettings> = LazyLock::new(ConnectionSettings::default);
        &USUAL
    }

    pub(super) fn check(&self) -> Checked {
        let times = &self.retransmit;
        ensure(
            (1..=MOST_RETRANSMITS).contains(&times.len()),
            "retransmit",
            "needs from 1 to 100 times",
        )?;
        ensure(
            times.is_sorted_by(|a, b| a.0 < b.0),
            "retransmit",
            "each time counts from the first connect, so each must be later than the one before",
        )
    }

    pub fn describe(&self) -> Vec<String> {
        let parts = [
            self.max
                .map(|max| format!("at most {}", counted(max.0, "connection"))),
            (!self.handshake.is_zero()).then(|| format!("a handshake of {}", self.handshake)),
            self.backlog
                .map(|backlog| format!("a backlog of {}", counted(backlog.0, "connect"))),
        ];
        parts.into_iter().flatten().collect()
    }
}

/// A server's connections, over all its replicas.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ConnectionCounts {
    pub open: u64,
    pub most: u64,
    pub opened: u64,
    pub refused: u64,
    pub dropped: u64,
}
