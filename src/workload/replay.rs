use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pattern::{Pattern, Starts, scatter};
use crate::engine::Random;
use crate::logs::{Columns, Log};
use crate::units::Nanos;
use crate::units::counted;

/// Start times, and perhaps clients and costs, from a log.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Replay {
    /// CSV, JSON Lines or an access log, relative to the scenario file.
    pub file: String,
    /// Which columns to read, where their names do not say.
    #[serde(default)]
    pub columns: Box<Columns>,
    #[serde(skip)]
    pub calls: Option<Arc<LoggedCalls>>,
}

/// A log's calls: the first attempt of each.
#[derive(Debug)]
pub(crate) struct LoggedCalls(pub Log);

impl LoggedCalls {
    pub fn from_attempts(mut log: Log) -> Self {
        if log.has_calls {
            let mut seen = vec![false; log.entries.len()];
            log.entries.retain(|entry| {
                let is_first = !seen[entry.call as usize];
                seen[entry.call as usize] = true;
                is_first
            });
            log.entries.shrink_to_fit();
        }
        Self(log)
    }

    pub fn clients(&self) -> Option<u64> {
        self.0.clients.map(u64::from)
    }
}

impl Replay {
    fn log(&self) -> &Log {
        &self.calls.as_ref().expect("the scenario loads its logs").0
    }
}

impl Pattern for Replay {
    fn starts(&self, _: u64) -> Box<dyn Starts + '_> {
        Box::new(LoggedStarts {
            log: self.log(),
            next: 0,
        })
    }

    fn calls(&self, _: u64) -> f64 {
        self.log().entries.len() as f64
    }

    fn describe(&self, _: u64) -> String {
        let calls = counted(self.log().entries.len() as u64, "logged call");
        format!(
            "{calls} over {}",
            self.last_start().ceil_to(Nanos::MILLISECOND)
        )
    }

    fn last_start(&self) -> Nanos {
        self.log()
            .entries
            .last()
            .map_or(Nanos::ZERO, |last| last.at)
            + self.log().resolution
    }

    fn at_once(&self, _: u64) -> u64 {
        self.log().most_at_once
    }

    fn duration(&self) -> Option<Nanos> {
        Some(self.last_start().max(Nanos::SECOND))
    }
}

struct LoggedStarts<'a> {
    log: &'a Log,
    next: usize,
}

impl Starts for LoggedStarts<'_> {
    fn next_wave(&mut self, wave: &mut Vec<Nanos>, random: &mut Random) {
        let rest = &self.log.entries[self.next..];
        if let Some(together) = rest.chunk_by(|a, b| a.at == b.at).next() {
            scatter(
                wave,
                together.len(),
                together[0].at,
                self.log.resolution,
                random,
            );
            self.next += together.len();
        }
    }
}
