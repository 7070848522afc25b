//! Libraries whose own options can express a policy.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::scenario::Scenario;
use crate::search::sites::without_description;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sdk {
    pub preset: String,
    pub imports: Vec<String>,
    pub code: String,
    /// A call, for one that is `async` and so can be put behind a semaphore.
    pub example: Option<String>,
    /// By the key of the policy that each sets.
    pub options: IndexMap<String, String>,
}

#[derive(Deserialize)]
struct File {
    sdk: Vec<Sdk>,
}

/// Each with its preset's table.
static SDKS: LazyLock<Vec<(Sdk, Value)>> = LazyLock::new(|| {
    let file: File = toml::from_str(include_str!("sdks.toml")).expect("the file is valid");
    let with_table = |sdk: Sdk| {
        let table = without_description(
            Scenario::table_of_preset(&sdk.preset).expect("the file names presets"),
        );
        (sdk, table)
    };
    file.sdk.into_iter().map(with_table).collect()
});

impl Sdk {
    /// The library that can be set up as the policy with this `table`, which has every default written out.
    pub fn of(table: &Value) -> Option<&'static Self> {
        let fits = |(sdk, preset): &&(Self, Value)| {
            let mut keys = [table, preset]
                .into_iter()
                .filter_map(Value::as_object)
                .flat_map(|table| table.keys());
            keys.all(|key| sdk.can_set(key) || table[key] == preset[key])
                && table["attempts"].is_u64()
        };
        SDKS.iter().find(fits).map(|(sdk, _)| sdk)
    }

    pub fn can_set(&self, key: &str) -> bool {
        self.options.contains_key(key) || (key == "concurrency" && self.example.is_some())
    }
}
