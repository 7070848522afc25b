//! All that `fit` finds in a log.

use std::path::PathBuf;

use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use super::agreement::explains;
use super::attempts::{FittedAttempts, LoggedAnswer};
use super::candidate::{FitCandidate, rank};
use super::client::FittedClient;
use super::late_stamps::{estimates, rate_while_rejecting};
use super::limit::FittedLimit;
use super::observed_log::{ObservedLog, table_of};
use super::rule::Rule;
use super::search::search;
use super::series::{AttemptSeries, Counting, ScoringOptions, is_held_out};
use super::timing::FittedTiming;
use crate::error::{Error, Result};
use crate::logs::{Log, Reading};
use crate::protocol::Status;
use crate::run::Runner;
use crate::scenario::resolved;
use crate::settings::read;
use crate::units::Nanos;

const MOST_ATTEMPTS: usize = 200_000;
const MOST_ATTEMPTS_WITH_LATE_STAMPS: usize = 10_000;
const MOST_CANDIDATES: usize = 6;
/// What limiters answer, from the surest sign of one: 503 is nginx's default, and 403 is GitHub's.
const USUAL_REJECTIONS: [u16; 3] = [429, 503, 403];

/// Whether a log gave its limit away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FitOutcome {
    /// The first candidate explains it.
    Explained,
    /// Its times are those of the answers, so no single answer can be predicted. The only candidate is estimated from counts.
    Estimated,
    /// Even the best candidate does not explain it.
    Unexplained,
    /// It has too few rejections, or too few other answers, to search.
    TooFew,
}

