//! Joining the shards of a sweep.

use std::collections::HashMap;

use serde_json::Value;

use super::saved::Results;
use super::shard::Shard;
use crate::error::{Error, Result};
use crate::lint::{of_figures, sentences};
use crate::run::Runner;
use crate::scenario::{Point, logs_named_in};

impl Results {
    /// Joins the shards of a sweep into the result of an unsharded run. Each comes with a name for errors.
    pub fn merge(shards: impl IntoIterator<Item = (String, Self)>) -> Result<Self> {
        let mut parts: Vec<_> = shards.into_iter().collect();
        name_logs_alike(&mut parts);
        check(&parts)?;
        let (_, mut whole) = parts.pop().expect("the check found a shard");
        whole.shard = None;
        whole.saved_as = None;
        let of_its_rows = of_figures(whole.plan()?, &whole.rows);
        whole
            .diagnostics
            .retain(|diagnostic| !of_its_rows.contains(diagnostic));
        whole
            .warnings
            .retain(|warning| !sentences(&of_its_rows).contains(warning));
        // These were for the shard's own rows.
        whole.setup.take();
        whole.causes.take();
        for (_, part) in parts {
            whole.rows.extend(part.rows);
            whole.comparisons.extend(part.comparisons);
            whole.verdicts.extend(part.verdicts);
        }
        let plan = whole.plan()?.clone();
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
        let has_every_point = whole
            .by_point()
            .map(|rows| place(&rows[0].point))
            .eq((0..places.len()).map(Some));
        if whole.rows.len() != expected || !has_every_point {
            return Err(Error::new(format!(
                "the shards do not hold the sweep's {expected} rows; has one been edited?"
            )));
        }
        whole.warn(of_figures(&plan, &whole.rows));
        whole.sensitivity = whole.check_guesses(&Runner::new())?;
        Ok(whole)
    }
}

/// Shards from different machines give the same relative paths, wherever their folders have been collected.
fn name_logs_alike(parts: &mut [(String, Results)]) {
    let Some(((_, last), others)) = parts.split_last_mut() else {
        return;
    };
    for (_, part) in others {
        if !part.logs_as_saved.is_empty() && part.logs_as_saved == last.logs_as_saved {
            let own = logs_named_in(&part.scenario).into_iter();
            let names: HashMap<String, String> = own.zip(logs_named_in(&last.scenario)).collect();
            part.rename_logs(|name| names.get(name).map_or(name, String::as_str).to_owned());
        }
    }
}

fn check(parts: &[(String, Results)]) -> Result {
    let (first_name, first) = parts
        .first()
        .ok_or_else(|| Error::new("there is no shard to merge"))?;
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
