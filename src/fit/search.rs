//! For each form of limit, the numbers that predict the log best.

use std::collections::HashSet;

use rayon::prelude::*;

use super::attempts::{FittedAttempt, FittedAttempts, LoggedAnswer};
use super::initial_guess::{InitialGuess, quantile};
use super::rule::{Kind, Rule};
use super::series::{AttemptSeries, Counting, ScoringOptions};
use crate::error::Result;
use crate::run::Runner;

/// Sizes are compared in this many steps at most.
const SIZE_STEPS: f64 = 4096.0;
/// The forms whose numbers are refined, beside the best of each kind.
const FORMS_REFINED: usize = 6;
/// The attempts in a sample of a long log.
const SAMPLE: usize = 10_000;
const FORMS_REFINED_ON_ALL: usize = 2;
const STARTS_REFINED: usize = 3;
/// Ever narrower shares of a period, within which each round of refining looks.
const WIDTHS: [f64; 6] = [0.12, 0.03, 0.007, 0.0015, 0.0003, 0.00006];
const STEPS: [f64; 8] = [0.25, -0.25, 0.5, -0.5, 0.75, -0.75, 1.0, -1.0];
const PHASES_TRIED: u32 = 8;
/// The most windows in a log that a scan covers, and its steps from each whole number of windows to the next.
const WINDOWS_SCANNED: u32 = 50;
const SCAN_STEPS: u32 = 24;

#[derive(Clone, Copy)]
struct Scored {
    rule: Rule,
    errors: u32,
}

/// The earlier of two equals wins.
fn best(scored: impl IntoIterator<Item = Scored>) -> Scored {
    scored
        .into_iter()
        .min_by_key(|scored| scored.errors)
        .expect("there is something to choose from")
}

/// The best rule of each promising form, the best first.
pub(super) fn search(
    attempts: &FittedAttempts,
    scoring: ScoringOptions,
    runner: &Runner,
) -> Result<Vec<Rule>> {
    let all_series: Vec<_> = countings(attempts)
        .into_iter()
        .map(|counting| AttemptSeries::new(attempts, counting, scoring))
        .collect();
    let found = if attempts.stretch.len() <= 2 * SAMPLE {
        search_in(&all_series, attempts, runner)?
    } else {
        search_in_samples(&all_series, attempts, runner)?
    };
    Ok(found.into_iter().map(|scored| scored.rule).collect())
}

/// A long log is searched in small samples, and only the best rules are refined on all of it.
fn search_in_samples(
    all_series: &[AttemptSeries],
    attempts: &FittedAttempts,
    runner: &Runner,
) -> Result<Vec<Scored>> {
    let searches = searches_of(all_series, attempts, runner);
    let search_for = |rule: &Rule| {
        let own = searches
            .iter()
            .find(|search| search.series.counting == rule.counting);
        own.expect("each sample counts as its series does")
    };
    let mut found: Vec<Scored> = Vec::new();
    for sample_of in [
        AttemptSeries::around_first_rejection,
        AttemptSeries::thinned,
    ] {
        let samples: Vec<_> = all_series
            .iter()
            .map(|series| sample_of(series, SAMPLE))
            .collect();
        let rules = search_in(&samples, attempts, runner)?.into_par_iter();
        found.par_extend(rules.map(|Scored { rule, .. }| {
            let search = search_for(&rule);
            best([search.score(rule), search.sized(rule)])
        }));
        found.sort_by_key(|scored| scored.errors);
        if found[0].errors as usize <= attempts.stretch.len() / 1000 {
            break;
        }
    }
    let mut forms = HashSet::new();
    found.retain(|Scored { rule, .. }| {
        forms.insert((rule.kind, rule.counting, rule.counts_rejected))
    });
    let leaders = found.par_iter_mut().take(FORMS_REFINED_ON_ALL);
    leaders.for_each(|scored| *scored = search_for(&scored.rule).refined(*scored, &WIDTHS[2..]));
    found.sort_by_key(|scored| scored.errors);
    Ok(found)
}

fn searches_of<'a>(
    all_series: &'a [AttemptSeries],
    attempts: &FittedAttempts,
    runner: &'a Runner,
) -> Vec<LimitSearch<'a>> {
    let hints = || {
        attempts
            .iter()
            .filter(|attempt| attempt.answer == LoggedAnswer::Rejected)
            .map(|attempt| attempts.log.hints(attempt.entry))
    };
    let longest_hint = hints()
        .filter_map(|hints| hints.retry_after)
        .map(f64::from)
        .filter(|wait| *wait > 0.0)
        .reduce(f64::max);
    // If the log starts with the limit's first window, the first wait ends with that window.
    let waits_end = |attempt: FittedAttempt| {
        Some(attempt.at.as_secs() + f64::from(attempts.log.hints(attempt.entry).retry_after?))
    };
    let hinted: Vec<_> = longest_hint
        .into_iter()
        .chain(attempts.iter().find_map(waits_end))
        .filter(|period| *period > 0.0)
        .collect();
    let mut sizes: Vec<_> = hints()
        .filter_map(|hints| hints.limit)
        .map(f64::from)
        .filter(|size| *size >= 1.0)
        .collect();
    let stated_size = quantile(&mut sizes, 0.5).map(f64::round);
    all_series
        .par_iter()
        .map(|series| LimitSearch {
            series,
            guess: InitialGuess::new(series, &hinted),
            stated_size,
            runner,
        })
        .collect()
}

