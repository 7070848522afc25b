//! One or two limits that may explain a log, and how they stand against each other.

use std::cmp::Reverse;

use serde::Serialize;

use super::attempts::{FittedAttempts, LoggedAnswer};
use super::limit::FittedLimit;
use super::replay::{CandidateReplay, Prediction};
use super::series::{AttemptSeries, ScoringOptions, is_held_out};
use crate::logs::LoggedHints;
use crate::units::Nanos;

/// One explanation of a log.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FitCandidate {
    /// An attempt must pass them all.
    pub limits: Vec<FittedLimit>,
    /// The share of the held-out answers that it predicts.
    pub agreement: f64,
    /// The share of the log's `Retry-After` and remaining counts that it predicts, if there are any.
    pub hints_predicted: Option<f64>,
    /// If the log cannot tell it from the best candidate: the traffic that would.
    pub settled_by: Option<String>,
    /// For each attempt, whether its answer was mispredicted.
    #[serde(skip)]
    pub(super) mistakes: Vec<bool>,
    #[serde(skip)]
    hints: usize,
}

impl FitCandidate {
    pub(super) fn new(limits: Vec<FittedLimit>, attempts: &FittedAttempts) -> Self {
        let by_limit: Vec<_> = limits
            .iter()
            .map(|limit| {
                limit.rule.rejections(&AttemptSeries::new(
                    attempts,
                    limit.rule.counting,
                    ScoringOptions::TRAINING,
                ))
            })
            .collect();
        let mut mistakes = Vec::new();
        let mut held_out = 0_u32;
        for (index, attempt) in attempts.iter().enumerate() {
            let is_known = attempt.answer != LoggedAnswer::Unknown;
            let rejects = by_limit.iter().any(|rejections| rejections[index]);
            mistakes.push(is_known && rejects != (attempt.answer == LoggedAnswer::Rejected));
            held_out += u32::from(is_known && is_held_out(index));
        }
        let (hints, hints_predicted) = hints_predicted(&limits, attempts);
        let mut candidate = Self {
            limits,
            agreement: 0.0,
            hints_predicted,
            settled_by: None,
            mistakes,
            hints,
        };
        candidate.agreement =
            1.0 - candidate.held_out_mistakes() as f64 / f64::from(held_out.max(1));
        candidate
    }

    /// In words.
    pub fn description(&self) -> String {
        let limits: Vec<_> = self
            .limits
            .iter()
            .map(|limit| limit.description.as_str())
            .collect();
        limits.join("; and ")
    }

    pub(super) fn held_out_mistakes(&self) -> usize {
        self.mistakes
            .iter()
            .enumerate()
            .filter(|(index, is_wrong)| **is_wrong && is_held_out(*index))
            .count()
    }

    pub(super) fn all_mistakes(&self) -> usize {
        self.mistakes.iter().filter(|is_wrong| **is_wrong).count()
    }

    /// By McNemar's test on the answers where the two differ, at two standard deviations.
    pub(super) fn predicts_better_than(&self, other: &Self) -> bool {
        let pairs = self.mistakes.iter().zip(&other.mistakes);
        let differing = pairs.filter(|(own, others)| own != others).count();
        other.all_mistakes() as f64 - self.all_mistakes() as f64 > 2.0 * (differing as f64).sqrt()
    }

    fn has_better_hints_than(&self, other: &Self) -> bool {
        let gap = self.hints_predicted.unwrap_or(0.0) - other.hints_predicted.unwrap_or(0.0);
        gap > 0.1 && gap * self.hints as f64 > 4.0
    }
}

