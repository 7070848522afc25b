//! Changes to a scenario as it was written.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::key_path::{KeyPath, PolicyNames};
use crate::scenario::read::assumption::Assumption;
use crate::settings::{Checked, Under, ensure};

/// The key under which a point names its variant.
pub(crate) const VARIANT: &str = "variant";
/// The key by which a policy remembers its preset or its config.
pub(crate) const BASED_ON: &str = "based_on";

/// The table of values that are guesses.
pub(crate) const ASSUMED: &str = "assumed";

pub(crate) type Variants = IndexMap<String, Map<String, Value>>;

#[derive(Clone, Debug)]
pub(crate) enum Edit {
    Set(Override),
    Compare(Vec<String>),
    Require(String),
    Vary {
        key: String,
        values: Value,
    },
    StopVarying(String),
    ClearSweep,
    /// Leaves out every variant but this one, or all of them.
    KeepVariant(Option<String>),
    /// Notes that the value at `path` is a guess.
    Assume {
        path: KeyPath,
        assumption: Assumption,
    },
}

impl Edit {
    pub fn as_override(&self) -> Option<&Override> {
        match self {
            Self::Set(set) => Some(set),
            _ => None,
        }
    }
}

/// One value for one or more paths. `--set`, a point of a sweep, a variant, `tune` and advice all come down to these.
#[derive(Clone, Debug)]
pub(crate) struct Override {
    /// The paths as the user wrote them.
    pub given: Vec<KeyPath>,
    /// Where `value` goes. `policy.*` is spelt out here, for the policies that were compared at the time.
    pub changes: Vec<ValueChange>,
}

#[derive(Clone, Debug)]
pub(crate) struct ValueChange {
    pub path: KeyPath,
    pub value: Value,
}

impl Override {
    pub fn new(given: Vec<KeyPath>, value: &Value, policies: &PolicyNames) -> Checked<Self> {
        let paths = given.iter().flat_map(|path| path.expanded(policies));
        let changes = paths
            .map(|path| ValueChange::new(path, value))
            .collect::<Checked<_>>()?;
        Ok(Self { given, changes })
    }

    pub fn parse(key: &str, value: &Value, policies: &PolicyNames) -> Checked<Self> {
        Self::new(KeyPath::parse_all(key, policies)?, value, policies)
    }

    /// Gives `path` exactly the `new` value, where a plain override would merge that with the `old` one. With no
    /// `new` value, it removes the key.
    pub fn replacing(path: KeyPath, old: &Value, new: Option<&Value>) -> Self {
        let must_remove_first = old.is_object() || new.is_none_or(Value::is_object);
        let removal = must_remove_first.then_some(&Value::Bool(false));
        let change = |value: &Value| ValueChange {
            path: path.clone(),
            value: value.clone(),
        };
        Self {
            changes: removal.into_iter().chain(new).map(change).collect(),
            given: vec![path],
        }
    }

    /// The overrides that the variant of this `name` makes.
    pub fn of_variant(
        name: &str,
        variants: &Variants,
        policies: &PolicyNames,
    ) -> Checked<Vec<Self>> {
        let mut overrides = Vec::new();
        // A variant may include another with `variant = NAME`, whose keys then stand in that place.
        // `unread` is a stack of the entries still to read.
        let mut included = vec![name];
        let mut unread = Vec::from_iter(variants.get(name).map(Map::iter));
        while let Some(entries) = unread.last_mut() {
            match entries.next() {
                None => {
                    unread.pop();
                }
                Some((key, Value::String(other)))
                    if key == VARIANT && variants.contains_key(other) =>
                {
                    ensure(
                        !included.contains(&other.as_str()),
                        VARIANT,
                        "goes in a cycle",
                    )?;
                    included.push(other);
                    unread.push(variants[other].iter());
                }
                Some((key, Value::Object(tables))) if key == "policy" => {
                    for (name, table) in tables {
                        let path = KeyPath::of(["policy", name]);
                        path.check(policies).under(&[key, name])?;
                        overrides.push(Self::new(vec![path], table, policies)?);
                    }
                }
                Some((key, value)) => overrides.push(Self::parse(key, value, policies)?),
            }
        }
        Ok(overrides)
    }

    /// Whether it makes `change` in one of these `policies` too.
    pub fn repeats_in(&self, change: &ValueChange, policies: &[String]) -> bool {
        self.changes.iter().any(|other| {
            let is_among = other
                .path
                .policy()
                .is_some_and(|name| policies.iter().any(|own| own == name));
            is_among && other.keys_in_policy() == change.keys_in_policy()
        })
    }
}

impl ValueChange {
    fn new(path: KeyPath, value: &Value) -> Checked<Self> {
        // `a.use = x` and `a = { use = x }` are one thing from here on.
        let change = match path.table_of_use() {
            Some(table) => Self {
                path: table,
                value: json!({ "use": value }),
            },
            None => Self {
                path,
                value: value.clone(),
            },
        };
        let is_whole_policy = change.path.first() == "policy" && change.path.keys().len() <= 2;
        if is_whole_policy && !change.value.is_object() {
            return Err("a policy is a table; to change which are compared, use --policy".into());
        }
        Ok(change)
    }

    /// Makes it the last change of a `variant`, where it wins.
    pub fn append_to(&self, variant: &mut Map<String, Value>) {
        // A key stands only once in a table, but a path may be given twice, as in `a.b+a.b`.
        let mut key = self.path.to_string();
        while variant.contains_key(&key) {
            key = format!("{key}+{}", self.path);
        }
        variant.insert(key, self.value.clone());
    }

    /// Whether it gives the key at `path` a value, or removes it.
    pub fn decides(&self, path: &KeyPath) -> bool {
        let below = path
            .keys()
            .get(self.path.keys().len()..)
            .unwrap_or_default();
        let mut value = &self.value;
        for key in below {
            match value.get(key) {
                Some(inner) => value = inner,
                // A table leaves the keys that it lacks as they were.
                None if value.is_object() => return false,
                None => break,
            }
        }
        self.path.overlaps(path)
    }

    /// Whether both give a value to the same key, or one to a key that the other replaces.
    pub fn sets_a_key_of(&self, other: &Self) -> bool {
        let theirs = other.path.leaves_of(&other.value);
        let mut own = self.path.leaves_of(&self.value).into_iter();
        own.any(|own| theirs.iter().any(|other| other.overlaps(&own)))
    }

    /// For a change to a policy: its path below `policy.NAME`.
    pub fn keys_in_policy(&self) -> &[String] {
        &self.path.keys()[2..]
    }

    /// For a change to a policy: whether it chooses what the policy starts from.
    pub fn restarts_policy(&self) -> bool {
        self.keys_in_policy().is_empty() && self.value.get("use").is_some()
    }
}
