//! All that `advise` finds.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::capacity::Capacity;
use super::deliverables::LibrarySettings;
use super::diagnosis::Diagnosis;
use super::proposal::Proposal;
use crate::lint::Diagnostic;
use crate::scenario::Sources;
use crate::search::export::exported::Export;
use crate::search::export::patch::Patch;

/// What came of a search for advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum AdviceOutcome {
    /// The policy does well as it is.
    NothingWrong,
    /// The advice meets the requirements, or with none it loses next to nothing, does not collapse and keeps up with its traffic.
    Mended,
    /// No policy that was tried does that. The advice, if there is any, comes closest.
    OutOfReach,
}

/// What goes wrong in a scenario, and the smallest change that fixes it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// The scenario's name.
    pub name: String,
    /// The policy that was named, or else the clients'.
    pub policy: String,
    /// What came of the search.
    pub outcome: AdviceOutcome,
    /// The policy as it is.
    pub current: Proposal,
    /// `None` if no change is worth making.
    pub advised: Option<Proposal>,
    /// Up to two that work in other ways. Each is better than the advice in some respect.
    pub alternatives: Vec<Proposal>,
    /// Where the advice, or with none the scenario as it is, would multiply the load of a total outage: a design that does not.
    /// It loses more calls in this scenario, so the choice is the user's.
    pub safer: Option<Proposal>,
    /// If it is out of reach: the least change to the system that would do, if one was found.
    pub instead: Option<String>,
    /// What to set in each library whose policy it changes.
    pub settings: Vec<LibrarySettings>,
    /// If it changes a policy of one of the user's own configs.
    pub patch: Option<Patch>,
    /// The advised policy or limiter as code, where options and the patch are not enough. Of several, the one that changes most.
    pub export: Option<Export>,
    /// The scenario's variants, all of which must go well; one empty name if it has none.
    pub variants: Vec<String>,
    /// The values that the scenario's guesses could have instead, each as `KEY = VALUE`.
    pub doubts: Vec<String>,
    /// Settings of the scenario that are likely to mislead, as `run` would warn of them.
    pub warnings: Vec<String>,
    /// The same, each with its code and its key.
    pub diagnostics: Vec<Diagnostic>,
    /// The seed of the figures, which the search did not use.
    pub fresh_seed: u64,
    /// The trials behind each of them.
    pub trials: u64,
    /// The soonest that any policy could finish.
    pub floor_s: Option<f64>,
    /// In an open loop with no `latency_slo`: the one that was assumed, in seconds.
    pub assumed_latency_slo_s: Option<f64>,
    #[serde(skip)]
    pub(crate) diagnosis: Diagnosis,
    #[serde(skip)]
    pub(crate) capacity: Option<Capacity>,
    #[serde(skip)]
    pub(crate) remarks: Remarks,
    /// That of `advised.toml`.
    #[serde(skip)]
    pub(crate) tree: Option<Value>,
    #[serde(skip)]
    pub(crate) sources: Sources,
}

/// What the report must say about where the advice applies.
#[derive(Clone, Debug, Default)]
pub(crate) struct Remarks {
    /// The advice is for the server's owner.
    pub is_for_the_server: bool,
    /// The clients' policy, if the advice was asked for another.
    pub clients_policy: Option<String>,
    /// The servers that call their dependencies with the clients' policy, and so change with it.
    pub inheriting_servers: Vec<String>,
    /// The variants that set a key which the advice sets too.
    pub overruled_variants: Vec<String>,
    /// The value that each varied key was given.
    pub settled: Vec<String>,
    /// The keys that change only because the target cannot express them as they are.
    pub changed_by_the_target: Vec<String>,
    /// Which policy the code is for, if the advice changes several or another than the clients'.
    pub exported_place: Option<String>,
    /// The attempts a second that the bottleneck would get in a total outage with no retries.
    pub outage_rate_without_retries: Option<f64>,
    /// What reports call that node.
    pub bottleneck: String,
    /// For each of the `doubts`, the same as a clause.
    pub doubts_in_words: IndexMap<String, String>,
    /// The floor counts random costs or times at their mean, so a trial can beat it.
    pub floor_is_rough: bool,
    /// A sentence for each layer that, with the advice, can go on after its caller has given up.
    pub outlasting: Vec<String>,
}

impl Advice {
    /// Whether the advice, or the policy as it is, meets the scenario's requirements.
    pub fn meets_requirements(&self) -> bool {
        self.outcome != AdviceOutcome::OutOfReach || !self.diagnosis.has_requirements
    }
}
