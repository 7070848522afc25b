//! Changes to all the layers of a chain together: which one retries, and timeouts that nest.

use serde_json::json;

use super::protection::{THROTTLE, throttle};
use super::remedy::{EFFORT, Remedy, Setting};
use super::site_remedies::{round_duration, usual_p99};
use crate::analysis::{most_attempts, waits_of};
use crate::search::advise::diagnosis::Diagnosis;
use crate::search::changes::Change;
use crate::search::sites::Site;
use crate::trial::Model;
use crate::units::Nanos;

/// Each layer past the first adds this much to the effort.
const EFFORT_PER_LAYER: f64 = 0.25;
/// Of a long chain, only the innermost callers and the clients are tried as the one that retries.
const MOST_INNER_LAYERS: usize = 2;

/// What the one layer that retries gets in a job, which can wait.
const ATTEMPTS_IN_A_JOB: u64 = 12;

/// The policies between the clients and the bottleneck, the outermost first.
pub(super) struct Chain<'a> {
    pub sites: Vec<&'a Site>,
    pub model: &'a Model,
    pub diagnosis: &'a Diagnosis,
}

impl Chain<'_> {
    pub fn remedies(&self) -> Vec<Remedy> {
        if self.sites.len() < 2 {
            return Vec::new();
        }
        let could_retry =
            |place: &usize| self.sites[*place].depth == 0 || self.attempts_of(*place) > 1;
        let inner = (1..self.sites.len())
            .rev()
            .filter(could_retry)
            .take(MOST_INNER_LAYERS);
        let kept = |place: usize| {
            if self.model.workload().is_open_loop() {
                self.attempts_of(place).clamp(2, 3)
            } else {
                ATTEMPTS_IN_A_JOB
            }
        };
        let keepers = inner.map(Some).chain([None, Some(0)]);
        let mut remedies = Vec::new();
        for keeper in keepers {
            let attempts: Vec<u64> = (0..self.sites.len())
                .map(|place| {
                    if keeper == Some(place) {
                        kept(place)
                    } else {
                        1
                    }
                })
                .collect();
            let action = match keeper {
                Some(place) => format!(
                    "retry only in {}, with {} attempts, and make one attempt in every other layer",
                    self.sites[place].title, attempts[place]
                ),
                None => "make one attempt in every layer".to_owned(),
            };
            let changes = self.changes("attempts", |place| json!(attempts[place]));
            remedies.extend(remedy(action.clone(), changes.clone()));
            if self.model.workload().is_open_loop() && remedies.len() < 4 {
                let (words, timeouts) = self.nested_timeouts(&attempts);
                remedies.extend(remedy(
                    format!("{action}; {words}"),
                    [changes, timeouts].concat(),
                ));
            }
        }
        // This keeps every layer's retries for small failures, and stops them from multiplying in a large one.

        let retrying = (0..self.sites.len())
            .filter(|place| self.attempts_of(*place) > 1 && !self.sites[*place].is_inherited);
        let budgets: Vec<Change> = retrying
            .map(|place| self.sites[place].change("budget", throttle()))
            .filter(|change| change.old.is_null())
            .collect();
        if budgets.len() > 1 {
            remedies.extend(remedy(
                format!("in every layer that retries, {THROTTLE}"),
                budgets,
            ));
        }
        remedies
    }

    fn attempts_of(&self, place: usize) -> u64 {
        self.sites[place]
            .layer(self.model)
            .map_or(1, |layer| most_attempts(&layer.policy) as u64)
    }

    /// Gives `key` a value in each layer. A server that inherits the clients' policy is changed only if it is to differ from them.
    fn changes(&self, key: &str, value: impl Fn(usize) -> serde_json::Value) -> Vec<Change> {
        let is_needed = |(place, change): &(usize, Change)| {
            let site = self.sites[*place];
            let parent = self
                .sites
                .iter()
                .position(|other| !other.is_inherited && other.depth == site.depth);
            match parent.filter(|_| site.is_inherited) {
                Some(parent) => change.new != value(parent),
                None => change.new != change.old,
            }
        };
        let all = self
            .sites
            .iter()
            .enumerate()
            .map(|(place, site)| (place, site.change(key, value(place))));
        all.filter(is_needed).map(|(_, change)| change).collect()
    }

    /// Each layer waits three times its usual p99, and at least as long as the layer beneath it can take with these `attempts`.
    fn nested_timeouts(&self, attempts: &[u64]) -> (String, Vec<Change>) {
        let mut beneath = 0.0;
        let mut timeouts = Vec::new();
        for (site, attempts) in self.sites.iter().zip(attempts).rev() {
            let usual = usual_p99(site, self.model, self.diagnosis);
            // A retry that wraps a time limit needs none of its own.
            let needs_one = site.keys["wraps"].is_null() || !site.keys["timeout"].is_null();
            let timeout = needs_one.then(|| round_duration(f64::max(3.0 * usual, beneath + usual)));
            let waits = site
                .layer(self.model)
                .and_then(|layer| waits_of(&layer.policy, 100).ok())
                .unwrap_or_default();
            beneath = timeout.map_or(beneath, Nanos::as_secs) * *attempts as f64
                + waits
                    .iter()
                    .take(*attempts as usize - 1)
                    .map(|wait| wait.greatest)
                    .sum::<f64>();
            timeouts.insert(0, timeout);
        }
        let words: Vec<String> = self
            .sites
            .iter()
            .zip(&timeouts)
            .filter_map(|(site, time)| Some(format!("{} in {}", (*time)?, site.title)))
            .collect();
        (
            format!("time out each attempt after {}", words.join(", ")),
            self.changes("timeout", |place| json!(timeouts[place])),
        )
    }
}

fn remedy(action: String, changes: Vec<Change>) -> Option<Remedy> {
    (!changes.is_empty()).then(|| Remedy {
        setting: Setting::Layers,
        action,
        place: None,
        effort: EFFORT + EFFORT_PER_LAYER * (changes.len() - 1) as f64,
        changes,
        needs_sharing: false,
    })
}
