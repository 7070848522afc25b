//! Warnings for a provider's limit that is raised while what goes with it stays behind.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::draft::Draft;
use super::key_path::KeyPath;
use super::resolve::resolve;
use crate::server::limit::Limit;
use crate::settings::read;

type Limits = IndexMap<String, Limit>;

pub(super) fn tier_warnings(draft: &Draft) -> Vec<String> {
    let services = draft
        .entries("service")
        .map(|(name, _)| KeyPath::of(["service", name]));
    let mut warnings = Vec::new();
    for path in [KeyPath::of(["server"])].into_iter().chain(services) {
        let Some(stock) = provider_at(&path, draft).and_then(limits_of_provider) else {
            continue;
        };
        let Some(own) = path.find(&draft.resolved.tree).and_then(limits_of) else {
            continue;
        };
        let or_flag = if path.first() == "server" {
            ", or leave them to one --limit, which scales them"
        } else {
            ""
        };
        for name in stock.keys() {
            let kept = left_behind(name, &stock, &own);
            if !kept.is_empty() {
                warnings.push(format!(
                    "{path}.limit.{name}: its rate is raised, but the preset's {}; set each{or_flag}",
                    kept.join(" and ")
                ));
            }
        }
    }
    warnings
}

/// The `use` of the server at `path`, from the last override that has one, or else from the file.
fn provider_at<'d>(path: &KeyPath, draft: &'d Draft) -> Option<&'d Value> {
    let changes = draft.overrides().flat_map(|edit| &edit.changes);
    let chosen = changes
        .filter(|change| change.path == *path)
        .filter_map(|change| change.value.get("use"));
    chosen
        .last()
        .or_else(|| path.find(&draft.written)?.get("use"))
}

fn limits_of_provider(name: &Value) -> Option<Limits> {
    let resolved = resolve(&json!({ "server": { "use": name } }), &[]).ok()?;
    limits_of(&resolved.tree["server"])
}

fn limits_of(server: &Value) -> Option<Limits> {
    read(server.get("limit")?).ok()
}

/// If the limit of this `name` is raised: what stays as it was, and so may bind in its place.
fn left_behind(name: &str, stock: &Limits, own: &Limits) -> Vec<String> {
    let rate_in = |limits: &Limits, name: &str| limits.get(name)?.rule.rate();
    let (Some(old_rate), Some(new_rate)) = (rate_in(stock, name), rate_in(own, name)) else {
        return Vec::new();
    };
    if new_rate.per_second() <= old_rate.per_second() {
        return Vec::new();
    }
    let mut kept = Vec::new();
    let burst = stock[name].rule.size();
    if own[name].rule.bucket().is_some() && own[name].rule.size() == burst {
        kept.push(format!("burst stays {burst}"));
    }
    for (other, limit) in stock
        .iter()
        .filter(|(_, limit)| limit.unit == stock[name].unit)
    {
        if let Some(rate) = limit.rule.rate()
            && rate_in(own, other) == Some(rate)
            && rate.per_second() < new_rate.per_second()
        {
            kept.push(format!("`{other}` stays {rate}"));
        }
    }
    kept
}
