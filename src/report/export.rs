//! What an export leaves out, in words.

use serde_json::Value;

use super::page::{Block, Page};
use crate::lint::sentences;
use crate::metrics::{Metric, MetricUnit};
use crate::search::{Export, Figures, Omission};

impl Export {
    /// The code, and what it leaves out.
    pub fn page(&self) -> Page {
        let mut page = Page::default();
        page.push(Block::Code(
            self.target
                .file_name()
                .rsplit('.')
                .next()
                .unwrap_or_default(),
            self.code(),
        ));
        page.push(Block::Notes(self.warnings()));
        page
    }

    /// The warnings about the scenario, and then a sentence for each key that is not carried over as it is, with its effect.
    pub fn warnings(&self) -> Vec<String> {
        [sentences(&self.diagnostics), self.omissions_in_words()].concat()
    }

    fn omissions_in_words(&self) -> Vec<String> {
        let Some([before, after]) = &self.figures else {
            return Vec::new();
        };
        let target = self.target.name();
        let place = match &self.variant {
            Some(variant) => format!("{variant}, the variant that is harmed most"),
            None => self.scenario.clone(),
        };
        let sentence = |omission: &Omission| {
            format!(
                "{target} {}. In {place}, {}.",
                change(omission),
                self.effect(before, &omission.figures)
            )
        };
        let together = (self.omissions.len() > 1)
            .then(|| format!("Taken together, {}.", self.effect(before, after)));
        self.omissions
            .iter()
            .map(sentence)
            .chain(together)
            .collect()
    }

    fn effect(&self, before: &Figures, after: &Figures) -> String {
        if after.ran_away != before.ran_away {
            return if after.ran_away {
                "a trial then runs away"
            } else {
                "no trial runs away any more"
            }
            .into();
        }
        let values = |figures: &Figures| {
            [
                (Metric::Lost, "", Some(figures.lost)),
                (Metric::Lost, " by other traffic", figures.background_lost),
                (self.time_metric, "", figures.time_s),
                (Metric::AttemptsPerCall, "", Some(figures.attempts_per_call)),
                (Metric::Collapsed, "", figures.collapsed),
            ]
            .map(|(metric, whose, value)| {
                (
                    format!("{}{whose}", metric.heading()),
                    shown(metric.unit(), value),
                )
            })
        };
        let pairs = values(before)
            .into_iter()
            .zip(values(after))
            .filter(|(before, after)| before != after);
        let changes: Vec<_> = pairs
            .map(|((name, before), (_, after))| format!("{name} from {before} to {after}"))
            .collect();
        if changes.is_empty() {
            "the results are the same".into()
        } else {
            format!("that changes {}", changes.join(", "))
        }
    }
}

pub(super) fn shown(unit: MetricUnit, value: Option<f64>) -> String {
    value.map_or("–".into(), |value| unit.show(value))
}

fn change(
    Omission {
        key, was, becomes, ..
    }: &Omission,
) -> String {
    let is_off = |value: &Value| {
        value.is_null() || *value == false || value.as_array().is_some_and(Vec::is_empty)
    };
    let toml = |value: &Value| {
        toml::Value::try_from(value).map_or("nothing".into(), |value| value.to_string())
    };
    if is_off(becomes) {
        let guards_writes = key == "never_retry_writes" || key == "idempotency_key";
        return format!(
            "cannot express `{key}`{}",
            if guards_writes {
                ", so a retry may apply a write twice"
            } else {
                ""
            }
        );
    }
    if key == "pace" {
        return "gives each process plain buckets of its own for `pace`".into();
    }
    let (Some(old), Some(new)) = (was.as_object(), becomes.as_object()) else {
        return if becomes.is_object() {
            format!("always has a `{key}`, which this policy does not")
        } else {
            format!("changes `{key}` to {}", toml(becomes))
        };
    };
    let changed = new
        .iter()
        .filter(|(inner, value)| old.get(*inner) != Some(value))
        .map(|(inner, value)| format!("{inner} = {}", toml(value)));
    let dropped = old
        .keys()
        .filter(|inner| !new.contains_key(*inner))
        .map(|inner| format!("no `{inner}` setting"));
    format!(
        "changes `{key}` to have {}",
        changed.chain(dropped).collect::<Vec<_>>().join(", ")
    )
}
