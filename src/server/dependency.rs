//! One entry of `depends_on`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::settings::{Checked, Several, read, setting, write};
use crate::units::Share;

/// A service's name alone is short for a table with only `service`.
#[derive(Clone, Debug)]
pub(crate) struct DependsOn(Dependency);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Dependency {
    /// The service to call.
    pub service: String,
    /// The share of attempts that call it.
    #[serde(default = "Share::all")]
    pub share: Share,
    /// Only attempts of these classes call it. All do if left out.
    #[serde(default)]
    pub class: Several<String>,
    /// If such a call gives up, the attempt still succeeds, and counts in `degraded`.
    #[serde(default)]
    pub optional: bool,
    /// The policy for these calls: a name or a table. The server's `policy` if left out.
    #[serde(default)]
    #[schemars(schema_with = "crate::settings::policy_reference")]
    pub policy: Option<Value>,
}

impl Dependency {
    pub fn is_called_by_all(&self) -> bool {
        self.share == Share::ALL && self.class.is_empty()
    }

    pub fn describe(&self) -> String {
        let mut text = self.service.clone();
        if !self.class.is_empty() {
            text += &format!(" for {}", self.class.join(" and "));
        }
        if self.share != Share::ALL {
            text += &format!(" ({})", self.share);
        }
        if self.optional {
            text += " (optional)";
        }
        text
    }
}

impl DependsOn {
    fn read(value: &Value) -> Checked<Self> {
        match value {
            Value::Object(_) => read(value).map(Self),
            name => Ok(Self(Dependency {
                service: read(name)?,
                share: Share::ALL,
                class: Several::default(),
                optional: false,
                policy: None,
            })),
        }
    }

    fn write(&self) -> Value {
        if self.is_called_by_all() && self.policy.is_none() && !self.optional {
            self.service.as_str().into()
        } else {
            write(&self.0)
        }
    }
}
setting!(DependsOn, |generator| { "anyOf": [{ "type": "string" }, generator.subschema_for::<Dependency>()] });

impl std::ops::Deref for DependsOn {
    type Target = Dependency;

    fn deref(&self) -> &Dependency {
        &self.0
    }
}
