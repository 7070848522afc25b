//! Restarts and rolling deploys: replicas go down in batches, and come back.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::{Nanos, Whole};

/// The replicas go down in batches, which share the time from `from` to `to` evenly.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Restart {
    /// How many go down together. All if left out.
    pub batch: Option<Whole<1, 10_000>>,
    /// How long each is down. Until the next batch goes, if left out or longer than that.
    pub down_for: Option<Nanos>,
    /// A replica finishes what it has. Otherwise all its attempts, queued or in service, are reset.
    #[serde(default)]
    pub drain: bool,
    /// For this long the balancer still sends attempts to a replica that is down. They fail to connect.
    #[serde(default)]
    pub noticed_after: Nanos,
}

/// In the order that they take at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RestartStep {
    Up { was_noticed: bool },
    Down { drains: bool },
    Noticed,
}

/// What is still to happen to replicas.
#[derive(Default)]
pub(super) struct Schedule {
    /// The last number keeps equal entries apart.
    turns: BTreeSet<(Nanos, RestartStep, u16, u32)>,
    restarts: u32,
}

impl Schedule {
    pub fn add(&mut self, restart: &Restart, from: Nanos, to: Nanos, replicas: &[u16]) {
        self.restarts += 1;
        let size = restart.batch.map_or(usize::MAX, |batch| batch.0 as usize);
        let batches = replicas.chunks(size);
        let slot = Nanos((to - from).0 / batches.len().max(1) as u64);
        let down_for = restart.down_for.map_or(slot, |time| time.min(slot));
        let was_noticed = restart.noticed_after < down_for;
        // A replica that came back as it went down would be up before it was down.
        let down_for = down_for.max(Nanos(1));
        for (number, batch) in (0..).zip(batches) {
            let start = from + slot.times(number);
            let mut turns = vec![
                (
                    start,
                    RestartStep::Down {
                        drains: restart.drain,
                    },
                ),
                (start + down_for, RestartStep::Up { was_noticed }),
            ];
            if was_noticed {
                turns.push((start + restart.noticed_after, RestartStep::Noticed));
            }
            for replica in batch {
                self.turns.extend(
                    turns
                        .iter()
                        .map(|(time, turn)| (*time, *turn, *replica, self.restarts)),
                );
            }
        }
    }

    pub fn next_time(&self) -> Nanos {
        self.turns.first().map_or(Nanos::NEVER, |(time, ..)| *time)
    }

    pub fn take_due(&mut self, now: Nanos) -> Option<(RestartStep, u16)> {
        self.turns.first().filter(|(time, ..)| *time <= now)?;
        self.turns
            .pop_first()
            .map(|(_, turn, replica, _)| (turn, replica))
    }
}
