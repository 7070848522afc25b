//! The instances of Resilience4j. Those of one name, in its several modules, make one policy.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{duration, lay_over};
use crate::interop::fields::{Field, Parsed};
use crate::interop::imported::{Format, Imported};
use crate::units::Nanos;

const LONGEST_CHAIN_OF_CONFIGS: usize = 16;
const HARMLESS: &str = "baseConfig registerHealthIndicator allowHealthIndicatorToFail eventConsumerBufferSize \
    subscribeForEvents writableStackTraceEnabled";

/// What the breaker, the rate limiter and the bulkhead throw when they send nothing.
pub(super) const REFUSALS: [&str; 3] = [
    "io.github.resilience4j.circuitbreaker.CallNotPermittedException",
    "io.github.resilience4j.ratelimiter.RequestNotPermitted",
    "io.github.resilience4j.bulkhead.BulkheadFullException",
];

/// Adds one module's settings to a policy's table.
type Reader = fn(&mut Imported, &Field) -> Parsed<()>;

/// Those that stand inside the retry, so that each of its attempts passes them.
const INNER_MODULES: [(&str, Reader); 4] = [
    ("circuitbreaker", add_breaker),
    ("ratelimiter", add_rate_limiter),
    ("timelimiter", add_time_limiter),
    ("bulkhead", add_bulkhead),
];

pub(super) fn instances(modules: &Field) -> Vec<(String, Parsed<Imported>)> {
    let names_in = |table: fn(&Field) -> Vec<String>| -> IndexSet<String> {
        modules
            .entries()
            .flat_map(|(_, module)| table(&module))
            .collect()
    };
    let mut names = names_in(|module| keys(&instances_of(module)));
    if names.is_empty() {
        // The code then names its instances, and each takes a config.
        names = names_in(|module| keys(&module.get("configs")));
    }
    let with_policy = |name: String| {
        let imported = import(&modules.called(""), &name);
        (name, imported)
    };
    names.into_iter().map(with_policy).collect()
}

fn keys(table: &Field) -> Vec<String> {
    table.entries().map(|(key, _)| key.to_owned()).collect()
}

fn instances_of<'v>(module: &Field<'v>) -> Field<'v> {
    module.get("instances").or(module.get("backends"))
}

fn import(modules: &Field, name: &str) -> Parsed<Imported> {
    let has_instances = modules
        .entries()
        .any(|(_, module)| instances_of(&module).is_set());
    let mut imported = Imported::at(Format::Spring, modules);
    let mut settings = json!({});
    for (key, module) in modules.entries() {
        // An order of aspects would change which module wraps which.
        imported.leave_out_others(&module, &["instances backends configs tags metrics"])?;
        let table = if has_instances {
            instances_of(&module)
        } else {
            module.get("configs")
        };
        let usual = module.get("configs.default");
        match table.value.get(name).map(|own| table.child(name, own)) {
            Some(own) => settings[key] = with_base_configs(&own, &module.get("configs"))?,
            // It applies if the code has this module's annotation too, which the file does not show.
            None if usual.is_set() => imported.leave_out(usual.path),
            None => {}
        }
    }
    let settings = Field::root(&settings);
    imported.leave_out_others(
        &settings,
        &["retry circuitbreaker ratelimiter timelimiter bulkhead"],
    )?;
    // Every failure is an exception, and by default every exception counts.
    imported.keys["retry_on"] = json!(["4xx", "5xx", "timeout", "refused"]);
    let bare = imported.keys.clone();
    for (key, add) in INNER_MODULES {
        if settings.get(key).is_set() {
            add(&mut imported, &settings.get(key))?;
        }
    }
    if settings.get("retry").is_set() {
        if imported.keys != bare {
            let inner = std::mem::replace(&mut imported.keys, bare);
            imported.keys["wraps"] = inner;
        }
        add_retry(&mut imported, &settings.get("retry"))?;
    }
    Ok(imported)
}

