//! The services that go into the scenario, within a scenario's limits: at most 32, and no cycle.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};

use super::configs::Configs;
use super::measurements::{Dependency, Service};
use super::measuring::Measured;
use crate::error::{Error, Result};
use crate::logs::Name;
use crate::scenario::MOST_SERVICES;
use crate::units::{Nanos, counted};

/// A longer time with no request, that is also far longer than is usual in the traces, lies between two exports.
const LONGEST_LULL: Nanos = Nanos::secs(60);
/// A service with fewer requests than this has a rough p99 and error rate.
const FEW_REQUESTS: usize = 100;

pub(super) struct System {
    pub measured: Measured,
    /// The name of each service in the scenario, with callers before the services that they call.
    pub keys: IndexMap<Name, String>,
    /// Calls a second in the traces; `None` without traces.
    pub rate: Option<f64>,
    /// What was left out, and what may mislead.
    pub notes: Vec<String>,
}

impl System {
    pub fn of_traces(mut measured: Measured, configs: &Configs) -> Result<Self> {
        measured.arrivals.sort_unstable();
        let mut gaps: Vec<Nanos> = measured
            .arrivals
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .collect();
        gaps.sort_unstable();
        let usual = gaps.get(gaps.len() * 9 / 10).copied().unwrap_or_default();
        let between_exports =
            gaps.split_off(gaps.partition_point(|gap| *gap <= LONGEST_LULL.max(usual.times(20))));
        let seconds: f64 = gaps.iter().map(|gap| gap.as_secs()).sum();
        if seconds == 0.0 {
            return Err(Error::new(format!(
                "the traces have {} from outside the system, and a rate needs at least two at different times; \
                 export more traces. Health checks and messages do not count",
                counted(measured.arrivals.len() as u64, "request")
            )));
        }
        let mut system = Self {
            rate: Some(gaps.len() as f64 / seconds),
            notes: notes_on_spans(&measured),
            keys: IndexMap::new(),
            measured,
        };
        if !between_exports.is_empty() {
            system.notes.push(format!(
                "The rate leaves out {} of more than a minute with no request.",
                counted(between_exports.len() as u64, "gap")
            ));
        }
        system.choose_services();
        system.note_unmatched(configs);
        system.note_rare_services();
        Ok(system)
    }

    /// Configs do not say who calls whom, so each service is called from outside.
    pub fn of_configs(configs: &Configs) -> Self {
        let mut measured = Measured {
            names: configs.services().into_iter().collect(),
            ..Measured::default()
        };
        for name in 0..measured.names.len() as Name {
            measured.services.insert(name, Service::default());
            measured.entries.insert(name, Dependency::default());
        }
        let mut system = Self {
            measured,
            keys: IndexMap::new(),
            rate: None,
            notes: Vec::new(),
        };
        system.choose_services();
        system
    }

    /// As the traces or the configs spell it.
    pub fn name(&self, name: Name) -> &str {
        &self.measured.names[name as usize]
    }

    /// The service that every call enters at, if there is only one.
    pub fn only_entry(&self) -> Option<Name> {
        let entries = &self.measured.entries;
        entries
            .keys()
            .next()
            .copied()
            .filter(|_| entries.len() == 1)
    }

    fn choose_services(&mut self) {
        let Measured {
            services, entries, ..
        } = &mut self.measured;
        entries.sort_by_cached_key(|_, entry| Reverse(entry.calls));
        for service in services.values_mut() {
            service
                .dependencies
                .sort_by(|_, a, _, b| a.mean_place().total_cmp(&b.mean_place()));
        }
        // The busiest service that can be reached is added next, so that every one that is kept has a caller.
        let mut kept: IndexSet<Name> = IndexSet::new();
        let mut reachable: IndexSet<Name> = entries.keys().copied().collect();
        while kept.len() < MOST_SERVICES
            && let Some(next) = reachable
                .difference(&kept)
                .copied()
                .min_by_key(|name| Reverse(services[name].attempts))
        {
            kept.insert(next);
            reachable.extend(services[&next].dependencies.keys());
        }
        if services.len() > kept.len() {
            self.notes.push(format!(
                "A scenario has at most {MOST_SERVICES} services, so the {} with the fewest calls are left out. \
                 To model one part of the system, name its first service with --entry.",
                services.len() - kept.len()
            ));
        }
        entries.retain(|name, _| kept.contains(name));
        for service in services.values_mut() {
            service.dependencies.retain(|name, _| kept.contains(name));
        }
        for entry in self.measured.entries.keys().copied().collect::<Vec<_>>() {
            self.add_with_dependencies(entry, &mut Vec::new());
        }
    }

    /// Drops any call back to one of the `callers`.
    fn add_with_dependencies(&mut self, name: Name, callers: &mut Vec<Name>) {
        if self.keys.contains_key(&name) {
            return;
        }
        self.keys.insert(name, self.new_key(name));
        callers.push(name);
        for callee in self.measured.services[&name]
            .dependencies
            .keys()
            .copied()
            .collect::<Vec<_>>()
        {
            if callers.contains(&callee) {
                self.measured.services[&name]
                    .dependencies
                    .shift_remove(&callee);
                let (own, other) = (&self.keys[&name], &self.keys[&callee]);
                self.notes.push(format!(
                    "The calls from {own} to {other} are left out: {other} calls {own} in other traces, and a scenario can have no cycle."
                ));
            } else {
                self.add_with_dependencies(callee, callers);
            }
        }
        callers.pop();
    }

    /// One that needs no quotes in a dotted path, and that no other service has.
    fn new_key(&self, name: Name) -> String {
        let words = self
            .name(name)
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        let plain: String = words.join("-").chars().take(60).collect();
        let plain = if plain.is_empty() {
            "service".to_owned()
        } else {
            plain
        };
        let numbered = (2..).map(|number| format!("{plain}-{number}"));
        let mut keys = [plain.clone()].into_iter().chain(numbered);
        keys.find(|key| self.keys.values().all(|own| own != key))
            .expect("the numbers do not end")
    }

    fn note_unmatched(&mut self, configs: &Configs) {
        let unused = configs.services_other_than(&self.measured.names);
        if !unused.is_empty() {
            self.notes.push(format!(
                "The configs name services that the traces do not: {}. If one has another name in the traces, \
                 give it its `policy` and `deployment` by hand.",
                unused.join(", ")
            ));
        }
    }

    fn note_rare_services(&mut self) {
        let is_rare =
            |(name, _): &(&Name, &String)| self.measured.services[*name].requests() < FEW_REQUESTS;
        let rare: Vec<&str> = self
            .keys
            .iter()
            .filter(is_rare)
            .map(|(_, key)| key.as_str())
            .collect();
        if !rare.is_empty() {
            self.notes.push(format!(
                "These services have fewer than {FEW_REQUESTS} requests in the traces, so their figures are rough: {}.",
                rare.join(", ")
            ));
        }
    }
}

fn notes_on_spans(measured: &Measured) -> Vec<String> {
    let counts = [
        (measured.health_checks, "health check", ""),
        (
            measured.detached,
            "span",
            " of messages or other work that no caller waits for",
        ),
        (
            measured.fragments,
            "span",
            " whose parent is not in the traces",
        ),
    ];
    let present = counts.into_iter().filter(|(count, ..)| *count > 0);
    let parts: Vec<String> = present
        .map(|(count, noun, rest)| counted(count, noun) + rest)
        .collect();
    Vec::from_iter((!parts.is_empty()).then(|| format!("Left out: {}.", parts.join("; "))))
}
