//! The system as the page draws it: boxes, arrows and incidents, each with the path of its settings.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use crate::analysis::Floor;
use crate::error::Result;
use crate::record::{Edge, edges_of};
use crate::report::charts::levels_of;
use crate::report::{describe_policy, describe_server};
use crate::scenario::{Document, Plan, Point, Scenario, VARIANT, value_at};
use crate::trial::{Model, Node};

/// The time axis of a job that has no `duration` is at least this many seconds long.
const SHORTEST_AXIS: f64 = 30.0;

/// The arrows are those of at most this many of the compared policies.
const MOST_POLICIES: usize = 12;

/// The scenario at one point of its sweep.
pub(super) struct System {
    pub document: Document,
    /// With the first of the compared policies.
    pub model: Model,
    /// Who calls whom under any of them. They differ where only some fall back.
    pub edges: Vec<Edge>,
    /// The scenario's keys, with presets expanded and no defaults.
    given: Value,
    /// The keys of the file itself.
    written: Value,
}

impl System {
    /// At the first point, before any variant changes it.
    pub fn of(scenario: &Scenario, plan: &Plan) -> Result<Self> {
        let first = plan.points()?.swap_remove(0);
        let mut without_variant = first.clone();
        without_variant.shift_remove(VARIANT);
        // A key that is required may be given only by the variants.
        Self::at(scenario, plan, &without_variant).or_else(|_| Self::at(scenario, plan, &first))
    }

    /// Paths are looked up in `scenario`.
    pub fn at(scenario: &Scenario, plan: &Plan, point: &Point) -> Result<Self> {
        let document = plan.at(point)?;
        let policies = document.compare.iter().take(MOST_POLICIES);
        let models = policies.map(|policy| plan.model(&document, point, policy));
        let mut models = models.collect::<Result<Vec<_>>>()?;
        let edges = models.iter().flat_map(edges_of);
        let edges = edges.map(|edge| ((edge.from.clone(), edge.to.clone()), edge));
        Ok(Self {
            edges: edges.collect::<IndexMap<_, _>>().into_values().collect(),
            model: models.swap_remove(0),
            document,
            given: scenario.given().clone(),
            written: scenario.as_written(),
        })
    }

    pub fn diagram(&self) -> Value {
        let edges = &self.edges;
        let levels = levels_of(edges.iter().collect());
        let groups = self.model.groups.iter().map(|group| {
            let (id, title) = match group.is_workload() {
                true => ("workload".to_owned(), "Clients"),
                false => (format!("background.{}", group.name), group.name.as_str()),
            };
            json!({ "id": id, "title": title, "level": 0, "path": path_of(&id), "summary": group.workload.describe() })
        });
        let nodes = self.model.nodes.iter().map(|node| {
            let title = self.document.title_of(&node.name);
            json!({
                "id": node.label(),
                "title": if title == "server" { "Server" } else { title },
                // A service with no caller goes in the server's column.
                "level": levels.get(node.label()).copied().unwrap_or(1),
                "path": path_of(node.label()),
                "summary": describe_server(node),
            })
        });
        let incidents = self
            .model
            .nodes
            .iter()
            .flat_map(|node| self.incidents(node));
        json!({
            "boxes": Vec::from_iter(groups.chain(nodes)),
            "arrows": Vec::from_iter(edges.iter().map(|edge| self.arrow(edge))),
            "incidents": Vec::from_iter(incidents),
            "seconds": self.seconds(),
            "variants": Vec::from_iter(self.document.variant.keys()),
        })
    }

