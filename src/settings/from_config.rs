//! What a policy or a server remembers of the config that it was read from.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FromConfig {
    /// As the scenario names it, such as `mesh.yaml#cart`.
    pub name: String,
    /// The paths of its fields that bear on retries, and are not simulated.
    pub not_simulated: Vec<String>,
    /// How it was read, where a user might expect something else.
    pub notes: Vec<String>,
    /// For a server: the fields that it simulates and that a policy cannot, such as `trafficPolicy.outlierDetection`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub read_for_callers: Vec<String>,
    /// For a server: the fields that bound its callers, such as `trafficPolicy.connectionPool`. Only a policy can simulate them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_to_callers: Vec<String>,
    /// For a policy: it was read together with such fields.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_bounds: bool,
}