/// The limit, service time and backoff behind a log.
///
/// ```
/// # use retrystorm::{ObservedLog, Runner};
/// // Twenty attempts a second, of which the first ten get in.
/// let line = |n| format!("{:.2},{}\n", f64::from(n) / 20.0, if n % 20 < 10 { 200 } else { 429 });
/// let csv = format!("time_s,status\n{}", (0..400).map(line).collect::<String>());
/// let fit = ObservedLog::from_bytes("calls.csv", csv.into_bytes(), &[])?.fit(&[], &Runner::new())?;
/// assert_eq!(fit.best().unwrap().limits[0].settings["limit"], 10);
/// # Ok::<(), retrystorm::Error>(())
/// ```
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fit {
    /// The log's name.
    pub source: String,
    /// What came of the search.
    pub outcome: FitOutcome,
    /// The statuses that were taken for rejections.
    pub rejection_statuses: Vec<u16>,
    /// The attempts that were used.
    pub attempts: usize,
    /// Those of them that were rejected.
    pub rejected: usize,
    /// The share of the held-out answers that always guessing the commoner one gets right.
    pub baseline: f64,
    /// The best first.
    pub candidates: Vec<FitCandidate>,
    /// Of the attempts that got in, the share that was answered with a 5xx.
    pub error_rate: f64,
    /// `None` if the log has no durations.
    pub timing: Option<FittedTiming>,
    /// `None` if the log shows no retries.
    pub client: Option<FittedClient>,
    /// The most that was admitted within any second, and within any minute.
    pub most_admitted: [usize; 2],
    /// The successes a second while rejections went on, if they did for long.
    pub rate_while_rejecting: Option<f64>,
    /// For an estimated limit: how much later than a rejection a success is typically logged, in seconds.
    pub success_delay: Option<f64>,
    /// The size of the limit, if the answers state it.
    pub stated_limit: Option<f32>,
    pub(crate) reading: Reading,
    #[serde(skip)]
    pub(crate) has_coarse_stamps: bool,
    #[serde(skip)]
    pub(crate) is_of_totals: bool,
    #[serde(skip)]
    pub(crate) rejects_in_one_stretch: bool,
    #[serde(skip)]
    pub(crate) has_calls: bool,
    /// The form of `retry_after` that the rejections show, if the log has a column for it.
    #[serde(skip)]
    pub(crate) hint_form: Option<&'static str>,
    /// Where the log is, unless it is in memory.
    #[serde(skip)]
    pub(crate) path: Option<PathBuf>,
    /// The columns that the user named, as `[workload.columns]` takes them.
    #[serde(skip)]
    pub(crate) columns: Value,
    /// For each limit of the first candidate.
    #[serde(skip)]
    pub(crate) loads: Vec<Vec<LoadedAttempt>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LoadedAttempt {
    pub seconds: f64,
    /// The least size of limit that would have admitted it.
    pub load: f64,
    pub is_rejected: bool,
    pub is_mistake: bool,
}

impl Fit {
    /// A search needs this many rejections, and as many other answers.
    pub const FEWEST_ANSWERS: usize = 10;

    /// The candidate that explains the log, if one does.
    pub fn best(&self) -> Option<&FitCandidate> {
        self.candidates
            .first()
            .filter(|_| matches!(self.outcome, FitOutcome::Explained | FitOutcome::Estimated))
    }
}

impl ObservedLog {
    /// Finds what explains the log. `rejections` are the statuses that a limit sent; with none, they are guessed.
    pub fn fit(&self, rejections: &[u16], runner: &Runner) -> Result<Fit> {
        let log = &self.log;
        let codes = if rejections.is_empty() {
            vec![usual_rejection(log)]
        } else {
            rejections.to_vec()
        };
        let statuses: Vec<_> = codes
            .iter()
            .map(|code| status_of(*code))
            .collect::<Result<_>>()?;
        let attempts = FittedAttempts::of(log, &statuses).cut_to(MOST_ATTEMPTS);
        let rejected = attempts.count(LoggedAnswer::Rejected);
        let has_enough =
            rejected.min(attempts.count(LoggedAnswer::Admitted)) >= Fit::FEWEST_ANSWERS;
        // The rows of a log of totals show no single answer.
        let mut candidates = if has_enough && !log.is_of_totals {
            runner.install(0, || candidates(&attempts, runner))?
        } else {
            Vec::new()
        };
        let baseline = baseline(&attempts);
        let mut outcome = match candidates.first() {
            None if has_enough => FitOutcome::Unexplained,
            None => FitOutcome::TooFew,
            Some(best) if explains(best.agreement, baseline) => FitOutcome::Explained,
            Some(_) => FitOutcome::Unexplained,
        };
        let timing = FittedTiming::of(&attempts);
        let mut loads = candidates
            .first()
            .map_or(Vec::new(), |best| loads(best, &attempts));
        let mut success_delay = None;
        let is_rough = candidates
            .first()
            .is_some_and(|best| best.all_mistakes() * 20 > rejected);
        if is_rough && timing.is_none() && log.resolution.is_zero() {
            let fewer = FittedAttempts::of(log, &statuses).cut_to(MOST_ATTEMPTS_WITH_LATE_STAMPS);
            let series =
                AttemptSeries::new(&fewer, Counting::ALL_REQUESTS, ScoringOptions::TRAINING);
            let estimates = estimates(&series);
            // Late stamps can also make a wrong limit look fairly good.
            let shows_a_delay = estimates.iter().all(|own| own.delay > 0.0);
            if !estimates.is_empty() && (outcome == FitOutcome::Unexplained || shows_a_delay) {
                let (limit, delay) = FittedLimit::estimated(&estimates, &series);
                loads = vec![estimated_loads(
                    &limit,
                    &series.with_rejections_later(delay),
                )];
                candidates = vec![FitCandidate::new(vec![limit], &attempts)];
                (outcome, success_delay) = (FitOutcome::Estimated, Some(delay));
            }
        }
        let requests =
            AttemptSeries::new(&attempts, Counting::ALL_REQUESTS, ScoringOptions::TRAINING);
        let columns = self
            .columns
            .iter()
            .map(|(role, name)| (role.as_str(), name.as_str()));
        Ok(Fit {
            source: self.name.clone(),
            outcome,
            rejection_statuses: codes,
            attempts: attempts.stretch.len(),
            rejected,
            baseline,
            error_rate: error_rate(&attempts),
            timing,
            rate_while_rejecting: rate_while_rejecting(&requests),
            success_delay,
            rejects_in_one_stretch: rejects_in_one_stretch(&attempts),
            is_of_totals: log.is_of_totals,
            client: FittedClient::of(&attempts),
            most_admitted: [1, 60].map(|seconds| most_admitted(&attempts, Nanos::secs(seconds))),
            stated_limit: attempts
                .iter()
                .find_map(|attempt| log.hints(attempt.entry).limit),
            reading: log.reading.clone(),
            has_coarse_stamps: !log.resolution.is_zero(),
            has_calls: log.has_calls,
            hint_form: hint_form(&attempts),
            path: self.path.as_deref().map(resolved),
            columns: table_of(columns),
            loads,
            candidates,
        })
    }
}

fn status_of(code: u16) -> Result<Status> {
    let status = read(&code.into()).ok().filter(|_| code >= 400);
    status.ok_or_else(|| {
        Error::new(format!(
            "a rejection's status is from 400 to 599, not {code}"
        ))
    })
}

fn usual_rejection(log: &Log) -> u16 {
    let occurs = |code: &u16| {
        status_of(*code).is_ok_and(|status| log.entries.iter().any(|entry| entry.status == status))
    };
    USUAL_REJECTIONS
        .into_iter()
        .find(occurs)
        .unwrap_or(USUAL_REJECTIONS[0])
}

fn candidates(attempts: &FittedAttempts, runner: &Runner) -> Result<Vec<FitCandidate>> {
    let alone =
        |rule: Rule| FitCandidate::new(vec![FittedLimit::new(rule, attempts, &[])], attempts);
    let mut candidates: Vec<_> = search(attempts, ScoringOptions::TRAINING, runner)?
        .into_par_iter()
        .map(alone)
        .collect();
    rank(&mut candidates);
    let best = &candidates[0];
    // Stamps that are off by a millisecond cause a few mistakes in any real log.
    if best.all_mistakes() * 50 > attempts.count(LoggedAnswer::Rejected) {
        let pair = best_pair(attempts, runner)?;
        if pair.predicts_better_than(best)
            && pair.held_out_mistakes() * 2 < best.held_out_mistakes()
        {
            candidates.insert(0, pair);
            candidates
                .iter_mut()
                .for_each(|candidate| candidate.settled_by = None);
        }
    }
    let mut described = Vec::new();
    candidates.retain(|candidate| {
        let is_new = !described.contains(&candidate.description());
        described.push(candidate.description());
        is_new
    });
    // Those that are tied stay, however many they are.
    let mut kept = 0..;
    candidates
        .retain(|candidate| kept.next() < Some(MOST_CANDIDATES) || candidate.settled_by.is_some());
    Ok(candidates)
}

/// A true limit rejects nothing that was admitted, though it may leave rejections for another to explain.
fn best_pair(attempts: &FittedAttempts, runner: &Runner) -> Result<FitCandidate> {
    let rejections = |rule: &Rule| {
        rule.rejections(&AttemptSeries::new(
            attempts,
            rule.counting,
            ScoringOptions::TRAINING,
        ))
    };
    let beside = |other: &Rule| -> Result<Rule> {
        Ok(search(
            attempts,
            ScoringOptions {
                of_other_limit: &rejections(other),
                ..ScoringOptions::TRAINING
            },
            runner,
        )?[0])
    };
    let first = search(
        attempts,
        ScoringOptions {
            false_rejection: 10,
            ..ScoringOptions::TRAINING
        },
        runner,
    )?[0];
    let second = beside(&first)?;
    let limits = vec![
        FittedLimit::new(first, attempts, &rejections(&second)),
        FittedLimit::new(second, attempts, &rejections(&first)),
    ];
    Ok(FitCandidate::new(limits, attempts))
}

fn baseline(attempts: &FittedAttempts) -> f64 {
    let count = |answer| {
        attempts
            .iter()
            .enumerate()
            .filter(|(index, attempt)| attempt.answer == answer && is_held_out(*index))
            .count()
    };
    let (admitted, rejected) = (count(LoggedAnswer::Admitted), count(LoggedAnswer::Rejected));
    admitted.max(rejected).max(1) as f64 / (admitted + rejected).max(1) as f64
}

/// Whether almost every attempt from the first rejection to the last was rejected, and attempts got in again after that.
fn rejects_in_one_stretch(attempts: &FittedAttempts) -> bool {
    let places = attempts
        .iter()
        .enumerate()
        .filter(|(_, own)| own.answer == LoggedAnswer::Rejected);
    let places: Vec<usize> = places.map(|(place, _)| place).collect();
    places.last().is_some_and(|last| {
        (last - places[0]) as f64 <= 1.1 * places.len() as f64 && last + 1 < attempts.stretch.len()
    })
}

fn error_rate(attempts: &FittedAttempts) -> f64 {
    let errors = attempts.iter().filter(|attempt| {
        attempt.answer == LoggedAnswer::Admitted && attempt.entry.status.0 >= 500
    });
    errors.count() as f64 / attempts.count(LoggedAnswer::Admitted).max(1) as f64
}

fn most_admitted(attempts: &FittedAttempts, within: Nanos) -> usize {
    let times: Vec<_> = attempts
        .iter()
        .filter(|attempt| attempt.answer == LoggedAnswer::Admitted)
        .map(|attempt| attempt.at)
        .collect();
    let from = |(place, start): (usize, &Nanos)| {
        times.partition_point(|time| *time < *start + within) - place
    };
    times.iter().enumerate().map(from).max().unwrap_or(0)
}

fn hint_form(attempts: &FittedAttempts) -> Option<&'static str> {
    let waits = || {
        attempts
            .iter()
            .filter_map(|attempt| attempts.log.hints(attempt.entry).retry_after)
    };
    waits().next()?;
    Some(if waits().all(|wait| wait.fract() == 0.0) {
        "seconds"
    } else {
        "milliseconds"
    })
}

