//! The remedies for one policy, as they are gathered.

use serde_json::Value;

use super::remedy::{EFFORT, GREAT_EFFORT, Remedy, Setting};
use crate::search::advise::diagnosis::Diagnosis;
use crate::search::export::library::Library;
use crate::search::sites::Site;
use crate::trial::{Layer, Model};
use crate::units::{Nanos, Scope, rounded_up};

pub(super) struct SiteRemedies<'a> {
    pub site: &'a Site,
    pub library: Option<&'static Library>,
    pub layer: &'a Layer,
    pub model: &'a Model,
    pub diagnosis: &'a Diagnosis,
    pub place: Option<String>,
    /// Within each setting, the likeliest value comes first.
    pub all: Vec<Remedy>,
}

impl SiteRemedies<'_> {
    /// Unless the policy has that value already, or there is such a remedy.
    pub fn add(
        &mut self,
        setting: Setting,
        action: impl Into<String>,
        key: &str,
        value: Value,
    ) -> Option<&mut Remedy> {
        let change = self.site.change(key, value);
        if change.old == change.new
            || self
                .all
                .iter()
                .any(|known| known.changes == [change.clone()])
        {
            return None;
        }
        let holds_state =
            matches!(setting, Setting::Breaker | Setting::Fallback) && !change.new.is_null();
        let is_hard = self
            .library
            .map_or(holds_state, |library| !library.makes_easy(&change));
        self.all.push(Remedy {
            setting,
            action: action.into(),
            place: self.place.clone(),
            changes: vec![change],
            effort: if is_hard { GREAT_EFFORT } else { EFFORT },
            needs_sharing: false,
        });
        self.all.last_mut()
    }

    pub fn processes(&self) -> u64 {
        self.model.sharers(self.layer, Scope::Shared)
    }

    pub fn in_each_process(&self) -> String {
        match self.processes() {
            1 => String::new(),
            _ if self.layer.member.is_some() => " in each process".into(),
            several => format!(" in each of the {several} processes"),
        }
    }

    /// Whether callers keep coming and will not wait long. A job, or a fleet that polls, waits as long as it takes.
    pub fn is_open_loop(&self) -> bool {
        self.model.workload().has_independent_arrivals()
    }

    /// The seconds within which 99% of its attempts are answered in calm.
    pub fn usual_p99(&self) -> f64 {
        usual_p99(self.site, self.model, self.diagnosis)
    }

    /// The seconds for which a call may have to keep trying: until the limit has admitted all, or the incident is over.
    pub fn time_to_wait_out(&self) -> f64 {
        let workload = self.model.workload();
        let of_limit = self
            .model
            .sustained_rate()
            .filter(|_| !workload.is_open_loop())
            .map(|rate| workload.calls() / rate);
        let of_incident = self
            .model
            .trigger()
            .map(|time| (time.end - time.start).as_secs());
        let longest = of_limit
            .into_iter()
            .chain(of_incident)
            .fold(self.usual_p99() * 10.0, f64::max);
        workload
            .latency_slo
            .map_or(longest, |slo| longest.min(slo.0.as_secs()))
    }
}

/// Measured if there was a calm trial, and otherwise four times the mean time of the services that `site` calls.
pub(super) fn usual_p99(site: &Site, model: &Model, diagnosis: &Diagnosis) -> f64 {
    let of_callee = |callee: &usize| {
        diagnosis.usual_p99[*callee].unwrap_or_else(|| {
            let rules = model
                .nodes_from(*callee)
                .into_iter()
                .map(|node| &model.nodes[node].rules);
            4.0 * rules
                .map(|own| model.groups[0].mean_service(own) + 2.0 * own.latency.mean())
                .sum::<f64>()
                / 1e9
        })
    };
    site.callees.iter().map(of_callee).fold(0.01, f64::max)
}

/// Rounded up to one digit, or to two if the first is a 1.
pub(super) fn round_duration(seconds: f64) -> Nanos {
    let two = rounded_up(seconds.clamp(1e-3, 1e7), 2);
    let step = libm::pow(10.0, libm::log10(two).floor());
    Nanos::from_secs_f64(if two > step && two <= 1.5 * step {
        1.5 * step
    } else {
        rounded_up(two, 1)
    })
}
