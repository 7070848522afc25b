//! A header or a JSON body, split at its placeholders once, and filled in for each answer.

use std::ops::Range;

use serde_json::Value;

use crate::protocol::{Placeholder, placeholders};

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    /// Within other text.
    Part(Placeholder),
    /// In place of a whole JSON string, so that it can be a number or a list.
    Whole(Placeholder),
}

#[derive(Clone, Debug)]
pub(super) struct Template(Vec<Piece>);

impl Template {
    /// Words in braces that are not among the `names` stay as they are.
    pub fn of_text(text: &str, names: &[&str]) -> Self {
        Self::parse(text, names, |_| false)
    }

    /// As [`Self::of_text`], for JSON as `serde_json` writes it, with no spaces.
    pub fn of_json(json: &str, names: &[&str]) -> Self {
        Self::parse(json, names, |place| {
            let (before, after) = (&json[..place.start], &json[place.end..]);
            let opens_a_string = before.ends_with('"') && !before.ends_with("\\\"");
            let is_a_key = after.starts_with("\":");
            opens_a_string && after.starts_with('"') && !is_a_key
        })
    }

    fn parse(text: &str, names: &[&str], fills_a_string: impl Fn(&Range<usize>) -> bool) -> Self {
        let mut pieces = Vec::new();
        let mut done = 0;
        for (place, placeholder) in placeholders(text) {
            if !names.contains(&placeholder.name.as_str()) {
                continue;
            }
            let (piece, quote) = if fills_a_string(&place) {
                (Piece::Whole(placeholder), 1)
            } else {
                (Piece::Part(placeholder), 0)
            };
            pieces.push(Piece::Text(text[done..place.start - quote].to_owned()));
            pieces.push(piece);
            done = place.end + quote;
        }
        pieces.push(Piece::Text(text[done..].to_owned()));
        Self(pieces)
    }

    /// `None` if any placeholder has no value.
    pub fn fill_text(&self, value_of: impl Fn(&Placeholder) -> Value) -> Option<String> {
        let mut filled = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => filled += text,
                Piece::Part(placeholder) | Piece::Whole(placeholder) => {
                    filled += &as_text(value_of(placeholder))?;
                }
            }
        }
        Some(filled)
    }

    /// A placeholder with no value becomes `null`, or nothing within other text.
    pub fn fill_json(&self, value_of: impl Fn(&Placeholder) -> Value) -> String {
        let mut filled = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => filled += text,
                Piece::Whole(placeholder) => filled += &value_of(placeholder).to_string(),
                Piece::Part(placeholder) => {
                    let text = as_text(value_of(placeholder)).unwrap_or_default();
                    let quoted = Value::from(text).to_string();
                    filled += &quoted[1..quoted.len() - 1];
                }
            }
        }
        filled
    }
}

fn as_text(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn filled_json_is_json_whatever_the_values() {
        let written = json!({
            "{size}": ["{size}", "{size} left", "say \"{size}", "{word}", "<{word}>", "{none}", "<{none}>", "{other}"]
        });
        let template = Template::of_json(&written.to_string(), &["size", "word", "none"]);
        let filled = template.fill_json(|placeholder| match placeholder.name.as_str() {
            "size" => 5.into(),
            "word" => "a\"\n{size}".into(),
            _ => Value::Null,
        });
        let expected = json!({
            "5": [5, "5 left", "say \"5", "a\"\n{size}", "<a\"\n{size}>", null, "<>", "{other}"]
        });
        assert_eq!(serde_json::from_str::<Value>(&filled).unwrap(), expected);
    }
}
