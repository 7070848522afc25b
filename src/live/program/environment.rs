//! The environment that a program gets: the adapters, and dummy keys in place of real ones.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs, io};

use include_dir::{Dir, include_dir};
use regex::Regex;

use crate::logs::Numbering;
use crate::protocol::EPOCH;

static NODE_ADAPTER: Dir = include_dir!("$CARGO_MANIFEST_DIR/node");
const PYTHON_LOADER: &str = include_str!("sitecustomize.py");

/// A variable holds a secret if a word of its name ends in one of these, as in `OPENAI_API_KEY_2` and `NGROK_AUTHTOKEN`.
const SECRET_WORDS: [&str; 8] = [
    "KEY",
    "KEYS",
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PAT",
    "AUTH",
    "CREDENTIALS",
];
/// No key is this short, but settings such as `TOKEN_LIMIT=4000` and `SORT_KEY=name` are.
const SHORTEST_SECRET: usize = 8;
/// A password may be of any length.
static NAME_OF_A_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("PASSW|PASSPHRASE|_PWD$|(^|_)PASS$").expect("a valid pattern"));
/// A name that ends in one of these, as `TOKEN_URL` does, only says where a secret is used or kept.
const NOT_SECRET_ENDINGS: [&str; 7] = ["URL", "ENDPOINT", "HOST", "FILE", "PATH", "DIR", "SOCK"];
/// A password, or a token in place of the user's name.
static SECRET_IN_A_URL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(://[^/:@]*:|https?://)[^/@]+@").expect("a valid pattern"));
/// Their SDKs refuse to start with no key, and a CI machine has none.
const USUAL_KEYS: [&str; 6] = [
    "OPENAI_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "GEMINI_API_KEY",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
];

/// Each variable of this process that holds a secret, with the value that a program gets in its place.
///
/// Different keys get different dummies, so that a program can still rotate among them.
pub(crate) fn replaced_secrets() -> Vec<(String, String)> {
    let mut numbers = Numbering::default();
    let mut replaced = Vec::new();
    for (name, value) in env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let dummy = if holds_a_secret(&name, &value) {
            let keys = value.split(',');
            let dummies = keys.map(|key| format!("dummy-key-{}", numbers.of(key.trim())));
            Vec::from_iter(dummies).join(",")
        } else {
            SECRET_IN_A_URL.replace_all(&value, "${1}dummy@").into()
        };
        if dummy != value {
            replaced.push((name.into_owned(), dummy));
        }
    }
    replaced.sort();
    replaced
}

fn holds_a_secret(name: &str, value: &str) -> bool {
    let name = name.to_uppercase();
    let words = name.split(|c: char| !c.is_ascii_alphabetic());
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    let names_a_key = words
        .iter()
        .any(|word| SECRET_WORDS.iter().any(|ending| word.ends_with(ending)));
    let is_a_key = names_a_key && value.len() >= SHORTEST_SECRET;
    let is_a_password = NAME_OF_A_PASSWORD.is_match(&name) && !value.is_empty();
    (is_a_key || is_a_password)
        && !words
            .last()
            .is_some_and(|last| NOT_SECRET_ENDINGS.contains(last))
}

/// Writes the adapters into the trial's `folder`, and makes Python and Node load them, however they are started.
pub(super) fn prepare(command: &mut Command, folder: &Path, seed: u32) -> io::Result<()> {
    NODE_ADAPTER.extract(folder)?;
    fs::write(folder.join("sitecustomize.py"), PYTHON_LOADER)?;
    let preload = serde_json::to_string(&folder.join("preload.cjs"))?;
    let in_front = |name: &str, ours: OsString, separator: &str| {
        let theirs = env::var_os(name).filter(|value| !value.is_empty());
        Vec::from_iter([ours].into_iter().chain(theirs)).join(&OsString::from(separator))
    };
    // With --trace-sigint, Node shows where a busy loop is when it is interrupted.
    let node_options = format!("--trace-sigint --require {preload}").into();

    for name in USUAL_KEYS {
        command.env(name, "dummy-key");
    }
    for (name, _) in env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"].contains(&upper.as_str()) {
            command.env_remove(name);
        }
    }
    command
        .envs(replaced_secrets())
        .env("NODE_OPTIONS", in_front("NODE_OPTIONS", node_options, " "))
        .env("PYTHONPATH", in_front("PYTHONPATH", folder.into(), ":"))
        .env("PYTHONHASHSEED", seed.to_string())
        .env("PYTHONUNBUFFERED", "1")
        // Otherwise npm's check for updates would count as one of the program's calls.
        .env("NPM_CONFIG_UPDATE_NOTIFIER", "false")
        .env("RETRYSTORM_TRIAL_FOLDER", folder)
        .env("RETRYSTORM_TRIAL_SEED", seed.to_string())
        .env("RETRYSTORM_TRIAL_EPOCH", EPOCH.as_secs().to_string());
    Ok(())
}
