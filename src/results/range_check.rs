//! Running a result's rows again across the range of each guess.

use serde_json::Value;

use super::saved::Results;
use super::sensitivity::{GuessCheck, GuessOutcome, RUNAWAY_FACTOR, Reversal, Sensitivity};
use super::setup::Setup;
use crate::error::Result;
use crate::judge::{Concern, Row, SLIGHT_LOSS, Score, rank};
use crate::run::{Evaluator, PlannedRow, Runner};
use crate::scenario::{Guess, Plan, RequireAt, Scale};

/// With more rows than this, only those that the headline is about run again.
const MOST_ROWS: usize = 24;
/// The trials at each value. It does not apply with requirements, since fewer trials could change PASS or FAIL.
const MOST_TRIALS: u64 = 30;
/// In the search for where a verdict breaks. Whole numbers get more, so that the answer is usually exact.
const HALVINGS: usize = 3;
const HALVINGS_OF_WHOLE_NUMBERS: usize = 7;
/// Past this many combinations of the ranges' ends, only the one that looks worst is tried.
const MOST_CORNERS: usize = 16;

struct RangeCheck<'a> {
    plan: &'a Plan,
    setup: &'a Setup,
    evaluator: Evaluator<'a>,
    trials: u64,
    /// As the scenario gives them.
    rows: Vec<&'a Row>,
    best: usize,
    /// The places of the rows that compete with the best.
    rivals: Vec<usize>,
    /// `None` if there are no requirements, or if `rows` cannot show whether the verdict changes.
    gate: Option<RequireAt>,
}

impl Results {
    /// `None` if no guess has a range, or if the rows cannot run again with other values.
    pub(super) fn check_guesses(&self, runner: &Runner) -> Result<Option<Sensitivity>> {
        let (plan, setup) = (self.plan()?, self.setup()?);
        let guesses = plan.guesses()?;
        let lacks_a_log = setup
            .base
            .document
            .groups()
            .any(|(_, group)| group.missing_log().is_some());
        // What a program did was recorded under the scenario's own values.
        let lacks_code = (plan.document.policy.iter())
            .any(|(name, policy)| policy.custom && !plan.attachments().policies.contains_key(name));
        if guesses.is_empty() || lacks_a_log || lacks_code || self.shard.is_some() {
            return Ok(None);
        }
        let case = self.hardest_case(setup);
        let best = self.contest(setup, &case).best();
        let has_requirements = !setup.requirements.is_empty();
        let mut indexes = if has_requirements && self.rows.len() <= MOST_ROWS {
            Vec::from_iter(0..self.rows.len())
        } else if has_requirements && setup.layout.distinct.len() <= MOST_ROWS {
            setup.layout.distinct.clone()
        } else {
            setup.ranked(&self.rows, case.clone())
        };
        let is_best = |index: &usize| std::ptr::eq(&self.rows[*index], best);
        indexes.sort_by_key(|index| !is_best(index));
        indexes.truncate(MOST_ROWS);
        indexes.sort_unstable();
        // Where every row must pass, any one that fails changes the verdict.
        let one_row_decides = self.require_at() == RequireAt::Every
            && (self.meets_requirements() || indexes.len() == setup.layout.distinct.len());
        let is_gated = has_requirements && (indexes.len() == self.rows.len() || one_row_decides);
        let check = RangeCheck {
            plan,
            setup,
            evaluator: Evaluator {
                runner,
                requirements: &setup.requirements,
            },
            trials: if setup.requirements.is_empty() {
                setup.trials.min(MOST_TRIALS)
            } else {
                setup.trials
            },
            rows: indexes.iter().map(|index| &self.rows[*index]).collect(),
            best: indexes.iter().position(is_best).expect("it was kept"),
            rivals: (0..indexes.len())
                .filter(|place| case.contains(&indexes[*place]))
                .collect(),
            gate: is_gated.then(|| self.require_at()),
        };
        runner.install(setup.model.footprint(), || check.run(&guesses, indexes))
    }
}

