//! What a run must recover from: its faults, and the phases that are triggers.

use std::ops::Range;

use super::model::Model;
use crate::units::Nanos;
use crate::workload::Workload;

/// A fault or a phase.
#[derive(Clone, Debug)]
pub(crate) struct Disturbance {
    /// Its name in the scenario, after that of its service or group if it has one.
    pub name: String,
    pub time: Range<Nanos>,
    pub is_fault: bool,
}

impl Model {
    /// Every fault that an attempt can meet, and every phase that is a trigger.
    pub fn disturbances(&self) -> Vec<Disturbance> {
        let mut disturbances = Vec::new();
        for (node, is_reached) in self.nodes.iter().zip(self.reachable_nodes()) {
            if !is_reached {
                continue;
            }
            disturbances.extend(node.rules.fault.iter().map(|(name, fault)| Disturbance {
                name: owned_by(&node.name, name),
                time: fault.from..fault.end(),
                is_fault: true,
            }));
        }
        for group in &self.groups {
            let mut phases = group.workload.pattern.phases();
            phases.retain(|phase| phase.trigger != Some(false));
            disturbances.extend(phases.into_iter().map(|phase| Disturbance {
                name: owned_by(&group.name, phase.name),
                time: phase.time,
                is_fault: false,
            }));
        }
        disturbances
    }

    /// That of the workload.
    pub fn trigger(&self) -> Option<Range<Nanos>> {
        self.trigger_for(self.workload())
    }

    /// From the start of the first disturbance to the end of the last, among those that begin while
    /// the calls of `workload` still arrive.
    pub fn trigger_for(&self, workload: &Workload) -> Option<Range<Nanos>> {
        let end = workload.pattern.duration().unwrap_or(self.horizon);
        let times = self
            .disturbances()
            .into_iter()
            .map(|disturbance| disturbance.time);
        times
            .filter(|time| time.start < end)
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }
}

fn owned_by(owner: &str, name: &str) -> String {
    if owner.is_empty() {
        name.to_owned()
    } else {
        format!("{owner}: {name}")
    }
}