/// Puts the best first. Among those that the answers cannot tell apart, hints decide, and then simplicity.
pub(super) fn rank(candidates: &mut [FitCandidate]) {
    let simplicity = |candidate: &FitCandidate| {
        let rule = candidate.limits[0].rule;
        (
            candidate.limits.len(),
            rule.counts_rejected,
            rule.counting.unit.is_some(),
            rule.counting.is_per_client,
            rule.kind,
        )
    };
    candidates.sort_by_cached_key(|candidate| {
        (
            candidate.held_out_mistakes(),
            candidate.all_mistakes(),
            simplicity(candidate),
        )
    });
    let is_tied = |candidate: &FitCandidate| !candidates[0].predicts_better_than(candidate);
    let by_hints = (0..candidates.len()).filter(|place| {
        is_tied(&candidates[*place]) && candidates[*place].has_better_hints_than(&candidates[0])
    });
    if let Some(place) =
        by_hints.min_by_key(|place| Reverse(candidates[*place].hints_predicted.map(f64::to_bits)))
    {
        candidates[..=place].rotate_right(1);
    }
    let Some((best, others)) = candidates.split_first_mut() else {
        return;
    };
    for other in others
        .iter_mut()
        .filter(|other| !best.predicts_better_than(other) && !best.has_better_hints_than(other))
    {
        other.settled_by = Some(telling_traffic(&best.limits[0], &other.limits[0]).into());
    }
}

fn telling_traffic(one: &FittedLimit, other: &FittedLimit) -> &'static str {
    let (one, other) = (one.rule, other.rule);
    if one.counting.is_per_client != other.counting.is_per_client {
        "two clients that are busy at the same time"
    } else if one.counting.unit != other.counting.unit {
        "a stretch of small calls, and then one of large calls"
    } else if one.kind == other.kind && one.counts_rejected != other.counts_rejected {
        "steady traffic at twice the limit, which goes on through the rejections"
    } else if one.kind.has_period() != other.kind.has_period() {
        "a longer log, with attempts that go on well after the first rejections"
    } else {
        "a pause until the limit is whole, one attempt, and half a window later a burst that goes on for three windows"
    }
}

/// How many hints the log has, and the share of them that these limits would have sent.
fn hints_predicted(limits: &[FittedLimit], attempts: &FittedAttempts) -> (usize, Option<f64>) {
    if !attempts.log.has_hint_columns() {
        return (0, None);
    }
    let servers: Vec<_> = limits.iter().map(FittedLimit::as_servers).collect();
    let mut replays = Vec::new();
    for (FittedLimit { rule, .. }, limit) in limits.iter().zip(&servers) {
        let offset = if rule.kind.has_phase() {
            (-rule.phase).rem_euclid(rule.period)
        } else {
            0.0
        };
        replays.push(CandidateReplay::new(
            limit,
            rule.counting.unit,
            1,
            Nanos::from_secs_f64(offset),
        ));
    }
    let mut checks = Vec::new();
    for attempt in attempts.iter() {
        let predictions: Vec<_> = replays
            .iter_mut()
            .map(|replay| replay.on_attempt(attempts, &attempt))
            .collect();
        checks.extend(check_hints(
            attempts.log.hints(attempt.entry),
            attempt.answer,
            &predictions,
        ));
    }
    let right = checks.iter().filter(|is_right| **is_right).count();
    (
        checks.len(),
        (!checks.is_empty()).then(|| right as f64 / checks.len() as f64),
    )
}

/// A server rounds a wait to the second, up or down.
fn check_hints(
    hints: LoggedHints,
    answer: LoggedAnswer,
    predictions: &[Prediction],
) -> impl Iterator<Item = bool> + use<> {
    let longest = predictions
        .iter()
        .filter_map(|prediction| prediction.wait)
        .max();
    let is_wait = |logged: f32| {
        let tolerance = if logged.fract() == 0.0 { 1.01 } else { 0.02 };
        longest.is_some_and(|wait| (wait.as_secs() - f64::from(logged)).abs() <= tolerance)
    };
    let is_left = |logged: f32| {
        predictions
            .iter()
            .any(|prediction| (prediction.remaining as f32 - logged).abs() <= 1.0 + logged * 0.01)
    };
    let wait = hints
        .retry_after
        .filter(|_| answer == LoggedAnswer::Rejected)
        .map(is_wait);
    wait.into_iter().chain(hints.remaining.map(is_left))
}