fn search_in(
    all_series: &[AttemptSeries],
    attempts: &FittedAttempts,
    runner: &Runner,
) -> Result<Vec<Scored>> {
    let searches = searches_of(all_series, attempts, runner);
    let has_durations = attempts
        .iter()
        .any(|attempt| !attempt.entry.elapsed.is_zero());
    let forms: Vec<_> = searches
        .iter()
        .flat_map(|search| search.forms(has_durations).map(move |form| (search, form)))
        .collect();
    runner.expect((forms.len() + FORMS_REFINED) as u64);
    let mut rough: Vec<_> = forms
        .into_par_iter()
        .map(|(search, form)| (search, search.starts(form)))
        .inspect(|_| runner.advance(1))
        .collect();
    rough.sort_by_key(|(_, starts)| starts[0].errors);

    let mut kinds = Vec::new();
    rough.retain(|(_, starts)| {
        let is_promising = kinds.len() < FORMS_REFINED || !kinds.contains(&starts[0].rule.kind);
        kinds.push(starts[0].rule.kind);
        is_promising
    });
    runner.expect(rough.len().saturating_sub(FORMS_REFINED) as u64);
    let mut found: Vec<_> = rough
        .into_par_iter()
        .map(|(search, starts)| {
            best(
                starts
                    .into_iter()
                    .map(|start| search.refined(start, &WIDTHS)),
            )
        })
        .inspect(|_| runner.advance(1))
        .collect();
    found.sort_by_key(|scored| scored.errors);
    let leader = found[0];
    if leader.errors > 0
        && let Some(search) = searches
            .iter()
            .find(|search| search.series.counting == leader.rule.counting)
    {
        let scanned = search.scan_sliding_counters(leader.rule);
        if scanned.errors < leader.errors {
            found.insert(0, scanned);
        }
    }
    runner.check_cancelled()?;
    Ok(found)
}

/// A cost that never varies is only requests by another name.
fn countings(attempts: &FittedAttempts) -> Vec<Counting> {
    let varies = |unit: &Option<usize>| {
        let mut costs = attempts
            .iter()
            .map(|attempt| attempts.cost(&attempt, *unit));
        let first = costs.next();
        costs.any(|cost| Some(cost) != first)
    };
    let units = [None]
        .into_iter()
        .chain((0..attempts.log.units.len()).map(Some).filter(varies));
    let scopes: &[bool] = if attempts.log.clients > Some(1) {
        &[false, true]
    } else {
        &[false]
    };
    units
        .flat_map(|unit| {
            scopes.iter().map(move |is_per_client| Counting {
                unit,
                is_per_client: *is_per_client,
            })
        })
        .collect()
}

struct LimitSearch<'a> {
    series: &'a AttemptSeries,
    guess: InitialGuess<'a>,
    /// What the answers say the limit is.
    stated_size: Option<f64>,
    runner: &'a Runner,
}

