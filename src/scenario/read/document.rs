//! A scenario file, as typed values.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::assumption::Assumption;
use crate::policy::Policy;
use crate::server;
use crate::settings::{Checked, Several, Under, ensure, read};
use crate::trial::{MeasuredPeriod, Recovery};
use crate::units::{Period, Whole};
use crate::workload::Workload;

/// The version of scenario files.
pub(crate) const FORMAT: u64 = 1;
pub(crate) const MOST_POLICIES: usize = 200;
const MOST_GROUPS: usize = 100;
const MOST_PERIODS: usize = 100;
const MOST_GUESSES: usize = 200;
pub(crate) const MOST_SERVICES: usize = 32;
/// Rows of one point are compared trial by trial, so their figures are in memory together.
const MOST_TRIALS_PER_POINT: u64 = 50_000_000;

/// A retrystorm scenario.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Scenario")]
pub(crate) struct Document {
    /// The version of this file format.
    pub format: u64,
    /// The title of reports. The file's name if left out.
    pub name: String,
    /// The question that it answers.
    pub description: Option<String>,
    /// Seeded simulations per row.
    pub trials: Whole<1, 10_000_000>,
    /// Fixes every random draw.
    pub seed: Whole<0, { u64::MAX }>,
    /// Calls still open then are unfinished. If left out: 24 h, or longer if the calls, the faults, the limits or a policy's bounded retries need more.
    pub horizon: Option<Period>,
    /// Lets constant waits and service times run up to a microsecond late, so that trials break ties in different ways, as real runs do. Turn it off only to check a figure by hand.
    pub timing_noise: bool,
    /// The policies to compare. If left out: every `[policy.NAME]` in file order, or else the four classics.
    pub compare: Vec<String>,
    /// Conditions such as `"lost == 0"` or `"completion_s.p95 < 10s"` that every compared policy must meet.
    pub require: Several<String>,
    /// In a sweep: whether every point must meet the requirements, or any one is enough, as in a search for a safe value.
    pub require_at: RequireAt,
    /// Fields of imported configs that are not simulated, and that requirements and `diff` may do without. Any other such field is an error there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub accept_unsimulated: Vec<String>,
    /// A trial has run away when more calls and attempts than this are open. If left out: 2,000,000 more than the opening calls need.
    pub max_in_flight: Option<Whole<1, 1_000_000_000>>,
    /// A trial has run away after this many attempts. If left out: 100,000,000, plus 50 for each call.
    pub max_trial_attempts: Option<Whole<1, 1_000_000_000_000>>,
    /// The calls whose policies are compared.
    pub workload: Workload,
    /// Other traffic on the same server: the same in every row, and measured apart.
    pub background: IndexMap<String, Workload>,
    /// What the clients call.
    pub server: server::ServerSettings,
    /// What the server depends on.
    pub service: IndexMap<String, server::ServerSettings>,
    /// Everything that a client does about when to send.
    pub policy: IndexMap<String, Policy>,
    /// What counts as collapsed, and as recovered.
    pub recovery: Recovery,
    /// Stretches of time that are also measured by themselves.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub period: IndexMap<String, MeasuredPeriod>,
    /// Values that are guesses, which reports list: for each dotted key, a few words that say what is assumed, or a table with a `range` as well. An override of the key takes it off the list.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub assumed: IndexMap<String, Assumption>,
    /// Overrides, each `"KEY=VALUE"` as `--set` takes it, made in order once the rest of the file is read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub set: Vec<String>,
    /// A sweep: for each dotted key, a list of values or a range such as `"1..50"`.
    pub vary: IndexMap<String, Value>,
    /// A sweep over whole designs: each is a table of overrides. A `description` in it is what reports call it.
    pub variant: IndexMap<String, serde_json::Map<String, Value>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub(crate) enum RequireAt {
    Any,
    Every,
}

impl Default for Document {
    fn default() -> Self {
        Self {
            format: FORMAT,
            name: String::new(),
            description: None,
            trials: Whole(200),
            seed: Whole(1),
            horizon: None,
            timing_noise: true,
            compare: Vec::new(),
            require: Several::default(),
            require_at: RequireAt::Every,
            accept_unsimulated: Vec::new(),
            max_in_flight: None,
            max_trial_attempts: None,
            workload: Workload::default(),
            background: IndexMap::new(),
            server: server::ServerSettings::default(),
            service: IndexMap::new(),
            policy: IndexMap::new(),
            recovery: Recovery::default(),
            period: IndexMap::new(),
            assumed: IndexMap::new(),
            set: Vec::new(),
            vary: IndexMap::new(),
            variant: IndexMap::new(),
        }
    }
}

impl Document {
    pub fn read(tree: &Value) -> Checked<Self> {
        let document: Self = read(tree)?;
        document.check()?;
        Ok(document)
    }

