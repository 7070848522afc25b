//! The presets and shipped scenarios, compiled in from `scenarios/`.

use include_dir::{Dir, File, include_dir};
use serde_json::Value;

use super::origin::Origin;
use crate::migration::current_preset_name;
use crate::settings::unknown;

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

const LIBRARY: &str = "library";

/// A shipped scenario, or a preset policy or provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Preset {
    /// The name by which it is loaded, compared or used.
    pub name: &'static str,
    /// Its TOML file.
    pub text: &'static str,
}

impl Preset {
    /// The shipped scenarios, by name.
    pub fn scenarios() -> Vec<Self> {
        Self::all_in(&SHIPPED)
    }

    /// The preset policies, by name.
    pub fn policies() -> Vec<Self> {
        Self::all_in(
            SHIPPED
                .get_dir("presets/policies")
                .expect("the folder is compiled in"),
        )
    }

    /// The preset providers, by name.
    pub fn providers() -> Vec<Self> {
        Self::all_in(
            SHIPPED
                .get_dir("presets/providers")
                .expect("the folder is compiled in"),
        )
    }

    /// What it represents. The first line is a summary.
    pub fn description(&self) -> String {
        self.table()["description"]
            .as_str()
            .unwrap_or_default()
            .trim()
            .to_owned()
    }

    /// What a provider's description gives as assumed rather than documented.
    pub(crate) fn assumptions(&self) -> String {
        let description = self.description();
        let (_, assumed) = description.split_once("Assumed: ").unwrap_or_default();
        assumed.trim_end_matches('.').replace('\n', " ")
    }

    pub(crate) fn is_a_policy(name: &str) -> bool {
        Self::named(&Self::policies(), name).is_some()
    }

    /// The table of the provider that a server's `use` names, if it names one.
    pub(crate) fn provider_table(name: &Value) -> Option<Value> {
        Some(Self::named(&Self::providers(), name.as_str()?)?.table())
    }

    /// The one of these `presets` that has this name, or else a message that calls it a `what`.
    pub(crate) fn find(presets: &[Self], what: &str, name: &str) -> Result<Self, String> {
        Self::named(presets, name)
            .ok_or_else(|| unknown(what, name, presets.iter().map(|preset| preset.name)))
    }

    fn named(presets: &[Self], name: &str) -> Option<Self> {
        let name = current_preset_name(name);
        presets.iter().find(|preset| preset.name == name).copied()
    }

    /// Its keys as a policy or a provider.
    pub(crate) fn table(&self) -> Value {
        let mut table = self.parsed();
        if let Some(keys) = table.as_object_mut() {
            keys.shift_remove(LIBRARY);
        }
        table
    }

    /// What it says of the real library. An older version, as in `openai@1.109`, has the options of today's.
    pub(crate) fn library(&self) -> Option<Value> {
        let current = Self::named(&Self::policies(), self.name.split('@').next()?)?;
        current.parsed().get(LIBRARY).cloned()
    }

    fn parsed(&self) -> Value {
        let (table, _) =
            Origin::parse_toml(self.name, self.text).expect("shipped files are valid TOML");
        table
    }

    fn all_in(folder: &'static Dir) -> Vec<Self> {
        let mut presets: Vec<_> = folder.files().filter_map(Self::of_file).collect();
        presets.sort_unstable();
        presets
    }

    fn of_file(file: &'static File) -> Option<Self> {
        let name = file.path().file_name()?.to_str()?.strip_suffix(".toml")?;
        Some(Self {
            name,
            text: file.contents_utf8()?,
        })
    }
}

pub(crate) fn scenario(name: &str) -> Option<&'static str> {
    SHIPPED.get_file(format!("{name}.toml"))?.contents_utf8()
}

pub(crate) fn policy(name: &str) -> Option<Value> {
    Preset::named(&Preset::policies(), name).map(|preset| preset.table())
}
