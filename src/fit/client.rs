//! How the logged client retries, and the presets that come nearest.

use serde::Serialize;
use serde_json::Value;

use super::attempts::{FittedAttempt, FittedAttempts, LoggedAnswer};
use super::initial_guess::quantile;
use crate::analysis::of_backoff;
use crate::policy::Policy;
use crate::scenario::{Plan, Preset, Scenario};

const RETRIES_SHOWN: usize = 10;
const PRESET_SAMPLES: u32 = 200;
/// Presets further off than this share of a wait are not named.
const NEAR: f64 = 0.2;
/// Added to the distance of a preset that makes another number of attempts, since people often change only that.
const OTHER_ATTEMPTS: f64 = 0.02;

/// The retries of a log that has call ids.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FittedClient {
    /// For the first few retries, the waits that no `Retry-After` accounts for.
    pub waits: Vec<LoggedWaits>,
    /// Of the retries after a `Retry-After`, the share that came when it said.
    pub follows_hints: Option<f64>,
    /// The attempts after which calls gave up, if any clearly did.
    pub gives_up_after: Option<u32>,
    /// The most attempts that any call made.
    pub most_attempts: u32,
    /// The presets whose backoff fits, the nearest first.
    pub nearest_presets: Vec<String>,
}

/// The waits before one retry, in seconds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LoggedWaits {
    /// From 1.
    pub retry: usize,
    /// How many there were.
    pub count: usize,
    /// The shortest.
    pub least: f64,
    /// Their mean.
    pub mean: f64,
    /// The longest.
    pub greatest: f64,
    #[serde(skip)]
    sd: f64,
}

impl LoggedWaits {
    fn of(retry: usize, waits: &[f64]) -> Self {
        let count = waits.len();
        let mean = waits.iter().sum::<f64>() / count as f64;
        let variance = waits.iter().map(|wait| (wait - mean).powi(2)).sum::<f64>() / count as f64;
        let least = waits.iter().copied().fold(f64::INFINITY, f64::min);
        Self {
            retry,
            count,
            least,
            mean,
            greatest: waits.iter().copied().fold(0.0, f64::max),
            sd: variance.sqrt(),
        }
    }
}

impl FittedClient {
    /// `None` if no call was retried.
    pub(super) fn of(attempts: &FittedAttempts) -> Option<Self> {
        let mut sorted: Vec<_> = attempts.iter().collect();
        let end = sorted.last()?.at.as_secs();
        sorted.sort_by_key(|attempt| attempt.entry.call);
        let calls = || sorted.chunk_by(|a, b| a.entry.call == b.entry.call);
        let most_attempts = calls().map(<[_]>::len).max().filter(|most| *most > 1)?;

        let mut by_retry = vec![Vec::new(); RETRIES_SHOWN];
        let mut obeyed = Vec::new();
        let mut longest: f64 = 0.0;
        for (retry, pair) in calls().flat_map(|call| call.windows(2).enumerate()) {
            let wait =
                (pair[1].at.as_secs() - (pair[0].at + pair[0].entry.elapsed).as_secs()).max(0.0);
            let hint = attempts.log.hints(pair[0].entry).retry_after.map(f64::from);
            let obeys = hint.map(|hint| (hint - 0.05..=hint * 1.05 + 0.1).contains(&wait));
            obeyed.extend(obeys);
            longest = longest.max(wait);
            if let Some(waits) = by_retry.get_mut(retry) {
                waits.push((wait, obeys == Some(true)));
            }
        }
        let follows_hints = (!obeyed.is_empty())
            .then(|| obeyed.iter().filter(|obeys| **obeys).count() as f64 / obeyed.len() as f64);
        // A client that ignores hints still meets some by chance.
        let is_own =
            |(wait, obeys): &(f64, bool)| (!obeys || follows_hints < Some(0.8)).then_some(*wait);
        let own = by_retry
            .iter()
            .map(|waits| waits.iter().filter_map(is_own).collect::<Vec<_>>());
        let waits = (1..)
            .zip(own)
            .filter(|(_, waits)| !waits.is_empty())
            .map(|(retry, waits)| LoggedWaits::of(retry, &waits));

        // A call that the end of the log cuts short has not given up.
        let has_given_up = |call: &&[FittedAttempt]| {
            call.last().is_some_and(|last| {
                last.answer == LoggedAnswer::Rejected
                    && (call.len() == most_attempts || last.at.as_secs() + 2.0 * longest < end)
            })
        };
        let mut lengths: Vec<_> = calls()
            .filter(has_given_up)
            .map(|call| call.len() as f64)
            .collect();
        let gives_up_after = quantile(&mut lengths, 0.5)
            .filter(|_| lengths.len() >= 3)
            .map(|length| length as u32);
        let mut client = Self {
            waits: waits.collect(),
            follows_hints,
            gives_up_after,
            most_attempts: most_attempts as u32,
            nearest_presets: Vec::new(),
        };
        client.nearest_presets = client.nearest();
        Some(client)
    }

    /// That of the nearest preset. Waits that are alike do not show that the client is that library, or has its other settings.
    pub(crate) fn nearest_backoff(&self) -> Option<Value> {
        let policy = policy_of(self.nearest_presets.first()?)?;
        Some(policy.without_defaults()["backoff"].take())
    }

    fn nearest(&self) -> Vec<String> {
        let distance = |preset: &Preset| {
            Some((
                self.distance_to(&policy_of(preset.name)?)?,
                preset.name.to_owned(),
            ))
        };
        let mut near: Vec<_> = Preset::policies()
            .iter()
            .filter_map(distance)
            .filter(|(distance, _)| *distance <= NEAR)
            .collect();
        near.sort_by(|a, b| a.0.total_cmp(&b.0));
        let least = near.first().map_or(0.0, |(distance, _)| *distance);
        near.into_iter()
            .take_while(|(distance, _)| *distance < least + 1.5 * OTHER_ATTEMPTS)
            .map(|(_, name)| name)
            .take(8)
            .collect()
    }

    /// How far the means and spreads of its waits are from the logged ones, as a share of a wait.
    fn distance_to(&self, policy: &Policy) -> Option<f64> {
        let retries = self.waits.last()?.retry;
        let ranges = of_backoff(policy.backoff.as_ref()?, retries, PRESET_SAMPLES).ok()?;
        let mut total = 0.0;
        let mut count = 0.0;
        for logged in &self.waits {
            let range = ranges[logged.retry - 1];
            let mean = range.mean / 1e9;
            // That of a uniform draw, which most jitter is.
            let sd = (range.greatest - range.least) / 1e9 / 12_f64.sqrt();
            let gap = (logged.mean - mean).abs() + (logged.sd - sd).abs();
            total += logged.count as f64 * gap / logged.mean.max(mean).max(0.05);
            count += logged.count as f64;
        }
        let attempts = policy.most_attempts().0;
        let has_other_attempts = self
            .gives_up_after
            .map_or(attempts < self.most_attempts, |logged| logged != attempts);
        Some(
            total / count
                + if has_other_attempts {
                    OTHER_ATTEMPTS
                } else {
                    0.0
                },
        )
    }
}

/// `None` for a preset that needs a server to mirror, or that wraps another.
fn policy_of(preset: &str) -> Option<Policy> {
    let mut scenario = Scenario::from_toml("").ok()?;
    let plan = Plan::new(scenario.compare([preset]).ok()?).ok()?;
    let model = plan
        .model(&plan.document, &Default::default(), preset)
        .ok()?;
    let stack: Vec<_> = model.workload_stack().collect();
    (stack.len() == 1).then(|| stack[0].policy.clone())
}
