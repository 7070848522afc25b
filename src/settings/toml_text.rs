//! Settings as TOML, to paste or to save.

use serde_json::Value;

/// A table with one line for each key. An empty `path` is the top of a file.
pub(crate) fn table(path: &[&str], settings: &Value) -> String {
    let keys: Vec<_> = path.iter().map(|name| key(name)).collect();
    let mut text = if path.is_empty() {
        String::new()
    } else {
        format!("[{}]\n", keys.join("."))
    };
    for (name, value) in settings.as_object().into_iter().flatten() {
        match toml::Value::try_from(value) {
            Ok(toml::Value::Array(items)) if items.len() > 1 && items[0].is_table() => {
                let lines: String = items.iter().map(|item| format!("    {item},\n")).collect();
                text += &format!("{} = [\n{lines}]\n", key(name));
            }
            Ok(value) => text += &format!("{} = {value}\n", key(name)),
            Err(_) => {}
        }
    }
    text
}

/// Each line of `text` after a `#`. TOML allows no control characters there.
pub(crate) fn comment(text: &str) -> String {
    let line = |line: &str| format!("# {}\n", line.replace(char::is_control, " "));
    text.lines().map(line).collect()
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    // JSON's escapes are TOML's too, and keep the name on one line.
    if is_bare {
        name.to_owned()
    } else {
        Value::from(name).to_string()
    }
}
