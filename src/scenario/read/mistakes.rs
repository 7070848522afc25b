//! Advice for common mistakes, drawn from the schema.

use serde_json::Value;

use super::schema;
use crate::settings::{Cause, Problem, unknown};

/// Adds the advice that takes a problem's whole path, and the `tree` that it is in.
pub(crate) fn with_advice(problem: Problem, tree: &Value) -> Problem {
    let mut path = problem.path;
    let message = match problem.cause.clone() {
        Cause::UnknownKey { key, known } => {
            if path.last() != Some(&key) {
                path.push(key.clone());
            }
            unknown_key(&path[..path.len() - 1], &key, &known, tree)
        }
        Cause::NotATable { found } if schema::wants_a_name(&path) => format!(
            "expected a table with a name of your choice, as in [server.limit.NAME] or [policy.NAME], but this is {found}"
        ),
        _ => return Problem { path, ..problem },
    };
    Problem::new(path, message)
}

/// Advice for a key that is real, but belongs elsewhere or goes by another name here.
fn misplaced(table: &[String], key: &str) -> Option<String> {
    let takes = |path: &[&str]| {
        schema::keys(
            &Vec::from_iter(path.iter().map(|key| (*key).to_owned())),
            None,
        )
        .contains_key(key)
    };
    match Vec::from_iter(table.iter().map(String::as_str))[..] {
        ["policy", _] if matches!(key, "retries" | "max_retries" | "max_attempts") => {
            Some("did you mean `attempts`? It includes the first try".into())
        }
        [] if takes(&["workload"]) => Some(format!("did you mean `workload.{key}`?")),
        [] if takes(&["policy", "*"]) => Some(format!("did you mean `policy.*.{key}`?")),
        [] if takes(&["server"]) => Some(format!("did you mean `server.{key}`?")),
        [] | ["server"] if takes(&["server", "limit", "*"]) => {
            Some("it belongs under [server.limit.NAME]".into())
        }
        ["policy", _] if takes(&["policy", "*", "backoff"]) => {
            Some(format!("did you mean `backoff.{key}`?"))
        }
        _ if !table.is_empty()
            && matches!(key, "trials" | "seed" | "horizon" | "compare" | "require") =>
        {
            Some("it is a top-level key, so it goes above the first [table]".into())
        }
        _ => None,
    }
}

fn unknown_key(table: &[String], key: &str, expected: &[String], tree: &Value) -> String {
    if let Some(tip) = misplaced(table, key) {
        return format!("unknown key `{key}`; {tip}");
    }
    let written = table
        .iter()
        .try_fold(tree, |node, key| node.get(key))
        .and_then(|table| table["kind"].as_str());
    let kinds = schema::kinds(table);
    let kind = written.or(kinds.first().copied());
    let takers: Vec<_> = kinds
        .iter()
        .filter(|other| schema::keys(table, Some(other)).contains_key(key))
        .collect();
    match (kind, takers.first()) {
        (Some(kind), Some(taker)) => {
            format!("`{key}` is a key of `kind = \"{taker}\"`, but `kind` is \"{kind}\" here")
        }
        _ => match schema::keys(table, kind) {
            known if known.is_empty() => unknown("key", key, expected),
            known => unknown("key", key, known.keys()),
        },
    }
}

/// The same for a problem in a log's columns, where they are given apart from any scenario.
pub(crate) fn with_advice_on_columns(problem: Problem) -> Problem {
    let mut problem = with_advice(problem.under("columns").under("workload"), &Value::Null);
    problem.path.drain(..2);
    problem
}
