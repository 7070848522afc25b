//! Joining the shards of a sweep.

use std::collections::HashMap;

use serde_json::Value;

use super::results::Results;
use super::shard::Shard;
use crate::error::{Error, Result};
use crate::scenario::Point;

/// Joins the shards, each with its file's name, into the result of an unsharded run.
pub(crate) fn merge(mut parts: Vec<(String, Results)>) -> Result<Results> {
    check(&parts)?;
    let (_, mut whole) = parts.pop().expect("at least one file is given");
    for (_, part) in parts {
        whole.rows.extend(part.rows);
        whole.comparisons.extend(part.comparisons);
        whole.verdicts.extend(part.verdicts);
    }
    let plan = whole.plan()?;
    let key = |point: &Point| point.values().cloned().collect::<Value>().to_string();
    let places: HashMap<String, usize> = plan.points()?.iter().map(key).zip(0..).collect();
    let place = |point: &Point| places.get(&key(point)).copied();
    whole.rows.sort_by_cached_key(|row| place(&row.point));
    whole
        .comparisons
        .sort_by_cached_key(|comparison| place(&comparison.point));
    whole
        .verdicts
        .sort_by_cached_key(|verdict| place(&verdict.point));
    let expected = places.len() * plan.document.compare.len();
    if whole.rows.len() != expected
        || !whole
            .by_point()
            .map(|rows| place(&rows[0].point))
            .eq((0..places.len()).map(Some))
    {
        return Err(Error::new(format!(
            "the shards do not hold the sweep's {expected} rows; has one been edited?"
        )));
    }
    Ok(Results {
        shard: None,
        ..whole
    })
}

fn check(parts: &[(String, Results)]) -> Result {
    let (first_name, first) = &parts[0];
    let mut seen: HashMap<usize, &String> = HashMap::new();
    let mut of = 0;
    for (name, part) in parts {
        let shard = part.shard.ok_or_else(|| {
            Error::new(format!("{name} is not a shard; it was run without --shard"))
        })?;
        let difference = if part.version != first.version {
            Some("the version of retrystorm".to_owned())
        } else if first.shard.is_some_and(|first| first.of != shard.of) {
            Some("the number of shards".to_owned())
        } else {
            first_difference(&first.scenario, &part.scenario)
                .map(|path| format!("`{}`", path.trim_end_matches('.')))
        };
        if let Some(difference) = difference {
            return Err(Error::new(format!(
                "{name} and {first_name} are from different runs: they differ in {difference}"
            )));
        }
        if let Some(other) = seen.insert(shard.number, name) {
            return Err(Error::new(format!(
                "shard {shard} is given twice: {other} and {name}"
            )));
        }
        of = shard.of;
    }
    let missing: Vec<_> = (1..=of)
        .filter(|number| !seen.contains_key(number))
        .take(20)
        .map(|number| Shard { number, of }.to_string())
        .collect();
    if missing.is_empty() {
        Ok(())
    } else {
        Err(Error::new(format!("missing shard {}", missing.join(", "))))
    }
}

fn first_difference(a: &Value, b: &Value) -> Option<String> {
    let (Value::Object(left), Value::Object(right)) = (a, b) else {
        return (a != b).then(String::new);
    };
    let inner = left
        .keys()
        .chain(right.keys())
        .find_map(|key| Some(format!("{key}.{}", first_difference(&a[key], &b[key])?)));
    // The order of limits and of varied keys matters too.
    inner.or_else(|| left.keys().ne(right.keys()).then(String::new))
}
