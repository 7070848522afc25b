//! A gRPC service config, by gRFC A6.

use serde_json::{Value, json};

use crate::interop::choice::{Group, Route};
use crate::interop::fields::{Field, Parsed};
use crate::interop::imported::{Bounds, Format, Imported};

/// A channel lowers `maxAttempts` to this.
const MOST_ATTEMPTS: u64 = 5;

/// Each code's name and number, and the HTTP status that represents it.
pub(crate) const GRPC_CODES: [(&str, u16, u16); 5] = [
    ("ABORTED", 10, 409),
    ("RESOURCE_EXHAUSTED", 8, 429),
    ("INTERNAL", 13, 500),
    ("UNAVAILABLE", 14, 503),
    ("DEADLINE_EXCEEDED", 4, 504),
];

/// A group for each name that an entry of `methodConfig` has.
pub(in crate::interop) fn groups(documents: &[Field]) -> Parsed<Vec<Group>> {
    let mut groups = Vec::new();
    for config in documents {
        for entry in config.get("methodConfig").items()? {
            let imported = import(config, &entry.called(""));
            let mut names = entry.get("name").items()?;
            if names.is_empty() {
                names.push(Field::root(&Value::Null));
            }
            groups.extend(names.iter().map(|name| Group {
                names: vec![name.get("service").name().unwrap_or("default".into())],
                routes: vec![Route {
                    names: name.get("method").name().into_iter().collect(),
                    imported: imported.clone(),
                }],
            }));
        }
    }
    Ok(groups)
}

fn import(config: &Field, method: &Field) -> Parsed<Imported> {
    let mut imported = Imported::at(Format::Grpc, method);
    imported.set_place_of_bounds(Bounds::At(config.pointer.clone()));
    imported.leave_out_others(config, &["methodConfig retryThrottling"])?;
    let known = "name timeout retryPolicy hedgingPolicy waitForReady maxRequestMessageBytes maxResponseMessageBytes";
    imported.leave_out_others(method, &[known])?;
    let waits = method.get("waitForReady");
    if waits.flag()? == Some(true) {
        imported.leave_out(waits.path);
    }
    imported.set_deadline(method.get("timeout").duration()?);
    let (retries, hedges) = (method.get("retryPolicy"), method.get("hedgingPolicy"));
    match (retries.is_set(), hedges.is_set()) {
        (true, true) => {
            return Err("a method may have `retryPolicy` or `hedgingPolicy`, but not both".into());
        }
        (true, false) => add_retries(&mut imported, &retries)?,
        (false, true) => add_hedges(&mut imported, &hedges)?,
        (false, false) => {}
    }
    let throttling = config.get("retryThrottling");
    if throttling.is_set() {
        imported.leave_out_others(&throttling, &["maxTokens tokenRatio"])?;
        let tokens = throttling.get("maxTokens").required(Field::number)?;
        imported.keys["budget"] = json!({
            "tokens": tokens,
            "retry_cost": 0,
            "failure_cost": 1,
            "reserve": tokens / 2.0,
            "per_success": throttling.get("tokenRatio").required(Field::number)?,
        });
    }
    Ok(imported)
}

fn add_retries(imported: &mut Imported, retries: &Field) -> Parsed<()> {
    let known = "maxAttempts initialBackoff maxBackoff backoffMultiplier retryableStatusCodes";
    imported.leave_out_others(retries, &[known])?;
    set_answers(imported, &retries.get("retryableStatusCodes"))?;
    imported.keys["backoff"] = json!({
        "base": retries.get("initialBackoff").required(Field::duration)?,
        "factor": retries.get("backoffMultiplier").required(Field::number)?,
        "cap": retries.get("maxBackoff").required(Field::duration)?,
        "jitter": { "scale": [0.8, 1.2] },
    });
    let attempts = retries.get("maxAttempts");
    if attempts.is_set() {
        set_attempts(imported, &attempts)?;
        // This represents a server's pushback.
        imported.keys["hint"] = json!({ "from": "retry-after-ms", "steps": "reset" });
    } else {
        imported.keys["attempts"] = "unlimited".into();
        imported.keys["backoff"]["jitter"] = "full".into();
        imported.notes.push(
            "it has no `maxAttempts`, so a gRPC channel would refuse it. It is read as Google's client \
             libraries read it: they retry until the `timeout`, with full jitter"
                .into(),
        );
    }
    Ok(())
}

fn add_hedges(imported: &mut Imported, hedges: &Field) -> Parsed<()> {
    imported.leave_out_others(hedges, &["maxAttempts hedgingDelay nonFatalStatusCodes"])?;
    set_answers(imported, &hedges.get("nonFatalStatusCodes"))?;
    let attempts = set_attempts(imported, &hedges.get("maxAttempts"))?;
    if attempts > 1 {
        let delay = hedges.get("hedgingDelay").duration()?.unwrap_or_default();
        imported.keys["hedge"] = json!({ "after": delay, "in_flight": attempts });
    }
    imported.keys["hint"] = json!({ "from": "retry-after-ms" });
    Ok(())
}

fn set_attempts(imported: &mut Imported, field: &Field) -> Parsed<u64> {
    let written = field.required(Field::count)?;
    if written > MOST_ATTEMPTS {
        imported.notes.push(format!(
            "`{}` is {written}, which a gRPC channel lowers to {MOST_ATTEMPTS}",
            field.path
        ));
    }
    let attempts = written.min(MOST_ATTEMPTS);
    imported.keys["attempts"] = attempts.into();
    Ok(attempts)
}

fn set_answers(imported: &mut Imported, codes: &Field) -> Parsed<()> {
    let mut answers = Vec::new();
    for code in codes.items()? {
        let written = code.name().unwrap_or_default();
        let is_named = |(name, number, _): &&(&str, u16, u16)| {
            written.eq_ignore_ascii_case(name) || written == number.to_string()
        };
        match GRPC_CODES.iter().find(is_named) {
            // A channel reports a failed connection as UNAVAILABLE too.
            Some((_, _, 503)) => answers.extend([json!(503), json!("connect"), json!("reset")]),
            Some((_, _, status)) => answers.push(json!(status)),
            None => imported.leave_out(codes.path_of(&written)),
        }
    }
    imported.keys["retry_on"] = answers.into();
    Ok(())
}
