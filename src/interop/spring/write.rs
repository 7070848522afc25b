//! Writing a policy as Resilience4j's settings and HikariCP's, for Spring Boot.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::hikari::SHORTEST_POOL_WAIT;
use super::resilience4j::REFUSALS;
use crate::interop::portable::{Portable, PortablePacer};
use crate::interop::text::{in_whole_units, pretty_yaml};
use crate::interop::writing::Fields;
use crate::protocol::Status;
use crate::units::Unit;

/// Stands for no bound on a wait, where the library's default is 5 s or none at all.
const A_DAY: f64 = 86_400.0;
/// The library takes a random factor below 1.
const WIDEST_SPREAD: f64 = 0.99;

/// Those of the instance `name`, from the top of the file.
pub(in crate::interop) fn fields(policy: &Portable, name: &str) -> Fields {
    let wait = |seconds: Option<f64>| match seconds {
        Some(0.0) => "0s".to_owned(),
        _ => in_whole_units(seconds.unwrap_or(A_DAY)),
    };
    let pacer = policy
        .pacers
        .iter()
        .find(|pacer| pacer.unit == Unit::DEFAULT_NAME);
    let limiter = pacer.map(window_of).map(|(limit, period)| {
        json!({ "limitForPeriod": limit, "limitRefreshPeriod": in_whole_units(period), "timeoutDuration": wait(policy.max_wait) })
    });
    let breaker = policy.breaker.as_ref().map(|own| {
        json!({
            "failureRateThreshold": (own.failure_ratio * 100.0).round().max(1.0) as u64,
            "slidingWindowType": if own.last.is_some() { "COUNT_BASED" } else { "TIME_BASED" },
            "slidingWindowSize": own.last.or(own.window.map(|seconds| seconds.ceil() as u64)),
            "minimumNumberOfCalls": own.min_attempts,
            "waitDurationInOpenState": in_whole_units(own.open_for),
            "permittedNumberOfCallsInHalfOpenState": own.probes,
        })
    });
    let bulkhead = policy.slots.as_ref().map(
        |own| json!({ "maxConcurrentCalls": own.limit, "maxWaitDuration": wait(own.max_wait) }),
    );
    let can_refuse = limiter.is_some() || breaker.is_some() || bulkhead.is_some();
    let modules = [
        ("circuitbreaker", breaker),
        ("ratelimiter", limiter),
        (
            "timelimiter",
            policy
                .timeout
                .map(|timeout| json!({ "timeoutDuration": in_whole_units(timeout) })),
        ),
        ("bulkhead", bulkhead),
    ];
    // Even one attempt is written, since a method with the annotation would otherwise make three.
    let is_only_a_pool = policy.pool.is_some()
        && policy.retries() == 0
        && modules.iter().all(|(_, own)| own.is_none());
    let retry = (!is_only_a_pool).then(|| retry(policy, can_refuse));
    let mut settings = json!({});
    for (module, own) in [("retry", retry)].into_iter().chain(modules) {
        if let Some(own) = own {
            settings["resilience4j"][module]["instances"][name] = own;
        }
    }
    if let Some(pool) = &policy.pool {
        let milliseconds = |seconds: f64| (seconds * 1e3).round() as u64;
        settings["spring"]["datasource"]["hikari"] = json!({
            "maximumPoolSize": pool.size,
            "minimumIdle": pool.min.filter(|min| Some(*min) != pool.size),
            "connectionTimeout": pool.max_wait.map(|wait| milliseconds(wait.max(SHORTEST_POOL_WAIT.as_secs()))),
            "idleTimeout": pool.idle.filter(|_| pool.min != pool.size).map(milliseconds),
            "maxLifetime": pool.max_age.map(milliseconds),
        });
    }
    Fields {
        of_the_route: settings,
        of_the_bounds: Value::Null,
    }
}

