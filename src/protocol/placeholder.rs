//! Words such as `{message}` or `{remaining:tokens}`, which `serve` fills in in headers and bodies.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// No brace of JSON's own is followed by a letter.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\{([a-z_]+)(?::([^{}"]+))?\}"#).expect("the pattern is valid"));

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Placeholder {
    pub name: String,
    /// The limits that it speaks of, as in `{remaining:input+output}`.
    pub limits: Vec<String>,
}

/// Everything in `text` that is written like a placeholder, and where it stands.
pub(crate) fn placeholders(text: &str) -> impl Iterator<Item = (Range<usize>, Placeholder)> {
    PLACEHOLDER.captures_iter(text).map(|found| {
        let limits = found.get(2).into_iter();
        let limits = limits.flat_map(|names| names.as_str().split('+'));
        let placeholder = Placeholder {
            name: found[1].to_owned(),
            limits: limits.map(|name| name.trim().to_owned()).collect(),
        };
        (found.get_match().range(), placeholder)
    })
}