fn loads(candidate: &FitCandidate, attempts: &FittedAttempts) -> Vec<Vec<LoadedAttempt>> {
    let of_limit = |FittedLimit { rule, .. }: &FittedLimit| {
        let loads = rule.loads(&AttemptSeries::new(
            attempts,
            rule.counting,
            ScoringOptions::TRAINING,
        ));
        let each = attempts.iter().zip(loads).zip(&candidate.mistakes);
        each.map(|((attempt, load), is_mistake)| LoadedAttempt {
            seconds: attempt.at.as_secs(),
            load,
            is_rejected: attempt.answer == LoggedAnswer::Rejected,
            is_mistake: *is_mistake,
        })
        .collect()
    };
    candidate.limits.iter().map(of_limit).collect()
}

/// No single answer is predicted, so none is marked as a mistake.
fn estimated_loads(limit: &FittedLimit, series: &AttemptSeries) -> Vec<LoadedAttempt> {
    let mut loads = Vec::new();
    let unbounded = Rule {
        size: f64::INFINITY,
        ..limit.rule
    };
    unbounded.each_load(series, |arrival, load| {
        loads.push(LoadedAttempt {
            seconds: arrival.at,
            load,
            is_rejected: arrival.is_rejected,
            is_mistake: false,
        });
    });
    loads
}
