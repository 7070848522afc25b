//! How far the conclusion rests on guesses, in words.

use serde_json::Value;

use super::clauses::{clause, figure, subject};
use super::context::Context;
use super::figures::{capitalized, listed, with_separators};
use super::headline::what_happens;
use super::page::Fact;
use super::requirements::first_failure;
use crate::judge::{Measure, Row, as_setting};
use crate::metrics::Metric;
use crate::results::{GuessCheck, GuessOutcome, RUNAWAY_FACTOR, Reversal, Sensitivity};
use crate::scenario::{Range, Scale};
use crate::units::counted;

const LABEL: &str = "Guesses";
/// Of the guesses that change the conclusion, this many get a paragraph.
const MOST_EXPLAINED: usize = 4;

/// Whether the conclusion holds, where it breaks, and which guess matters most.
pub(super) fn facts(context: &Context) -> Vec<Fact> {
    let Some(sensitivity) = &context.results.sensitivity else {
        return Vec::new();
    };
    let text = GuessText {
        context,
        sensitivity,
    };
    let (breaking, holding): (Vec<&GuessCheck>, Vec<_>) =
        (sensitivity.guesses.iter()).partition(|guess| {
            guess
                .outcomes
                .iter()
                .any(|outcome| outcome.change.is_some())
        });
    let names = |guesses: &[&GuessCheck]| {
        listed(&Vec::from_iter(
            guesses.iter().map(|guess| text.name(guess)),
        ))
    };
    let mut lines: Vec<String> = breaking
        .iter()
        .take(MOST_EXPLAINED)
        .map(|guess| text.breaks(guess))
        .collect();
    if let (Some(first), true) = (lines.first_mut(), sensitivity.guesses.len() > 1) {
        *first = format!(
            "{} matters most. {first}",
            capitalized(&text.name(breaking[0]))
        );
    }
    let mut rest = Vec::new();
    if breaking.len() > MOST_EXPLAINED {
        rest.push(format!(
            "The result also changes within the range of {}.",
            names(&breaking[MOST_EXPLAINED..])
        ));
    }
    if !holding.is_empty() {
        let what = if breaking.is_empty() {
            text.conclusion()
        } else {
            "It".into()
        };
        rest.push(format!(
            "{what} holds across {} of {}.",
            if holding.iter().all(|guess| guess.untried.is_empty()) {
                "the range"
            } else {
                "the values that were tried"
            },
            names(&holding)
        ));
    }
    if breaking.is_empty() {
        rest.extend(text.greatest_effect(holding[0]));
        rest.extend(
            sensitivity
                .together
                .as_ref()
                .map(|together| text.together(together)),
        );
    }
    if breaking.iter().any(|guess| guess.is_a_quantity) && !text.is_exact() {
        rest.push(format!(
            "Leave a margin: each bound is from {}, with the other guesses as assumed.",
            counted(sensitivity.trials, "trial")
        ));
    }
    for guess in &sensitivity.guesses {
        let not_tried = |value| {
            format!(
                "{} = {} was not tried, since it contradicts other settings.",
                guess.key,
                as_setting(value)
            )
        };
        rest.extend(guess.untried.iter().map(not_tried));
    }
    if !text.has_every_row() {
        rest.push(format!(
            "This was checked for {}.",
            context.names().list(&text.rows())
        ));
    }
    lines.extend((!rest.is_empty()).then(|| rest.join(" ")));
    Fact::each(LABEL, &lines)
}

/// The guesses within whose range PASS turns into FAIL, or the reverse.
pub(super) fn that_change_the_verdict(context: &Context) -> Option<String> {
    let sensitivity = context.results.sensitivity.as_ref()?;
    let changes_it = |outcome: &GuessOutcome| matches!(outcome.change, Some(Reversal::Verdict(_)));
    let guesses = sensitivity
        .guesses
        .iter()
        .filter(|guess| guess.outcomes.iter().any(changes_it));
    let names: Vec<_> = guesses
        .map(|guess| context.document().name_of_guess(&guess.key))
        .collect();
    match names.len() {
        0 => sensitivity
            .together
            .as_ref()
            .filter(|together| changes_it(together))
            .map(|_| "several guesses together".into()),
        1 => Some(format!("the guess for {}", names[0])),
        _ => Some(format!("the guesses for {}", listed(&names))),
    }
}