/// Makes the fields before and after a change fit the `document` that it goes into.
/// The instance `name` ignores these `exceptions` today.
pub(in crate::interop) fn suit_to_the_file(
    [before, after]: [&mut Fields; 2],
    name: &str,
    exceptions: &[String],
    document: &Value,
) {
    let pointer = format!("/resilience4j/retry/instances/{name}/ignoreExceptions");
    // An instance's list replaces the one that it has today, whose classes would then be retried.
    if let Some(list) = after.of_the_route.pointer_mut(&pointer) {
        let all: IndexSet<&str> = exceptions
            .iter()
            .map(String::as_str)
            .chain(REFUSALS)
            .collect();
        *list = all.into_iter().collect();
    }
    if let Some(list) = before.of_the_route.pointer_mut(&pointer) {
        *list = after
            .of_the_route
            .pointer(&pointer)
            .cloned()
            .unwrap_or_default();
    }
    if has_a_setting_with(document, |sign| sign == '-')
        && !has_a_setting_with(document, char::is_uppercase)
    {
        to_kebab_case(&mut before.of_the_route);
        to_kebab_case(&mut after.of_the_route);
    }
}

/// Only a key with a plain value is a setting. Any other may be a name that the user chose.
fn has_a_setting_with(table: &Value, is_it: fn(char) -> bool) -> bool {
    let mut entries = table.as_object().into_iter().flatten();
    entries.any(|(key, value)| match value {
        Value::Object(_) => has_a_setting_with(value, is_it),
        _ => !key.contains('.') && key.contains(is_it),
    })
}

fn to_kebab_case(table: &mut Value) {
    let Value::Object(table) = table else {
        return;
    };
    for (key, mut value) in std::mem::take(table) {
        to_kebab_case(&mut value);
        let with_dashes = key.chars().flat_map(|sign| {
            let dash = sign.is_ascii_uppercase().then_some('-');
            dash.into_iter().chain([sign.to_ascii_lowercase()])
        });
        table.insert(
            if value.is_object() {
                key
            } else {
                with_dashes.collect()
            },
            value,
        );
    }
}

/// The library has only fixed windows, so a bucket becomes windows of about 10 ms or one request.
fn window_of(pacer: &PortablePacer) -> (u64, f64) {
    if pacer.is_a_fixed_window && pacer.amount >= 1.0 {
        return (pacer.amount as u64, pacer.period);
    }
    let per_second = pacer.amount / pacer.period;
    let limit = (per_second * 0.01).ceil();
    // Rounded up, so that it is never faster than the bucket.
    (limit as u64, (limit / per_second * 1e3 - 1e-6).ceil() / 1e3)
}

fn retry(policy: &Portable, can_refuse: bool) -> Value {
    let mut retry = json!({ "maxAttempts": policy.retries() + 1, "waitDuration": "0s" });
    if let Some(backoff) = &policy.backoff {
        // The library spreads a wait evenly around its mean.
        let mean = (backoff.jitter.low + backoff.jitter.high) / 2.0;
        let spread = (backoff.jitter.high / mean - 1.0).min(WIDEST_SPREAD);
        retry["waitDuration"] = in_whole_units(backoff.base * mean).into();
        if backoff.factor > 1.0 {
            let before_the_cap = if backoff.caps_after_jitter {
                1.0
            } else {
                backoff.jitter.high
            };
            retry["enableExponentialBackoff"] = true.into();
            retry["exponentialBackoffMultiplier"] = backoff.factor.into();
            retry["exponentialMaxWaitDuration"] =
                json!(backoff.cap.map(|cap| in_whole_units(cap * before_the_cap)));
        }
        if spread > 0.0 {
            retry["enableRandomizedWait"] = true.into();
            retry["randomizedWaitFactor"] = ((spread * 100.0).round() / 100.0).into();
        }
    }
    if can_refuse && !policy.retried.has(Status::REFUSED) {
        retry["ignoreExceptions"] = json!(REFUSALS);
    }
    retry
}

pub(in crate::interop) fn text(policy: &Portable, name: &str) -> String {
    let settings = fields(policy, name).of_the_route;
    let modules = &settings["resilience4j"];
    let remarks = [
        (
            modules.is_object(),
            "# Each module applies only to a method that has its annotation, with the name of the instance.\n",
        ),
        (
            modules["timelimiter"].is_object(),
            "# A time limiter needs a method that returns a CompletableFuture. For any other, set that timeout in the client.\n",
        ),
    ];
    let remarks = remarks
        .into_iter()
        .filter_map(|(applies, remark)| applies.then_some(remark));
    remarks.collect::<String>() + &pretty_yaml(settings.clone())
}
