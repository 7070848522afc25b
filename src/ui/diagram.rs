//! The system as the page draws it: boxes, arrows and incidents, each with the path of its settings.

use serde_json::{Value, json};

use crate::analysis::Floor;
use crate::error::Result;
use crate::record::{Edge, edges_of};
use crate::report::charts::levels_of;
use crate::report::{describe_policy, describe_server};
use crate::scenario::{Document, Plan, VARIANT};
use crate::trial::{Model, Node};

/// The time axis of a job that has no `duration` is at least this many seconds long.
const SHORTEST_AXIS: f64 = 30.0;

/// The scenario at the first point of its sweep, before any variant changes it.
pub(super) struct System {
    pub document: Document,
    pub model: Model,
    /// As the scenario gives its keys.
    pub given: Value,
}

impl System {
    pub fn of(plan: &Plan, given: &Value) -> Result<Self> {
        let at = |point| {
            let document = plan.at(point)?;
            Ok(Self {
                model: plan.model(&document, point, &document.compare[0])?,
                document,
                given: given.clone(),
            })
        };
        let first = plan.points()?.swap_remove(0);
        let mut without_variant = first.clone();
        without_variant.shift_remove(VARIANT);
        // A key that is required may be given only by the variants.
        at(&without_variant).or_else(|_: crate::Error| at(&first))
    }

    pub fn diagram(&self) -> Value {
        let edges = edges_of(&self.model);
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
                // A service that no row calls stands beside the server.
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

    /// Where the scenario has the policy for the calls from one box to another. `None` if they use the compared policies.
    pub fn policy_path(&self, from: &str, to: &str) -> Option<Vec<String>> {
        let mut caller = path_of(from);
        let keys = self.given_at(&caller);
        let is_the_callee = |dependency: &Value| dependency["service"] == to;
        let dependency = match &keys["depends_on"] {
            Value::Array(list) => list
                .iter()
                .position(is_the_callee)
                .map(|index| index.to_string()),
            _ => None,
        };
        let own = Vec::from_iter(
            ["depends_on".into()]
                .into_iter()
                .chain(dependency)
                .chain(["policy".into()]),
        );
        let has_its_own = self.given_at(&[&caller[..], &own].concat()) != &Value::Null;
        caller.extend(if has_its_own {
            own
        } else {
            vec!["policy".into()]
        });
        match self.given_at(&caller) {
            Value::Null => None,
            Value::String(name) if self.document.policy.contains_key(name) => {
                Some(vec!["policy".into(), name.clone()])
            }
            _ => Some(caller),
        }
    }

    pub fn given_at(&self, path: &[String]) -> &Value {
        path.iter()
            .fold(&self.given, |value, key| match key.parse::<usize>() {
                Ok(index) if value.is_array() => &value[index],
                _ => &value[key],
            })
    }

    fn arrow(&self, Edge { from, to, .. }: &Edge) -> Value {
        let path = self.policy_path(from, to);
        let summary = match (&path, &self.document.compare[..]) {
            (Some(path), _) => describe_policy(self.given_at(path), &self.document),
            (None, [only]) => format!("{only}: {}", describe_policy(&json!(only), &self.document)),
            (None, several) => format!("{} policies, compared", several.len()),
        };
        json!({ "from": from, "to": to, "policyPath": path, "summary": summary })
    }

    fn incidents(&self, node: &Node) -> Vec<Value> {
        let faults = node.settings.fault.iter().map(|(name, fault)| {
            let path = [path_of(node.label()), vec!["fault".into(), name.clone()]].concat();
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
