//! Dotted paths, such as `policy.*.backoff.cap`.

use std::fmt;

use serde_json::Value;

use crate::settings::{Checked, unknown};

const LONGEST_PATH: usize = 32;
/// In place of a policy's name: every compared policy.
const EVERY_POLICY: &str = "*";

/// It is never empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct KeyPath(Vec<String>);

/// The policies that a path may name.
#[derive(Clone, Debug, Default)]
pub(crate) struct PolicyNames {
    pub defined: Vec<String>,
    pub compared: Vec<String>,
}

/// Splits at each `separator` that is outside quotes, brackets and braces.
pub(super) fn split_outside(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let mut quote = None;
    let is_separator = |c: char| {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, '[' | '{') => depth += 1,
            (None, ']' | '}') => depth -= 1,
            _ => {}
        }
        c == separator && depth == 0 && quote.is_none()
    };
    text.split(is_separator).map(str::trim).collect()
}

impl KeyPath {
    pub fn of<'k>(keys: impl IntoIterator<Item = &'k str>) -> Self {
        Self(keys.into_iter().map(String::from).collect())
    }

    /// Reads one path, or several joined by `+`, which then all take the same value.
    pub fn parse_all(text: &str, policies: &PolicyNames) -> Checked<Vec<Self>> {
        split_outside(text, '+')
            .into_iter()
            .map(|path| Self::parse(path, policies))
            .collect()
    }

    fn parse(text: &str, policies: &PolicyNames) -> Checked<Self> {
        let unquoted = |key: &str| key.trim_matches(['"', '\'']).to_owned();
        let mut keys: Vec<String> = split_outside(text, '.').into_iter().map(unquoted).collect();
        if keys.iter().any(String::is_empty) || keys.len() > LONGEST_PATH {
            return Err("expected a dotted key such as `workload.clients`".into());
        }
        if keys[0] == "policy" {
            // A name such as `openai@1.109` has a dot of its own.
            let ends_a_name = |end: &usize| policies.defined.contains(&keys[1..*end].join("."));
            if let Some(end) = (3..=keys.len()).rev().find(ends_a_name) {
                let name = keys[1..end].join(".");
                keys.splice(1..end, [name]);
            }
        }
        let path = Self(keys);
        path.check(policies)?;
        Ok(path)
    }

    /// Refuses a path that no override may change.
    pub fn check(&self, policies: &PolicyNames) -> Checked {
        match (self.first(), self.0.get(1)) {
            ("compare", _) | ("policy", None) => {
                Err("overrides never change which policies are compared; use --policy".into())
            }
            (key @ ("vary" | "variant" | "format" | "set" | "assumed"), _) => {
                Err(format!("`{key}` cannot be overridden").into())
            }
            ("policy", Some(name)) if name != EVERY_POLICY && !policies.defined.contains(name) => {
                let message = unknown("policy", name, &policies.defined);
                Err(format!("{message} (--policy brings in a preset)").into())
            }
            _ => Ok(()),
        }
    }

    pub fn keys(&self) -> &[String] {
        &self.0
    }

    pub fn first(&self) -> &str {
        &self.0[0]
    }

    /// The one policy that it leads into, if it names one.
    pub fn policy(&self) -> Option<&str> {
        match &self.0[..] {
            [block, name, ..] if block == "policy" && name != EVERY_POLICY => Some(name),
            _ => None,
        }
    }

    /// A path for each compared policy if it has `policy.*`, and otherwise only itself.
    pub fn expanded(&self, policies: &PolicyNames) -> Vec<Self> {
        if self.first() != "policy" || self.policy().is_some() {
            return vec![self.clone()];
        }
        let for_policy = |name: &String| {
            let mut path = self.clone();
            path.0[1].clone_from(name);
            path
        };
        policies.compared.iter().map(for_policy).collect()
    }

    /// Whether one of the two paths leads into the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        let matches = |(own, other): (&String, &String)| {
            own == other || own == EVERY_POLICY || other == EVERY_POLICY
        };
        self.0.iter().zip(&other.0).all(matches)
    }

    /// Whether a problem at `path` can be the doing of an override of this one.
    pub fn touches(&self, path: &[String]) -> bool {
        let matches = |(own, other): (&String, &String)| own == other || own == EVERY_POLICY;
        !path.is_empty() && self.0.iter().zip(path).all(matches)
    }

    /// The path of the table whose preset this one chooses, if it ends in `use`.
    pub fn table_of_use(&self) -> Option<Self> {
        let (last, table) = self.0.split_last()?;
        (last == "use" && !table.is_empty()).then(|| Self(table.to_vec()))
    }

    /// The path of each plain value within `value`, which is at this path.
    pub fn leaves_of(&self, value: &Value) -> Vec<Self> {
        let Some(table) = value.as_object() else {
            return vec![self.clone()];
        };
        let below = |(key, inner): (&String, &Value)| self.child(key).leaves_of(inner);
        table.iter().flat_map(below).collect()
    }

    /// One key further down.
    pub fn child(&self, key: &str) -> Self {
        self.below(&[key])
    }

    pub fn below(&self, keys: &[impl AsRef<str>]) -> Self {
        let further = keys.iter().map(|key| key.as_ref().to_owned());
        Self(self.0.iter().cloned().chain(further).collect())
    }

    /// Whether it is `other`, or leads on from there.
    pub fn is_within(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    pub fn find_mut<'t>(&self, tree: &'t mut Value) -> Option<&'t mut Value> {
        self.0.iter().try_fold(tree, |node, key| node.get_mut(key))
    }

    /// What `tree` has at this path, or the first value on the way that is not a table.
    pub fn find<'t>(&self, tree: &'t Value) -> Option<&'t Value> {
        self.0.iter().try_fold(tree, |node, key| {
            if node.is_object() {
                node.get(key)
            } else {
                Some(node)
            }
        })
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = |key: &String| {
            if key.contains(['.', '+', '=', '[', ']', '{', '}', '\'']) {
                format!("\"{key}\"")
            } else {
                key.clone()
            }
        };
        f.write_str(&self.0.iter().map(written).collect::<Vec<_>>().join("."))
    }
}

/// The dotted key, with quotes where a name needs them.
pub(crate) fn key_of<'k>(keys: impl IntoIterator<Item = &'k str>) -> String {
    keys.into_iter()
        .map(|key| KeyPath::of([key]).to_string())
        .collect::<Vec<_>>()
        .join(".")
}
