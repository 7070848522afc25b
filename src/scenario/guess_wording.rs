//! Guesses in plain words. A key that has no usual name stands for itself.

use serde_json::Value;

use super::edit::key_path::{KeyPath, PolicyNames};
use super::edit::rewriting::toml_tree::as_typed;
use super::guess::Guess;
use super::read::document::Document;
use super::usual_ranges::server_and_keys;

impl Document {
    /// Such as "the limit's burst" for `server.limit.requests.burst`.
    pub fn name_of_guess(&self, key: &str) -> String {
        self.usual_name(key).unwrap_or_else(|| format!("`{key}`"))
    }

    fn usual_name(&self, key: &str) -> Option<String> {
        let path = KeyPath::parse_all(key, &PolicyNames::default())
            .ok()?
            .pop()?;
        let (server, keys) = server_and_keys(&path, self)?;
        let of = match &path.keys()[..path.keys().len() - keys.len()] {
            [_, service] => format!(" of `{service}`"),
            _ => String::new(),
        };
        let name = match keys[..] {
            ["limit", name, what @ ("kind" | "burst" | "rate")] => {
                if server.limit.len() == 1 && of.is_empty() {
                    format!("the limit's {what}")
                } else {
                    format!("the {what} of limit `{name}`")
                }
            }
            ["retry_after"] => "the Retry-After".into(),
            ["service"] => "the service time".into(),
            ["latency"] => "the network latency".into(),
            ["workers"] => "the number of workers".into(),
            _ => return None,
        };
        Some(name + &of)
    }
}

impl Guess {
    /// As `KEY = VALUE`.
    pub fn as_setting(&self, value: &Value) -> String {
        format!("{} = {}", self.key, as_typed(value))
    }

    /// What would be so with this `value`, such as "the limit's burst is 10".
    pub fn as_clause(&self, value: &Value, document: &Document) -> String {
        if self.key == "server.retry_after" && value == "none" {
            return "the server sends no Retry-After".into();
        }
        let value = match value["uniform"].as_array().map(Vec::as_slice) {
            Some([low, high]) => format!("{} to {}", as_typed(low), as_typed(high)),
            _ => as_typed(value),
        };
        format!("{} is {value}", document.name_of_guess(&self.key))
    }
}