impl RangeCheck<'_> {
    fn run(&self, guesses: &[Guess], rows: Vec<usize>) -> Result<Option<Sensitivity>> {
        let mut checks = Vec::new();
        for guess in guesses {
            let check = self.across(guess)?;
            if check.outcomes.len() > 1 {
                checks.push((guess, check));
            }
        }
        let worst: Vec<&GuessOutcome> = checks
            .iter()
            .map(|(_, check)| self.worst_of(&check.outcomes))
            .collect();
        let holds_alone = checks
            .iter()
            .flat_map(|(_, check)| &check.outcomes)
            .all(|outcome| outcome.change.is_none());
        let mut corners = corners(&Vec::from_iter(checks.iter().map(|(guess, _)| *guess)));
        let tried_every_combination = !corners.is_empty();
        if corners.is_empty() {
            corners.push(
                checks
                    .iter()
                    .zip(&worst)
                    .map(|((guess, _), outcome)| (*guess, &outcome.value))
                    .collect(),
            );
        }
        let mut combined = Vec::new();
        for values in corners.iter().filter(|_| holds_alone && checks.len() > 1) {
            let settings = values
                .iter()
                .map(|(guess, value)| (guess.key.clone(), (*value).clone()));
            combined.extend(self.outcome(values, Value::Object(settings.collect()))?);
        }
        if combined.iter().any(|outcome| outcome.change.is_some()) {
            combined.retain(|outcome| outcome.change.is_some());
        }
        let together = (!combined.is_empty()).then(|| self.worst_of(&combined).clone());
        // A guess that changes the conclusion matters more than any that does not. Then the one that does most harm.
        let scores: Vec<Score> = worst
            .iter()
            .map(|outcome| self.setup.score(&outcome.rows[self.best]))
            .collect();
        let mut guesses: Vec<GuessCheck> = rank(&scores)
            .into_iter()
            .rev()
            .map(|place| checks[place].1.clone())
            .collect();
        guesses.sort_by_key(|check| {
            check
                .outcomes
                .iter()
                .all(|outcome| outcome.change.is_none())
        });
        Ok((!guesses.is_empty()).then_some(Sensitivity {
            trials: self.trials,
            rows,
            best: self.best,
            guesses,
            together,
            tried_every_combination,
        }))
    }

    /// The ends of the range and the values halfway to them, and then ever closer to where the conclusion changes.
    fn across(&self, guess: &Guess) -> Result<GuessCheck> {
        let mut outcomes = vec![GuessOutcome {
            value: guess.value.clone(),
            change: None,
            rows: self
                .rows
                .iter()
                .map(|row| row.reduced(&self.setup.requirements))
                .collect(),
        }];
        let mut untried = Vec::new();
        for end in &guess.others {
            let Some(at_end) = self.outcome(&[(guess, end)], end.clone())? else {
                untried.push(end.clone());
                continue;
            };
            let mut has_changed = at_end.change.is_some();
            outcomes.push(at_end);
            let (Some((scale, mut near)), Some(mut far)) = (guess.scale, guess.size_of(end)) else {
                continue;
            };
            for _ in 0..if scale == Scale::Whole {
                HALVINGS_OF_WHOLE_NUMBERS
            } else {
                HALVINGS
            } {
                let middle = Scale::Real
                    .value(f64::midpoint(near, far), 3)
                    .as_f64()
                    .unwrap_or(near);
                let value = scale.value(middle, 3);
                let size = guess.size_of(&value);
                let is_new = outcomes
                    .iter()
                    .all(|known| guess.size_of(&known.value) != size);
                let Some((size, between)) = size.zip(if is_new {
                    self.outcome(&[(guess, &value)], value.clone())?
                } else {
                    None
                }) else {
                    break;
                };
                *(if between.change.is_some() {
                    &mut far
                } else {
                    &mut near
                }) = size;
                has_changed |= between.change.is_some();
                outcomes.push(between);
                if !has_changed || (far - near).abs() < 0.01 * far.abs() {
                    break;
                }
            }
        }
        let size = |outcome: &GuessOutcome| guess.size_of(&outcome.value).unwrap_or(0.0);
        outcomes.sort_by(|a, b| size(a).total_cmp(&size(b)));
        Ok(GuessCheck {
            key: guess.key.clone(),
            assumed_index: outcomes
                .iter()
                .position(|outcome| outcome.value == guess.value)
                .expect("it came first"),
            outcomes,
            is_a_quantity: guess.scale.is_some(),
            untried,
        })
    }

    /// The one in which the best row does worst, among those that fail the run if any does.
    fn worst_of<'o>(&self, outcomes: &'o [GuessOutcome]) -> &'o GuessOutcome {
        let scores: Vec<Score> = outcomes
            .iter()
            .map(|outcome| Score::of_means(&outcome.rows[self.best], &self.setup.model))
            .collect();
        let ranked = rank(&scores).into_iter().map(|place| &outcomes[place]);
        let failing = |outcome: &&GuessOutcome| {
            outcome
                .rows
                .iter()
                .filter(|row| !row.meets_requirements())
                .count()
        };
        ranked.max_by_key(failing).expect("there is at least one")
    }

    /// `None` if other settings contradict these values.
    fn outcome(&self, values: &[(&Guess, &Value)], value: Value) -> Result<Option<GuessOutcome>> {
        let planned = |row: &&Row| {
            let point = self
                .plan
                .point_with_guesses(&row.point, values.iter().copied());
            let mut planned =
                PlannedRow::new(self.plan, &point, &row.policy)?.with_trials(self.trials);
            let most = (RUNAWAY_FACTOR * row.all_attempts()) as u64 + 100_000;
            planned.model.max_trial_attempts = planned.model.max_trial_attempts.min(most);
            planned.point.clone_from(&row.point);
            Ok(planned)
        };
        let evaluations = self.evaluator.try_each(&self.rows, planned)?.into_iter();
        let rows: Option<Vec<Row>> = evaluations
            .map(|evaluation| Some(evaluation.ok()?.row.reduced(&self.setup.requirements)))
            .collect();
        Ok(rows.map(|rows| GuessOutcome {
            value,
            change: self.change(&rows),
            rows,
        }))
    }

    fn change(&self, rows: &[Row]) -> Option<Reversal> {
        let passes = |rows: &[&Row]| {
            let mut points = rows
                .chunk_by(|a, b| a.point == b.point)
                .map(|rows| rows.iter().all(|row| row.meets_requirements()));
            self.gate.map(|gate| {
                if gate == RequireAt::Any {
                    points.any(|passes| passes)
                } else {
                    points.all(|passes| passes)
                }
            })
        };
        if passes(&self.rows) != passes(&Vec::from_iter(rows)) {
            let has_crossed = |place: &usize| {
                let now = rows[*place].meets_requirements();
                now != self.rows[*place].meets_requirements() && Some(now) != passes(&self.rows)
            };
            return [self.best]
                .into_iter()
                .chain(0..rows.len())
                .find(has_crossed)
                .map(Reversal::Verdict);
        }
        let (usual, now) = (self.rows[self.best], &rows[self.best]);
        let score = |row: &Row| self.setup.score(row);
        let is_sure = |a: &Row, b: &Row| {
            let contrast = score(a).contrast(&score(b));
            contrast
                .filter(|contrast| contrast.is_better && contrast.is_sure)
                .map(|contrast| contrast.measure.concern)
        };
        if self.is_worse(usual, now) {
            return Some(Reversal::Worse);
        }
        let is_cured = |place: &usize| {
            let (usual, now) = (self.rows[*place], &rows[*place]);
            let has_stopped_failing = (usual.collapses() > 0 && now.collapses() == 0)
                || (usual.failed_calls() > 0.0 && now.failed_calls() == 0.0);
            usual.requirements.is_empty()
                && has_stopped_failing
                && is_sure(now, usual).is_some_and(Concern::is_a_failure)
        };
        if is_cured(&self.best) {
            return Some(Reversal::Better(self.best));
        }
        // Fewer failures always count as overtaking. A lead in time or load counts only if the row was behind in that,
        // or in something less important.
        let overtakes = |place: &&usize| {
            let was_behind_in = is_sure(usual, self.rows[**place]);
            let leads_in = is_sure(&rows[**place], now);
            leads_in
                .is_some_and(|concern| concern < Concern::Time || Some(concern) <= was_behind_in)
        };
        let ahead: Vec<usize> = self.rivals.iter().filter(overtakes).copied().collect();
        self.setup
            .ranked(rows, ahead)
            .first()
            .copied()
            .map(Reversal::Overtaken)
            .or_else(|| {
                self.rivals
                    .first()
                    .copied()
                    .filter(is_cured)
                    .map(Reversal::Better)
            })
    }

    /// Requirements say how much failure is acceptable. Without them, any new kind of failure counts, and so do twice the losses.
    fn is_worse(&self, usual: &Row, now: &Row) -> bool {
        if now.runaway.is_some() || !usual.requirements.is_empty() {
            return (usual.meets_requirements() && !now.meets_requirements())
                || (now.runaway.is_some() && usual.runaway.is_none());
        }
        let slight = if self.setup.model.workload().is_open_loop() {
            2.0 * SLIGHT_LOSS
        } else {
            0.0
        };
        (usual.collapses() == 0 && now.collapses() > 0)
            || now.failed_share() > 2.0 * usual.failed_share() + slight
    }
}

/// Every combination of the guesses' other values; none if there are too many.
fn corners<'g>(guesses: &[&'g Guess]) -> Vec<Vec<(&'g Guess, &'g Value)>> {
    let mut corners = vec![Vec::new()];
    for guess in guesses {
        let extended = |corner: &Vec<(&'g Guess, &'g Value)>| {
            Vec::from_iter(
                guess
                    .others
                    .iter()
                    .map(|value| [&corner[..], &[(*guess, value)]].concat()),
            )
        };
        corners = corners.iter().flat_map(extended).collect();
        if corners.len() > MOST_CORNERS {
            return Vec::new();
        }
    }
    corners
}
