//! A policy's settings in one line.

use indexmap::IndexMap;
use serde_json::Value;

use super::figures::{listed, with_separators};
use crate::policy::backoff::Backoff;
use crate::policy::{Attempts, Pace, Policy};
use crate::scenario::{Document, as_typed};
use crate::settings::{read, write};
use crate::units::{Jitter, counted};

/// For each key that a policy gives: a few words on it.
type Phrases = IndexMap<String, String>;

/// A line for each of the policies of these `names`. One that is much like an earlier one says only how it differs.
pub(super) fn lines(document: &Document, names: &[&String]) -> Vec<String> {
    let all: Vec<Phrases> = names
        .iter()
        .map(|name| phrases(&document.policy[*name], document))
        .collect();
    // Two programs have the same keys, whatever their code does.
    let is_same = |a: &String, b: &String| {
        let [a, b] = [a, b].map(|name| &document.policy[name]);
        !a.custom && a.without_defaults() == b.without_defaults()
    };
    let line = |(index, own): (usize, &Phrases)| {
        let others = names.iter().zip(&all).take(index);
        let nearest = others
            .map(|(name, other)| (name, changes(other, own)))
            .min_by_key(|(_, changes)| changes.len());
        let text = match nearest {
            Some((name, changes)) if changes.is_empty() && is_same(name, names[index]) => {
                format!("the same as {name}")
            }
            Some((name, changes))
                if !changes.is_empty() && 2 * changes.len() <= own.len() && own.len() > 2 =>
            {
                format!("like {name}, but {}", changes.join("; "))
            }
            _ => Vec::from_iter(own.values().cloned()).join("; "),
        };
        format!("{}: {text}", names[index])
    };
    all.iter().enumerate().map(line).collect()
}

/// One that a server or a background group names, or holds as a table.
pub(crate) fn referred_to(reference: &Value, document: &Document) -> String {
    let named = reference
        .as_str()
        .and_then(|name| document.policy.get(name));
    match named.cloned().or_else(|| read(reference).ok()) {
        Some(policy) => Vec::from_iter(phrases(&policy, document).into_values()).join(", "),
        None => as_typed(reference),
    }
}

fn changes(from: &Phrases, to: &Phrases) -> Vec<String> {
    let changed = to
        .iter()
        .filter(|(key, phrase)| from.get(*key) != Some(phrase));
    let removed = from.keys().filter(|key| !to.contains_key(*key));
    (changed.map(|(_, phrase)| phrase.clone()))
        .chain(removed.map(|key| format!("no `{key}`")))
        .collect()
}

fn phrases(policy: &Policy, document: &Document) -> Phrases {
    let (own, usual) = (write(policy), write(&Policy::default()));
    let mut phrases = Phrases::new();
    if policy.custom {
        phrases.insert("custom".into(), "a program's own code".into());
    } else if policy.mix.is_empty() {
        phrases.insert("attempts".into(), attempts(policy));
    }
    for (key, value) in own.as_object().into_iter().flatten() {
        // The last of these changes nothing unless a call can never fit a limit.
        if usual[key] != *value
            && ![
                "attempts",
                "custom",
                "description",
                "from_config",
                "retry_too_large",
            ]
            .contains(&key.as_str())
        {
            let phrase = phrase(key, policy, document)
                .unwrap_or_else(|| format!("{key} = {}", as_typed(value)));
            phrases.insert(key.clone(), phrase);
        }
    }
    if policy.backoff.is_none()
        && policy.most_attempts().0 > 1
        && !policy.custom
        && policy.mix.is_empty()
    {
        phrases.shift_insert(1, "backoff".into(), "no backoff".into());
    }
    phrases
}

fn attempts(policy: &Policy) -> String {
    match policy.most_attempts() {
        _ if policy.attempts.values().count() > 1 => format!("attempts {}", policy.attempts),
        Attempts::UNLIMITED => "unlimited attempts".into(),
        Attempts(count) => counted(count.into(), "attempt"),
    }
}

/// `None` for a key that reads well as it is written.
fn phrase(key: &str, policy: &Policy, document: &Document) -> Option<String> {
    Some(match key {
        "timeout" => format!("timeout {}", policy.timeout?.0),
        "deadline" => format!("deadline {}", policy.deadline?.0),
        "retry_on" => format!("retries on {}", policy.retry_on),
        "never_retry" => format!("never on {}", policy.never_retry),
        "retry_chance" => format!("{} go on after each failure", policy.retry_chance?),
        "start_delay" => format!("waits {} before the first attempt", policy.start_delay?),
        "mix" => {
            let members = policy
                .mix
                .iter()
                .map(|(name, share)| format!("{share} {name}"));
            format!("a mix of {}", listed(&Vec::from_iter(members)))
        }
        "idempotency_key" => "idempotency keys".into(),
        "retry_elsewhere" => "retries go to another replica".into(),
        "backoff" => backoff(policy.backoff.as_ref()?),
        "hint" => match policy.hint.as_ref()?.formula().as_str() {
            "H" => "waits as long as the server says".into(),
            formula => format!("waits {}", formula.replace('H', "the server's hint")),
        },
        "pace" => Vec::from_iter(
            policy
                .pace
                .iter()
                .map(Pace::describe)
                .map(|text| with_separators(&text)),
        )
        .join(" and "),
        "concurrency" => policy.semaphore()?.describe(),
        "pool" => policy.pool.as_ref()?.describe(),
        "pause" => format!(
            "one rejection pauses every call{}",
            policy.pause.as_ref()?.scope.suffix()
        ),
        "budget" => format!(
            "a retry budget of {}",
            policy.budget.as_ref()?.rule.describe()
        ),
        "breaker" => format!("a breaker that {}", policy.breaker.as_ref()?.describe()),
        "hedge" => format!("hedges after {}", policy.hedge.as_ref()?.after),
        "adaptive" => format!("adaptive: {}", policy.adaptive.as_ref()?.method.describe()),
        "fallback" => format!(
            "falls back {}",
            Vec::from_iter(policy.fallback.iter().map(|fallback| fallback.describe()))
                .join(" and ")
        ),
        "wraps" => match policy.wraps.as_ref()? {
            Value::String(name) => format!("around {name}"),
            table => format!("around a layer with ({})", referred_to(table, document)),
        },
        _ => return None,
    })
}

fn backoff(backoff: &Backoff) -> String {
    let keys = write(backoff);
    let is_plain = keys["kind"] == "exponential"
        && keys["factor"].as_f64() == Some(2.0)
        && backoff.first.is_none()
        && backoff.min.is_zero()
        && !backoff.cap_after_jitter;
    let Some(base) = keys["base"].as_str().filter(|_| is_plain) else {
        return format!("backoff {}", backoff.formula());
    };
    let cap = backoff
        .cap
        .map_or(String::new(), |cap| format!(" up to {cap}"));
    let jitter = match write(&backoff.jitter) {
        _ if backoff.jitter == Jitter::NONE => ", no jitter".into(),
        Value::String(name) => format!(", {name} jitter"),
        _ => format!(",{}", backoff.jitter),
    };
    format!("backoff {base} doubling{cap}{jitter}")
}
