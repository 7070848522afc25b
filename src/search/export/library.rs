//! The real library behind a preset, and its own options. They are data, under `[library]` in the preset's file.

use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::target::Target;
use crate::scenario::{Preset, Scenario};
use crate::search::changes::Change;
use crate::search::sites::without_description;
use crate::settings::read;
use crate::units::Nanos;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Library {
    #[serde(skip)]
    pub preset: &'static str,
    /// The preset's keys, with every default written out.
    #[serde(skip)]
    pub defaults: Value,
    /// What its users get where the options are not enough. With none, they get no code.
    pub target: Option<Target>,
    /// By the key of the policy that each sets, such as `backoff.cap`. [`PLACEHOLDERS`] stand for its value.
    #[serde(default)]
    pub options: IndexMap<String, String>,
    /// Its options that do not set one key to one value, each with what it is here.
    #[serde(default)]
    pub others: IndexMap<String, String>,
    pub client: Option<Client>,
}

/// How code makes a client of the library, and what that client raises.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Client {
    pub imports: String,
    /// `{options}` stands for them.
    pub code: String,
    /// A call, for a client that code can be put around. `{key}` stands for `key_argument`, if there is a key.
    pub example: Option<String>,
    /// What sends an idempotency key.
    pub key_argument: Option<String>,
    /// The option that makes each of its attempts await `pace`.
    pub pace_hook: Option<String>,
    /// The header by which its server says not to retry.
    pub veto_header: Option<String>,
    /// The class of a streamed answer, or in TypeScript the line that imports it.
    pub stream: Option<String>,
    /// Python's expressions for the status of an `error`, for its headers, and for an `answer` as JSON. They are httpx's if left out.
    pub status: Option<String>,
    pub headers: Option<String>,
    pub json: Option<String>,
    /// For `connect`, `timeout` and `reset`, the names of their exceptions. They are httpx's if left out.
    pub failures: Option<IndexMap<String, Vec<String>>>,
}

/// Each with the letter that the docs put in its place, and what they then say of the key.
const PLACEHOLDERS: [(&str, &str, &str); 5] = [
    ("{retries}", "n", "= n + 1"),
    ("{number}", "n", "= n"),
    ("{seconds}", "s", "of s seconds"),
    ("{milliseconds}", "m", "of m milliseconds"),
    ("{go}", "d", "= d"),
];

static LIBRARIES: LazyLock<Vec<Library>> = LazyLock::new(|| {
    let of_preset = |preset: Preset| {
        let library: Library =
            serde_json::from_value(preset.library()?).expect("the presets are valid");
        let defaults = Scenario::table_of_preset(preset.name).expect("it is a preset");
        Some(Library {
            preset: preset.name,
            defaults: without_description(defaults),
            ..library
        })
    };
    Preset::policies()
        .into_iter()
        .filter_map(of_preset)
        .collect()
});

/// The options that make a change, and the keys that have none.
#[derive(Default)]
pub(in crate::search) struct Options {
    pub set: IndexSet<String>,
    pub lacking: IndexSet<String>,
}

impl Library {
    pub fn all() -> &'static [Self] {
        &LIBRARIES
    }

    pub(in crate::search) fn named(preset: &str) -> Option<&'static Self> {
        LIBRARIES.iter().find(|library| library.preset == preset)
    }

    /// Whether it takes only one of its options, or a semaphore around it.
    pub(in crate::search) fn makes_easy(&self, change: &Change) -> bool {
        if let Some(format) = self.target.and_then(Target::format) {
            return change.suits(format);
        }
        let key = change.keys.join(".");
        let has_options = match change.new.as_object() {
            Some(table) => table.iter().all(|(inner, value)| {
                change.old[inner] == *value || self.options.contains_key(&format!("{key}.{inner}"))
            }),
            None => self.options.contains_key(&key),
        };
        has_options || change.is_of("concurrency")
    }

    /// What turns the policy `old` into `new`. Both have every default written out.
    pub(in crate::search) fn options_between(&self, old: &Value, new: &Value) -> Options {
        let mut options = Options::default();
        self.add_options(&mut options, &[], old, new);
        options
    }

    fn add_options(&self, options: &mut Options, path: &[&str], old: &Value, new: &Value) {
        if old == new {
            return;
        }
        if let Some(option) = self.option(&path.join("."), new) {
            options.set.insert(option);
        } else if let Some((was, is)) = old.as_object().zip(new.as_object()) {
            for key in was.keys().chain(is.keys()) {
                self.add_options(options, &[path, &[key]].concat(), &old[key], &new[key]);
            }
        } else {
            options.lacking.insert(path[0].to_owned());
        }
    }

    /// `None` if it has no option for `key`, or none that takes this `value`.
    pub(in crate::search) fn option(&self, key: &str, value: &Value) -> Option<String> {
        let template = self.options.get(key)?;
        let (placeholder, ..) = PLACEHOLDERS
            .iter()
            .find(|(own, ..)| template.contains(own))?;
        let time = || read::<Nanos>(value).ok();
        let milliseconds = || Some(time()?.0.div_ceil(Nanos::MILLISECOND.0));
        let text = match *placeholder {
            "{retries}" => (value.as_u64()? - 1).to_string(),
            "{number}" => value.as_f64()?.to_string(),
            "{seconds}" => time()?.as_secs().to_string(),
            "{milliseconds}" => milliseconds()?.to_string(),
            _ if milliseconds()? % 1000 == 0 => format!("{} * time.Second", milliseconds()? / 1000),
            _ => format!("{} * time.Millisecond", milliseconds()?),
        };
        Some(template.replace(placeholder, &text))
    }

    /// Those of its `others` whose meaning starts with this key of a policy.
    pub(in crate::search) fn others_for(&self, key: &str) -> Vec<String> {
        let others = self.others.iter();
        others
            .filter(|(_, meaning)| meaning.split([' ', '.', ',']).next() == Some(key))
            .map(|(option, _)| option.clone())
            .collect()
    }

    /// For the docs: each option, and what it is here.
    pub fn in_our_terms(&self) -> Vec<(String, String)> {
        let row = |(key, template): (&String, &String)| {
            let (placeholder, letter, meaning) = PLACEHOLDERS
                .iter()
                .find(|(own, ..)| template.contains(own))?;
            Some((
                template.replace(placeholder, letter),
                format!("{key} {meaning}"),
            ))
        };
        self.options
            .iter()
            .filter_map(row)
            .chain(self.others.clone())
            .collect()
    }
}
