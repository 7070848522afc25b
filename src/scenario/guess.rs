//! The guesses that have a range, and the scenario as it would be if they were wrong.

use serde_json::Value;

use super::edit::edits::ASSUMED;
use super::edit::key_path::key_of;
use super::edit::rewriting::toml_tree::as_typed;
use super::edit::rewriting::toml_tree::find as value_at;
use super::edit::sweep::Scale;
use super::plan::{Plan, Point};
use super::read::assumption::Range;
use super::read::schema;
use super::usual_ranges::{as_override, carry_bursts_into_windows, usual_range};
use crate::error::Result;
use crate::settings::{Checked, Problem, Under, write};

/// A value that the scenario is not sure of.
#[derive(Clone, Debug)]
pub(crate) struct Guess {
    pub key: String,
    /// What the scenario gives it; null if nothing.
    pub value: Value,
    /// The other values in its `range`. For a quantity, those are its ends.
    pub others: Vec<Value>,
    /// For a quantity: its scale, and the size of `value` on that.
    pub scale: Option<(Scale, f64)>,
}

impl Guess {
    /// Where a value of its range is on its scale.
    pub fn size_of(&self, value: &Value) -> Option<f64> {
        self.scale?.0.size_of(value)
    }
}

impl Plan {
    /// Each guess that has a range. A varied key is no guess, nor is a key that its table no longer takes.
    pub fn guesses(&self) -> Result<Vec<Guess>> {
        let mut guesses = Vec::new();
        for (key, assumption) in &self.document.assumed {
            if let Range::Values(range) = &assumption.range
                && !self.is_varied(key)
                && !self.is_of_another_kind(key)
            {
                let guess = self.guess(key, range).under(&[ASSUMED, key]);
                guesses.push(guess.map_err(|problem| self.locate(problem))?);
            }
        }
        guesses.retain(|guess| !guess.others.is_empty());
        Ok(guesses)
    }

    /// Whether `key` belongs to another `kind` than its table has, as `burst` does once a limit is a window.
    fn is_of_another_kind(&self, key: &str) -> bool {
        let tree = write(&self.document);
        self.simulated_paths(key)
            .unwrap_or_default()
            .iter()
            .any(|path| {
                let Some((last, table)) = path.keys().split_last() else {
                    return false;
                };
                let takes_it =
                    |kind: &str| schema::keys(table, Some(kind)).contains_key(last.as_str());
                let own = value_at(&tree, table).and_then(|table| table["kind"].as_str());
                own.is_some_and(|own| !takes_it(own))
                    && schema::kinds(table).into_iter().any(takes_it)
            })
    }

    /// Refuses a range with a value that its key cannot have, before any trial runs.
    pub fn check_ranges(&self) -> Result {
        for guess in self.guesses()? {
            for value in &guess.others {
                let changed = self.point_with_guesses(&Point::new(), [(&guess, value)]);
                // Report only values that the user wrote. An invalid table that we generated is skipped.
                if let (Err(problem), true) = (
                    self.read_at(&changed),
                    changed.contains_key(&guess.key) && self.read_at(&Point::new()).is_ok(),
                ) {
                    let message = format!("with {}: {}", as_typed(value), problem.message);
                    return Err(self.locate(Problem::at(&guess.key, message).under(ASSUMED)));
                }
            }
        }
        Ok(())
    }

    /// What a scenario with a limit takes for granted by saying nothing: no latency, and a true Retry-After.
    pub fn unstated_guesses(&self) -> Vec<Guess> {
        let of_default = |name: &str| {
            let key = key_of(["server", name]);
            let is_listed = self
                .document
                .assumed
                .get(&key)
                .is_some_and(|own| own.range != Range::None);
            if is_listed || self.server_gives(name) || self.document.server.limit.is_empty() {
                return None;
            }
            self.guess(&key, &usual_range(&key, &self.document)?).ok()
        };
        ["latency", "retry_after"]
            .into_iter()
            .filter_map(of_default)
            .collect()
    }

    /// `point`, with each guess at the value beside it. A point that gives the key a value of its own keeps that.
    pub fn point_with_guesses<'g>(
        &self,
        point: &Point,
        values: impl IntoIterator<Item = (&'g Guess, &'g Value)>,
    ) -> Point {
        let applies =
            |(guess, _): &(&Guess, &Value)| point.is_empty() || !self.changes_at(point, &guess.key);
        let overrides = (values.into_iter().filter(applies))
            .map(|(guess, value)| as_override(&guess.key, value, &self.document));
        let mut changed: Point = overrides.collect();
        carry_bursts_into_windows(&mut changed);
        // A whole table goes after any key within it, since a new kind of limit drops the old kind's keys.
        changed.sort_by_key(|_, value| value.is_object());
        changed.extend(point.clone());
        changed
    }

    fn guess(&self, key: &str, range: &[Value]) -> Checked<Guess> {
        let tree = write(&self.document);
        let paths = self.simulated_paths(key)?;
        let given = value_at(&tree, paths[0].keys());
        let mut guess = Guess {
            key: key.to_owned(),
            value: given.cloned().unwrap_or_default(),
            others: range.to_vec(),
            scale: None,
        };
        match (Scale::of_key(key, range), &guess.value) {
            (Some(_), Value::Object(table)) => {
                let inner = table.keys().next().map_or("", String::as_str);
                return Err(format!(
                    "its value is the table {}, which a plain value would replace; give the range of one \
                     number in it, as in \"{key}.{inner}\", or list whole tables",
                    as_typed(&guess.value)
                )
                .into());
            }
            (Some((scale, sizes)), value) if let Some(size) = scale.size_of(value) => {
                if sizes.iter().all(|end| *end > size * (1.0 + 1e-9))
                    || sizes.iter().all(|end| *end < size * (1.0 - 1e-9))
                {
                    return Err(Problem::at(
                        "range",
                        format!(
                            "must include the scenario's value, which is {}",
                            as_typed(value)
                        ),
                    ));
                }
                guess.scale = Some((scale, size));
                if Scale::common([value, &range[0]]).is_none() {
                    guess.value = scale.value(size, 12);
                }
                guess.others.retain(|end| {
                    scale
                        .size_of(end)
                        .is_some_and(|end| (end - size).abs() > 1e-9 * size)
                });
            }
            _ => self.drop_own_value(&mut guess),
        }
        Ok(guess)
    }

    /// A value may be written in several ways, so it is the scenarios that are compared.
    fn drop_own_value(&self, guess: &mut Guess) {
        let simulated = |point: &Point| {
            let mut document = self.at(point).ok()?;
            document.assumed.clear();
            (document.vary, document.variant) = Default::default();
            Some(write(&document))
        };
        let usual = simulated(&Point::new());
        let is_its_own = |value: &Value| {
            simulated(&self.point_with_guesses(&Point::new(), [(&*guess, value)])) == usual
        };
        if let Some(own) = guess.others.iter().position(is_its_own) {
            guess.value = guess.others.remove(own);
        }
    }
}