    /// The length of the time axis.
    pub fn seconds(&self) -> f64 {
        let workload = self.model.workload();
        let faults = self
            .model
            .nodes
            .iter()
            .flat_map(|node| node.settings.fault.values());
        let last_end = faults
            .map(|fault| fault.end().as_secs())
            .fold(0.0, f64::max);
        match workload.pattern.duration().or(workload.connected_until()) {
            Some(duration) => duration.as_secs().max(last_end),
            None => {
                let floor = Floor::of(&self.model).map_or(0.0, |floor| floor.seconds);
                let lengths = [floor.min(self.model.horizon.as_secs()), 1.5 * last_end];
                lengths.into_iter().fold(SHORTEST_AXIS, f64::max).ceil()
            }
        }
    }

    /// Where the scenario has the policies for the calls from one box to another. Those that it compares are at `policy`.
    pub fn policy_paths(&self, from: &str, to: &str) -> Vec<Vec<String>> {
        let key = |keys: &[&str]| path_in(from, keys);
        let entries = match self.given_at(&key(&["depends_on"])) {
            Value::Array(list) => {
                let calling = list
                    .iter()
                    .enumerate()
                    .filter(|(_, own)| *own == to || own["service"] == to);
                calling
                    .map(|(index, _)| key(&["depends_on", &index.to_string(), "policy"]))
                    .collect()
            }
            _ => vec![key(&["depends_on", "policy"])],
        };
        let resolve = |own: Vec<String>| {
            let mut places = [own, key(&["policy"])].into_iter();
            let place = places.find(|path| !self.given_at(path).is_null());
            match place.as_ref().map(|path| self.given_at(path)) {
                Some(Value::String(name)) if self.document.policy.contains_key(name) => {
                    vec!["policy".into(), name.clone()]
                }
                _ => place.unwrap_or_else(|| vec!["policy".into()]),
            }
        };
        let mut paths = IndexSet::<Vec<String>>::from_iter(entries.into_iter().map(resolve));
        // A fallback is no dependency, and is called under the caller's own policy.
        if paths.is_empty() {
            paths.insert(resolve(key(&["policy"])));
        }
        paths.into_iter().collect()
    }

    pub fn given_at(&self, path: &[String]) -> &Value {
        value_at(&self.given, path).unwrap_or(&Value::Null)
    }

    pub fn written_at(&self, path: &[String]) -> &Value {
        value_at(&self.written, path).unwrap_or(&Value::Null)
    }

    fn arrow(&self, Edge { from, to, .. }: &Edge) -> Value {
        let describe = |policy: &Value| describe_policy(policy, &self.document);
        let paths = self.policy_paths(from, to);
        let summaries = paths
            .iter()
            .map(|path| match (&path[..], &self.document.compare[..]) {
                ([_], [name]) | ([_, name], _) if path[0] == "policy" => {
                    format!("{name}: {}", describe(&json!(name)))
                }
                ([_], several) => format!("{} policies, compared", several.len()),
                _ => describe(self.given_at(path)),
            });
        json!({ "from": from, "to": to, "summary": Vec::from_iter(summaries).join("; "), "policyPaths": paths })
    }

    fn incidents(&self, node: &Node) -> Vec<Value> {
        let faults = node.settings.fault.iter().map(|(name, fault)| {
            let path = path_in(node.label(), &["fault", name]);
            json!({
                "box": node.label(),
                "name": name,
                "summary": fault.describe(),
                "from": fault.from.as_secs(),
                "to": (fault.end() > fault.from).then(|| fault.end().as_secs()),
                "path": path,
            })
        });
        faults.collect()
    }
}

/// The table of the box with this `id`, which is its name in an [`Edge`].
pub(super) fn path_of(id: &str) -> Vec<String> {
    match (id, id.strip_prefix("background.")) {
        ("workload" | "server", _) => vec![id.into()],
        (_, Some(name)) => vec!["background".into(), name.into()],
        (name, None) => vec!["service".into(), name.into()],
    }
}

/// The path of `keys` within that table.
pub(super) fn path_in(id: &str, keys: &[&str]) -> Vec<String> {
    let keys = keys.iter().map(|key| (*key).to_owned());
    path_of(id).into_iter().chain(keys).collect()
}