/// An instance's settings, over those of its `baseConfig`, and so on down to the config `default`.
fn with_base_configs(instance: &Field, configs: &Field) -> Parsed<Value> {
    let mut chain = vec![instance.clone()];
    while let Some(name) = chain[chain.len() - 1].get("baseConfig").name() {
        let Some((_, base)) = configs.entries().find(|(key, _)| *key == name) else {
            return Err(format!(
                "`baseConfig` names `{name}`, which is not in `{}`",
                configs.path
            ));
        };
        if chain.len() > LONGEST_CHAIN_OF_CONFIGS {
            return Err(format!(
                "`baseConfig` goes in a circle in `{}`",
                configs.path
            ));
        }
        chain.push(base);
    }
    chain.push(configs.get("default"));
    let mut settings = json!({});
    for layer in chain.iter().rev() {
        if layer.read("a table", Value::as_object)?.is_some() {
            lay_over(&mut settings, layer.value);
        }
    }
    Ok(settings)
}

/// Spring takes a list, or text with commas.
fn class_names(field: &Field) -> Vec<String> {
    let items = field.items().unwrap_or_else(|_| vec![field.clone()]);
    let text = Vec::from_iter(items.iter().filter_map(Field::name)).join(",");
    let names = text.split(',').map(str::trim);
    names
        .filter(|name| !name.is_empty())
        .map(String::from)
        .collect()
}

fn add_retry(imported: &mut Imported, retry: &Field) -> Parsed<()> {
    let read = "maxAttempts maxRetryAttempts waitDuration enableExponentialBackoff exponentialBackoffMultiplier \
        exponentialMaxWaitDuration enableRandomizedWait randomizedWaitFactor failAfterMaxAttempts";
    let ignored = class_names(&retry.get("ignoreExceptions"));
    let ignores_refusals = REFUSALS
        .iter()
        .all(|name| ignored.iter().any(|own| own == name));
    let ignores_no_others = ignores_refusals && ignored.len() == REFUSALS.len();
    imported.leave_out_others(
        retry,
        &[
            read,
            HARMLESS,
            if ignores_no_others {
                "ignoreExceptions"
            } else {
                ""
            },
        ],
    )?;
    if let Some(place) = &mut imported.place {
        place.ignored_exceptions = ignored;
    }
    if ignores_refusals {
        imported.keys["retry_on"] = json!(["4xx", "5xx", "timeout"]);
    }
    let attempts = retry.get("maxAttempts").or(retry.get("maxRetryAttempts"));
    imported.keys["attempts"] = attempts.count()?.unwrap_or(3).into();
    let grows = retry.get("enableExponentialBackoff").flag()? == Some(true);
    let is_random = retry.get("enableRandomizedWait").flag()? == Some(true);
    let Some(wait) = duration(&retry.get("waitDuration"))? else {
        if grows || is_random {
            imported.notes.push("without a `waitDuration`, Resilience4j waits a constant 500 ms, whatever backoff is enabled".into());
        }
        imported.keys["backoff"] = json!({ "kind": "constant", "base": "500ms" });
        return Ok(());
    };
    let mut backoff = json!({ "kind": "constant", "base": wait });
    let mut spread = retry.get("randomizedWaitFactor").number()?;
    if grows {
        let factor = retry.get("exponentialBackoffMultiplier").number()?;
        backoff = json!({ "base": wait, "factor": factor.unwrap_or(1.5) });
        // The library takes each of these only if those before it are given: multiplier, random factor, longest wait.
        spread = spread.filter(|_| factor.is_some());
        let takes_a_cap = factor.is_some() && (spread.is_some() || !is_random);
        match duration(&retry.get("exponentialMaxWaitDuration"))? {
            Some(cap) if takes_a_cap => {
                backoff["cap"] = json!(cap);
                backoff["cap_after_jitter"] = true.into();
            }
            Some(_) => imported.notes.push(
                "Resilience4j ignores `exponentialMaxWaitDuration` unless `exponentialBackoffMultiplier` is set, \
                 and for a random wait `randomizedWaitFactor` too"
                    .into(),
            ),
            None => {}
        }
    }
    if is_random {
        let spread = spread.unwrap_or(0.5);
        backoff["jitter"] = json!({ "scale": [1.0 - spread, 1.0 + spread] });
    }
    imported.keys["backoff"] = backoff;
    Ok(())
}