    /// The server and then each service, with the path of its table.
    pub fn servers(&self) -> impl Iterator<Item = (Vec<&str>, &server::ServerSettings)> {
        let services = self
            .service
            .iter()
            .map(|(name, service)| (vec!["service", name], service));
        [(vec!["server"], &self.server)].into_iter().chain(services)
    }

    /// The workload and then each background group, with the path of its table.
    pub fn groups(&self) -> impl Iterator<Item = (Vec<&str>, &Workload)> {
        let background = self
            .background
            .iter()
            .map(|(name, group)| (vec!["background", name], group));
        [(vec!["workload"], &self.workload)]
            .into_iter()
            .chain(background)
    }

    /// What reports call the server, or the service of this `name`. The server's own is empty.
    pub fn title_of<'d>(&'d self, name: &'d str) -> &'d str {
        let given = self
            .server
            .name
            .as_deref()
            .filter(|name| !name.trim().is_empty());
        match name {
            "" => given.unwrap_or("server"),
            service => service,
        }
    }

    /// What reports call the variant of this `name`: its description, unless another variant has the same.
    pub fn variant_title<'d>(&'d self, name: &'d str) -> &'d str {
        let description =
            |name: &str| Some(self.variant.get(name)?.get("description")?.as_str()?.trim());
        let is_its_own = |text: &&str| {
            let mut others = self.variant.keys().filter(|other| *other != name);
            !text.is_empty()
                && others.all(|other| other != text && description(other) != Some(text))
        };
        description(name).filter(is_its_own).unwrap_or(name)
    }

    /// Whether any server or service calls its dependencies with the policy of this `name`.
    pub fn has_a_server_that_names(&self, name: &str) -> bool {
        let mut policies = self.servers().flat_map(|(_, server)| server.policies());
        policies.any(|(_, policy)| policy == name)
    }

    /// Every policy that is written in it, under a name or in place. One that cannot be read is left out.
    pub fn all_policies(&self) -> Vec<Policy> {
        let of_servers = self
            .servers()
            .flat_map(|(_, server)| server.policies().map(|(_, policy)| policy));
        let of_groups = self.groups().filter_map(|(_, group)| group.policy.as_ref());
        let in_place = |reference: &Value| read::<Policy>(reference).ok();
        let mut policies: Vec<_> = self.policy.values().cloned().collect();
        policies.extend(of_servers.chain(of_groups).filter_map(in_place));
        let mut searched = 0;
        while let Some(policy) = policies.get(searched) {
            let inner: Vec<_> = policy.references().filter_map(in_place).collect();
            policies.extend(inner);
            searched += 1;
        }
        policies
    }

    fn check(&self) -> Checked {
        ensure(
            self.compare.len() <= MOST_POLICIES,
            "compare",
            "is past the limit of 200 policies",
        )?;
        ensure(
            self.background.len() <= MOST_GROUPS,
            "background",
            "is past the limit of 100 groups",
        )?;
        ensure(
            self.service.len() <= MOST_SERVICES,
            "service",
            "is past the limit of 32 services",
        )?;
        ensure(
            self.trials.0 * self.compare.len() as u64 <= MOST_TRIALS_PER_POINT,
            "trials",
            "`trials` times the compared policies is past the limit of 50000000",
        )?;
        ensure(
            self.workload.policy.is_none(),
            "policy",
            "only background groups have one; use `compare`",
        )
        .under(&["workload"])?;
        ensure(
            self.workload.same_keys.is_none(),
            "same_keys",
            "only background groups have this",
        )
        .under(&["workload"])?;
        ensure(
            !self.background.contains_key(""),
            "background",
            "a group needs a name",
        )?;
        ensure(
            !self.service.contains_key(""),
            "service",
            "a service needs a name",
        )?;
        ensure(
            self.policy
                .keys()
                .all(|name| !matches!(name.trim(), "" | "*")),
            "policy",
            "a policy needs a name other than `*`",
        )?;
        ensure(
            self.period.len() <= MOST_PERIODS,
            "period",
            "is past the limit of 100 periods",
        )?;
        ensure(
            self.assumed.len() <= MOST_GUESSES,
            "assumed",
            "is past the limit of 200 guesses",
        )?;
        for (name, service) in &self.service {
            ensure(
                service.name.is_none(),
                "name",
                "a service is named by its table, as in [service.db]; only [server] takes a `name`",
            )
            .under(&["service", name])?;
        }
        for (name, period) in &self.period {
            period.check().under(&["period", name])?;
        }
        self.servers()
            .try_for_each(|(path, server)| server.check().under(&path))?;
        self.policy
            .iter()
            .try_for_each(|(name, policy)| policy.check().under(&["policy", name]))
    }
}
