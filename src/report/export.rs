//! What an export leaves out, in words.

use indexmap::IndexSet;
use serde_json::Value;

use super::figures::{joined, listed};
use super::page::{Block, Page};
use crate::lint::sentences;
use crate::metrics::{Metric, MetricUnit};
use crate::search::{Export, Figures, Omission, Target};

/// A figure that moves by less than this share is within the noise of the trials.
const NOTABLE_CHANGE: f64 = 0.03;

/// What a sentence calls it, its metric and its value.
type Figure<'a> = (&'a str, Metric, Option<f64>);

impl Export {
    /// The code, and what it leaves out.
    pub fn page(&self) -> Page {
        let mut page = Page::default();
        let ending = self
            .target
            .file_name()
            .rsplit('.')
            .next()
            .unwrap_or_default();
        page.push(Block::Code(ending, self.code()));
        page.push(Block::Notes(self.warnings()));
        page
    }

    /// The warnings about the scenario, and then one on all that is not carried over as it is, with its effect.
    pub fn warnings(&self) -> Vec<String> {
        sentences(&self.diagnostics)
            .into_iter()
            .chain(self.omissions_in_words())
            .collect()
    }

    fn omissions_in_words(&self) -> Option<String> {
        let [before, after] = self.figures.as_ref()?;
        let is_omitted = |key: &str| self.omissions.iter().any(|own| own.key == key);
        let mut text = format!(
            "The {} {}.",
            self.target.title(),
            self.clauses().join(". It ")
        );
        if is_omitted("never_retry_writes") || is_omitted("idempotency_key") {
            text += " So a retry may apply a write twice.";
        }
        if self.target == Target::Grpc && is_omitted("hint") {
            text += " A channel obeys only the server's grpc-retry-pushback-ms.";
        }
        let place = self
            .variant
            .as_ref()
            .map_or("this scenario".into(), |variant| {
                format!("the variant {variant}")
            });
        let effects = self.effects(before, after);
        if effects.is_empty() {
            return Some(format!(
                "{text} In {place}, that makes no clear difference."
            ));
        }
        text += &format!(" In {place}, that {}.", joined(&effects));
        let has_an_effect = |own: &&Omission| !self.effects(before, &own.figures).is_empty();
        let causes: Vec<String> = self
            .omissions
            .iter()
            .filter(has_an_effect)
            .map(|own| format!("`{}`", own.key))
            .collect();
        if (1..self.omissions.len()).contains(&causes.len()) {
            text += &format!(" The difference comes from {}.", listed(&causes));
        }
        Some(text)
    }

    /// Such as "leaves out `hedge`".
    fn clauses(&self) -> Vec<String> {
        let is_off = |value: &Value| {
            value.is_null() || *value == false || value.as_array().is_some_and(Vec::is_empty)
        };
        let mut names: [Vec<String>; 3] = Default::default();
        // These only qualify another key, which is then named too.
        let qualifies = |own: &Omission| {
            let is_omitted =
                |key: &str| self.omissions.iter().any(|other| other.key.ends_with(key));
            (own.key.ends_with("never_retry") && is_omitted("retry_on"))
                || (own.key.ends_with("deadline_check") && is_omitted("deadline"))
        };
        for Omission {
            key, was, becomes, ..
        } in self.omissions.iter().filter(|own| !qualifies(own))
        {
            let name = match becomes {
                Value::String(text) => format!("`{key} = \"{text}\"`"),
                Value::Number(_) | Value::Bool(true) => format!("`{key} = {becomes}`"),
                Value::Object(table) if was.is_object() => {
                    let keys = table
                        .keys()
                        .chain(was.as_object().into_iter().flat_map(|own| own.keys()));
                    let differing: IndexSet<&str> = keys
                        .filter(|own| was[own] != becomes[own])
                        .map(String::as_str)
                        .collect();
                    format!("`{key}` (in its {})", Vec::from_iter(differing).join(", "))
                }
                _ => format!("`{key}`"),
            };
            match becomes {
                _ if is_off(becomes) => names[0].push(name),
                Value::Object(_) | Value::Array(_) if !is_off(was) => names[1].push(name),
                Value::Object(_) => names[2].push(format!("a {name} of its own")),
                _ => names[2].push(name),
            }
        }
        let kinds = ["leaves out", "only approximates", "has"]
            .into_iter()
            .zip(names);
        kinds
            .filter(|(_, names)| !names.is_empty())
            .map(|(verb, names)| format!("{verb} {}", listed(&names)))
            .collect()
    }

    /// Such as "raises the calls lost from 0 to 25".
    fn effects(&self, before: &Figures, after: &Figures) -> Vec<String> {
        if after.ran_away != before.ran_away {
            return vec![
                if after.ran_away {
                    "makes the retries run away"
                } else {
                    "stops the retries from running away"
                }
                .into(),
            ];
        }
        let time = if self.time_metric == Metric::Completion {
            "completion time".into()
        } else {
            self.time_metric.heading().to_string()
        };
        let values = |figures: &Figures| {
            [
                ("calls lost", Metric::Lost, Some(figures.lost)),
                (
                    "calls that other traffic loses",
                    Metric::Lost,
                    figures.background_lost,
                ),
                (&time, self.time_metric, figures.time_s),
                (
                    "attempts a call",
                    Metric::AttemptsPerCall,
                    Some(figures.attempts_per_call),
                ),
                ("trials that collapse", Metric::Collapsed, figures.collapsed),
            ]
        };
        let effect = |((name, metric, old), (.., new)): (Figure, Figure)| {
            let (old, new) = old.zip(new)?;
            let [from, to] = [old, new].map(|value| metric.unit().show(value));
            let verb = if new > old { "raises" } else { "cuts" };
            ((new - old).abs() > NOTABLE_CHANGE * old && from != to)
                .then(|| format!("{verb} the {name} from {from} to {to}"))
        };
        values(before)
            .into_iter()
            .zip(values(after))
            .filter_map(effect)
            .collect()
    }
}

pub(super) fn shown(unit: MetricUnit, value: Option<f64>) -> String {
    value.map_or("–".into(), |value| unit.show(value))
}