/// Each guess, with the key that would settle it and its range. A provider's default cost is a guess too.
pub(super) fn list(context: &Context) -> Vec<String> {
    let mut guesses = Vec::new();
    for (key, assumption) in &context.document().assumed {
        let range = match &assumption.range {
            _ if context.setup.is_varied(key) => continue,
            Range::Values(values) if !context.is_live() => {
                let is_checked = (context.results.sensitivity.iter())
                    .flat_map(|own| &own.guesses)
                    .any(|guess| guess.key == *key);
                format!(
                    ", {}{}",
                    range_in_words(key, values),
                    if is_checked { "" } else { ", not checked" }
                )
            }
            _ => String::new(),
        };
        guesses.push(match assumption.why.trim() {
            "" => format!("{key}{range}"),
            why => format!("{} ({key}{range})", with_separators(why)),
        });
    }
    if !context.is_live() {
        for (unit, amount) in context.model().default_costs_in_use() {
            guesses.push(format!(
                "each call costs {} (workload.cost.{unit})",
                with_separators(&format!("{amount} {unit}"))
            ));
        }
    }
    guesses
}

fn range_in_words(key: &str, values: &[Value]) -> String {
    let texts: Vec<_> = values.iter().map(as_setting).collect();
    match &texts[..] {
        [low, high] if Scale::of_key(key, values).is_some() => format!("from {low} to {high}"),
        _ => texts.join(" or "),
    }
}

struct GuessText<'a> {
    context: &'a Context<'a>,
    sensitivity: &'a Sensitivity,
}

impl<'a> GuessText<'a> {
    fn name(&self, guess: &GuessCheck) -> String {
        self.context.document().name_of_guess(&guess.key)
    }