fn add_breaker(imported: &mut Imported, breaker: &Field) -> Parsed<()> {
    let read = "failureRateThreshold slidingWindowType slidingWindowSize minimumNumberOfCalls waitDurationInOpenState \
        permittedNumberOfCallsInHalfOpenState automaticTransitionFromOpenToHalfOpenEnabled";
    imported.leave_out_others(breaker, &[read, HARMLESS])?;
    let size = breaker.get("slidingWindowSize").count()?.unwrap_or(100);
    let mut least = breaker.get("minimumNumberOfCalls").count()?.unwrap_or(100);
    let probes = breaker
        .get("permittedNumberOfCallsInHalfOpenState")
        .count()?
        .unwrap_or(10);
    let mut table = json!({
        "failure_ratio": breaker.get("failureRateThreshold").number()?.unwrap_or(50.0) / 100.0,
        "open_for": duration(&breaker.get("waitDurationInOpenState"))?.unwrap_or(Nanos::secs(60)),
        "probes": probes,
    });
    let counts_seconds =
        breaker
            .get("slidingWindowType")
            .read("COUNT_BASED or TIME_BASED", |value| {
                match value.as_str()?.to_lowercase().replace('-', "_").as_str() {
                    "count_based" => Some(false),
                    "time_based" => Some(true),
                    _ => None,
                }
            })?;
    if counts_seconds == Some(true) {
        table["window"] = json!(Nanos::secs(size));
    } else {
        table["last"] = size.into();
        least = least.min(size);
    }
    table["min_attempts"] = least.into();
    if probes > 1 {
        imported.notes.push(format!(
            "the simulated breaker closes only if all {probes} of its half-open calls succeed, where Resilience4j's needs only fewer failures than its threshold"
        ));
    }
    imported.keys["breaker"] = table;
    Ok(())
}

fn add_rate_limiter(imported: &mut Imported, limiter: &Field) -> Parsed<()> {
    imported.leave_out_others(
        limiter,
        &[
            "limitForPeriod limitRefreshPeriod timeoutDuration",
            HARMLESS,
        ],
    )?;
    imported.keys["pace"] = json!({
        "kind": "fixed-window",
        "limit": limiter.get("limitForPeriod").count()?.unwrap_or(50),
        "window": duration(&limiter.get("limitRefreshPeriod"))?.unwrap_or(Nanos(500)),
        "max_wait": duration(&limiter.get("timeoutDuration"))?.unwrap_or(Nanos::secs(5)),
    });
    Ok(())
}

fn add_time_limiter(imported: &mut Imported, limiter: &Field) -> Parsed<()> {
    imported.leave_out_others(limiter, &["timeoutDuration cancelRunningFuture", HARMLESS])?;
    let timeout = duration(&limiter.get("timeoutDuration"))?;
    imported.set_duration("timeout", timeout.or(Some(Nanos::SECOND)));
    Ok(())
}

fn add_bulkhead(imported: &mut Imported, bulkhead: &Field) -> Parsed<()> {
    imported.leave_out_others(bulkhead, &["maxConcurrentCalls maxWaitDuration", HARMLESS])?;
    imported.keys["concurrency"] = json!({
        "limit": bulkhead.get("maxConcurrentCalls").count()?.unwrap_or(25),
        "max_wait": duration(&bulkhead.get("maxWaitDuration"))?.unwrap_or_default(),
    });
    Ok(())
}