impl LimitSearch<'_> {
    /// Rules with no numbers yet.
    fn forms(&self, has_durations: bool) -> impl Iterator<Item = Rule> + use<> {
        let counting = self.series.counting;
        let can_be_concurrency = has_durations && counting.unit.is_none();
        let kinds = Kind::ALL
            .into_iter()
            .filter(move |kind| *kind != Kind::Concurrency || can_be_concurrency);
        let form = move |kind, counts_rejected| Rule {
            kind,
            counting,
            counts_rejected,
            size: f64::INFINITY,
            period: 1.0,
            phase: 0.0,
        };
        kinds
            .flat_map(move |kind| {
                [
                    Some(form(kind, false)),
                    kind.has_period().then(|| form(kind, true)),
                ]
            })
            .flatten()
    }

    /// The best few of the periods that the initial guess suggests.
    fn starts(&self, form: Rule) -> Vec<Scored> {
        let periods = match form.kind {
            Kind::Quota | Kind::Concurrency => &[1.0][..],
            Kind::Bucket => &self.guess.bucket_periods,
            _ => &self.guess.windows,
        };
        let mut scored: Vec<_> = periods
            .iter()
            .map(|period| self.at_period(form, *period))
            .collect();
        scored.sort_by_key(|scored| scored.errors);
        scored.truncate(STARTS_REFINED);
        scored
    }

    /// No clue gives a sliding counter's window away, so one that is not a usual one takes a fine scan.
    fn scan_sliding_counters(&self, like: Rule) -> Scored {
        let form = Rule {
            kind: Kind::SlidingCounter,
            phase: 0.0,
            ..like
        };
        let span = self.series.span();
        let steps = (2 * SCAN_STEPS..WINDOWS_SCANNED * SCAN_STEPS).into_par_iter();
        let mut scored: Vec<_> = steps
            .map(|step| {
                self.sized(Rule {
                    period: span * f64::from(SCAN_STEPS) / f64::from(step),
                    ..form
                })
            })
            .collect();
        scored.sort_by_key(|scored| scored.errors);
        best(
            scored
                .into_iter()
                .take(STARTS_REFINED)
                .map(|start| self.refined(start, &WIDTHS)),
        )
    }

    fn at_period(&self, rule: Rule, period: f64) -> Scored {
        let mut phases = vec![rule.phase];
        if rule.kind.has_phase() {
            phases.extend(self.guess.phases(period));
        }
        // It hardly pauses where its windows meet, so no clue shows where that is.
        if rule.kind == Kind::SlidingCounter && InitialGuess::is_usual(period) {
            phases.extend(
                (1..PHASES_TRIED).map(|step| period * f64::from(step) / f64::from(PHASES_TRIED)),
            );
        }
        phases.dedup();
        best(phases.into_iter().map(|phase| {
            self.sized(Rule {
                period,
                phase,
                ..rule
            })
        }))
    }

    fn refined(&self, mut scored: Scored, widths: &[f64]) -> Scored {
        let kind = scored.rule.kind;
        for width in widths.iter().filter(|_| kind.has_period()) {
            if scored.errors == 0 {
                break;
            }
            if kind.has_phase() {
                let centre = scored.rule;
                let shifted = STEPS.map(|step| {
                    self.sized(Rule {
                        phase: centre.phase + step * width * centre.period,
                        ..centre
                    })
                });
                scored = best([scored].into_iter().chain(shifted));
            }
            let centre = scored.rule;
            let stretched =
                STEPS.map(|step| self.at_period(centre, centre.period * (1.0 + step * width)));
            scored = best([scored].into_iter().chain(stretched));
        }
        if kind == Kind::Bucket {
            self.with_size_nudged(scored)
        } else {
            scored
        }
    }

    fn with_size_nudged(&self, mut scored: Scored) -> Scored {
        for width in [0.5, 0.12, 0.03, 0.007] {
            let centre = scored.rule;
            let nudged = |step: f64| {
                (centre.size + step * f64::max(width * centre.size, 4.0))
                    .round()
                    .max(1.0)
            };
            scored = best([scored].into_iter().chain(STEPS.map(|step| {
                self.score(Rule {
                    size: nudged(step),
                    ..centre
                })
            })));
        }
        scored
    }

    /// `rule` at its best size.
    fn sized(&self, rule: Rule) -> Scored {
        if self.runner.check_cancelled().is_err() {
            return Scored {
                rule,
                errors: u32::MAX,
            };
        }
        // A bucket of no size yet is never empty, so it cannot tell what a rejection takes.
        let counts_rejected = rule.counts_rejected && rule.kind != Kind::Bucket;
        let mut loads = Vec::with_capacity(self.series.arrivals.len());
        Rule {
            size: f64::INFINITY,
            counts_rejected,
            ..rule
        }
        .each_load(self.series, |_, load| loads.push(load));
        let (size, errors) = self.best_threshold(&loads);
        if rule.kind != Kind::Bucket {
            let stated = self
                .stated_size
                .map(|size| self.score(Rule { size, ..rule }));
            return best(stated.into_iter().chain([Scored {
                rule: Rule { size, ..rule },
                errors,
            }]));
        }
        // With a rate that is slightly off, the loads drift, and only the start of the log shows the burst.
        let before_any_rejection = self
            .series
            .arrivals
            .iter()
            .zip(&loads)
            .take_while(|(arrival, _)| !arrival.is_unexplained);
        let first_burst = before_any_rejection
            .fold(1.0, |most, (_, load)| load.max(most))
            .ceil();
        let sizes = self
            .stated_size
            .into_iter()
            .chain([size])
            .chain((first_burst != size).then_some(first_burst));
        best(sizes.map(|size| self.score(Rule { size, ..rule })))
    }

    /// The least size that parts the admitted from the rejected best, and its errors.
    fn best_threshold(&self, loads: &[f64]) -> (f64, u32) {
        let greatest = loads.iter().fold(
            1.0,
            |greatest: f64, load| if *load > greatest { *load } else { greatest },
        );
        let step = (greatest / SIZE_STEPS).ceil();
        let per_step = 1.0 / step;
        let mut changes = vec![0; (greatest * per_step) as usize + 1];
        let mut errors = 0;
        for (arrival, load) in self.series.arrivals.iter().zip(loads) {
            let weight = i64::from(arrival.weight);
            changes[(load * per_step) as usize] +=
                if arrival.is_rejected { weight } else { -weight };
            errors += if arrival.is_rejected { 0 } else { weight };
        }
        let mut least = (step, i64::MAX);
        for (steps, change) in (1..).zip(changes) {
            errors += change;
            if errors < least.1 {
                least = (f64::from(steps) * step, errors);
            }
        }
        (least.0, least.1 as u32)
    }

    fn score(&self, rule: Rule) -> Scored {
        Scored {
            rule,
            errors: rule.errors(self.series),
        }
    }
}
