//! One policy or one server of a config, with what the config says beyond it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fields::{Field, Parsed, is_same_key};
use crate::settings::FromConfig;
use crate::units::Nanos;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Grpc,
    Envoy,
    Istio,
    GatewayApi,
    /// Resilience4j's settings, and HikariCP's.
    Spring,
}

/// Where a policy is written in its file, for a patch.
#[derive(Clone)]
pub(crate) struct Place {
    pub format: Format,
    /// A pointer to its route or method, or for Spring to its document. Empty for Istio's default route.
    pub(super) route: String,
    pub(super) bounds: Option<Bounds>,
    /// A pointer to the retry policy that an Envoy route takes from its virtual host.
    pub(super) inherited_retries: Option<String>,
    /// That of Resilience4j's instance.
    pub(super) name: String,
    /// The instance's `ignoreExceptions`, which it may have from a base config.
    pub(super) ignored_exceptions: Vec<String>,
    /// The host or the cluster that a proxy's route leads to.
    pub(super) destination: Option<String>,
}

/// Where the settings are that its route shares with others.
#[derive(Clone)]
pub(super) enum Bounds {
    /// A pointer, in which `-` is a new item of a list.
    At(String),
    InANewRule {
        host: String,
        namespace: Option<String>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Imported {
    /// As `[policy.NAME]` or `[server]` would have them.
    #[serde(rename = "policy")]
    pub keys: Value,
    /// The paths of the fields that bear on retries, and that the policy does not have.
    pub not_simulated: Vec<String>,
    /// Sentences on how it was read, where a user might expect something else. They name no host, since links carry them.
    pub notes: Vec<String>,
    /// For a server: the paths of the fields that it reads, which the policies that call it need not leave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub read_for_callers: Vec<String>,
    /// For a server: the paths of its callers' bounds, which only their policies can read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_to_callers: Vec<String>,
    /// For a policy: it has read such bounds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_bounds: bool,
    #[serde(skip)]
    pub place: Option<Place>,
}

/// Two routes in different places may have the same policy.
impl PartialEq for Imported {
    fn eq(&self, other: &Self) -> bool {
        (
            &self.keys,
            &self.not_simulated,
            &self.notes,
            &self.read_for_callers,
        ) == (
            &other.keys,
            &other.not_simulated,
            &other.notes,
            &other.read_for_callers,
        )
    }
}

impl Imported {
    pub(super) fn new() -> Self {
        // A proxy or a library goes by the status alone.
        Self::with_keys(json!({ "attempts": 1, "retry_too_large": true }))
    }

    /// A policy that is written in this `route`.
    pub(super) fn at(format: Format, route: &Field) -> Self {
        let place = Place {
            format,
            route: route.pointer.clone(),
            bounds: None,
            inherited_retries: None,
            name: String::new(),
            ignored_exceptions: Vec::new(),
            destination: None,
        };
        Self {
            place: Some(place),
            ..Self::new()
        }
    }

    pub(super) fn set_place_of_bounds(&mut self, bounds: Bounds) {
        if let Some(place) = &mut self.place {
            place.bounds = Some(bounds);
        }
    }

    pub(super) fn set_destination(&mut self, destination: Option<String>) {
        if let Some(place) = &mut self.place {
            place.destination = destination;
        }
    }

    pub(super) fn with_keys(keys: Value) -> Self {
        Self {
            keys,
            not_simulated: Vec::new(),
            notes: Vec::new(),
            read_for_callers: Vec::new(),
            left_to_callers: Vec::new(),
            has_bounds: false,
            place: None,
        }
    }

    /// Adds all that `other` has. Its keys replace any of the same name.
    pub fn add(&mut self, other: Self) {
        for (key, value) in other.keys.as_object().into_iter().flatten() {
            self.keys[key] = value.clone();
        }
        for path in other.not_simulated {
            self.leave_out(path);
        }
        self.notes.extend(other.notes);
        self.read_for_callers.extend(other.read_for_callers);
        self.left_to_callers.extend(other.left_to_callers);
    }

    /// What the policy or the server keeps, for warnings and gates. `name` is how the scenario names the config.
    pub fn remarks(&self, name: &str) -> Option<FromConfig> {
        let lists = [&self.not_simulated, &self.notes, &self.read_for_callers];
        (self.has_bounds || lists.iter().any(|list| !list.is_empty())).then(|| FromConfig {
            name: name.to_owned(),
            not_simulated: self.not_simulated.clone(),
            notes: self.notes.clone(),
            read_for_callers: self.read_for_callers.clone(),
            left_to_callers: self.left_to_callers.clone(),
            has_bounds: self.has_bounds,
        })
    }

    pub(super) fn leave_out(&mut self, path: String) {
        if !self.not_simulated.contains(&path) {
            self.not_simulated.push(path);
        }
    }

    /// Leaves out every field of `table` but the `known`: those that are read, and those that have no bearing on retries.
    /// So a field that is new or misspelt is named too. Each item of `known` has names with spaces between them.
    pub(super) fn leave_out_others(&mut self, table: &Field, known: &[&str]) -> Parsed<()> {
        table.read("a table", Value::as_object)?;
        for (key, field) in table.entries() {
            let mut names = known.iter().flat_map(|names| names.split_whitespace());
            let is_empty = !field.is_set() || *field.value == json!([]);
            if !is_empty && !names.any(|name| is_same_key(name, key)) {
                self.leave_out(field.path);
            }
        }
        Ok(())
    }

    /// A duration of zero turns the key off.
    pub(super) fn set_duration(&mut self, key: &str, duration: Option<Nanos>) {
        if let Some(duration) = duration.filter(|duration| !duration.is_zero()) {
            self.keys[key] = json!(duration);
        }
    }

    /// Proxies and gRPC cut a call short when its time is up.
    pub(super) fn set_deadline(&mut self, deadline: Option<Nanos>) {
        self.set_duration("deadline", deadline);
        if self.keys.get("deadline").is_some() {
            self.keys["deadline_check"] = "interrupt".into();
        }
    }
}