    fn rows(&self) -> Vec<&'a Row> {
        let rows = self.sensitivity.rows.iter();
        rows.map(|index| &self.context.results.rows[*index])
            .collect()
    }

    fn has_every_row(&self) -> bool {
        self.sensitivity.rows.len() >= self.context.rows.len()
    }

    /// Whether there is one guess, and every trial of each row loses the same number of calls.
    fn is_exact(&self) -> bool {
        let outcomes = self
            .sensitivity
            .guesses
            .iter()
            .flat_map(|guess| &guess.outcomes);
        let mut losses = outcomes
            .flat_map(|outcome| &outcome.rows)
            .flat_map(|row| row.get(Metric::Lost));
        self.sensitivity.guesses.len() == 1 && losses.all(|lost| lost.min == lost.max)
    }

    fn conclusion(&self) -> String {
        if self.context.setup.requirements.is_empty() || !self.has_every_row() {
            "This conclusion"
        } else {
            "The verdict"
        }
        .into()
    }

    /// What is true on the near side of `broken`.
    fn what_holds(&self, broken: &GuessOutcome) -> String {
        let best = self.rows()[self.sensitivity.best];
        let name = self.context.names().of(best);
        match broken.change {
            Some(Reversal::Verdict(_)) => "The verdict holds".into(),
            Some(Reversal::Worse) if !best.requirements.is_empty() => {
                format!("With {name}, the requirements are met")
            }
            _ => "This conclusion holds".into(),
        }
    }

    /// Such as "This conclusion holds down to workers = 9. At 8, the system collapses in 10 of 10 trials."
    fn breaks(&self, guess: &GuessCheck) -> String {
        let value = |outcome: &GuessOutcome| as_setting(&outcome.value);
        let key = &guess.key;
        if !guess.is_a_quantity {
            let changed = guess
                .outcomes
                .iter()
                .filter(|outcome| outcome.change.is_some());
            let sentence = |outcome: &GuessOutcome| {
                format!(
                    "If {key} = {}, {}.",
                    value(outcome),
                    self.what_changes(outcome)
                )
            };
            return Vec::from_iter(changed.map(sentence)).join(" ");
        }
        let lower: Vec<&GuessOutcome> = guess.outcomes[..=guess.assumed_index]
            .iter()
            .rev()
            .collect();
        let higher: Vec<&GuessOutcome> = guess.outcomes[guess.assumed_index..].iter().collect();
        let mut sentences = Vec::new();
        for (direction, outwards) in [("down", lower), ("up", higher)] {
            let Some(place) = outwards
                .iter()
                .position(|outcome| outcome.change.is_some())
                .filter(|place| *place > 0)
            else {
                continue;
            };
            let (last, broken) = (outwards[place - 1], outwards[place]);
            let what = self.what_holds(broken);
            let own = if place == 1 {
                ", the value that is assumed"
            } else {
                ""
            };
            sentences.push(format!(
                "{what} {direction} to {key} = {}{own}. At {}, {}.",
                value(last),
                value(broken),
                self.what_changes(broken)
            ));
        }
        sentences.join(" ")
    }

    fn together(&self, together: &GuessOutcome) -> String {
        let values = together.value.as_object().into_iter().flatten();
        let settings: Vec<_> = values
            .map(|(key, value)| format!("{key} = {}", as_setting(value)))
            .collect();
        match together.change {
            Some(_) => format!(
                "But with {} together, {}.",
                listed(&settings),
                self.what_changes(together)
            ),
            None if self.sensitivity.tried_every_combination => {
                "It also holds with all of them at the ends of their ranges at once.".into()
            }
            None => format!(
                "It also holds with {} together; other combinations were not tried.",
                listed(&settings)
            ),
        }
    }

    fn what_changes(&self, outcome: &GuessOutcome) -> String {
        let names = self.context.names();
        let best = &outcome.rows[self.sensitivity.best];
        let happens_to = |row: &Row| {
            let with = if self.context.rows.len() > 1 {
                format!(" with {}", names.of(row))
            } else {
                String::new()
            };
            match row.runaway {
                Some(_) => {
                    format!("there are over {RUNAWAY_FACTOR} times as many attempts{with}")
                }
                None => format!("{}{with}", what_happens(self.context, row)),
            }
        };
        let against_requirements = |row: &Row| match row.meets_requirements() {
            true => format!("{} meets the requirements", names.of(row)),
            false if row.runaway.is_some() => happens_to(row),
            false if row.collapses() > 0 => {
                format!("{}, which fails the requirements", happens_to(row))
            }
            false => format!(
                "{} {}",
                names.of(row),
                first_failure(row, &self.context.setup.requirements)
            ),
        };
        match outcome.change {
            Some(Reversal::Verdict(place)) => against_requirements(&outcome.rows[place]),
            Some(Reversal::Worse) if !best.requirements.is_empty() => against_requirements(best),
            Some(Reversal::Overtaken(place)) => {
                let ahead = &outcome.rows[place];
                let score = |row: &Row| self.context.setup.score(row);
                let deciding = score(ahead)
                    .contrast(&score(best))
                    .filter(|contrast| contrast.measure.metric.is_some());
                let why = deciding.map_or(String::new(), |contrast| {
                    format!(
                        ": {}, against {}",
                        clause(ahead, &contrast.measure).text,
                        figure(best, &contrast.measure)
                    )
                });
                format!(
                    "{} does better than {}{why}",
                    names.of(ahead),
                    names.of(best)
                )
            }
            Some(Reversal::Better(place)) => happens_to(&outcome.rows[place]),
            Some(Reversal::Worse) | None => happens_to(best),
        }
    }

    /// How the best row's figures move across the range. `None` if they hardly do.
    fn greatest_effect(&self, guess: &GuessCheck) -> Option<String> {
        let rows: Vec<&Row> = guess
            .outcomes
            .iter()
            .map(|outcome| &outcome.rows[self.sensitivity.best])
            .collect();
        let own = rows[guess.assumed_index];
        let score = |row: &Row| self.context.setup.score(row);
        let differences = |row: &Row| -> Vec<Measure> {
            let (own, other) = (score(own), score(row));
            own.differences_from(&other)
                .filter(|contrast| contrast.is_sure)
                .map(|contrast| contrast.measure)
                .collect()
        };
        let measures = rows
            .iter()
            .flat_map(|row| differences(row))
            // The latency of a row that collapses is that of a few lucky calls.
            .filter(|measure| {
                measure.metric.is_some() && (own.collapses() == 0 || measure.concern.is_a_failure())
            });
        let measure = measures.min_by_key(|measure| measure.concern)?;
        let at = |place: usize| {
            format!(
                "{} if the value is {}",
                figure(rows[place], &measure),
                as_setting(&guess.outcomes[place].value)
            )
        };
        let matters = if self.sensitivity.guesses.len() > 1 {
            format!("{} matters most: ", self.name(guess))
        } else {
            String::new()
        };
        let with = if self.context.rows.len() > 1 {
            format!("with {}, ", self.context.names().of(own))
        } else {
            String::new()
        };
        Some(capitalized(&format!(
            "{matters}{with}{} is {}, and {}.",
            subject(own, &measure),
            at(0),
            at(rows.len() - 1)
        )))
    }
}
