//! What must change in the system, where no policy is enough.

use serde_json::json;

use super::remedies::remedies;
use super::search::{Design, Search, combined};
use super::soundness::is_sound;
use crate::error::Result;
use crate::judge::Row;
use crate::scenario::{Point, key_of};
use crate::search::subject::{Case, Changes};
use crate::server::ServerSettings;
use crate::settings::write;

const FACTORS: [f64; 10] = [1.1, 1.25, 1.5, 2.0, 3.0, 5.0, 10.0, 20.0, 50.0, 100.0];

/// One thing that could be raised.
struct Raise {
    key: String,
    value: serde_json::Value,
    words: String,
}

/// The least raise, of one limit, one server's workers, or all of them, with which `design` or the policy as it is goes well.
pub(super) fn least_raise(
    search: &Search,
    design: &Design,
    case: &Case,
    row: &Row,
    trials: u64,
) -> Result<Option<String>> {
    let raises = |factor: f64| -> Vec<Raise> {
        case.document
            .servers()
            .flat_map(|(path, server)| raises_of(&path, server, factor))
            .collect()
    };
    let is_enough = |raises: &[Raise]| is_enough(search, design, case, row, raises, trials);
    // More never hurts, so if raising everything is not enough, nothing is.
    if raises(1.0).is_empty() || !is_enough(&raises(FACTORS[FACTORS.len() - 1]))? {
        return Ok(None);
    }
    let mut of_all = None;
    for factor in FACTORS {
        let all = raises(factor);
        if of_all.is_none() && !is_enough(&all)? {
            continue;
        }
        for one in all.chunks(1) {
            if is_enough(one)? {
                return Ok(Some(one[0].words.clone()));
            }
        }
        of_all.get_or_insert_with(|| {
            all.into_iter()
                .map(|raise| raise.words)
                .collect::<Vec<_>>()
                .join(", and ")
        });
    }
    Ok(of_all)
}

fn raises_of(path: &[&str], server: &ServerSettings, factor: f64) -> Vec<Raise> {
    let key = |keys: &[&str]| key_of([path, keys].concat());
    let of = path
        .get(1)
        .map_or(String::new(), |service| format!(" of `{service}`"));
    let raised = |count: u64| (count as f64 * factor).ceil() as u64;
    let mut raises = Vec::new();
    for (name, limit) in server
        .limit
        .iter()
        .filter(|(_, limit)| limit.rule.bucket().is_some() || write(limit).get("limit").is_some())
    {
        let size = limit.rule.size();
        let (value, change) = match limit.rule.bucket() {
            Some((burst, rate)) => (
                json!({ "burst": raised(burst), "rate": rate.scaled(factor) }),
                format!(
                    "from {rate} to {}, with a burst of {}",
                    rate.scaled(factor),
                    raised(burst)
                ),
            ),
            None => (
                json!({ "limit": raised(size) }),
                format!("from {size} to {}", raised(size)),
            ),
        };
        raises.push(Raise {
            key: key(&["limit", name]),
            value,
            words: format!("raise limit `{name}`{of} {change}"),
        });
    }
    if let Some(workers) = server.workers {
        raises.push(Raise {
            key: key(&["workers"]),
            value: raised(workers.0).into(),
            words: format!(
                "raise the workers{of} from {} to {}",
                workers.0,
                raised(workers.0)
            ),
        });
    }
    raises
}

fn is_enough(
    search: &Search,
    design: &Design,
    case: &Case,
    row: &Row,
    raises: &[Raise],
    trials: u64,
) -> Result<bool> {
    let subject = search.subject;
    let overrides = raises
        .iter()
        .map(|raise| (raise.key.clone(), raise.value.clone()));
    let point: Point = case.point.clone().into_iter().chain(overrides).collect();
    let Ok(document) = subject.plan.at(&point) else {
        return Ok(false);
    };
    let raised = Case {
        label: String::new(),
        point,
        document,
    };
    let unchanged = subject.model_of(&raised, &Changes::default())?;
    // A pace follows the limits. Where they no longer bind there is none, and the rest of the design stays.
    let fresh = remedies(subject, &raised, &unchanged, row);
    let counterpart = |place: &usize| {
        fresh
            .iter()
            .find(|remedy| remedy.name == search.remedies[*place].name)
    };
    let advised = combined(design.iter().filter_map(counterpart));
    Ok(is_sound(
        subject,
        &subject.run(&raised, &advised, trials, search.runner)?,
    ))
}
