//! How wrong retrystorm's own guesses could be, such as the burst of a limit that a provider states per minute.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::edit::key_path::{KeyPath, PolicyNames};
use super::read::assumption::Range;
use super::read::document::Document;
use crate::server::ServerSettings;
use crate::server::limit::Limit;
use crate::units::{Nanos, Size, Unit};

/// A provider may enforce a limit per minute over ten seconds.
const SMALLER_BURST: u64 = 6;
/// A burst that held fewer typical calls than this would turn a large call away for ever, whatever the policy.
const CALLS_PER_BURST: f64 = 8.0;

/// Replaces each `range = "usual"` with its values. A key that has none is left as a plain guess.
pub(super) fn fill_in(document: &mut Document) {
    for index in 0..document.assumed.len() {
        if document.assumed[index].range == Range::Usual {
            let values = usual_range(&document.assumed.keys()[index], document);
            document.assumed[index].range = values.map_or(Range::None, Range::Values);
        }
    }
}

pub(super) fn usual_range(key: &str, document: &Document) -> Option<Vec<Value>> {
    let path = KeyPath::parse_all(key, &PolicyNames::default())
        .ok()?
        .pop()?;
    let (server, keys) = server_and_keys(&path, document)?;
    let values = match keys[..] {
        ["retry_after"] => [json!("seconds"), json!("none")],
        ["service"] if server.service.is_zero() => [json!("0s"), json!("2s")],
        ["latency"] if server.latency.is_zero() => {
            [json!("0s"), json!({ "uniform": ["20ms", "100ms"] })]
        }
        ["limit", name, "kind"] => {
            server.limit.get(name)?.rule.bucket()?;
            [json!("token-bucket"), json!("fixed-window")]
        }
        ["limit", name, "burst"] => {
            bursts(server.limit.get(name)?, server, document)?.map(Value::from)
        }
        _ => return None,
    };
    Some(values.into())
}

fn bursts(limit: &Limit, server: &ServerSettings, document: &Document) -> Option<[u64; 2]> {
    let (burst, _) = limit.rule.bucket()?;
    let cost = match document.workload.cost.get(&limit.unit) {
        Some(draw) => draw.mean(),
        None if limit.unit == Unit::DEFAULT_NAME => 1.0,
        None => server
            .default_cost
            .get(&limit.unit)
            .map_or(0.0, |cost| cost.0 as f64),
    };
    let least = (burst / SMALLER_BURST)
        .max((CALLS_PER_BURST * cost) as u64)
        .max(1);
    // No one spreads a daily allowance evenly.
    let is_brief = limit.rule.window()? <= Nanos::secs(3_600);
    (least < burst && is_brief).then_some([least, burst])
}

/// The key and the value that give `key` this `value`. They differ only for a bucket that becomes a window, which takes other keys.
pub(super) fn as_override(key: &str, value: &Value, document: &Document) -> (String, Value) {
    let as_a_window = || {
        let path = KeyPath::parse_all(key, &PolicyNames::default())
            .ok()?
            .pop()?;
        let (server, keys) = server_and_keys(&path, document)?;
        let (["limit", name, "kind"], Some("fixed-window")) = (&keys[..], value.as_str()) else {
            return None;
        };
        let rule = &server.limit.get(*name)?.rule;
        let table = json!({ "kind": value, "limit": rule.bucket()?.0, "window": rule.window()?, "start": "random" });
        Some((key.strip_suffix(".kind")?.to_owned(), table))
    };
    as_a_window().unwrap_or_else(|| (key.to_owned(), value.clone()))
}

/// Where one guess makes a bucket a window and another changes its burst, the window takes that size.
/// Its length changes in proportion, so that the limit keeps its rate.
pub(super) fn carry_bursts_into_windows(overrides: &mut IndexMap<String, Value>) {
    for index in 0..overrides.len() {
        let burst = overrides
            .get(&format!("{}.burst", overrides.keys()[index]))
            .cloned();
        let Some((burst, table)) = burst.zip(overrides[index].as_object_mut()) else {
            continue;
        };
        let length = table
            .get("window")
            .and_then(|window| Nanos::parse(window.as_str()?).ok());
        let [old, new] = [table.get("limit"), Some(&burst)].map(|size| Size::read(size?).ok());
        if let (Some(length), Some(old), Some(new)) = (length, old, new) {
            let length = Nanos::from_f64(length.as_f64() * new.0 as f64 / old.0 as f64);
            table.extend([("limit".into(), burst), ("window".into(), json!(length))]);
        }
    }
}

/// The server or service that `path` leads into, and the rest of the path.
pub(super) fn server_and_keys<'p, 'd>(
    path: &'p KeyPath,
    document: &'d Document,
) -> Option<(&'d ServerSettings, Vec<&'p str>)> {
    let keys: Vec<&str> = path.keys().iter().map(String::as_str).collect();
    let mut servers = document.servers();
    let (table, server) = servers.find(|(table, _)| keys.starts_with(table))?;
    Some((server, keys[table.len()..].to_vec()))
}
